"""A stream of bytes with a thread to serve it, and the dialogue of a socket or serial line."""

import contextlib
import math
import select
import threading
import time
from collections.abc import Callable
from typing import Protocol

from tdrsim.mock.instrument import MockInstrument, Reply

TICK = 0.02
_CHUNK = 1 << 20


class Endpoint(Protocol):
    """A socket that does not block, or something like one."""

    def fileno(self) -> int: ...

    def recv(self, size: int, /) -> bytes: ...

    def send(self, data: memoryview, /) -> int: ...

    def close(self) -> None: ...


def readable(endpoint: Endpoint, timeout: float = 0.0) -> bool:
    try:
        return bool(select.select([endpoint], [], [], timeout)[0])
    except (OSError, ValueError):
        return False


class Stream:
    """Every wait in it ends in a `ConnectionError` once it is told to `hang_up`."""

    def __init__(self, endpoint: Endpoint, serve: Callable[["Stream"], None]) -> None:
        self._endpoint, self._serve = endpoint, serve
        self._ended = threading.Event()
        self._untaken = bytearray()
        self._listening = self._stalled = False
        self.thread = threading.Thread(target=self._run, name="tdrsim-mock-link", daemon=True)
        self.thread.start()

    @property
    def caught_up(self) -> bool:
        """Whether it has done all that it can with what was sent to it."""
        if self._stalled or self._ended.is_set():
            return True
        return not readable(self._endpoint) and self._listening

    def receive(self) -> bytes:
        self._listening = True
        while not readable(self._endpoint, TICK):
            self._check()
        self._listening = False
        self._check()
        if data := self._endpoint.recv(_CHUNK):
            return data
        raise ConnectionResetError

    def take(self, count: int) -> bytes:
        """Exactly ``count`` bytes, for a protocol that states its lengths."""
        while len(self._untaken) < count:
            self._untaken += self.receive()
        data = bytes(self._untaken[:count])
        del self._untaken[:count]
        return data

    def send(self, data: bytes) -> None:
        left = memoryview(data)
        while left:
            self._check()
            self._stalled = not select.select([], [self._endpoint], [], TICK)[1]
            if not self._stalled:
                with contextlib.suppress(BlockingIOError):
                    left = left[self._endpoint.send(left[:_CHUNK]) :]

    def wait_for(self, reply: Reply, timeout: float = math.inf) -> bool:
        deadline = time.monotonic() + timeout
        while not (ready := reply.ready()) and time.monotonic() < deadline:
            self._stalled = True
            self._ended.wait(TICK / 4)
            self._check()
        self._stalled = False
        return ready

    def hang_up(self) -> None:
        self._ended.set()

    def _check(self) -> None:
        if self._ended.is_set():
            raise ConnectionResetError

    def _run(self) -> None:
        try:
            with contextlib.suppress(OSError):
                self._serve(self)
        finally:
            self._ended.set()
            self._endpoint.close()


def converse(
    instrument: MockInstrument, stream: Stream, understood: Callable[[], bool] = lambda: True
) -> None:
    """Answer messages that nothing but their own terminators divide."""
    received = bytearray()
    while True:
        data = stream.receive()
        if understood():
            received += data
        while length := instrument.message_length(received):
            instrument.check_length(length)
            reply = instrument.exchange(bytes(received[:length]))
            del received[:length]
            stream.wait_for(reply)
            stream.send(reply.data)
        instrument.check_length(len(received))
