"""Recordings beside digital reservoirs of the same size, on the same inputs and split."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdrsim.core.checks import check_count, check_not_negative
from tdrsim.core.display import Table, Tabular
from tdrsim.core.errors import InputError
from tdrsim.io.recording.contents import Task
from tdrsim.io.recording.reader import Recording, RecordingLike, opened
from tdrsim.reservoirs.discrete import check_room_for_states
from tdrsim.studies.digital_baselines import Entry, baselines_of, standardised, try_baseline
from tdrsim.studies.points import run_points
from tdrsim.studies.score import score

MAX_SEEDS = 1000


@dataclass(frozen=True)
class Comparison(Tabular):
    """What `compare` found: an entry for each recording, and then for each digital baseline.

    ``noise`` and ``bits`` are what the digital reservoirs' states were given. ``left_out`` says why
    any of them could not be run.

    >>> small = td.load_experiment(td.init(), {"mask.nodes": 10, "task.train": 300})
    >>> comparison = td.compare(td.simulate(small, "run.h5"), seeds=1, workers=1)
    >>> [entry.name for entry in comparison.entries[:3]]
    ['run.h5', 'linear filter, 20 taps', 'NVAR']
    """

    task: str
    tested: str
    entries: tuple[Entry, ...]
    noise: float
    bits: float | None
    left_out: Mapping[str, str]

    def tables(self) -> list[Table]:
        def shown(entry: dict[str, Any], metric: str) -> str:
            spread = entry[f"{metric}_spread"]
            return f"{entry[metric]:.4g}" + ("" if spread is None else f" ± {spread:.2g}")

        entries = [entry.as_dict() for entry in self.entries]
        metrics = {"nmse": "NMSE"} | (
            {"error_rate": "Error rate"} if "error_rate" in entries[0] else {}
        )
        rows = [
            (
                entry["name"],
                entry["features"],
                *(shown(entry, metric) for metric in metrics),
                ", ".join(f"{name} {value:g}" for name, value in sorted(entry["gains"].items())),
            )
            for entry in entries
        ]
        bits = "no rounding" if self.bits is None else f"{self.bits:.3g} bits"
        seeds = max(entry["seeds"] for entry in entries)
        note = (
            f"Rivals: mean ± standard deviation of {seeds} seed(s); noise {self.noise:.2g}, {bits}."
        )
        header = ("", "N", *metrics.values(), "Found on training rows")
        return [Table(header, rows, f"{self.task}, {self.tested}", note)]

    def as_dict(self) -> dict[str, Any]:
        return {**vars(self), "entries": [entry.as_dict() for entry in self.entries]}


def compare(
    recordings: RecordingLike | Sequence[RecordingLike],
    *,
    seeds: int = 5,
    noise: float = 0.0,
    bits: float | None = None,
    match_noise: bool = False,
    workers: int | None = None,
) -> Comparison:
    """Compare recordings of one task with a linear filter, NVAR and echo state networks.

    Each network is drawn for ``seeds`` seeds. ``noise``, a fraction of the states' RMS variation,
    and ``bits`` degrade the digital states. ``match_noise`` takes both from the first recording.

    >>> small = td.load_experiment(td.init(), {"mask.nodes": 10, "task.train": 300})
    >>> comparison = td.compare(td.simulate(small, "run.h5"), seeds=1, workers=1)
    >>> {entry.features for entry in comparison.entries if entry.kind == "rival"}  # The same size.
    {10}
    """
    sources = [recordings] if isinstance(recordings, RecordingLike) else list(recordings)
    check_count(seeds=seeds, recordings=len(sources))
    if seeds > MAX_SEEDS:
        raise InputError(f"{seeds} seeds are too many. Give {MAX_SEEDS} at most.")
    check_not_negative(noise=noise)
    if bits is not None and not 1 <= bits <= 48:
        raise InputError(f"bits is {bits:g}. Give a number from 1 to 48.")
    with opened(sources[0]) as first:
        task = first.task
        for other in sources[1:]:
            _check_same_task(first, other)
        if match_noise:
            noise, bits = _recorded_noise(first, noise, bits)
    scores = [score(source) for source in sources]
    entries = [Entry.of(one.name, "recording", [one], {}) for one in scores]
    sizes = sorted({entry.features for entry in entries})
    entries += [Entry.of(one.name, "baseline", [one], {}) for one in scores[0].baselines]
    check_room_for_states(len(task.split), 4 * sizes[-1])
    baselines = [one for nodes in sizes for one in baselines_of(nodes, noise, bits)]
    measure = functools.partial(try_baseline, standardised(task), seeds)
    outcomes, left_out = run_points(measure, baselines, "Comparing", workers), {}
    for baseline, outcome in zip(baselines, outcomes, strict=True):
        if outcome.result:
            entries.append(outcome.result)
        else:
            left_out[f"{baseline.name}, {baseline.nodes} nodes"] = str(outcome.error)
    return Comparison(task.name, scores[0].tested, tuple(entries), noise, bits, left_out)


def _check_same_task(first: Recording, recording: RecordingLike) -> None:
    with opened(recording) as other:
        for name in ("split", "targets", "inputs"):
            if not _same(first.task, other.task, name):
                raise InputError(
                    f"{other.path} and {first.path} differ in their {name}, so their scores do "
                    "not compare. Give both the same [task] and task.seed, or compare each alone."
                )


def _same(first: Task, second: Task, name: str) -> bool:
    """Inputs may be scaled differently, as they are for the baselines."""
    if name == "inputs" and first.inputs.shape == second.inputs.shape and len(first.train):
        return np.allclose(standardised(first).inputs, standardised(second).inputs)
    return np.array_equal(getattr(first, name), getattr(second, name))


def _recorded_noise(
    recording: Recording, noise: float, bits: float | None
) -> tuple[float, float | None]:
    if noise or bits is not None:
        raise InputError("Either match the recording's noise, or give the noise and bits.")
    stored = recording.provenance.get("states", {})
    if "noise" not in stored:
        raise InputError(f"{recording.path} does not state its noise. Give the noise and bits.")
    return stored["noise"], stored.get("bits")
