"""What a user may state about a table, so that it need not be worked out."""

import re
from dataclasses import dataclass

from tdrsim.core.errors import InputError

SPACES = " "
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", r"\t": "\t", "space": SPACES}
_DECIMALS = {"point": ".", "comma": ","}
_ANSWERS = {"true": True, "yes": True, "false": False, "no": False, "none": False}


@dataclass(frozen=True)
class TableFormat:
    """How a table is laid out. What is left out is worked out from the file.

    ``separator`` is a character, "tab" or "space", and ``decimal`` is "." or ",". ``header`` is
    the number of the line that names the columns, counted from 1; True is the first line that is
    no comment, and False says that there is none. ``time_column`` is the name or the number of a
    column of times or row numbers, and False says that there is none. ``sheet`` names a
    workbook's sheet.

    >>> np.savetxt("scope.csv", [[1, 5], [2, 5], [0, 5]], fmt="%d", delimiter=",")
    >>> layout = td.TableFormat(separator=";", decimal=",", header=False, time_column=False)
    >>> td.read_trace("scope.csv", table_format=layout).channel(1).values  # "1,5" is one number.
    array([1.5, 2.5, 0.5])
    """

    separator: str | None = None
    decimal: str | None = None
    header: bool | int | str | None = None
    time_column: bool | int | str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "separator", _separator(self.separator))
        object.__setattr__(self, "decimal", _decimal(self.decimal))
        object.__setattr__(self, "header", _header(self.header))
        object.__setattr__(self, "time_column", _time_column(self.time_column))

    @property
    def stated(self) -> dict[str, bool | int | str]:
        return {name: value for name, value in vars(self).items() if value is not None}


def _separator(given: str | None) -> str | None:
    if given is None:
        return None
    mark = _SEPARATORS.get(str(given).lower(), str(given))
    if not re.fullmatch(r"[\t -~]", mark) or re.fullmatch(r'[\w."+-]', mark):
        raise InputError(f'separator is {given!r}. Give a mark such as ";", or "tab" or "space".')
    return mark


def _decimal(given: str | None) -> str | None:
    mark = _DECIMALS.get(str(given).lower(), given)
    if mark not in (None, ".", ","):
        raise InputError(f'decimal is {given!r}. Give "." or ",".')
    return mark


def _header(given: bool | int | str | None) -> bool | int | None:
    if given is None or isinstance(given, bool):
        return given
    word = str(given).lower()
    if word.isdecimal():
        return int(word) or False
    if word not in _ANSWERS:
        raise InputError(f"header is {given!r}. Give true, false, or the number of its line.")
    return _ANSWERS[word]


def _time_column(given: bool | int | str | None) -> bool | int | str | None:
    if given is True:
        raise InputError("time_column is true. Give the column's name or number, or false.")
    return False if str(given).lower() in ("none", "false") and given is not None else given


UNSTATED = TableFormat()
