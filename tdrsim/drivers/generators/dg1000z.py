"""Rigol DG1000Z, in its sample-rate mode."""

import numpy as np

from tdrsim.drivers.generators.base import GeneratorDriver, GeneratorProfile
from tdrsim.drivers.generators.levels import Levels
from tdrsim.drivers.scpi import Setting, setting

# The guide allows twice this, which is reported to fail.
_PACKET_POINTS = 8192


class Dg1000z(GeneratorDriver[GeneratorProfile]):
    has_load_setting = True
    root = ":"

    def code_range(self) -> tuple[int, int]:
        return 0, 16383

    def switch_off(self) -> bool:
        self.link.write(f"{self.output} OFF")
        return not self.is_on(f"{self.output}?")

    def program(self, levels: Levels, sample_rate: float) -> list[Setting]:
        source = self.source
        mode = setting(f"{source}:FUNC:ARB:MODE", "SRAT")
        self.send(f"{source}:BURS OFF", mode.command)
        codes = levels.codes.astype("<u2")
        # Packets of equal size, so that the last is never below the least of 8 points.
        packets = np.array_split(codes, -(-len(codes) // _PACKET_POINTS))
        for number, packet in enumerate(packets, 1):
            flag = "END" if number == len(packets) else "CON"
            self.link.write_block(f"{source}:TRAC:DATA:DAC16 VOLATILE,{flag},", packet)
            self.await_completion(self.link.seconds_for(codes.nbytes) if flag == "END" else 0.0)
        self.check_errors(f"an upload of {len(codes)} points")
        self.check_length(f"{source}:DATA:POIN? VOLATILE", len(codes))
        # Polarity and the unit are from Rigol's DG programming guides, and the burst phase is as in
        # QCoDeS's RigolDG1062.
        settings = [
            setting(f"{source}:FUNC:ARB:SRAT", sample_rate),
            *self.single_burst_settings(levels),
            setting(f"{source}:BURS:TRIG:SOUR", "MAN"),
            setting(f"{source}:BURS:IDLE", "FPT"),
            setting(f"{source}:BURS:TRIG:TRIGO", "POS"),
            setting(f"{source}:BURS", True),
        ]
        return [mode, *self.send_settings(settings)]

    def switch_on(self) -> None:
        self.apply(setting(self.output, True))

    def trigger(self) -> None:
        self.send(f"{self.source}:BURS:TRIG")
