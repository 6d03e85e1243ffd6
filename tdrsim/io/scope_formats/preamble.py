"""The settings that scopes write above, or beside, the samples in a text file."""

import math
import re
from collections.abc import Iterable

from tdrsim.core.errors import InputError
from tdrsim.core.units import parse_quantity
from tdrsim.io.scope_formats.labels import base_unit, plain_key

_SETTING = re.compile(r'[\s#%/;"]*([^\W\d][^:=,;\t"]{0,60})[:="]*\s*[,;\t]?(.*)')
_NUMBER = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?")

LONGEST_PREAMBLE = 200

Settings = dict[str, list[str]]


def read_settings(lines: Iterable[str], decimal: str = ".") -> Settings:
    """The cells after each key, from the first line that has that key."""
    settings: Settings = {}
    for line in lines:
        if found := _SETTING.match(line):
            rest = found[2] if decimal == "." else re.sub(r"(?<=\d),(?=\d)", ".", found[2])
            cells = [cell.strip('" ') for cell in re.split("[,;\t]", rest)]
            settings.setdefault(plain_key(found[1]), cells)
    return settings


def first(settings: Settings, key: str) -> str:
    return settings.get(key, [""])[0]


def quantity(cells: list[str], unit: str) -> float:
    """From a cell such as "2e-9", "CH1:2 ns" or "50 MHz"; NaN if it is none."""
    try:
        # Some scopes write "2.00uS".
        return parse_quantity(re.sub("S$", "s", cells[0].rpartition(":")[2]), unit)
    except InputError:
        return math.nan


def common_quantity(cells: list[str], unit: str) -> float:
    """The same, if the cells after it repeat it or are its unit, as in "2,ns"; else NaN."""
    cells = list(filter(None, cells)) or [""]
    if len(cells) > 1 and _NUMBER.fullmatch(cells[0]) and not re.search(r"\d", cells[1]):
        across, word = base_unit(cells[1])
        return across * float(cells[0]) if word == unit else quantity([" ".join(cells[:2])], unit)
    values = {quantity([cell], unit) for cell in cells if re.search(r"\d", cell)}
    return values.pop() if len(values) == 1 else math.nan


def count(settings: Settings, key: str, cell: int = 0) -> int:
    """From a cell such as "1e+07" or "Analog:14000"; 0 if there is none."""
    text = "".join(settings.get(key, [])[cell : cell + 1]).rpartition(":")[2].strip()
    return int(min(max(float(text), 0), 1e18)) if _NUMBER.fullmatch(text) else 0
