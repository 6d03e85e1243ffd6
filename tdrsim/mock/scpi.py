"""The grammar of SCPI: messages, headers, numbers and blocks."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats

_MARK = re.compile(rb"\"[^\"\n]*\"|'[^'\n]*'|#[0-9]|[;\n]")
_COMMA = re.compile(r"\"[^\"]*\"|'[^']*'|(,)")
_NUMBER = re.compile(
    r"([-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?)\s*(MA|MHZ|[GKMUNP]?)(?:VPP|V|S|HZ|PCT)?"
)
_PREFIXES = {"G": 9, "MA": 6, "MHZ": 6, "K": 3, "": 0, "M": -3, "U": -6, "N": -9, "P": -12}


class RefusalError(Exception):
    """An instrument's reason not to carry out a command, with its SCPI error code."""

    def __init__(self, text: str = "Illegal parameter value", code: int = -224) -> None:
        super().__init__(text)
        self.code = code


def require(condition: object, text: str, code: int = -221) -> None:
    if not condition:
        raise RefusalError(text, code)


@dataclass
class Command:
    """``suffixes`` are the numbers in the header, such as the channel, once it is recognised."""

    text: str
    header: str
    arguments: list[str]
    block: bytes | None
    suffixes: list[int] = field(default_factory=list)

    def word(self, index: int = 0) -> str:
        require(index < len(self.arguments), "Missing parameter", -109)
        return self.arguments[index]

    def name(self, index: int = 0) -> str:
        return self.word(index).strip("\"'")

    def number(self, index: int = 0) -> float:
        return number(self.word(index))

    def integer(self, index: int = 0) -> int:
        return round(self.number(index))

    def numbers(self, first: int = 0) -> Floats:
        try:
            values = np.array(self.arguments[first:], np.float64)
        except ValueError:
            raise RefusalError("Data type error", -104) from None
        require(np.isfinite(values).all(), "Data out of range", -222)
        return values

    def samples(self, dtype: str) -> NDArray[Any]:
        if self.block is None or len(self.block) % np.dtype(dtype).itemsize:
            raise RefusalError("Invalid block data", -161)
        return np.frombuffer(self.block, dtype)


def number(text: str) -> float:
    match = _NUMBER.fullmatch(text.upper())
    if not match:
        raise RefusalError("Data type error", -104)
    value = float(match[1]) * 10.0 ** _PREFIXES[match[2]]
    require(math.isfinite(value), "Exponent too large", -123)
    return value


def short_form(keyword: str) -> str:
    return re.sub("[a-z]", "", keyword)


def spellings(keyword: str, *, partial: bool = False) -> set[str]:
    """``VOLTage`` is VOLT or VOLTAGE, and with ``partial`` also anything between."""
    short, long = short_form(keyword), keyword.upper()
    between = range(len(short), len(long)) if partial and long.startswith(short) else ()
    return {short, long, *(long[:length] for length in between)}


def header_pattern(notation: str, *, partial: bool) -> re.Pattern[str]:
    """From a manual's notation, as in ``[SOURce#]:VOLTage[:LEVel]?``, where # is a number."""
    pattern = ""
    for optional, keyword, numbered in re.findall(r"(\[?):?([*\w]+)(#?)", notation):
        forms = "|".join(map(re.escape, sorted(spellings(keyword, partial=partial))))
        node = f":(?:{forms})" + (r"(\d{0,9})" if numbered else "")
        pattern += f"(?:{node})?" if optional else node
    return re.compile(pattern + (r"\?" if notation.endswith("?") else ""))


def _marks(data: bytes | bytearray) -> Iterator[tuple[int, int, bytes]]:
    """The start, end and first byte of each separator and block. A block may end beyond data."""
    position = 0
    while match := _MARK.search(data, position):
        position, mark = match.end(), bytes(match[0])
        if mark == b"#0":
            position = len(data) - data.endswith(b"\n")
        elif mark.startswith(b"#"):
            digits = int(mark[1:])
            length = data[position : position + digits]
            if not length.isdigit():
                continue
            position += digits + int(length)
        if mark[:1] in b"#;\n":
            yield match.start(), position, mark[:1]


def message_length(received: bytearray) -> int:
    """Up to the first line feed outside a block, or 0 if there is none yet."""
    return next((end for _, end, mark in _marks(received) if mark == b"\n"), 0)


def commands(message: bytes) -> Iterator[Command]:
    """A block that is shorter than its header says is left out, for the command to miss."""
    start, block, text = 0, None, b""
    for first, end, mark in (*_marks(message), (len(message), len(message), b";")):
        text += message[start:first]
        start = end
        if mark == b"#":
            payload = first + 2 + int(message[first + 1 : first + 2])
            block = message[payload:end] if end <= len(message) else None
            continue
        if words := text.decode("latin-1").strip():
            header, *rest = words.split(maxsplit=1)
            yield Command(words, header.upper(), _arguments("".join(rest)), block)
        block, text = None, b""


def _arguments(text: str) -> list[str]:
    commas = [match.start() for match in _COMMA.finditer(text) if match[1]]
    bounds = zip([-1, *commas], [*commas, len(text)], strict=True)
    arguments = [text[start + 1 : stop].strip() for start, stop in bounds]
    return arguments if arguments[-1] else arguments[:-1]
