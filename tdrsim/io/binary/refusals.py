"""The two reasons to refuse a file, worded once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tdrsim.core.errors import InputError


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged or cut short: {cause}. Copy or save it again.")


def unsupported(path: Path, what: str) -> InputError:
    return InputError(f"{path} {what}. Save the waveform on the instrument as CSV, and give that.")


@contextmanager
def library_errors(path: Path) -> Iterator[None]:
    """Each library has its own errors for damaged bytes, and many are generic."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise damaged(path, f"{type(error).__name__}, {str(error)[:200]}") from error
