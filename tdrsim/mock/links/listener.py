"""A TCP port on this computer alone, with a thread for each connection."""

import contextlib
import socket
import threading
from collections.abc import Callable

from tdrsim.mock.links.stream import TICK, Stream, readable

HOST = "127.0.0.1"
_MAX_CONNECTIONS = 8


class Listener:
    """``resource`` is a template for the address, with ``{host}`` and ``{port}``."""

    def __init__(self, resource: str, serve: Callable[[Stream], None]) -> None:
        self._socket = socket.create_server((HOST, 0))
        self._socket.setblocking(False)
        self.resource = resource.format(host=HOST, port=self._socket.getsockname()[1])
        self._serve = serve
        self._streams: list[Stream] = []
        self._accepting = threading.Lock()
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tdrsim-mock-port", daemon=True)
        self._thread.start()

    @property
    def caught_up(self) -> bool:
        with self._accepting:
            return not readable(self._socket) and all(each.caught_up for each in self._streams)

    def close(self) -> None:
        self._ended.set()
        self._thread.join()
        self._socket.close()

    def _run(self) -> None:
        while not self._ended.is_set():
            if readable(self._socket, TICK):
                with self._accepting, contextlib.suppress(OSError):
                    self._accept()
        for stream in self._streams:
            stream.hang_up()
        for stream in self._streams:
            stream.thread.join()

    def _accept(self) -> None:
        connection, _ = self._socket.accept()
        connection.setblocking(False)
        with contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._streams = [stream for stream in self._streams if stream.thread.is_alive()]
        self._streams.append(Stream(connection, self._serve))
        for oldest in self._streams[:-_MAX_CONNECTIONS]:
            oldest.hang_up()
