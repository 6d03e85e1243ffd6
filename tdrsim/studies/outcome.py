"""One point of a study, and what came of it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from numpy.linalg import LinAlgError

from tdrsim.core.errors import BlowUpError, InUseError, StorageError, TdrsimError
from tdrsim.drivers.contracts import SafetyError

Point = TypeVar("Point")
Result = TypeVar("Result")

STOPPING = (SafetyError, InUseError, StorageError)
"""Errors that end a study, and are never put down to the settings of one run."""


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """A point's result, or the message of the error that stopped it."""

    result: Result | None = None
    error: str | None = None
    diverged: bool = False

    def unwrap(self) -> Result:
        if self.error is not None:
            raise TdrsimError(self.error)
        return cast("Result", self.result)


def attempt(measure: Callable[[Point], Result], point: Point) -> Outcome[Result]:
    try:
        return Outcome(measure(point))
    except (TdrsimError, LinAlgError, MemoryError) as error:
        return Outcome(error=str(error) or repr(error), diverged=isinstance(error, BlowUpError))


def attempt_in_worker(
    measure: Callable[[Point], Result], index: int, point: Point
) -> tuple[int, Outcome[Result]]:
    os.environ["TDRSIM_QUIET"] = "1"
    return index, attempt(measure, point)
