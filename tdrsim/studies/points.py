"""The one runner of a study's points.

A point carries its own seed and runs on one thread, so its result depends neither on the number
of workers nor on their order.
"""

import time
from collections.abc import Callable, Iterator, Sequence

from threadpoolctl import threadpool_limits

from tdrsim.core.checks import check_count
from tdrsim.core.errors import InputError
from tdrsim.core.progress import track
from tdrsim.studies.outcome import Outcome, Point, Result, attempt, attempt_in_worker

MAX_WORKERS = 1024
# Workers take about this long to start and to load the kernels.
_WORTH_WORKERS = 4.0


def run_points(
    measure: Callable[[Point], Result],
    points: Sequence[Point],
    description: str,
    workers: int | None = None,
) -> Iterator[Outcome[Result]]:
    """Each point's outcome, in order."""
    early, done = {}, 0
    for index, outcome in track(Runner(workers).run(measure, points), description, len(points)):
        early[index] = outcome
        while done in early:
            yield early.pop(done)
            done += 1


class Runner:
    """By default, work that proves long is spread over every core. Or else over a Dask cluster."""

    def __init__(self, workers: int | None = None, scheduler: str | None = None) -> None:
        if workers is not None:
            check_count(workers=workers)
            if workers > MAX_WORKERS:
                raise InputError(f"{workers} workers are too many. Give {MAX_WORKERS} at most.")
            if scheduler:
                raise InputError("A scheduler has its own workers. Leave out --workers.")
        self._workers, self._scheduler = workers, scheduler
        self._tried, self._spent = 0, 0.0

    def run(
        self,
        measure: Callable[[Point], Result],
        points: Sequence[Point],
        later: int = 0,
        foresee: Callable[[float], None] | None = None,
    ) -> Iterator[tuple[int, Outcome[Result]]]:
        """Each point's index and outcome, as it finishes.

        ``later`` more such points will follow in other calls. ``foresee`` is told the seconds that
        these will take, as soon as that is known.
        """
        if self._scheduler:
            from tdrsim.studies.cluster import run_on_cluster

            yield from run_on_cluster(self._scheduler, measure, points, foresee)
            return
        done = 0
        with threadpool_limits(1):
            while done < len(points):
                if foresee and self._tried == 2:
                    left = len(points) - done
                    foresee(self._spent * left / (1 if self._stays(left) else self._cores))
                    foresee = None
                if not (foresee or self._stays(len(points) - done + later)):
                    break
                started = time.perf_counter()
                outcome = attempt(measure, points[done])
                # The first point also loads the kernels, and says nothing of the rest.
                self._spent += (time.perf_counter() - started) * bool(self._tried)
                self._tried += 1
                yield done, outcome
                done += 1
        if done < len(points):
            from tdrsim.studies.workers import run_in_workers

            self._workers = self._cores
            calls = ((measure, at, points[at]) for at in range(done, len(points)))
            yield from run_in_workers(attempt_in_worker, calls, self._workers)

    @property
    def _cores(self) -> int:
        from joblib import cpu_count

        return self._workers or int(cpu_count())

    def _stays(self, left: int) -> bool:
        if self._workers is not None:
            return self._workers == 1
        return (
            self._tried < 2 or left < 2 or self._spent / (self._tried - 1) * left < _WORTH_WORKERS
        )
