"""From a trace with several channels to the reservoir's channel and the playings in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tdrsim.alignment.aligner import Aligner
from tdrsim.alignment.echoes import Echo, find_echo
from tdrsim.alignment.health import Health, examine
from tdrsim.alignment.result import Alignment
from tdrsim.alignment.search import NoLockError
from tdrsim.alignment.slots import Clock, Signal, overlap, whole_rows
from tdrsim.core.checks import check_finite, check_positive
from tdrsim.core.errors import InputError
from tdrsim.signals.channel import Channel, Trace
from tdrsim.signals.pattern import Pattern
from tdrsim.signals.window import Window


@dataclass(frozen=True)
class Guidance:
    """What `replay` can be told about a trace, as its keywords. All of it is optional.

    ``channel`` is the reservoir's, and ``drive_channel`` a copy of the drive, which fixes the
    clock. ``sample_rate``, in samples a second, serves a file without a time base. ``rows`` is the
    (first, stop) of the experiment's rows to use. The last resort is the start of the first of
    those rows and the period of one input step: each either in seconds on the trace's time axis,
    or in samples, counted from 0. For several detectors, `replay` takes a list as ``channel``.

    >>> td.Guidance(channel="CH1", start=2e-6, period=8e-6).explicit
    True
    """

    channel: str | int | None = None
    drive_channel: str | int | None = None
    sample_rate: float | None = None
    rows: tuple[int, int] | None = None
    start: float | None = None
    start_sample: float | None = None
    period: float | None = None
    period_samples: float | None = None

    def __post_init__(self) -> None:
        if None not in (self.start, self.start_sample) or None not in (
            self.period,
            self.period_samples,
        ):
            raise InputError(
                "Give the start and the period each in seconds or in samples, not both."
            )
        if (self.period, self.period_samples) != (None, None) and not self.explicit:
            raise InputError("A period needs a start too. To align by itself, give neither.")
        check_finite(
            **{
                name: value
                for name in ("start", "start_sample")
                if (value := getattr(self, name)) is not None
            }
        )
        check_positive(
            **{
                name: value
                for name in ("sample_rate", "period", "period_samples")
                if (value := getattr(self, name)) is not None
            }
        )

    @property
    def explicit(self) -> bool:
        return self.start is not None or self.start_sample is not None


@dataclass(frozen=True, eq=False)
class Located:
    """A trace's playings of a pattern. ``kept`` are the channels to store, the response first."""

    trace: Trace
    pattern: Pattern
    signal: Signal
    kept: tuple[Channel, ...]
    alignments: list[Alignment]
    echo: Echo | None
    nominal_period: float

    @property
    def source(self) -> str:
        return self.trace.source

    def health(self, alignment: Alignment) -> Health:
        return examine(self.signal, alignment, self.pattern, self.echo)

    def describe(self, alignment: Alignment, rows: range) -> dict[str, Any]:
        """For a recording of these rows. ``clock_ratio`` is a slot over its nominal length."""
        kept = ("method", "polarity", "correlation", "confidence")
        return {
            **alignment.cutter.describe(rows),
            "clock_ratio": alignment.clock.period / self.nominal_period,
            **{name: getattr(alignment, name) for name in kept},
        }


def locate(
    trace: Trace, pattern: Pattern, node_time: float | None, window: Window, guidance: Guidance
) -> Located:
    """Without a named channel, the reservoir's is the one that follows the drive and has echoes."""
    try:
        _check_even(trace)
        monitor = None if guidance.drive_channel is None else trace.channel(guidance.drive_channel)
        channels = [channel for channel in trace.channels if channel is not monitor]
        if guidance.channel is not None:
            channels = [trace.channel(guidance.channel)]
        if not channels or (guidance.explicit and len(channels) > 1):
            raise InputError(
                f"Name the reservoir's channel with --channel: {_names(trace.channels)}."
            )
        period = None
        if monitor is not None and not guidance.explicit:
            copy = _on_channel(trace, monitor, pattern, node_time, window, guidance)
            period = copy.alignments[0].clock.period
        found, refusals = [], {}
        for channel in channels:
            try:
                found.append(
                    _on_channel(
                        trace, channel, pattern, node_time, window, guidance, period, monitor
                    )
                )
            except NoLockError as error:
                refusals[str(error)] = error
        if not found:
            raise NoLockError(" On another channel: ".join(refusals))
        echoing = [one for one in found if not (one.echo and one.echo.absent)] or found
        if len(echoing) > 1:
            names = _names([one.kept[0] for one in echoing])
            raise InputError(f"{names} all follow the drive. Name the reservoir's with --channel.")
        return echoing[0]
    except InputError as error:
        named = str(error).startswith(trace.source)
        raise type(error)(str(error) if named else f"{trace.source}: {error}") from error


def _check_even(trace: Trace) -> None:
    if trace.peak_detect:
        raise InputError(
            "It is a peak-detect capture, whose samples are minima and maxima. Record again with "
            "the scope's acquisition mode set to normal or high resolution."
        )
    if trace.segments > 1:
        raise InputError(
            f"It is {trace.segments} segments with gaps in time between them. Record one even "
            "trace, or save each segment as a file of its own."
        )


def _on_channel(
    trace: Trace,
    channel: Channel,
    pattern: Pattern,
    node_time: float | None,
    window: Window,
    guidance: Guidance,
    period: float | None = None,
    monitor: Channel | None = None,
) -> Located:
    signal = Signal(channel)
    nominal = period or _nominal_period(channel, pattern, node_time, guidance)
    aligner = Aligner(signal, pattern, nominal, window, fixed_period=period is not None)
    if guidance.explicit:
        alignments = [_given(aligner, signal, pattern, nominal, guidance)]
    else:
        alignments = aligner.find_all()
    longest = max(alignments, key=lambda one: len(one.rows))
    slots = range(longest.rows.start * pattern.nodes, longest.rows.stop * pattern.nodes)
    echo = find_echo(signal, aligner.features, longest.clock, slots)
    kept = (channel,) if monitor is None or monitor is channel else (channel, monitor)
    stated = node_time / channel.dt if channel.dt and node_time else nominal
    return Located(trace, pattern, signal, kept, alignments, echo, stated)


def _nominal_period(
    channel: Channel, pattern: Pattern, node_time: float | None, guidance: Guidance
) -> float:
    if guidance.period_samples is not None:
        return guidance.period_samples / pattern.nodes
    if guidance.period is not None:
        return guidance.period / pattern.nodes / _interval(channel)
    if node_time is None:
        raise InputError(
            'The experiment has no mask.node_time. Give it, as in node_time = "160 ns".'
        )
    return node_time / _interval(channel)


def _interval(channel: Channel) -> float:
    if channel.dt is None:
        raise InputError('It has no time base. Give the scope\'s, as in --sample-rate "1 GSa/s".')
    return channel.dt


def _given(
    aligner: Aligner, signal: Signal, pattern: Pattern, period: float, guidance: Guidance
) -> Alignment:
    if period < 1 - 1e-3:
        raise InputError(f"It has {period:.3g} samples a slot. Cutting needs at least one.")
    start = guidance.start_sample or 0.0
    if guidance.start is not None:
        start = (guidance.start - signal.channel.start) / _interval(signal.channel)
    rows = range(*guidance.rows or (pattern.steps,))
    clock = Clock(start, period).shifted(-rows.start * pattern.nodes)
    held = whole_rows(overlap(clock.slots_within(len(signal)), range(pattern.slots)), pattern.nodes)
    if rows.start < held.start or rows.stop > held.stop:
        raise InputError(
            f"With that start and period its {len(signal)} samples hold rows {held.start} to "
            f"{held.stop}, and rows {rows.start} to {rows.stop} are needed. Check them, or "
            "give --rows."
        )
    return aligner.given(clock, rows)


def _names(channels: Sequence[Channel]) -> str:
    return ", ".join(repr(channel.name) for channel in channels)
