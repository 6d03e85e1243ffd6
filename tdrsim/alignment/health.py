"""What a capture's samples say of the way it was recorded."""

import math
from dataclasses import dataclass

import numpy as np

from tdrsim.alignment.aligner import MIN_CORRELATION
from tdrsim.alignment.echoes import Echo
from tdrsim.alignment.result import Alignment
from tdrsim.alignment.slots import Signal
from tdrsim.core.checks import Floats
from tdrsim.signals.pattern import Pattern

_STRETCHES, _STRETCH_SAMPLES = 64, 4096
_FEW_BITS = 5.0
_POOR_DECIBELS = 10.0
_GAIN_DRIFT, _LEVEL_DRIFT = 0.2, 1.0


@dataclass(frozen=True)
class Health:
    """Of one playing in one capture. What the record cannot tell is None.

    ``clipped`` is a fraction of the samples. ``noise`` and ``step``, the converter's, are in the
    trace's unit. ``gain_drift`` is the response's relative change over the record, and
    ``level_drift`` that of its mean, in standard deviations of the trace.
    """

    clipped: float
    bits_used: float | None
    step: float
    noise: float | None
    signal_to_noise_db: float | None
    gain_drift: float
    level_drift: float
    echo_size: float | None
    no_echo: bool
    cut_short: bool

    def warnings(self) -> list[str]:
        found = []
        if self.clipped:
            found.append(clipping_warning(self.clipped))
        if self.no_echo:
            found.append(
                "The trace is only a filtered copy of the drive, with no echo from a loop. It may "
                "be the monitor channel, or pickup with the laser off."
            )
        if self.bits_used is not None and self.bits_used < _FEW_BITS:
            found.append(
                f"The signal spans only {self.bits_used:.1f} bits. Narrow the scope's range."
            )
        if self.signal_to_noise_db is not None and self.signal_to_noise_db < _POOR_DECIBELS:
            found.append(f"The signal is only {self.signal_to_noise_db:.0f} dB above the noise.")
        if abs(self.gain_drift) > _GAIN_DRIFT or abs(self.level_drift) > _LEVEL_DRIFT:
            found.append(
                f"Over the record the response changes by {100 * self.gain_drift:+.0f}%, and its "
                f"level by {self.level_drift:+.1f} standard deviations. Unless the input changes "
                "too, the device is drifting."
            )
        return found


def clipping_warning(fraction: float) -> str:
    return (
        f"{100 * fraction:.2g}% of the samples are clipped. If the instrument clipped them, that "
        "is a nonlinearity which the device does not have: widen its range."
    )


def examine(signal: Signal, alignment: Alignment, pattern: Pattern, echo: Echo | None) -> Health:
    clock, rows, nodes = alignment.clock, alignment.rows, pattern.nodes
    start, stop = (
        min(max(round(clock.at(row * nodes)), 0), len(signal)) for row in (rows.start, rows.stop)
    )
    length = min(_STRETCH_SAMPLES, max((stop - start) // _STRETCHES, 1))
    firsts = np.unique(np.linspace(start, stop - length, _STRETCHES).astype(np.int64))
    values = np.array([signal.values(first, first + length) for first in firsts])
    clipped, step = clipping_and_step(values)
    deviation, third = float(values.std()), max(len(values) // 3, 1)
    noise = _noise(signal, alignment, pattern, deviation)
    if noise is not None:
        noise = max(noise, step / math.sqrt(12))
    return Health(
        clipped=clipped,
        bits_used=math.log2(np.ptp(values) / step + 1) if step else None,
        step=step,
        noise=noise,
        signal_to_noise_db=20 * math.log10(deviation / noise) if noise and deviation else None,
        gain_drift=alignment.sums.within(rows).gain_drift if _tells_drift(alignment) else 0.0,
        level_drift=float(values[-third:].mean() - values[:third].mean()) / (deviation or 1.0),
        echo_size=echo.size if echo else None,
        no_echo=bool(echo and echo.absent),
        cut_short=alignment.cut_short,
    )


def clipping_and_step(values: Floats) -> tuple[float, float]:
    """The fraction of values piled up at either extreme, and the step between levels, or 0."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 8:
        return 0.0, float(np.diff(levels).min(initial=np.inf)) if len(levels) > 1 else 0.0
    step = (
        float(np.median(np.diff(levels))) if len(levels) < min(0.5 * values.size, 70_000) else 0.0
    )
    excess = 1.5
    if not step or len(levels) > 5000:
        # Averaged or analogue values saturate near a level, and not at one.
        counts, excess = np.histogram(values, 50)[0], 5.0
    piled = 0
    for extreme, *inward in (counts[:4], counts[:-5:-1]):
        # A signal's own extremes thin out, so the last level is rarer than those before it.
        beside = max(inward)
        if extreme > excess * beside + 4 * math.sqrt(beside + 1):
            piled += extreme
    return float(piled / values.size), step


def _tells_drift(alignment: Alignment) -> bool:
    return alignment.correlation >= MIN_CORRELATION and len(alignment.rows) >= 300


def _noise(
    signal: Signal, alignment: Alignment, pattern: Pattern, deviation: float
) -> float | None:
    """From the quiet before the response; failing that, from the roughness inside slots."""
    clock, nodes = alignment.clock, pattern.nodes
    begins = (
        pattern.start_mark if alignment.method == "sync marks" else alignment.rows.start * nodes
    ) - (alignment.cutter.pickup.lead or 0)
    stop = min(max(int(clock.at(begins - 2)), 0), len(signal))
    idle = signal.values(max(stop - int(pattern.layout.idle * clock.period), 0), stop)
    if (
        len(idle) >= 100
        and idle.std() < 0.5 * deviation
        and idle.std() < 3 * np.diff(idle).std() + 1e-300
    ):
        return float(idle.std())
    if clock.period < 8:
        return None
    slots = np.arange(alignment.rows.start * nodes, alignment.rows.stop * nodes)[:2000]
    firsts = np.clip(clock.start + (slots + 0.5) * clock.period, 0, len(signal) - 4).astype(
        np.int64
    )
    values = signal.values(firsts[0], firsts[-1] + 4)[
        np.add.outer(firsts - firsts[0], np.arange(4))
    ]
    # A third difference takes out the signal, and has 20 times the variance of white noise.
    return float(np.sqrt(np.mean(np.diff(values, 3) ** 2) / 20))
