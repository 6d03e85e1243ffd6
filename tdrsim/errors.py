"""The errors and warnings that tdrsim raises on purpose. Each names a value and a way out."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path


class TdrsimError(Exception):
    """Base of every error that the command line shows as one message."""


class InputError(TdrsimError, ValueError):
    """A value, key or file that cannot be used as it was given."""


class InUseError(TdrsimError):
    """Another run holds an output or an instrument."""


class StorageError(TdrsimError, OSError):
    """A file could not be written to its end, as on a full disk."""


class BlowUpError(TdrsimError, ArithmeticError):
    """A reservoir or a forecast left the range of numbers at input ``step``."""

    def __init__(self, message: str, step: int = 0) -> None:
        super().__init__(message)
        self.step = step


class TdrsimWarning(UserWarning):
    """A result was produced, but may not mean what it seems to."""


_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def warn(message: str) -> None:
    if (notes := _NOTES.get()) is None:
        warnings.warn(message, TdrsimWarning, stacklevel=3)
    elif message not in notes:
        notes.append(message)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """This thread's warnings go into the list, each once, and no further."""
    notes: list[str] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for an unknown word: the nearest known one, or else the list."""
    choices = list(known)
    near = difflib.get_close_matches(word, choices, n=1)
    if near:
        return f"Did you mean {near[0]!r}?"
    shown = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return f"Choose from: {shown}."


def existing_file(path: str | Path) -> Path:
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    return path
