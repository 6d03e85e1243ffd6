"""A sweep's points on a source that drifts: one at a time, shuffled, among references."""

import time
from collections.abc import Callable
from pathlib import Path

from tdrsim.core.errors import InputError, TdrsimError
from tdrsim.core.progress import track
from tdrsim.core.seeds import random_stream
from tdrsim.experiment.experiment import Experiment
from tdrsim.io.recording.journal import Journal
from tdrsim.sources.base import Source
from tdrsim.studies.grid import Grid
from tdrsim.studies.outcome import STOPPING
from tdrsim.studies.sweeps.finished import Row
from tdrsim.studies.sweeps.measures import Measure, run_point

MAX_BENCH_POINTS = 10_000
_BETWEEN_REFERENCES = 10


def check_limits(grid: Grid, source: Source) -> None:
    """Refuse the whole sweep, before any of it is played, if one point would exceed a limit."""
    if len(grid) > MAX_BENCH_POINTS:
        raise InputError(
            f"{len(grid)} points are too many for a bench: {MAX_BENCH_POINTS} at most."
        )
    for experiment in (grid.experiment, *map(grid.at, range(len(grid)))):
        source.check_limits(experiment)


def reference_turns(points: int) -> list[int]:
    return [*range(0, points, _BETWEEN_REFERENCES), points]


def run_in_turn(
    grid: Grid,
    measure: Measure,
    source: Source,
    journal: Journal,
    folder: Path | None,
    foresee: Callable[[float], None] | None,
) -> None:
    """Drift then shows in the reference, and is scatter in the map, not a false slope."""
    order = random_stream(grid.experiment.seed, "sweep order").permutation(len(grid)).tolist()
    turns = reference_turns(len(grid))

    def play(experiment: Experiment, name: str | None, turn: int) -> Row:
        nonlocal foresee
        started = time.perf_counter()
        keep = folder / f"{name}.h5" if folder and name else None
        row = run_point(measure, experiment, lambda: source.states(experiment, keep))
        if foresee:
            left = len(order) - turn + sum(later >= turn for later in turns)
            foresee((time.perf_counter() - started) * left)
            foresee = None
        return row | {"turn": turn, "time": time.time()}

    def revisit(turn: int) -> None:
        if turn in turns and (name := f"reference-{turn}") not in journal:
            journal.put(name, play(grid.experiment, name, turn))

    for turn, index in enumerate(track(order, "Sweeping")):
        revisit(turn)
        if (name := f"point-{index}") in journal:
            continue
        try:
            row = play(grid.at(index), name, turn)
        except STOPPING:
            raise
        except TdrsimError as error:
            # If the reference fails too, the bench is at fault, and the point is not given up.
            play(grid.experiment, None, turn)
            row = {"status": "failed", "message": str(error), "turn": turn, "time": time.time()}
        journal.put(name, row | grid.named(index))
    revisit(len(order))
