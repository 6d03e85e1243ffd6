"""The Red Pitaya's generator, playing from deep memory at a fixed full scale."""

from tdrsim.drivers import red_pitaya
from tdrsim.drivers.generators.base import GeneratorDriver, GeneratorProfile
from tdrsim.drivers.generators.levels import Levels
from tdrsim.drivers.red_pitaya import DECIMATIONS, SAMPLE_BYTES
from tdrsim.drivers.scpi import Setting, setting

_MESSAGE_POINTS = 16384


class RedPitayaGenerator(GeneratorDriver[GeneratorProfile]):
    dialect = red_pitaya.DIALECT
    error_query = red_pitaya.ERROR_QUERY

    def ask_limits(self) -> dict[str, float]:
        self._memory, _ = red_pitaya.split_memory(self, "GEN", since="2.07-48")
        return {"most_points": self._memory.size // SAMPLE_BYTES}

    def nearest_rate(self, sample_rate: float) -> float:
        clock, wanted = self.profile.most_rate, super().nearest_rate(sample_rate)
        return min((clock / each for each in DECIMATIONS), key=lambda rate: abs(rate - wanted))

    def switch_off(self) -> bool:
        self.link.write(f"OUTPUT{self.wiring.channel}:STATE OFF")
        return not self.is_on(f"OUTPUT{self.wiring.channel}:STATE?")

    def program(self, levels: Levels, sample_rate: float) -> list[Setting]:
        # GEN:RST would also reset the other output. The queries, and the commands that are not in
        # the maker's example, are from the command table of its SCPI server.
        source, start = self.source, self._memory.start
        if self.is_on(f"{source}:AXI:ENable?"):
            self.send(f"{source}:AXI:ENable OFF", f"{source}:AXI:RELEASE")
        self.send(f"{source}:AXI:RESERVE {start},{start + SAMPLE_BYTES * len(levels.codes)}")
        memory = [
            setting(f"{source}:AXI:DEC", round(self.profile.most_rate / sample_rate)),
            setting(f"{source}:AXI:ENable", True),
        ]
        self.send_settings(memory)
        samples = levels.codes / self.code_range()[1]
        for first in range(0, len(samples), _MESSAGE_POINTS):
            part = samples[first : first + _MESSAGE_POINTS].tolist()
            text = ",".join(map("{:.6f}".format, part))
            self.send(f"{source}:AXI:OFFSET{first}:DATA{len(part)} {text}")
        settings = [
            setting(f"{source}:VOLT:OFFS", 0),
            # Here the amplitude is the peak.
            setting(f"{source}:VOLT", levels.amplitude / 2),
            setting(f"{source}:BURS:STAT", "BURST"),
            setting(f"{source}:BURS:NCYC", 1),
            setting(f"{source}:BURS:NOR", 1),
            setting(f"{source}:INITValue", 0),
            setting(f"{source}:BURS:LASTValue", 0),
            # Some versions never answer this one's query.
            Setting(f"{source}:TRIG:SOUR INT"),
            Setting(f"{source}:AXI:SET:CALIB"),
        ]
        return [*memory, *self.send_settings(settings)]

    def switch_on(self) -> None:
        self.apply(setting(f"OUTPUT{self.wiring.channel}:STATE", True))

    def trigger(self) -> None:
        self.send(f"{self.source}:TRIG:INT")
