"""A line's cells, and what each holds."""

import csv
import math
import re

from tdrsim.io.tables.statements import SPACES

COMMENT = re.compile(r"\s*(#|%|//)")

# Thousands are taken for that only where they cannot be decimals.
_THOUSANDS = {
    ".": r"[-+−]?\d{1,3}(?:(?:,\d{3})+\.\d*|(?:['\xa0\u202f]\d{3})+(?:\.\d*)?)",
    ",": r"[-+−]?\d{1,3}(?:(?:\.\d{3})+,\d*|(?:['\xa0\u202f]\d{3})+(?:,\d*)?)",
}
_NUMBER = {
    mark: re.compile(rf"[-+−]?(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][-+−]?\d+)?|{_THOUSANDS[mark]}")
    for mark in ".,"
}
_INFINITE = re.compile(r"[-+−]?(inf|infinity|∞)", re.IGNORECASE)
_MISSING = re.compile(r"|[-+]?(nan|inf|infinity|∞)|na|n/a|null|none|-+", re.IGNORECASE)
# In any language: #NV, #¡DIV/0!, #ЗНАЧ!, #Num!, #####, and LibreOffice's Err:502.
_SPREADSHEET_ERROR = re.compile(r"#[^\s\da-z]{2,}(/0)?|#[^\s\d]\S*[!?]|[^\W\d]+:5\d\d")

Cells = list[str]


def fields(line: str, separator: str) -> Cells:
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    try:
        raw = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # A cell of more than 128 kB.
        return []
    return [cell.strip() for cell in raw]


def split(line: str, separator: str) -> Cells:
    """A line's cells, without the empty ones at its end."""
    cells = fields(line, separator)
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_number(cell: str, decimal: str) -> bool:
    return _NUMBER[decimal].fullmatch(cell) is not None


def is_value(cell: str, decimal: str) -> bool:
    return is_number(cell, decimal) or _INFINITE.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    """Whether it stands for a number that is not there."""
    return bool(_MISSING.fullmatch(cell) or _SPREADSHEET_ERROR.fullmatch(cell))


def to_number(cell: str, decimal: str) -> float:
    """NaN, if it is not a number."""
    cell = cell.strip()
    if not is_value(cell, decimal):
        return math.nan
    grouping = "." if decimal == "," else ","
    plain = re.sub(f"[{grouping}'\xa0\u202f]", "", cell)
    return float(plain.replace(",", ".").replace("−", "-").replace("∞", "inf"))
