"""A sheet of an XLSX workbook, as lines of text."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tdrsim.core.errors import InputError, existing_file, suggest
from tdrsim.io.binary.allowance import Allowance
from tdrsim.io.binary.refusals import library_errors

SEPARATOR = "\t"

_BYTES_PER_CELL = 50
_USUAL_EXPANSION = 50
_BYTES_PER_XML_BYTE = 100


def read_sheet(path: Path, name: str | None, decimal: str) -> list[str]:
    """One line for each row of the sheet. A formula gives the value that was saved with it."""
    import openpyxl

    allowance = Allowance(existing_file(path))
    with library_errors(path), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and drawings.
        allowance.spend(sum(map(_parsed_size, zipfile.ZipFile(file).infolist())), "its contents")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        rows = []
        for row in _rows(_chosen_sheet(path, book.worksheets, name)):
            allowance.spend((len(row) + 1) * _BYTES_PER_CELL, "the sheet")
            rows.append(row)
    width = max(map(len, rows), default=0)
    allowance.spend(len(rows) * width * _BYTES_PER_CELL, "the sheet")
    text = io.StringIO()
    csv.writer(text, delimiter=SEPARATOR, lineterminator="\n").writerows(
        [_written(cell, decimal) for cell in row] + [""] * (width + 1 - len(row)) for row in rows
    )
    return text.getvalue().split("\n")


def _parsed_size(member: zipfile.ZipInfo) -> int:
    """What packs better than numbers do is tags repeated, and each becomes a Python object."""
    repeated = max(member.file_size - _USUAL_EXPANSION * member.compress_size, 0)
    return member.file_size + _BYTES_PER_XML_BYTE * repeated


def _rows(sheet: Any) -> Iterable[tuple[object, ...]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    rows: Iterable[tuple[object, ...]] = sheet.iter_rows(values_only=True)
    return rows


def _chosen_sheet(path: Path, sheets: list[Any], name: str | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    if name is not None:
        if name not in titles:
            raise InputError(f"{path} has no sheet {name!r}. {suggest(name, titles)}")
        return sheets[titles.index(name)]
    filled = [sheet for sheet in sheets if next(iter(_rows(sheet)), None) is not None]
    if len(filled) > 1:
        raise InputError(
            f"{path} has {len(filled)} sheets. Name one with `sheet` (--sheet). "
            f"{suggest('', [sheet.title for sheet in filled])}"
        )
    return (filled or sheets)[0]


def _written(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).replace(".", decimal)
    if isinstance(cell, int):
        return str(int(cell))
    return "" if cell is None else " ".join(str(cell).split())
