"""Shots out of recordings that hold raw captures, and their rough times."""

import itertools
import math
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import correlate

from tdrsim.alignment.slots import Clock, Signal
from tdrsim.alignment.stored import played_pattern
from tdrsim.calibration.fit.least_squares import Fit, best
from tdrsim.calibration.fit.views import View
from tdrsim.calibration.identify.initial_guess import guess
from tdrsim.calibration.measure.edges import RoughTimes
from tdrsim.calibration.measure.shots import Purpose, Shot
from tdrsim.calibration.result import Measurements
from tdrsim.core.errors import InputError
from tdrsim.io.recording.reader import Recording

_FITTED_STEPS, _FITTED_SLOTS, _MIN_SLOTS = 60, 12_000, 2000
_LAGS_TRIED = 40
_RESPONSE_TIMES = np.geomspace(0.05, 5, 7)


def recorded_measurements(paths: Sequence[Path]) -> Measurements:
    """The start of each is fitted, from the clearest on. The next stretch of that is the check."""
    starts = {}
    provenance: dict[str, Any] = {"recordings": [path.name for path in paths]}
    for path in paths:
        with Recording(path) as recording:
            starts[path] = _shot(recording, "random", 1)
            if recording.source == "mock bench":
                provenance["source"] = recording.source
    ranked = sorted(
        starts, key=lambda path: -starts[path].channel.values.std() / starts[path].noise
    )
    shots = [starts[path] for path in ranked]
    with Recording(ranked[0]) as recording:
        shots.insert(1, _shot(recording, "check", 2))
        nodes, step = recording.states.shape[1], shots[0].step
        drive_bits = recording.provenance.get("instruments", {}).get("generator", {}).get("bits")
    # The noise is each sample's, so the states' noise rests on how many of them a slot holds.
    sampling: dict[str, Any] = {"sample_rate": 1 / shots[0].interval}
    if drive_bits:
        sampling["drive_bits"] = drive_bits
    if step:
        spanned = np.ptp(shots[1].channel.values) / step
        sampling["bits"] = max(round(math.log2(1.25 * spanned)), 1)
    return Measurements(shots, _timing(shots[0], nodes), sampling, provenance)


def _shot(recording: Recording, purpose: Purpose, stretches: int) -> Shot:
    tables = tomllib.loads(recording.experiment or "")
    if not recording.playings or (mask := recording.mask) is None:
        raise InputError(
            f"{recording.path} holds no raw captures. Name one from `acquire` or `replay`."
        )
    if "drive" not in tables:
        raise InputError(
            f"{recording.path} does not say its drive's volts. Replay it with [drive]."
        )
    playing: dict[str, Any] = recording.playings[0]
    pattern, first_row = played_pattern(recording, playing)
    marked = pattern.marked
    length = min(max(_FITTED_SLOTS, _FITTED_STEPS * mask.nodes), pattern.slots // 2)
    if length < _MIN_SLOTS // 2:
        raise InputError(f"{recording.path} holds too few slots to fit. Record {_MIN_SLOTS}.")
    begin, end = pattern.start_mark * marked, stretches * length
    settling = (stretches - 1) * length + (0 if marked or stretches > 1 else length // 2) - begin

    clock = Clock.of_playing(playing).shifted(-first_row * mask.nodes).straight(begin, end)
    samples = slice(max(math.floor(clock.at(begin + settling)) - 8, 0), math.ceil(clock.at(end)))
    channel = recording.capture(playing["capture"], samples).channels[0]
    slot = float(tables["mask"]["node_time"])
    # The alignment has measured the scope's clock already.
    interval = slot / clock.period
    channel = replace(channel, dt=interval, start=(samples.start - clock.at(begin)) * interval)
    drive, step = tables["drive"], playing["step"]
    noise = playing.get("noise") or step or 1e-3 * float(channel.values.std())
    levels = drive["scale"] * pattern.levels(begin, end)
    return Shot(purpose, levels, slot, drive["bias"], channel, noise, step, max(settling, 1))


def _timing(shot: Shot, nodes: int) -> RoughTimes:
    """What a slot's own drive and the slot before leave unexplained has come round the loop."""
    period = shot.slot / shot.interval
    clock = Clock(-shot.channel.start / shot.interval, period)
    rows = (len(shot.levels) - shot.settling - 1) // nodes
    stop = shot.settling + rows * nodes
    means, drive = (
        # The mask's own pattern repeats each step, and would be a false echo.
        (values.reshape(rows, nodes) - values.reshape(rows, nodes).mean(axis=0)).ravel()
        for values in (
            Signal(shot.channel).cut(clock, shot.settling, stop),
            shot.levels[shot.settling : stop],
        )
    )
    own = np.column_stack([drive, drive**2 - np.mean(drive**2)])
    known = np.column_stack([own, np.roll(own, 1, axis=0), np.roll(means, 1)])
    left = means - known @ np.linalg.lstsq(known, means)[0]
    echoes = np.abs(correlate(left, np.diff(means, prepend=0), method="fft")[len(means) - 1 :])
    lags = 3 + echoes[3 : len(means) // 2].argsort()[-_LAGS_TRIED:]

    def unexplained(lag: int) -> float:
        delayed = np.column_stack([np.roll(means, lag + near) for near in (-1, 0, 1)])
        columns = np.hstack([known, delayed, delayed * drive[:, np.newaxis]])
        return float(np.var(means - columns @ np.linalg.lstsq(columns, means)[0]))

    lag = min(lags.tolist(), key=unexplained)

    view = View.of(shot, 0.0, guard=1.0, samples=1500)
    trials = itertools.product(np.arange(-2, 1.3, 0.4), _RESPONSE_TIMES, (-0.25, 0.25))
    fits = [
        Fit(
            replace(
                guess(shot, RoughTimes(0.0, (lag + part) * shot.slot, time * shot.slot, 0.0), tap),
                phase_at_zero_bias=turn * math.pi,
                feedback_gain=0.4,
            ),
            (view,),
        )
        for part, time, turn in trials
        for tap in ("state", "detector")
    ]
    device = best(fit.scaled() for fit in fits).device
    return RoughTimes(0.0, float(device.delay), float(device.response_time), 0.0)
