"""The errors and warnings that tdrsim raises on purpose. Each names a value and a way out."""

import difflib
import warnings
from collections.abc import Iterable
from pathlib import Path


class TdrsimError(Exception):
    """Base of every error that the command line shows as one message."""


class InputError(TdrsimError, ValueError):
    """A value, key or file that cannot be used as it was given."""


class BlowUpError(TdrsimError, ArithmeticError):
    """A reservoir or a forecast left the range of numbers at input ``step``."""

    def __init__(self, message: str, step: int = 0) -> None:
        super().__init__(message)
        self.step = step


class TdrsimWarning(UserWarning):
    """A result was produced, but may not mean what it seems to."""


def warn(message: str) -> None:
    warnings.warn(message, TdrsimWarning, stacklevel=3)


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
