"""Writing CSV in which text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path


def write_csv(path: Path, names: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Floats keep every digit. Text among the rows has been through `inert`."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(inert, names))
        writer.writerows(rows)


def inert(value: object) -> object:
    """A spreadsheet would run text that begins as a formula does."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
