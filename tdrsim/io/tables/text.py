"""Bytes to text."""

from pathlib import Path

from charset_normalizer import from_bytes

from tdrsim.core.errors import InputError, existing_file


def read_text(path: Path, max_bytes: int) -> tuple[str, str]:
    """The start of a file as text, and the name of its encoding."""
    with existing_file(path).open("rb") as file:
        data = file.read(max_bytes)
    # A character that is cut in two would rule out UTF-8. Two at a time, for UTF-16.
    while max_bytes - 64 < len(data) and not data[-1:].isascii():
        data = data[:-2]
    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # Nearly any bytes are valid cp1252, so it comes last.
    match = min(matches, key=lambda found: found.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not a text file. Save it as text (CSV, for a table) in UTF-8.")
    return str(match), match.encoding
