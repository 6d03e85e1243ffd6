"""A bench's self-test."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tdrsim.bench.file import BenchLike, load_bench
from tdrsim.bench.planning import Drive, make_plan
from tdrsim.bench.ranging import find_ranges
from tdrsim.bench.station import Station, connect
from tdrsim.errors import TdrsimError
from tdrsim.masking.mask import Mask
from tdrsim.masking.pattern import USUAL_MARKS
from tdrsim.sampling.channel import Trace
from tdrsim.traces.locating import Guidance, locate
from tdrsim.units import format_quantity

_NODES, _STEPS = 10, 120
_MOST_VOLTS, _MOST_POINTS, _SCOPE_RATE = 0.4, 25_000_000, 50e6
_VOLTS_ERROR, _CLOCK_ERROR = 0.05, 200e-6
_GAIN_HINTS = {
    2.0: "The generator sees a high impedance, and the bench file says 50 ohm.",
    0.5: "The generator sees 50 ohm, and the bench file says high.",
}


@dataclass(frozen=True)
class Finding:
    name: str
    passed: bool
    detail: str


def check(
    bench: BenchLike, *, loopback: bool = False, transcript: str | Path | None = None
) -> list[Finding]:
    """Identify each instrument and test its link, with the drive off and the bias untouched.

    With ``loopback``, a cable must join the generator straight to the scope's channel. A small
    pattern is then played, and its volts, its timing and a read of the whole memory are verified.
    """
    with connect(load_bench(bench), transcript) as station, station.live():
        findings = [_link(station, role) for role in station.instruments]
        if loopback and all(finding.passed for finding in findings):
            try:
                findings += _loopback(station)
            except TdrsimError as error:
                findings.append(Finding("loopback", False, str(error)))
        if station.faults:
            findings.append(Finding("steady links", False, " ".join(station.faults[:3])))
    return findings


def _link(station: Station, role: str) -> Finding:
    instrument, started = station.instruments[role], time.perf_counter()
    try:
        station.persist(instrument.check)
    except TdrsimError as error:
        return Finding(role, False, f"{instrument.identity}: {error}")
    taken = format_quantity(time.perf_counter() - started, "s", 2)
    return Finding(role, True, f"{instrument.identity} ({instrument.family}), answered in {taken}")


def _loopback(station: Station) -> list[Finding]:
    """The pattern is slow enough to fill the scope's memory, so its end tests the deepest read."""
    generator, scope = station.generator, station.scope
    rate = scope.nearest_rate(_SCOPE_RATE)
    depth = min(scope.limits.most_points, _MOST_POINTS)
    slots = _NODES * _STEPS + USUAL_MARKS.overhead(_NODES) + 4 * USUAL_MARKS.idle
    count = 1 if generator.limits.loops else 8
    sample_rate = generator.nearest_rate(count * slots * rate / (0.9 * depth))
    scale = min(_MOST_VOLTS, station.bench.generator.max_volts / 2, generator.limits.most_volts)
    drive = Drive(
        mask=Mask.uniform(_NODES),
        node_time=count / sample_rate,
        scale=scale,
        sample_rate=sample_rate,
        scope_rate=rate,
    )
    inputs = np.random.default_rng(0).uniform(-1, 1, (_STEPS, 1))
    plan = make_plan(generator, scope, drive, _STEPS)
    waveform = plan.waveform(drive, inputs, 0)
    channel = station.shoot(waveform, plan.record(find_ranges(station, plan, waveform)))[0]
    capture = locate(
        Trace("The scope's trace", "", (channel,)), waveform.pattern, drive.node_time, Guidance()
    )
    found = max(capture.alignments, key=lambda alignment: len(alignment.rows))
    played = range(
        waveform.pattern.start_mark, waveform.pattern.end_mark + waveform.pattern.layout.mark
    )
    sent = scale * waveform.pattern.levels(played.start, played.stop)
    seen = capture.signal.cut(found.clock, played.start, played.stop, drive.window)
    gain, offset = np.polyfit(sent, seen, 1)
    worst = float(np.abs(seen - gain * sent - offset).max() / abs(gain * scale))
    hint = next((text for ratio, text in _GAIN_HINTS.items() if abs(gain / ratio - 1) < 0.1), "")
    error = found.clock_ratio - 1
    return [
        Finding(
            "volts",
            bool(abs(gain - 1) <= _VOLTS_ERROR and abs(offset) <= _VOLTS_ERROR * scale + 2e-3),
            f"{gain:.3f} of the {scale:g} V sent, offset by {1e3 * offset:.1f} mV. {hint}".strip(),
        ),
        Finding(
            "timing",
            bool(abs(error) <= _CLOCK_ERROR),
            f"the clocks differ by {1e6 * error:+.1f} ppm",
        ),
        Finding(
            "full-depth read",
            not found.cut_short and worst <= _VOLTS_ERROR,
            f"{len(channel)} points, and no slot more than {100 * worst:.1f}% from its level",
        ),
    ]
