"""One channel of a function generator."""

import math
from dataclasses import dataclass

from tdrsim.mock.signals import FLAT, SINE, SQUARE, Voltage, Waveform
from tdrsim.mock.wiring import divider

_OPEN_CIRCUIT_PEAK = 10.0
_SHAPES = {"SIN": SINE, "SQU": SQUARE, "DC": FLAT}


@dataclass
class Output:
    """It keeps open-circuit volts, so a new load or unit changes only the numbers shown.

    ``mode`` is the burst, the sweep or a modulation, which exclude each other. ``feed`` is
    the channel that is added to it, or 0. ``trigger_output`` is the sign of its edge, or 0.
    """

    load: float
    top_rate: float
    on: bool = False
    swing: float = 12.0
    middle: float = 2.0
    unit: str = "VRMS"
    shape: str = "SIN"
    frequency: float = 1e3
    waveform: Waveform = SINE
    name: str = ""
    filter: str = "NORM"
    point_by_point: bool = True
    wanted_rate: float = 4e4
    mode: str = ""
    burst_mode: str = "GAT"
    cycles: int = 3
    trigger: str = "IMM"
    idle: str = "FPT"
    sync: bool = False
    sync_mode: str = "NORM"
    sync_inverted: bool = False
    trigger_output: int = 0
    delay: float = 0.0
    steps_on_trigger: bool = False
    inverted: bool = False
    gated: bool = False
    summing: bool = False
    sum_percent: float = 10.0
    sum_frequency: float = 1e3
    sum_source: str = "INT"
    feed: int = 0
    # These are kept and reported, and do nothing to a burst of arbitrary points.
    auto_range: bool = True
    harmonics: bool = False
    phase: float = 0.0
    am_source: str = "INT"
    fm_source: str = "INT"
    pm_source: str = "INT"
    pwm_source: str = "INT"

    @property
    def burst(self) -> bool:
        return self.mode == "burst"

    @burst.setter
    def burst(self, on: bool) -> None:
        if on or self.burst:
            self.mode = "burst" if on else ""

    @property
    def awaits_trigger(self) -> bool:
        return self.burst and self.burst_mode == "TRIG" and self.trigger == "BUS"

    @property
    def played(self) -> Waveform:
        return _SHAPES.get(self.shape, self.waveform)

    @property
    def span(self) -> float:
        """What the amplitude measures, where the converter's whole range is 2."""
        return 2.0

    @property
    def shown_per_volt(self) -> float:
        return divider(self.load) / (math.sqrt(8) if self.unit == "VRMS" else 1)

    @property
    def amplitude(self) -> float:
        return self.swing * self.shown_per_volt

    @amplitude.setter
    def amplitude(self, value: float) -> None:
        self.swing = value / self.shown_per_volt

    @property
    def offset(self) -> float:
        return self.middle * divider(self.load)

    @offset.setter
    def offset(self, value: float) -> None:
        self.middle = value / divider(self.load)

    @property
    def rate(self) -> float:
        return min(self.wanted_rate, self.fastest())

    @rate.setter
    def rate(self, value: float) -> None:
        self.wanted_rate = value

    def fastest(self) -> float:
        return self.top_rate / (4 if self.filter == "OFF" else 1)

    def greatest_swing(self) -> float:
        return self.span * (_OPEN_CIRCUIT_PEAK - abs(self.middle))

    def greatest_amplitude(self) -> float:
        return self.greatest_swing() * self.shown_per_volt

    def greatest_offset(self) -> float:
        return (_OPEN_CIRCUIT_PEAK - self.swing / self.span) * divider(self.load)

    def carrier(self) -> Voltage:
        """Before anything is added to it."""
        waveform, arbitrary = self.played, self.shape not in _SHAPES
        rate = self.rate if arbitrary and self.point_by_point else self.frequency * len(waveform)
        waits = self.burst and (self.trigger != "IMM" or self.burst_mode == "GAT")
        idle = float({"TOP": 1, "CENTER": 0, "BOTTOM": -1}.get(self.idle, waveform.values[0]))
        gain = self.swing / self.span * (-1 if self.inverted else 1)
        cycles = self.cycles if waits else math.inf
        drive = Voltage(waveform, rate, gain, self.middle, cycles, idle, idle)
        return drive.resting() if arbitrary and self.steps_on_trigger else drive
