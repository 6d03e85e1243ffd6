"""A sweep's points on instruments: one at a time, shuffled, with a reference among them."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tdrsim.bench.file import BenchFile
from tdrsim.bench.planning import peak_volts
from tdrsim.drivers.contracts import SafetyError
from tdrsim.errors import InputError, TdrsimError, noting_warnings
from tdrsim.experiment.experiment import Experiment
from tdrsim.progress import track
from tdrsim.recording.journal import Journal
from tdrsim.recording.reader import Recording
from tdrsim.running.acquiring import acquire, drive_of
from tdrsim.seeds import random_stream
from tdrsim.studies.sweeps.grid import Grid
from tdrsim.studies.sweeps.measures import Measure, Row, measured

MOST_BENCH_POINTS = 10_000
_BETWEEN_REFERENCES = 10


@contextmanager
def acquired(
    experiment: Experiment, bench: BenchFile, keep: Path | None = None
) -> Iterator[Recording]:
    with tempfile.TemporaryDirectory(prefix="tdrsim-") as folder:
        path = acquire(experiment, bench, keep or Path(folder, "run.h5"), force=True)
        with Recording(path) as recording:
            yield recording


def check_limits(grid: Grid, bench: BenchFile) -> None:
    """Refuse the whole sweep, before any of it is played, if one point would exceed a limit."""
    if len(grid) > MOST_BENCH_POINTS:
        raise InputError(
            f"{len(grid)} points are too many for a bench: {MOST_BENCH_POINTS} at most."
        )
    if bench.bias is None and "drive.bias" in grid.axes:
        raise InputError(f"{bench.source} has no [bias], so sweeping drive.bias would do nothing.")
    for experiment in (grid.experiment, *map(grid.at, range(len(grid)))):
        peak_volts(bench, drive_of(experiment, bench), experiment.task.inputs)


def reference_turns(points: int) -> list[int]:
    return [*range(0, points, _BETWEEN_REFERENCES), points]


def run_on_bench(
    grid: Grid,
    measure: Measure,
    bench: BenchFile,
    journal: Journal,
    folder: Path | None,
    foresee: Callable[[float], None] | None,
) -> None:
    """Drift then shows in the reference, and is scatter in the map, not a false slope."""
    order = random_stream(grid.experiment.seed, "sweep order").permutation(len(grid)).tolist()
    turns = reference_turns(len(grid))

    def play(experiment: Experiment, name: str | None, turn: int) -> Row:
        keep = folder / f"{name}.h5" if folder and name else None
        with noting_warnings() as notes, acquired(experiment, bench, keep) as recording:
            row = measured(measure, recording.states, recording.task)
        return {
            **row,
            "status": "ok",
            "message": " ".join(notes),
            "turn": turn,
            "time": time.time(),
        }

    def revisit(turn: int) -> None:
        if turn in turns and (name := f"reference-{turn}") not in journal:
            journal.put(name, play(grid.experiment, name, turn))

    for turn, index in enumerate(track(order, "Sweeping")):
        started = time.perf_counter()
        revisit(turn)
        if turn == 0 and foresee:
            foresee((time.perf_counter() - started) * (len(order) + len(turns)))
        if (name := f"point-{index}") in journal:
            continue
        try:
            row = play(grid.at(index), name, turn)
        except SafetyError:
            raise
        except TdrsimError as error:
            # If the reference fails too, the bench is at fault, and the point is not given up.
            play(grid.experiment, None, turn)
            row = {"status": "failed", "message": str(error), "turn": turn, "time": time.time()}
        journal.put(name, row)
    revisit(len(order))
