"""The Ikeda kind: a linear filter, and a nonlinearity that sees only the past."""

import functools
import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.core.parameters import (
    Angle,
    Coordinate,
    Delay,
    Fitted,
    Number,
    Parameter,
    Size,
    Time,
    Tuned,
)
from tdrsim.dynamics.filter_shapes import FilterShape
from tdrsim.dynamics.filters import UNFILTERED, Filter
from tdrsim.dynamics.network import INPUT, Feed, Network, Stage
from tdrsim.dynamics.nonlinearities import Nonlinearity, Saturated, as_nonlinearity
from tdrsim.dynamics.system import DelaySystem

Tap = Literal["state", "detector", "modulator"]

MAX_SEVERAL = 16

# Calibration finds loops with one of each, and works with them as plain numbers.
if TYPE_CHECKING:
    Delays = Any
    Times = Any
    Weights = Any
    MaybeTime = Any
else:
    Delays = Delay | tuple[Delay, ...]
    Times = Time | tuple[Time, ...] | None
    Weights = Number | tuple[Number, ...] | None
    MaybeTime = Time | None


def fastest_filter(response_time: float, interval: float) -> float:
    """A faster one on the drive looks like a mere delay in the samples, and is slow to simulate."""
    return max(response_time / 12, interval / 3)


def _lowpass(loop: "Loop", _: float, interval: float) -> Coordinate:
    unit = loop.response_time
    return Coordinate(unit, low=max(0.2, interval / 10 / unit), high=5.0)


def _drive_lowpass(loop: "Loop", _: float, interval: float) -> Coordinate:
    unit = loop.response_time
    return Coordinate(unit, low=fastest_filter(unit, interval) / unit, high=30.0)


def _highpass(loop: "Loop", duration: float, _: float) -> Coordinate:
    shortest = 2 * max(loop.response_time, loop.drive_response_time or 0.0)
    return Coordinate(duration, -1, 1e-7, duration / shortest)


def _delay(loop: "Loop", *_: float) -> Coordinate:
    unit = loop.response_time
    return Coordinate(unit, low=0.0, high=2 * loop.delay / unit + 10)


@dataclass(frozen=True)
class Loop:
    """What a node and a device share."""

    nonlinearity: Nonlinearity | Callable[[Any], Any]
    _: KW_ONLY
    response_time: Annotated[MaybeTime, Fitted(_lowpass)] = None
    filter: FilterShape | None = None
    highpass_time: Annotated[Times, Fitted(_highpass)] = None
    delay: Annotated[Delays, Tuned(0.6, 3.2, of="ratio"), Fitted(_delay)]
    delay_weights: Weights = None
    input_enters: Literal["after-delays", "before-delays"] | None = None
    feedback_gain: Annotated[Number, Tuned(0.2, 1.0), Fitted(lambda *_: Coordinate(1, 1, 1e-3, 5))]
    drive_response_time: Annotated[
        Time | None,
        Fitted(
            _drive_lowpass, lambda own, _, gap: 2 * fastest_filter(1.8 * own.response_time, gap)
        ),
    ] = None
    drive_filter: FilterShape | None = None
    drive_highpass_time: Annotated[
        Times, Fitted(_highpass, start=lambda _, duration, __: 100 * duration)
    ] = None
    saturation: Annotated[
        Annotated[Angle, Parameter(above=0)] | None,
        Fitted(lambda *_: Coordinate(1.0, -2, 1e-6, 100.0), start=lambda *_: 5.0),
    ] = None
    tap: Tap = "state"
    output_response_time: Time | None = None
    output_filter: FilterShape | None = None
    output_highpass_time: Times = None

    def _freeze_lists(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, list | np.ndarray):
                vars(self)[name] = tuple(np.ravel(value).tolist())


@dataclass(frozen=True, kw_only=True)
class DelayNode(Loop, DelaySystem):
    """``T_r dx/dt = -x - (1/T_h) ∫x dt + β f(x(t - τ) + γ J(t) + φ) + noise``

    T_r is ``response_time``, T_h ``highpass_time`` (None for a DC-coupled loop) and τ ``delay``,
    all in seconds. β is ``feedback_gain``, γ ``input_gain`` and φ ``phase``. The noise is white,
    and ``noise`` is the RMS that it alone gives x with the loop open.

    A ``filter``, such as `Bessel`, replaces the first-order low-pass. Several high-passes or delays
    are given as lists; the delayed values are summed by ``delay_weights``, and with a weight of 0
    there is no feedback. The same keys with ``drive_`` filter J, and with ``output_`` what is read.
    That is x, or else the ``tap`` "modulator", ``x(t - τ) + γJ``, or "detector", ``β f``.
    ``saturation`` limits the modulator's value softly, before φ is added. If ``input_enters``
    "before-delays", J goes through the delays' weights and differences too, as in a phase loop.

    >>> times = {"response_time": 40e-9, "delay": 1e-6}
    >>> node = td.DelayNode(td.MachZehnder(), **times, feedback_gain=0.8, input_gain=0.4)
    >>> node.time_scales.delay
    1e-06
    """

    input_gain: Annotated[Number, Tuned(0.01, 2.0, logarithmic=True, of="peak")]
    phase: Annotated[Angle, Tuned(-math.pi * 3 / 4, math.pi / 4)] = 0.0
    noise: Size = 0.0

    def __post_init__(self) -> None:
        vars(self)["nonlinearity"] = as_nonlinearity(self.nonlinearity)
        self._freeze_lists()
        super().__post_init__()

    @functools.cached_property
    def form(self) -> Network:
        echoes, drive, shown = self._echoes(), self._filter("drive_"), self._filter("output_")
        inputs = [(1.0, 0.0)]
        if self.input_enters == "before-delays" and echoes:
            shortest = min(delay for _, delay in echoes)
            inputs = [(weight, delay - shortest) for weight, delay in echoes]
        stages = [Stage((Feed(INPUT),), drive)] if drive.sections or len(inputs) > 1 else []
        source, loop = 0 if stages else INPUT, len(stages)
        feeds = (
            *(Feed(source, self.input_gain * weight, delay) for weight, delay in inputs),
            *(Feed(loop, *echo) for echo in echoes),
        )
        function, phase = as_nonlinearity(self.nonlinearity), self.phase
        if self.saturation:
            function, phase = Saturated(function, self.saturation, phase), 0.0
        force = function, self.feedback_gain, phase
        stages.append(Stage(feeds, self._loop_filter(), *force, self.noise))
        if self.tap == "detector":
            stages.append(Stage(feeds, shown, *force))
        elif self.tap == "modulator":
            stages.append(Stage(feeds, shown))
        elif shown.sections:
            stages.append(Stage((Feed(loop),), shown))
        return Network(
            tuple(stages), (len(stages) - 1,), ("x" if self.tap == "state" else self.tap,)
        )

    def force(self, driven: Floats) -> Floats:
        """``β f`` of ``x(t - τ) + γJ``."""
        return self.form.stages[self.form.loops[0]].force(driven)

    def resting_x(self) -> float:
        """Of several rests, the one that x relaxes to from zero."""
        return self.form.rest[self.form.loops[0]][0]

    def resting_slope(self) -> float:
        """The gain of an idle loop with one delay, β f'. Beyond ±1, it does not stay at rest."""
        below, above = self.force(self.resting_x() + np.array([-1e-4, 1e-4]))
        return float(above - below) / 2e-4

    def _echoes(self) -> list[tuple[float, float]]:
        """Each weight and its delay."""
        delays, weights = self._several("delay"), self._several("delay_weights")
        if self.delay_weights is None and len(delays) < 2:
            weights = (1.0,) * len(delays)
        if self.delay_weights == 0:
            weights = (0.0,) * len(delays)
        if len(weights) != len(delays):
            raise InputError(
                f"There are {len(delays)} delay(s) and {len(weights)} delay_weights. Give a weight "
                "for each delay, as in delay_weights = [0.5, 0.5]."
            )
        return list(zip(weights, delays, strict=True))

    def _loop_filter(self) -> Filter:
        if self.filter is None and self.response_time is None:
            raise InputError('response_time is missing. Give it, as in response_time = "40 ns".')
        if self.filter is None and (highpasses := self._several("highpass_time")):
            first, *others = highpasses
            return math.prod(
                map(Filter.highpass, others), start=Filter.bandpass(self.response_time, first)
            )
        if not (found := self._filter("")).smoothing:
            raise InputError(
                "The loop's filter passes any frequency. Give it more poles than zeros."
            )
        return found

    def _filter(self, place: str) -> Filter:
        shape, time = getattr(self, f"{place}filter"), getattr(self, f"{place}response_time")
        if shape is None:
            lowpass = Filter.lowpass(time) if time else UNFILTERED
        elif not isinstance(shape, FilterShape):
            raise InputError(f"{place}filter is {shape!r}. Give one such as Bessel(4).")
        elif shape.has_own_times == bool(time):
            raise InputError(
                f"{place}filter has its own frequencies. Leave out {place}response_time."
                if time
                else f"{place}filter needs {place}response_time, which sets its corner."
            )
        else:
            lowpass = shape.filter().stretched(time or 1.0)
        return math.prod(
            map(Filter.highpass, self._several(f"{place}highpass_time")), start=lowpass
        )

    def _several(self, name: str) -> tuple[float, ...]:
        value = getattr(self, name)
        values = () if value is None else value if isinstance(value, tuple) else (value,)
        if len(values) > MAX_SEVERAL:
            raise InputError(f"{name} has {len(values)} values. Give {MAX_SEVERAL} at most.")
        return values
