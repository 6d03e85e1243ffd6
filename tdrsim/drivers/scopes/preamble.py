"""The ten numbers that describe a Keysight's or a Rigol's samples. Their formulas differ."""

from typing import Any, NamedTuple

from tdrsim.drivers.driver import Driver
from tdrsim.drivers.scpi import as_number


class Preamble(NamedTuple):
    format: float
    type: float
    points: float
    averages: float
    x_increment: float
    x_origin: float
    x_reference: float
    y_increment: float
    y_origin: float
    y_reference: float


def ask_preamble(driver: Driver[Any, Any], expected_format: int) -> Preamble:
    count = len(Preamble._fields)
    # A bare "+0" and an interval of zero have both been seen, and asking again works.
    for _ in range(3):
        reply = driver.link.query(":WAV:PRE?")
        fields = map(as_number, reply.split(",")[:count])
        numbers = [number for number in fields if number is not None]
        if len(numbers) == count:
            preamble = Preamble(*numbers)
            if preamble.format == expected_format and preamble.x_increment > 0:
                return preamble
    raise driver.link.unexpected(":WAV:PRE?", reply)
