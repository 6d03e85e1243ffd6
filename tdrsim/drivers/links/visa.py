"""VXI-11, HiSLIP, USB and GPIB, through PyVISA."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyvisa
from pyvisa import rname
from pyvisa.constants import StatusCode

from tdrsim.core.errors import InputError
from tdrsim.drivers.links.transport import Deadline, Dialect, Transport

_PORT_MAPPER = 111
_LARGEST_READ = 1 << 20
_LARGEST_VXI11_READ = 1 << 16


class VisaTransport(Transport):
    def __init__(self, name: rname.ResourceName, library: str) -> None:
        self._name = name
        self._library = library
        self._resource: Any = None
        self._largest_read = _LARGEST_READ

    def open(self, dialect: Dialect, deadline: Deadline) -> None:
        try:
            # It is never closed: PyVISA shares it with whatever else the program has open.
            manager = pyvisa.ResourceManager(self._library)
        except (OSError, ValueError) as error:
            raise InputError(
                f"visa_library = {self._library!r} cannot be loaded: {error}. Name an installed "
                'VISA library, or "@py" for the built-in one.'
            ) from error
        self._knock(deadline)
        with _as_os_errors():
            try:
                self._resource = manager.open_resource(
                    str(self._name), open_timeout=_milliseconds(deadline)
                )
            except ValueError as error:
                raise InputError(
                    f"{self._name} cannot be opened: {' '.join(str(error).split())} "
                    "Or name an installed VISA library as visa_library."
                ) from error
            self._largest_read = _largest_read(self._resource)
            self._resource.timeout = _milliseconds(deadline)
            try:
                self._resource.clear()
            except pyvisa.VisaIOError as error:
                if error.error_code != StatusCode.error_nonsupported_operation:
                    raise

    def _knock(self, deadline: Deadline) -> None:
        """PyVISA-py takes a refused VXI-11 port for an open one, and then leaks its socket."""
        name = self._name
        if isinstance(name, rname.TCPIPInstr) and not name.lan_device_name.startswith("hislip"):
            host, _, port = name.host_address.partition(",")
            socket.create_connection((host, int(port or _PORT_MAPPER)), deadline.left()).close()

    def close(self, *, in_step: bool) -> None:
        resource, self._resource = self._resource, None
        if resource is None:
            return
        if not in_step:
            # PyVISA-py would take the rest of a reply for the answer to its farewell, and wait.
            with suppress(AttributeError, KeyError, OSError):
                channel = resource.visalib.sessions[resource.session].interface.sock
                channel.shutdown(socket.SHUT_RDWR)
        with suppress(OSError), _as_os_errors():
            resource.close()

    def send(self, data: bytes, deadline: Deadline) -> None:
        with _as_os_errors():
            self._resource.timeout = _milliseconds(deadline)
            self._resource.write_raw(data)

    def receive(self, deadline: Deadline) -> bytes:
        return self._read(1 << 14, deadline)

    def receive_into(self, space: memoryview, deadline: Deadline) -> int:
        data = self._read(len(space), deadline)
        space[: len(data)] = data
        return len(data)

    def _read(self, count: int, deadline: Deadline) -> bytes:
        """No read terminator is ever set, so only the count or the message's end stops it."""
        resource, count = self._resource, min(count, self._largest_read)
        with _as_os_errors(), resource.ignore_warning(StatusCode.success_max_count_read):
            resource.timeout = _milliseconds(deadline)
            data: bytes = resource.visalib.read(resource.session, count)[0]
        return data


def _largest_read(resource: Any) -> int:
    """PyVISA-py reads VXI-11 in pieces of the size that the instrument states, and takes all the
    time so far off the time-out at each piece, which soon leaves none. So a call reads one."""
    session = getattr(resource.visalib, "sessions", {}).get(resource.session)
    piece = getattr(session, "max_recv_size", None)
    return min(piece, _LARGEST_VXI11_READ) if piece else _LARGEST_READ


def _milliseconds(deadline: Deadline) -> int:
    return max(1, round(1000 * deadline.left()))


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, InputError):
        raise
    # The back ends raise many types, bare `Exception` among them.
    except Exception as error:
        if getattr(error, "error_code", None) == StatusCode.error_timeout:
            raise TimeoutError from error
        raise OSError(str(error) or type(error).__name__) from error
