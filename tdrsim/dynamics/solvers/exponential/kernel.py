"""The integrator's inner loop.

f sees only the past, so its arguments are known for a whole delay ahead. A block of that many
slots is therefore worked on side by side, one slot a lane, and only the hand-over of x from slot
to slot is serial. A delay shorter than a slot leaves one slot a block, solved element by element.
"""

from typing import NamedTuple

from tdrsim.core.checks import Floats
from tdrsim.core.compiling import inlined, kernel
from tdrsim.core.lanes import LANES, Lanes, add_scaled, filled, load, store
from tdrsim.dynamics.nonlinearities import call_routine
from tdrsim.dynamics.solvers.exponential.weights import Weights
from tdrsim.dynamics.system import BLOWN_UP

_MAX_ITERATIONS = 400


class Stimulus(NamedTuple):
    levels: Floats
    """γJ + φ in each slot, once the drive's filters have settled."""
    transients: Floats
    """How far from settled each filter (row) is at the start of each slot."""
    noise: Floats
    """At each mesh point (column) of each slot; or no rows."""


class Loop(NamedTuple):
    """The node as the kernel needs it, and the memory that the kernel works in."""

    routine: int
    parameters: Floats
    feedback_gain: float
    whole_slots: int
    band_pass: bool
    settled: float
    """The change of x below which an element that feeds itself counts as solved."""
    block: int
    decays: Floats
    """What is left at each mesh point (row) of each of the drive's transients."""
    history: Floats
    """x(t - τ) at each mesh point (row) of each slot (column), written a delay ahead."""
    force: Floats
    """f at each mesh point of each slot in the block, one point after the other."""
    starts: Floats
    """x and y (rows) at the start of the slots in the lanes, and a row to spare."""
    filter_state: Floats


@inlined
def _combine(
    rows: Floats, row: int, x: Lanes, y: Lanes, force: Floats, at: int, count: int
) -> Lanes:
    total = add_scaled(add_scaled(filled(0.0), rows[row, 0], x), rows[row, 1], y)
    for point in range(rows.shape[1] - 2):
        total = add_scaled(total, rows[row, 2 + point], load(force, at + point * count))
    return total


@inlined
def _evaluate(
    loop: Loop,
    drive: Stimulus,
    slot: int,
    column: int,
    count: int,
    first: int,
    last: int,
) -> None:
    """Fill in the force at mesh points ``first`` to ``last`` of ``count`` slots."""
    force, width = loop.force, loop.history.shape[1]
    for point in range(first, last):
        for lane in range(0, count, LANES):
            delayed = load(loop.history, point * width + column + lane)
            argument = add_scaled(delayed, 1.0, load(drive.levels, slot + lane))
            for mode in range(len(drive.transients)):
                amplitude = load(drive.transients, mode * drive.transients.shape[1] + slot + lane)
                argument = add_scaled(argument, loop.decays[point, mode], amplitude)
            store(force, point * count + lane, argument)
    call_routine(loop.routine, force, first * count, (last - first) * count, loop.parameters)
    if len(drive.noise):
        for point in range(first, last):
            for lane in range(count):
                at = point * count + lane
                force[at] = loop.feedback_gain * force[at] + drive.noise[slot + lane, point]


@inlined
def _hand_over(loop: Loop, rows: Floats, lane: int, count: int) -> Lanes:
    """Carry the filter through the slots from ``lane`` on, and return their window means."""
    starts, zero = loop.starts, filled(0.0)
    x, y = loop.filter_state[0], loop.filter_state[1]
    x_x, x_y, y_x, y_y = rows[0, 0], rows[0, 1], rows[1, 0], rows[1, 1]
    store(starts, 0, _combine(rows, 0, zero, zero, loop.force, lane, count))
    if loop.band_pass:
        store(starts, LANES, _combine(rows, 1, zero, zero, loop.force, lane, count))
        for slot in range(min(count - lane, LANES)):
            pushed_x, pushed_y = starts[0, slot], starts[1, slot]
            starts[0, slot], starts[1, slot] = x, y
            x, y = pushed_x + x_y * y + x_x * x, pushed_y + y_y * y + y_x * x
    else:
        for slot in range(min(count - lane, LANES)):
            starts[0, slot], x = x, starts[0, slot] + x_x * x
    loop.filter_state[0], loop.filter_state[1] = x, y
    return _combine(rows, 2, load(starts, 0), load(starts, LANES), loop.force, lane, count)


@inlined
def _send_echoes(
    loop: Loop, weights: Weights, element: int, x: Lanes, y: Lanes, at: int, count: int, column: int
) -> None:
    for echo in range(weights.first_echo[element], weights.first_echo[element + 1]):
        row = weights.echo_point[echo] * loop.history.shape[1]
        arrival = row + column + loop.whole_slots + weights.echo_carry[echo]
        store(loop.history, arrival, _combine(weights.echoes, echo, x, y, loop.force, at, count))


@inlined
def _settle(
    loop: Loop,
    weights: Weights,
    drive: Stimulus,
    element: int,
    x: Lanes,
    y: Lanes,
    slot: int,
    column: int,
) -> bool:
    """Solve an element of one slot whose echoes may arrive within it, by iterating."""
    points = weights.echoes.shape[1] - 2
    first, last = element * points, (element + 1) * points
    guesses = loop.starts[2]
    store(guesses, 0, x)
    inside = 0
    for echo in range(weights.first_echo[element], weights.first_echo[element + 1]):
        if weights.echo_carry[echo] == 0 and weights.echo_point[echo] < last:
            loop.history[weights.echo_point[echo], column] = guesses[0]
            inside += 1
    for _ in range(_MAX_ITERATIONS):
        for point in range(points):
            guesses[point] = loop.history[first + point, column]
        _evaluate(loop, drive, slot, column, 1, first, last)
        if inside == 0:
            return True
        _send_echoes(loop, weights, element, x, y, first, 1, column)
        change = 0.0
        for point in range(points):
            change += abs(loop.history[first + point, column] - guesses[point])
        if not change > loop.settled * (1.0 + abs(guesses[0])):
            return True
    return False


@kernel
def integrate(
    loop: Loop,
    weights: Weights,
    drive: Stimulus,
    slots: int,
    column: int,
    means: Floats,
    dense: Floats,
) -> tuple[int, int]:
    """Run ``slots`` slots of ``drive``, the first of which is ``column`` of the history.

    Returns the slots done and the next column. It stops early in a slot where x blows up or an
    element does not settle.
    """
    history, force, starts = loop.history, loop.force, loop.starts
    elements, points = len(weights.ends) // 2, weights.ends.shape[1] - 2
    samples, pending = len(weights.dense) // elements, loop.whole_slots + 1
    ahead = loop.whole_slots > 0
    slot = 0
    while slot < slots:
        count = min(loop.block, slots - slot)
        if column + pending + count + LANES > history.shape[1]:
            for point in range(len(history)):
                for lane in range(0, pending, LANES):
                    at = point * history.shape[1] + lane
                    store(history, at, load(history, at + column))
            column = 0
        if ahead:
            _evaluate(loop, drive, slot, column, count, 0, len(history))
        for lane in range(0, count, LANES):
            x, y = filled(loop.filter_state[0]), filled(loop.filter_state[1])
            if ahead:
                store(means, slot + lane, _hand_over(loop, weights.slot, lane, count))
                x, y = load(starts, 0), load(starts, LANES)
            for element in range(elements):
                at = element * points * count + lane
                if not (ahead or _settle(loop, weights, drive, element, x, y, slot, column)):
                    return slot, column
                _send_echoes(loop, weights, element, x, y, at, count, column + lane)
                for row in range(element * samples, (element + 1) * samples):
                    value = _combine(weights.dense, row, x, y, force, at, count)
                    store(dense, row * dense.shape[1] + slot + lane, value)
                if element + 1 < elements:
                    end = _combine(weights.ends, 2 * element, x, y, force, at, count)
                    if loop.band_pass:
                        y = _combine(weights.ends, 2 * element + 1, x, y, force, at, count)
                    x = end
            if not ahead:
                store(means, slot, _hand_over(loop, weights.slot, 0, 1))
            if not abs(loop.filter_state[0]) < BLOWN_UP:
                sound = 1
                while sound < min(count - lane, LANES) and abs(starts[0, sound]) < BLOWN_UP:
                    sound += 1
                return slot + lane + sound - 1, column
        slot += count
        column += count
    return slot, column


@kernel
def sum_series(series: Floats, slots: int, edges: Floats, times: Floats, values: Floats) -> None:
    """Evaluate Chebyshev ``series[element, degree, slot]`` at ``times``, which are in slots."""
    element = 0
    for index in range(len(times)):
        slot = min(int(times[index]), slots - 1)
        within = times[index] - slot
        if within < edges[element]:
            element = 0
        while within > edges[element + 1] and element + 2 < len(edges):
            element += 1
        place = 2 * (within - edges[element]) / (edges[element + 1] - edges[element]) - 1
        later, latest = 0.0, 0.0
        for degree in range(series.shape[1] - 1, 0, -1):
            later, latest = series[element, degree, slot] - latest + 2 * place * later, later
        values[index] = series[element, 0, slot] - latest + place * later
