"""What the Red Pitaya's generator and scope share: one clock and one region of memory."""

import re
from dataclasses import dataclass
from typing import Any

from tdrsim.drivers.driver import Driver
from tdrsim.drivers.links.link import NoReplyError
from tdrsim.drivers.links.transport import Dialect

# One revision of the server sends nothing after a block.
DIALECT = Dialect(block_trailer=None)
ERROR_QUERY = "SYST:ERR:NEXT?"
# The scope's. The generator takes any whole number up to 65535.
DECIMATIONS = (1, 2, 4, 8, 16, *range(17, 65537))
SAMPLE_BYTES = 2
PAGE_BYTES = 4096


@dataclass(frozen=True)
class Region:
    start: int
    size: int


def ask_board(driver: Driver[Any, Any], clock: float) -> str:
    """The board's name, such as STEMlab 125-14 v1.1, which states its clock in MHz and its bits."""
    name = driver.link.query("SYST:BRD:Name?").strip('"')
    stated = re.search(r"(\d+)-(\d+)", name)
    if stated and (int(stated[1]), int(stated[2])) != (clock // 1e6, driver.profile.bits):
        raise driver.refusal(
            f"is a {name}, and its profile is for {clock / 1e6:g} MSa/s and {driver.profile.bits} "
            "bits. Set max_rate and bits in a copy of red-pitaya.toml, and name the copy as "
            "profile in the bench file."
        )
    return name


def split_memory(driver: Driver[Any, Any], subsystem: str, since: str) -> tuple[Region, Region]:
    """The generator's part and the scope's, which is larger because it samples faster."""
    try:
        start, size = (driver.whole(f"{subsystem}:AXI:{name}?") for name in ("START", "SIZE"))
    except NoReplyError as error:
        raise NoReplyError(f"{error} Deep memory also needs OS {since} or later.") from error
    first = -(-start // PAGE_BYTES) * PAGE_BYTES
    pages = (start + size - first) // PAGE_BYTES
    generator = Region(first, pages // 4 * PAGE_BYTES)
    return generator, Region(first + generator.size, pages * PAGE_BYTES - generator.size)
