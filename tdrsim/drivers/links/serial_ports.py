"""Serial ports, through pyserial."""

from contextlib import suppress

import serial

from tdrsim.drivers.links.transport import Deadline, Dialect, Transport

_QUIET_SECONDS = 0.05
_BITS_PER_BYTE = 11


class SerialTransport(Transport):
    def __init__(self, name: str) -> None:
        self._name = name
        self._port: serial.Serial | None = None
        self._unfinished = 0

    def open(self, dialect: Dialect, deadline: Deadline) -> None:
        self.min_bytes_per_second = dialect.baud / _BITS_PER_BYTE / 2
        self._port = serial.serial_for_url(
            self._name,
            baudrate=dialect.baud,
            stopbits=dialect.stop_bits,
            dsrdtr=dialect.handshake,
            timeout=_QUIET_SECONDS,
        )
        # The instrument cannot see that the port was closed, and still waits for the rest of an
        # interrupted message. Line ends complete it, and any too many are empty commands.
        if recovery := dialect.clear + b"\n" * self._unfinished:
            deadline.extend(len(recovery) / self.min_bytes_per_second)
            self.send(recovery, deadline)
        # Old bytes can follow a reset of the input buffer, so read until it is quiet.
        while self._port.read(1 << 16):
            deadline.left()

    def close(self, *, in_step: bool) -> None:
        if self._port:
            with suppress(OSError):
                self._port.close()
        self._port = None

    def send(self, data: bytes, deadline: Deadline) -> None:
        assert self._port
        # pyserial refuses a time-out for writes over RFC 2217, whose socket has its own.
        if not self._name.lower().startswith("rfc2217:"):
            self._port.write_timeout = deadline.left()
        self._unfinished = len(data)
        try:
            self._port.write(data)
        except serial.SerialTimeoutException as error:
            raise TimeoutError from error
        self._unfinished = 0

    def receive(self, deadline: Deadline) -> bytes:
        assert self._port
        deadline.left()
        return self._port.read(max(1, self._port.in_waiting))

    def receive_into(self, space: memoryview, deadline: Deadline) -> int:
        assert self._port
        deadline.left()
        data = self._port.read(min(len(space), 1 << 16))
        space[: len(data)] = data
        return len(data)
