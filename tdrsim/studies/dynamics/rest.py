"""A node's rest state, its stability, and its responses from there."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import BlowUpError, InputError, warn
from tdrsim.core.units import format_quantity
from tdrsim.studies.dynamics.exponent import exponent_from
from tdrsim.studies.dynamics.gaps import Gap, follow_either_way, follow_other_past
from tdrsim.studies.dynamics.idle import STILL, Idle, left_alone, resting_values
from tdrsim.studies.dynamics.lockstep import Job, Procedure
from tdrsim.studies.dynamics.responses import FrequencyResponse, StepResponse
from tdrsim.studies.dynamics.roots import leading_root
from tdrsim.studies.dynamics.subject import Drive, Start, Subject, power_of_two, rms

_SLOTS_IN_THE_FASTEST_TIME = 5
_MAX_SLOTS, _MAX_PULSE_SLOTS = 1 << 22, 1 << 21
_PULSE = 0.03
_MIN_STEP_TRIPS, _MAX_STEP_TRIPS, _STEP_SLOTS = 4, 60, 4096
_CUT_SHORT, _SLOWER = 1e-4, 0.9


@dataclass(frozen=True, eq=False)
class Rest:
    """The node without input or noise. Rates are in 1/s, and frequencies in Hz."""

    outputs: Floats | None
    """Their values at rest, stable or not. None if no rest is known."""
    stable: bool
    growth_rate: float | None
    """Of a small disturbance: of the rest, or where none is known, of the oscillation."""
    round_trip: float | None
    """The longest delay, if it has any."""
    ringing: float | None
    """The frequency of that disturbance of the rest. It is 0 if it does not swing."""
    least: Floats
    greatest: Floats
    """What each output stays within, long after a large disturbance."""
    oscillation: float | None
    """Its strongest frequency then. None if it has come to rest."""

    @property
    def growth_per_round_trip(self) -> float | None:
        """Of the disturbance's natural logarithm."""
        rate, trip = self.growth_rate, self.round_trip
        return None if rate is None or trip is None else rate * trip


def at_rest(subject: Subject) -> Procedure[tuple[Rest, StepResponse, FrequencyResponse | None]]:
    drive = subject.undriven(_SLOTS_IN_THE_FASTEST_TIME, (0.0, 1.0))
    assert drive.delay
    slot, scales = drive.delay.node_time, drive.delay.node.time_scales
    slots = drive.stretch * drive.slots
    idle = yield from left_alone(subject, drive, power_of_two(max(_MAX_SLOTS / slots, 8)))
    stretches, root, pulse = max(_MAX_PULSE_SLOTS // slots, 4), None, None
    if scales.slowest > stretches * slots * slot:
        warn(
            f"The node's slowest time, {format_quantity(scales.slowest, 's')}, is too long to "
            "follow. The rates and the responses are those of its faster modes."
        )
    if start := (yield from _fixed_point(idle)):
        root, pulse = yield from _disturbed(start, stretches, idle.rests)
    if idle.rests and (root is None or root.real >= 0):
        # The disturbance has led it to a rest that is stable.
        start = yield from _with_spread(idle.end)
        root, pulse = yield from _disturbed(start, stretches, idle.rests)
    rate, outputs = None if root is None else root.real / slot, None
    if start:
        (ran,) = yield [start.drive.job(0, start.state)]
        outputs = subject.shown(resting_values(drive.in_time(ran.states), start.size))
    elif exponent := (yield from exponent_from(idle.end, subject.random("nudges"), 4)):
        rate = exponent.per_second
    ends = np.sort(subject.shown(np.array([one[[0, -1]] for one in idle.extrema()]).T), axis=0)
    frequency = idle.frequency()
    rest = Rest(
        outputs,
        stable=idle.rests or (root is not None and root.real < 0),
        growth_rate=rate,
        round_trip=scales.delay or None,
        ringing=None if root is None else root.imag / (2 * math.pi * slot),
        least=ends[0],
        greatest=ends[1],
        oscillation=frequency and frequency / slot,
    )
    step = yield from _step_response(subject, drive, (start or idle.end).state, rest)
    if pulse is None or not rest.stable:
        return rest, step, None
    pulse = subject.shown(pulse) - subject.shown(0 * pulse[:1])
    return rest, step, FrequencyResponse(pulse, slot, scales.fastest < math.inf)


def _fixed_point(idle: Idle) -> Procedure[Start | None]:
    """The solver's rest, if it is one. Of some systems it can only give where a long run ends."""
    drive = idle.end.drive
    assert drive.delay
    try:
        state, _ = drive.delay.rest()
    except (InputError, BlowUpError):
        return None
    (ran,) = yield [Job(drive.reservoir, drive.rows(0, 2 * drive.trip + 64 // drive.slots), state)]
    if np.ptp(drive.in_time(ran.states), axis=0).max() > STILL * idle.end.size:
        return None
    return (yield from _with_spread(replace(idle.end, state=state)))


def _with_spread(start: Start) -> Procedure[Start]:
    """A gap is small beside what an input of the usual size does, or the node's own swing."""
    job = start.drive.job(0, start.state)
    inputs = job.inputs[: max(2 * start.drive.trip, len(job.inputs) // 8)]
    inputs[: len(inputs) // 2, 0] = start.level
    try:
        (ran,) = yield [job._replace(inputs=inputs)]
    except BlowUpError:
        return replace(start, spread=start.size)
    reach = float(np.ptp(start.drive.in_time(ran.states), axis=0).max())
    return replace(start, spread=max(start.spread, reach))


def _pulsed(start: Start, share: float) -> list[Job]:
    """Down and up, so that the gap holds no even power of the pulse."""
    jobs = [start.drive.job(0, start.state) for _ in range(2)]
    for job, sign in zip(jobs, (-1, 1), strict=True):
        job.inputs[0, 1] = sign * share * _PULSE * start.level
    return jobs


def _disturbed(
    start: Start, stretches: int, returns: bool
) -> Procedure[tuple[complex | None, Floats | None]]:
    """The leading root, in 1/slot, and the response to a unit pulse if it dies away.

    The input need not reach every mode. If the node ``returns`` from another past, that shows more.
    """
    gap, share = yield from follow_either_way(start, _pulsed, 1, stretches)
    pulse = None
    if gap.ending != "saturated" and gap.sizes.max() > 100 * gap.floor:
        pulse = gap.differences / (2 * share * _PULSE * start.level)
        tail = rms(pulse[-len(pulse) // 8 :]) / rms(pulse[: len(pulse) // 8])
        if tail > _CUT_SHORT and gap.rate < 0:
            warn(
                "The node settles so slowly that its response to a pulse was cut short. The "
                "frequency response is inexact at its sharpest peak or its lowest frequencies."
            )
    root = None if share == 1 and gap.is_faint else _root_of(gap)
    if returns and (root is None or root.real < 0):
        gap = yield from follow_other_past(start, stretches)
        if not gap.is_faint and gap.growth < -1 and not (root and gap.is_abrupt):
            other = _root_of(gap)
            root = other if root is None or _SLOWER * root.real < other.real < 0 else root
    return root, pulse


def _root_of(gap: Gap) -> complex:
    if gap.is_abrupt:
        return complex(gap.rate)
    late = gap.differences[gap.late]
    return leading_root(late[:, np.abs(late[len(late) // 2 :]).max(axis=0).argmax()], gap.rate)


def _step_response(
    subject: Subject, drive: Drive, state: object, rest: Rest
) -> Procedure[StepResponse]:
    """As high as the masked input's RMS, and until it has nearly settled."""
    assert drive.delay
    slot = drive.delay.node_time
    trip = rest.round_trip or drive.delay.node.time_scales.response or slot
    duration = 5 / abs(rest.growth_rate) if rest.stable and rest.growth_rate else 12 * trip
    duration = min(
        max(duration, _MIN_STEP_TRIPS * trip), max(_MAX_STEP_TRIPS * trip, _STEP_SLOTS * slot)
    )
    steps = math.ceil(duration / drive.delay.step_time)
    before, height = steps // 20 + 1, subject.level
    while True:
        inputs = drive.rows(0, before + steps)
        inputs[before:, 0] = height
        try:
            (ran,) = yield [Job(drive.reservoir, inputs, state)]
            break
        except BlowUpError:
            if (height := height / 10) < 1e-3 * subject.level:
                raise
    outputs = subject.shown(drive.in_time(ran.states))
    return StepResponse(
        height, (np.arange(len(outputs)) + 0.5 - before * drive.slots) * slot, outputs
    )
