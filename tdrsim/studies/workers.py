"""Worker processes on this computer, which end when the study's own process does."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from typing import Any, TypeVar

import psutil
from joblib import Parallel, delayed, parallel_config

from tdrsim.core.errors import TdrsimError

Result = TypeVar("Result")

_SECONDS_BETWEEN_LOOKS = 0.25


def run_in_workers(
    function: Callable[..., Result], calls: Iterable[tuple[Any, ...]], workers: int
) -> Iterator[Result]:
    """Each call's result, as it finishes."""
    with parallel_config(
        "loky", inner_max_num_threads=1, initializer=_follow, initargs=(os.getpid(),)
    ):
        parallel = Parallel(
            workers, return_as="generator_unordered", batch_size=1, pre_dispatch="3*n_jobs"
        )
    try:
        yield from parallel(delayed(function)(*arguments) for arguments in calls)
    except BrokenExecutor as error:
        raise TdrsimError(
            "A worker process was killed, as happens when memory runs out. Use fewer --workers."
        ) from error


def _follow(parent_id: int) -> None:
    threading.Thread(target=_end_with, args=(parent_id,), daemon=True).start()


def _end_with(parent_id: int) -> None:
    """A killed process can tell nobody, and on Windows `os.getppid` never changes."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(1)
