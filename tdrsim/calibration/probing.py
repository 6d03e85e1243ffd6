"""Playing levels on the bench, with the scope's range following the response."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tdrsim.bench.planning import POINTS_A_SLOT
from tdrsim.bench.ranging import Range, first_ranges, ranged_capture
from tdrsim.bench.station import Station
from tdrsim.calibration.shots import Purpose, Shot
from tdrsim.checks import Floats
from tdrsim.drivers.contracts import Record

_IDLE_POINTS = 32
_HEADROOM = 1.6
_ENOUGH_OF_THE_RANGE = 1 / 5


@dataclass(frozen=True, eq=False)
class _Probe:
    levels: Floats
    points_a_slot: int
    sample_rate: float

    def volts(self) -> Floats:
        return np.pad(self.levels.repeat(self.points_a_slot), _IDLE_POINTS)


class Prober:
    """It plays inside `Station.live`, and keeps every shot in ``shots``."""

    def __init__(self, station: Station, peak: float | None = None) -> None:
        self.station, self.bias = station, 0.0
        self.shots: list[Shot] = []
        self.most_volts = min(station.most_volts, peak or math.inf)
        self.limit = "--peak" if peak else station.bench.limit
        self._range: Range | None = None

    def set_bias(self, volts: float) -> None:
        self.station.set_bias(volts)
        self.bias = volts

    def playable_slot(self, wanted: float, slots: int) -> float:
        """The nearest slot that is whole points long, with so many slots in the memory."""
        count, rate = self._points(wanted, slots)
        return count / rate

    def play(
        self, purpose: Purpose, levels: Floats, slot: float, before: float, late: float, rate: float
    ) -> Shot:
        """Record at ``rate``, from ``before`` the drive until ``late`` after its end."""
        station, peak = self.station, float(np.abs(levels).max())
        probe = _Probe(levels, *self._points(slot, len(levels)))
        slot = probe.points_a_slot / probe.sample_rate
        external = station.bench.scope.trigger_source == "external"
        origin = (
            (_IDLE_POINTS - station.generator.limits.trigger_point) / probe.sample_rate * external
        )
        ranges = first_ranges(station, peak, *filter(None, [self._expected(peak)]))
        record = Record(before, origin + len(levels) * slot + late, rate, ranges)
        channels, ranges = ranged_capture(station, probe, record, _HEADROOM, _ENOUGH_OF_THE_RANGE)
        self._range = ranges[0]

        channel, code = channels[0], station.loaded.volts_a_code
        bottom, top = station.configured.ranges[0]
        step = (top - bottom) / (2**station.scope.limits.bits - 1)
        if channel.codes.dtype.kind in "iu" and len(codes := np.unique(channel.codes)) > 2:
            # A converter may reach beyond the screen, and its codes come in wider words.
            step = abs(channel.gain) * int(np.gcd.reduce(np.diff(codes.astype(np.int64))))
        assert channel.dt is not None
        unwanted = max(math.floor((-before - channel.start) / channel.dt), 0)
        start = channel.start + unwanted * channel.dt - origin
        channel = replace(channel, codes=channel.codes[unwanted:], start=start)
        shot = Shot(purpose, code * np.rint(levels / code), slot, self.bias, channel, 0.0, step)
        self.shots.append(replace(shot, noise=max(float(shot.idle.std()), step / math.sqrt(12))))
        return self.shots[-1]

    def _points(self, slot: float, slots: int) -> tuple[int, float]:
        generator = self.station.generator
        room = max((generator.limits.most_points - 2 * _IDLE_POINTS) // slots, 1)
        fastest = max(math.floor(slot * generator.limits.most_rate * (1 + 1e-9)), 1)
        rate = generator.nearest_rate(min(POINTS_A_SLOT, room, fastest) / slot)
        return min(max(round(slot * rate), 1), room), rate

    def _expected(self, peak: float) -> Range | None:
        """The last range, stretched about the idle level by as much as the drive has grown."""
        if self._range is None:
            return None
        last = self.shots[-1]
        idle, growth = float(last.idle.mean()), max(peak / last.peak, 1.0)
        return idle + growth * (self._range[0] - idle), idle + growth * (self._range[1] - idle)
