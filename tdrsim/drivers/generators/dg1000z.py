"""Rigol DG1000Z, in its sample-rate mode."""

import numpy as np

from tdrsim.drivers.generators.base import GeneratorDriver, GeneratorProfile
from tdrsim.drivers.generators.levels import Levels
from tdrsim.drivers.leftovers import require
from tdrsim.drivers.scpi import Setting, setting

# The guide allows twice this, which is reported to fail.
_PACKET_POINTS = 8192
# The guide gives the query of the length no range beyond this.
_MAX_COUNTED_POINTS = 16384
_MODES = {
    "SUM": "adds a signal to the drive",
    "HARM": "adds harmonics to the drive",
    "MOD": "modulates the drive",
    "SWE": "sweeps the drive",
}
_COUPLINGS = {"AMPL": "amplitudes", "FREQ": "frequencies", "PHAS": "phases"}


class Dg1000z(GeneratorDriver[GeneratorProfile]):
    has_load_setting = True
    may_stretch = True
    root = ":"

    def code_range(self) -> tuple[int, int]:
        return 0, 16383

    def offset_step(self) -> float:
        return self.profile.amplitude_step

    def refuse_leftovers(self) -> None:
        for mode, danger in _MODES.items():
            require(self, setting(f"{self.source}:{mode}:STAT", False), danger)
        require(self, setting(":SOUR1:TRACK", "OFF"), "has channel 2 track channel 1")
        for header, coupled in _COUPLINGS.items():
            uncoupled = setting(f":COUP:{header}:STAT", False)
            require(self, uncoupled, f"couples the {coupled} of its channels")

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
        self.check_length(f"{source}:DATA:POIN? VOLATILE", len(codes), _MAX_COUNTED_POINTS)
        # Polarity and the unit are from Rigol's DG programming guides, and the burst phase is as in
        # QCoDeS's RigolDG1062.
        settings = [
            setting(f"{source}:FUNC:ARB:SRAT", sample_rate),
            setting(f"{source}:VOLT:RANG:AUTO", True),
            setting(f"{self.output}:MODE", "NORM"),
            *self.single_burst_settings(levels),
            setting(f"{source}:BURS:TDEL", 0),
            setting(f"{source}:BURS:TRIG:SOUR", "MAN"),
            setting(f"{source}:BURS:IDLE", "FPT"),
            setting(f"{source}:BURS:TRIG:TRIGO", "POS"),
            setting(f"{source}:BURS", True),
        ]
        return [mode, *self.send_settings(settings)]

    def trigger(self) -> None:
        self.send(f"{self.source}:BURS:TRIG")
