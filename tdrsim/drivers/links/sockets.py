"""Raw sockets. PyVISA-py's own cannot time a write out, tell a closed peer or turn Nagle off."""

import socket

from tdrsim.drivers.links.transport import Deadline, Dialect, Transport


class SocketTransport(Transport):
    def __init__(self, host: str, port: int) -> None:
        self._address = (host, port)
        self._socket: socket.socket | None = None

    def open(self, dialect: Dialect, deadline: Deadline) -> None:
        self._socket = socket.create_connection(self._address, deadline.left())
        # Otherwise a query that follows a write waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self, *, in_step: bool) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def send(self, data: bytes, deadline: Deadline) -> None:
        self._until(deadline).sendall(data)

    def receive(self, deadline: Deadline) -> bytes:
        space = memoryview(bytearray(4096))
        return bytes(space[: self.receive_into(space, deadline)])

    def receive_into(self, space: memoryview, deadline: Deadline) -> int:
        count = self._until(deadline).recv_into(space)
        if not count:
            raise ConnectionResetError
        return count

    def _until(self, deadline: Deadline) -> socket.socket:
        assert self._socket
        self._socket.settimeout(deadline.left())
        return self._socket
