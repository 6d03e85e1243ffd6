"""Later detectors, which are cut on the clock and the start that were found for the first."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from tdrsim.alignment.channels import Located
from tdrsim.alignment.echoes import find_echo
from tdrsim.alignment.features import Features
from tdrsim.alignment.foresight import cutter_without_foresight
from tdrsim.alignment.health import Health
from tdrsim.alignment.pickup import Pickup
from tdrsim.alignment.pieces import Piece
from tdrsim.alignment.result import Alignment, Cutter
from tdrsim.alignment.slots import Clock, Signal, overlap
from tdrsim.core.errors import InputError
from tdrsim.signals.channel import Channel

# These describe the alignment, which is the first detector's.
_NOT_ITS_OWN = ("gain_drift", "cut_short")


class _Later(Located):
    def health(self, alignment: Alignment) -> Health:
        health = replace(super().health(alignment), gain_drift=0.0)
        return replace(health, bits_used=0.0) if _is_flat(self.signal.channel) else health


def beside(first: Piece, channel: Channel) -> Piece:
    """The same rows of the same playing, from another channel of the capture."""
    capture, rows, pattern = first.capture, first.alignment.rows, first.alignment.cutter.pattern
    trace = replace(capture.trace, source=f"{first.label}, {channel.name}", channels=(channel,))
    inputs, known = (
        range(rows.start * pattern.nodes, rows.stop * pattern.nodes),
        pattern.known_slots,
    )
    slots = range(
        inputs.start or known.start, known.stop if rows.stop == pattern.steps else inputs.stop
    )
    try:
        cutter = cutter_beside(first.alignment.cutter, channel, slots)
        held = (alignment := replace(first.alignment, cutter=cutter)).held_rows
        if overlap(held, first.rows) != first.rows:
            raise InputError(
                f"{channel.name} holds rows {held.start} to {held.stop}, and {first.rows.start} to "
                f"{first.rows.stop} are needed. Save every channel over the same time."
            )
    except InputError as error:
        raise type(error)(f"{first.label}: {error}") from error
    alignment, signal = replace(alignment, rows=overlap(rows, held)), cutter.signal
    echo = find_echo(signal, Features(pattern.with_marks(False)), cutter.clock, inputs)
    nominal = capture.nominal_period * cutter.clock.period / first.alignment.clock.period
    later = _Later(trace, capture.pattern, signal, (channel,), [alignment], echo, nominal)
    return Piece(later, alignment, first.rows)


def cutter_beside(first: Cutter, channel: Channel, slots: range) -> Cutter:
    """It takes out the channel's own pickup. ``slots`` are known to follow the clock."""
    clock = _carried_over(first.clock, first.signal.channel, channel)
    cutter = replace(first, signal=Signal(channel), clock=clock, pickup=Pickup({}))
    slots = overlap(slots, clock.slots_within(len(channel)))
    if not slots or _is_flat(channel):
        return cutter
    return cutter_without_foresight(cutter, first, slots)


def describe_playing(
    pieces: Sequence[Piece], healths: Sequence[Health], rows: range
) -> dict[str, Any]:
    """For a recording of these rows. There is a piece for each detector."""
    first = pieces[0]
    later = {
        str(number): {
            "source": piece.capture.kept[0].name,
            **piece.alignment.cutter.describe(rows),
            **{name: value for name, value in asdict(health).items() if name not in _NOT_ITS_OWN},
        }
        for number, (piece, health) in enumerate(zip(pieces[1:], healths[1:], strict=True), 1)
    }
    own = first.capture.describe(first.alignment, rows) | asdict(healths[0])
    return own | ({"detectors": later} if later else {})


def _is_flat(channel: Channel) -> bool:
    return bool(channel.codes.min() == channel.codes.max())


def _carried_over(clock: Clock, first: Channel, other: Channel) -> Clock:
    """A scope may take each channel's samples at times of its own."""
    if first.dt is None or other.dt is None:
        return clock
    ratio, late = first.dt / other.dt, (first.start - other.start) / other.dt
    wander = tuple(ratio * one for one in clock.wander)
    return Clock(ratio * clock.start + late, ratio * clock.period, clock.knots, wander)
