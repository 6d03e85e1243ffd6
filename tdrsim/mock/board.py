"""The Red Pitaya's one server, and the memory that its generator and its scope share."""

from dataclasses import dataclass

from tdrsim.mock.faults import Role
from tdrsim.mock.instrument import Model
from tdrsim.mock.panel import Panel
from tdrsim.mock.scpi import Command, RefusalError, require
from tdrsim.mock.wiring import Wiring

CLOCK = 125e6
BITS = 14
TABLE_POINTS = 16384
MEMORY_START = 0x1000000
MEMORY_POINTS = 16 << 20
BOARD_ERROR = 9000

_MODEL = Model(
    "red-pitaya",
    "REDPITAYA,INSTR2024,TDRSIM-MOCK-06,01-16",
    links=("socket",),
    terminator=b"\r\n",
    longest_message=1 << 20,
)


@dataclass(frozen=True)
class Decimation:
    """By default the scope's, which below 16 takes only powers of two."""

    greatest: int = 65536
    any_from: int = 16

    def read(self, text: str, owner: object) -> int:
        factor = int(text) if text.isascii() and text.isdigit() and len(text) < 7 else 0
        exists = factor in (1, 2, 4, 8) or self.any_from <= factor <= self.greatest
        require(exists, "No such decimation", BOARD_ERROR)
        return factor

    def write(self, value: int, verbose: bool) -> str:
        return str(value)


class Board(Panel):
    def __init__(self, role: Role, wiring: Wiring) -> None:
        super().__init__(_MODEL, role, wiring)
        self.verbose = True
        self._regions: dict[str, range] = {}
        self._failed_query = (None, "", "#0")[wiring.variant("a failed query", 3)]
        self._bare_blocks = wiring.variant("nothing after a block")
        self.offer_error_queue()
        self.action("*RST", lambda: None)
        self.query("SYSTem:BRD:Name?", lambda: "STEMlab 125-14 v1.1")
        self.query("SYSTem:BRD:ID?", lambda: "2")

    def offer_memory(self, branch: str, points: int) -> None:
        self.query(f"{branch}:AXI:START?", lambda: str(MEMORY_START))
        self.query(f"{branch}:AXI:SIZE?", lambda: str(2 * points))

    def reserve(self, user: str, start: int, stop: int, points: int) -> None:
        """Addresses are in bytes, within a memory of ``points`` samples."""
        inside = MEMORY_START <= start < stop <= MEMORY_START + 2 * points
        require(inside, "Outside the reserved memory", BOARD_ERROR)
        for other, region in self._regions.items():
            apart = other == user or stop <= region.start or region.stop <= start
            require(apart, f"The memory is in use by {other}", BOARD_ERROR)
        self._regions[user] = range(start, stop)

    def release(self, user: str) -> None:
        self._regions.pop(user, None)

    def message_length(self, received: bytearray) -> int:
        end = received.find(b"\r\n")
        return end + 2 if end >= 0 else 0

    def refuse(self, command: Command, refusal: RefusalError) -> str | None:
        super().refuse(command, refusal)
        failed = command.header.endswith("?") and refusal.code >= BOARD_ERROR
        return self._failed_query if failed else None

    def trailer(self, reply: bytes) -> bytes:
        is_block = reply.startswith(b"#") and reply != b"#0"
        return b"" if is_block and self._bare_blocks else super().trailer(reply)
