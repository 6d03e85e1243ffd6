"""What carries the bytes, whatever they mean."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """How a family frames its messages, and how it is asked who it is.

    ``block_trailer`` says whether a line end follows a block; None means that it must be found
    out. ``clear`` is the bytes that act as a device clear on a serial port.
    """

    terminator: bytes = b"\n"
    identity_query: str = "*IDN?"
    identity_form: str = r"[A-Za-z][^,]*,[^,]+,.*"
    block_trailer: bool | None = True
    clear: bytes = b""
    baud: int = 9600
    stop_bits: int = 1
    handshake: bool = False


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    def extend(self, seconds: float) -> None:
        self.seconds += seconds
        self._end += seconds

    def left(self) -> float:
        """The seconds that remain. It raises `TimeoutError` if none do."""
        left = self._end - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return left


class Transport(ABC):
    """Methods fail with `TimeoutError` or another `OSError`. The link words the message."""

    min_bytes_per_second = 200e3

    @abstractmethod
    def open(self, dialect: Dialect, deadline: Deadline) -> None:
        """Connect, with nothing left over from an earlier connection."""

    @abstractmethod
    def close(self, *, in_step: bool) -> None:
        """It never fails, and may be repeated."""

    @abstractmethod
    def send(self, data: bytes, deadline: Deadline) -> None: ...

    @abstractmethod
    def receive(self, deadline: Deadline) -> bytes:
        """Some of what has arrived, which may be nothing."""

    @abstractmethod
    def receive_into(self, space: memoryview, deadline: Deadline) -> int:
        """Read by count, whatever the bytes are, and return how many came."""
