"""Running points on a Dask cluster. Everything that they need travels with them."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from threadpoolctl import threadpool_limits

from tdrsim.core.errors import InputError, TdrsimError
from tdrsim.core.progress import tell
from tdrsim.studies.outcome import Outcome, Point, Result, attempt_in_worker

_QUEUED_PER_THREAD, _MIN_QUEUED = 3, 8
_SECONDS_TO_CONNECT = 10


def run_on_cluster(
    address: str,
    measure: Callable[[Point], Result],
    points: Sequence[Point],
    foresee: Callable[[float], None] | None,
) -> Iterator[tuple[int, Outcome[Result]]]:
    try:
        import distributed
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask. Install tdrsim with its `cluster` extra."
        ) from error
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Give its address, as in tcp://host:8786."
        ) from error
    with client:
        if not client.nthreads():
            tell(f"Waiting for workers to join the scheduler at {address}.")
        # As a task's result it is sent once, and is made again if its only worker dies.
        shared = client.submit(_unwrap, functools.partial(_unwrap, measure), pure=False)
        waiting, running = iter(range(len(points))), dask.as_completed(loop=client.loop)
        indices: dict[str, int] = {}
        threads, counted = 0, -1.0

        def top_up() -> None:
            nonlocal threads, counted
            if time.monotonic() - counted > 1:
                threads, counted = sum(client.nthreads().values()), time.monotonic()
            room = max(_QUEUED_PER_THREAD * threads, _MIN_QUEUED) - len(indices)
            for index in itertools.islice(waiting, max(room, 0)):
                future = client.submit(_timed, shared, index, points[index], pure=False)
                indices[future.key] = index
                running.add(future)

        top_up()
        for done, future in enumerate(running, 1):
            index = indices.pop(future.key)
            try:
                outcome, seconds = future.result()
            except dask.KilledWorker:
                outcome, seconds = Outcome(error="It killed each worker that ran it."), 0.0
            except Exception as error:
                raise TdrsimError(
                    f"The cluster failed: {error!r}. Its workers need this version of tdrsim."
                ) from error
            future.release()
            top_up()
            # Each thread's first point also loads the kernels.
            if foresee and done > threads:
                foresee(seconds * (len(points) - done) / max(threads, 1))
                foresee = None
            yield index, outcome


def _unwrap(value: Any) -> Any:
    return value


@functools.cache
def _use_one_thread() -> None:
    threadpool_limits(1)


def _timed(
    measure: Callable[[], Callable[[Point], Result]], index: int, point: Point
) -> tuple[Outcome[Result], float]:
    _use_one_thread()
    started = time.perf_counter()
    return attempt_in_worker(measure(), index, point)[1], time.perf_counter() - started
