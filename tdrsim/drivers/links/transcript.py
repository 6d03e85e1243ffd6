"""The dialogue with the instruments, as a text file."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from tdrsim.errors import InputError

_LONGEST_LINE = 200


class Transcript:
    """Each line is written at once, so that it survives a crash. With no path, nothing is kept."""

    def __init__(self, path: Path | None = None) -> None:
        try:
            self._file = Path(path).open("a", encoding="utf-8", buffering=1) if path else None  # noqa: SIM115
        except OSError as error:
            raise InputError(
                f"The transcript {path} cannot be written: {error.strerror}. Name another file."
            ) from error

    def note(self, resource: str, mark: str, text: str) -> None:
        """``mark`` is ">" for sent, "<" for received and "!" for what happened to the link."""
        if not self._file:
            return
        if len(text) > _LONGEST_LINE:
            text = f"{text[:_LONGEST_LINE]}... [{len(text)} characters]"
        shown = text if text.isprintable() else repr(text)
        time = datetime.now().isoformat(timespec="milliseconds")
        try:
            self._file.write(f"{time} {resource} {mark} {shown}\n")
        except OSError:
            # A full disk must not stop the command that switches an output off.
            self.close()

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):
                file.close()
