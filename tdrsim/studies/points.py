"""The one runner of a study's points.

A point carries its own seed and runs on one thread, so its result depends neither on the number
of workers nor on their order.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from threadpoolctl import threadpool_limits

from tdrsim.checks import check_count
from tdrsim.errors import TdrsimError
from tdrsim.progress import track

Point = TypeVar("Point")
Result = TypeVar("Result")

# Workers take about this long to start and to load the kernels.
_WORTH_WORKERS = 4.0


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """A point's result, or the message of the error that stopped it."""

    result: Result | None = None
    error: str | None = None

    def unwrap(self) -> Result:
        if self.error is not None:
            raise TdrsimError(self.error)
        return cast("Result", self.result)


def run_points(
    measure: Callable[[Point], Result],
    points: Sequence[Point],
    description: str,
    workers: int | None = None,
) -> Iterator[Outcome[Result]]:
    """Each point's outcome, in order. By default, long work is spread over every core."""
    if workers is not None:
        check_count(workers=workers)
    return track(_outcomes(measure, points, workers), description, len(points))


def _outcomes(
    measure: Callable[[Point], Result], points: Sequence[Point], workers: int | None
) -> Iterator[Outcome[Result]]:
    done, spent = 0, 0.0
    with threadpool_limits(1):
        while done < len(points) and (
            workers == 1 or (workers is None and _is_short(done, spent, len(points)))
        ):
            started = time.perf_counter()
            outcome = _attempt(measure, points[done])
            # The first point also loads the kernels, and says nothing of the rest.
            spent += (time.perf_counter() - started) * bool(done)
            done += 1
            yield outcome
    if done < len(points):
        from joblib import Parallel, delayed, parallel_config

        with parallel_config("loky", inner_max_num_threads=1):
            parallel = Parallel(workers or -1, return_as="generator")
        yield from parallel(delayed(_in_worker)(measure, point) for point in points[done:])


def _is_short(done: int, spent: float, total: int) -> bool:
    return done < 2 or total - done < 2 or spent / (done - 1) * (total - done) < _WORTH_WORKERS


def _attempt(measure: Callable[[Point], Result], point: Point) -> Outcome[Result]:
    try:
        return Outcome(measure(point))
    except TdrsimError as error:
        return Outcome(error=str(error))


def _in_worker(measure: Callable[[Point], Result], point: Point) -> Outcome[Result]:
    os.environ["TDRSIM_QUIET"] = "1"
    return _attempt(measure, point)
