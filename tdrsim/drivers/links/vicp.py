"""LeCroy's VICP: a socket on which a header goes before each piece of a message.

PyVISA-py's own needs a further package, which sleeps 100 s on a device clear and knows no deadline.
"""

import struct

from tdrsim.drivers.links.sockets import SocketTransport
from tdrsim.drivers.links.transport import Deadline, Dialect

VICP_PORT = 1861
# Flags, version, sequence number, a spare byte, and the length of what follows.
_HEADER = struct.Struct(">BBBxI")
_DATA, _SERVICE_REQUEST, _END = 0x80, 0x08, 0x01
_VERSION = 1


class VicpTransport(SocketTransport):
    _sequence = _left = 0
    _is_reply = False

    def open(self, dialect: Dialect, deadline: Deadline) -> None:
        super().open(dialect, deadline)
        self._sequence = self._left = 0

    def send(self, data: bytes, deadline: Deadline) -> None:
        # Zero would mean that the messages are not numbered.
        self._sequence = self._sequence % 255 + 1
        header = _HEADER.pack(_DATA | _END, _VERSION, self._sequence, len(data))
        super().send(header + data, deadline)

    def receive_into(self, space: memoryview, deadline: Deadline) -> int:
        if not self._left:
            self._read_header(deadline)
        count = super().receive_into(space[: self._left], deadline) if self._left else 0
        self._left -= count
        return count if self._is_reply else 0

    def _read_header(self, deadline: Deadline) -> None:
        header, filled = memoryview(bytearray(_HEADER.size)), 0
        while filled < len(header):
            filled += super().receive_into(header[filled:], deadline)
        flags, version, _, self._left = _HEADER.unpack(header)
        if version != _VERSION:
            raise OSError("it does not answer in VICP")
        self._is_reply = flags & (_DATA | _SERVICE_REQUEST) == _DATA
