"""Finding a table's separator, decimal mark, header and first row from its first lines."""

import csv
import math
import re
import statistics
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from tdrsim.errors import InputError

SPACES = " "
COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|%|//)")

_SEPARATORS = ("\t", ";", "|", ",", SPACES)
# Thousands are taken for that only where they cannot be decimals.
_THOUSANDS = {
    ".": r"[-+−]?\d{1,3}(?:(?:,\d{3})+\.\d*|(?:['\xa0\u202f]\d{3})+(?:\.\d*)?)",
    ",": r"[-+−]?\d{1,3}(?:(?:\.\d{3})+,\d*|(?:['\xa0\u202f]\d{3})+(?:,\d*)?)",
}
_NUMBER = {
    mark: re.compile(rf"[-+−]?(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][-+−]?\d+)?|{_THOUSANDS[mark]}")
    for mark in ".,"
}
_MISSING = re.compile(
    r"|[-+]?(nan|inf|infinity|∞)|na|n/a|null|none|#[A-Z/0]+[!?]?|-+", re.IGNORECASE
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|-|%|a\.?u\.?|dB[mV]?|[fpnuµμmkMG]?(s|V|A|W|Hz)"
    r"|(milli|micro|nano)?(second|volt|ampere|watt)s?|hertz",
    re.IGNORECASE,
)
_INFINITE = re.compile(r"[-+−]?(inf|infinity|∞)", re.IGNORECASE)
_WORD = re.compile(r"(?!nan|inf)(?<![a-z])[a-z]{2}", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_SAMPLED_ROWS = 200

Cells = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    first_row: int
    """How many lines come before the data."""
    width: int
    fields: int
    """The most cells in a line, with the empty ones at its end."""
    numeric: tuple[int, ...]
    names: tuple[str, ...]
    units: tuple[str, ...]
    above: tuple[Cells, ...]
    """The lines before the data that are not blank, split into cells."""
    margin: tuple[int, ...]
    """Unnamed columns that hold notes beside the first rows, and nothing further down."""


def split(line: str, separator: str) -> Cells:
    """A line's cells, without the empty ones at its end."""
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    try:
        raw = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # A cell of more than 128 kB.
        return []
    cells = [cell.strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_number(cell: str, decimal: str) -> bool:
    return _NUMBER[decimal].fullmatch(cell) is not None


def to_number(cell: str, decimal: str) -> float:
    """NaN, if it is not a number."""
    cell = cell.strip()
    if not _is_value(cell, decimal):
        return math.nan
    grouping = "." if decimal == "," else ","
    plain = re.sub(f"[{grouping}'\xa0\u202f]", "", cell)
    return float(plain.replace(",", ".").replace("−", "-").replace("∞", "inf"))


def find_layout(path: Path, lines: list[str], width: int | None = None, skip: int = 0) -> Layout:
    """``width``, the number of columns if the caller knows it, settles what "1,5" is.

    The first ``skip`` lines are no part of the table.
    """
    lines = [""] * skip + lines[skip:]
    sample = _sample(lines)
    separator, decimal = _dialect(path, sample)
    layout = _layout(lines, sample, separator, decimal)
    if not layout.numeric:
        raise InputError(f"{path} holds no column of numbers. Give a table with one row a line.")
    if layout.separator == "," and _may_be_decimal_commas(lines[layout.first_row :]):
        return _settle_commas(path, lines, sample, layout, width)
    return layout


def _sample(lines: list[str]) -> list[str]:
    """Rows from the later half, which is past any title, or from below a longer preamble."""
    filled = [line for line in filter(_DIGIT.search, lines) if not COMMENT.match(line)]
    later = filled[len(filled) // 2 :]
    if len(later) < _SAMPLED_ROWS:
        plain = list(takewhile(lambda line: not _WORD.search(line), reversed(later)))
        later = plain[::-1] if len(plain) > 1 else later
    return later[: _SAMPLED_ROWS if later and len(later[0]) < 500 else 9]


def _dialect(path: Path, sample: list[str]) -> tuple[str, str]:
    """The first separator that leaves nothing but numbers, or else the first that leaves any."""
    partly = []
    for separator in _SEPARATORS:
        if separator != SPACES and 2 * sum(separator in line for line in sample) < len(sample):
            continue
        cells = [cell for line in sample for cell in split(line, separator)]
        cells = [cell for cell in cells if not _MISSING.fullmatch(cell)]
        counts = {mark: sum(is_number(cell, mark) for cell in cells) for mark in ".,"}
        decimal = max(counts, key=lambda mark: counts[mark])
        if cells and counts[decimal] >= 0.9 * len(cells):
            return separator, decimal
        if counts[decimal]:
            partly.append((separator, decimal))
    if not partly:
        raise InputError(f"{path} holds no rows of numbers. Give a table with one row a line.")
    return partly[0]


def _layout(lines: list[str], sample: list[str], separator: str, decimal: str) -> Layout:
    rows = [split(line, separator) for line in sample]
    width = statistics.median_high(map(len, rows))
    numeric = tuple(
        column
        for column in range(width)
        if 2 * sum(column < len(row) and _is_value(row[column], decimal) for row in rows)
        >= len(rows)
    )
    above: list[Cells] = []
    headers: list[Cells] = []
    first_row, commented = 0, True
    for first_row, line in enumerate(lines):
        comment = COMMENT.match(line)
        cells = split(line[comment.end() :] if comment else line, separator)
        data = not comment and _is_data(cells, above[-1] if above else [], numeric, decimal)
        if data and _WORD.match(cells[0]) and 0 in numeric:
            data = not _header_follows(lines[first_row + 1 :], separator)
        if data and not _is_numbering(cells, rows[-1]):
            break
        if cells:
            above.append(cells)
            # A comment is the header, as NumPy writes it, only if it fits or there is no other.
            if not comment or len(cells) == width > 1 or commented:
                headers.append(cells)
                commented = commented and bool(comment)
    if (
        headers
        and len(headers[-1]) == width - 1
        and _starts_with_row_names(cells, rows[-1], decimal)
    ):
        headers[-1] = ["#1", *headers[-1]]
    names, units = _header(headers, numeric, separator, width)
    # Lines that are too long for pandas' columns are an error, so leave room for harmless ones.
    mark = r"[ \t]+" if separator == SPACES else re.escape(separator)
    count = re.compile(mark).findall
    marks = max(len(count(line.strip(" "))) for line in lines[first_row:])
    fields = max(len(names), marks + 1)
    used = {column for row in rows for column, cell in enumerate(row) if cell}
    noted = bool(cells and cells[0]) and 0 not in used and not any(names)
    margin = tuple(column for column in range(width) if noted and column not in used)
    return Layout(
        separator,
        decimal,
        first_row,
        len(names),
        fields,
        numeric,
        names,
        units,
        tuple(above),
        margin,
    )


def _is_value(cell: str, decimal: str) -> bool:
    return is_number(cell, decimal) or _INFINITE.fullmatch(cell) is not None


def _header_follows(lines: list[str], separator: str) -> bool:
    """Whether the next row starts with a word too, and so "Interval,0.5,0.5" is a setting."""
    following = next((cells for line in lines if (cells := split(line, separator))), [""])
    return _WORD.match(following[0]) is not None


def _is_data(cells: Cells, before: Cells, numeric: tuple[int, ...], decimal: str) -> bool:
    """A row with gaps or a mistyped number is data too, so that it is reported and not lost."""
    values = [cells[column] if column < len(cells) else "" for column in numeric]
    present = [value for value in values if not _MISSING.fullmatch(value)]
    if not present:
        return any(value.strip("-") for value in values)
    numbers = [value for value in present if is_number(value, decimal)]
    if not numbers:
        return all(re.fullmatch(r"\W?\d+[.,]\d+\S?", value) for value in present)
    if all(re.match(r"\W*\d", value) for value in present):
        return True
    under_names = len(before) == len(cells) and not any(re.match(r"\W*\d", cell) for cell in before)
    # "Interval,0.5" under two words is a line of a preamble.
    setting = len(cells) == 2 and not is_number(cells[0], decimal)
    return under_names and not setting and any(decimal in number for number in numbers)


def _starts_with_row_names(first: Cells, later: Cells, decimal: str) -> bool:
    """R and pandas number the rows from 1 or 0, and give that column no name."""
    counted = first[:1] in (["0"], ["1"]) and later[0].isdecimal() and int(later[0]) > int(first[0])
    return counted and len(first) > 2 and is_number(first[-1], decimal)


def _is_numbering(cells: Cells, data: Cells) -> bool:
    """Columns that are named 0, 1, 2 and so on, above fractions, as pandas writes them."""
    names = cells[1:] if cells and not cells[0] else cells
    counted = len(names) > 2 and names == [str(number) for number in range(len(names))]
    return counted and not any(cell.lstrip("-").isdigit() for cell in data[-len(names) :])


def _header(
    above: list[Cells], numeric: tuple[int, ...], separator: str, width: int
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Names and units: the last lines before the data that have a cell for its columns."""
    if separator == SPACES:
        above = [_join_words(cells, width) for cells in above]
    last = max(numeric, default=0)
    rows = [
        cells for cells in above[-3:] if len(cells) > last and not set("".join(cells)) <= set("-=")
    ]
    units: Cells = []
    if len(rows) > 1 and _are_units(rows[-1]):
        units = [cell.strip("()[] ") for cell in rows.pop()]
    names = rows[-1] if rows else []
    if all(is_number(cell, ".") for cell in names[width:]):  # Settings, and not more columns.
        names = names[:width]
    width = max(width, len(names))
    return (*names, *[""] * (width - len(names))), (*units, *[""] * width)[:width]


def _are_units(cells: Cells) -> bool:
    """One in brackets is enough, so that an unknown unit beside it is not passed over."""
    bracketed = any(re.fullmatch(r"\(\w{1,3}\)", cell) for cell in cells)
    return bracketed or all(_UNIT.fullmatch(cell) for cell in cells if cell)


def _join_words(cells: Cells, width: int) -> Cells:
    """Spaces in a header also separate words, and a unit from its name."""
    if width == 1:
        return [" ".join(cells)]
    if len(cells) > width:
        cells = re.split(r" (?![(\[])", " ".join(cells))
    return cells if len(cells) == width else []


def _may_be_decimal_commas(lines: list[str]) -> bool:
    return all(is_number(line.strip(), ",") for line in lines if line.strip(" ,\t"))


def _settle_commas(
    path: Path, lines: list[str], sample: list[str], two: Layout, width: int | None
) -> Layout:
    """Rows such as "1,5" are two whole numbers, or one with a decimal comma."""
    one = _layout(lines, sample, SPACES, ",")
    rows = [line.strip() for line in lines[one.first_row :] if line.strip(" ,\t")]
    if any("," not in row or re.search(r",0\d|^-0,", row) for row in rows):
        return one
    if all(two.names) or width == 2:
        return two
    if one.names[0] or width == 1:
        return one
    raise InputError(
        f"{path}, line {one.first_row + 1}: {rows[0]!r} may be two columns, or one number with a "
        "decimal comma. Add a first line that names the column or columns."
    )
