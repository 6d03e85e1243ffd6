"""A serial line, as a pseudo-terminal."""

import contextlib
import os
import sys

from tdrsim.mock.instrument import MockInstrument
from tdrsim.mock.links.stream import Stream, converse

if sys.platform == "win32":

    def _open_line() -> tuple[int, int, str]:
        raise OSError("This system has no pseudo-terminals.")

    def _is_framed(far: int, baud: int, stop_bits: int) -> bool:
        return True

else:
    import termios
    import tty

    def _open_line() -> tuple[int, int, str]:
        """The near end, the far end and its name."""
        if not hasattr(os, "openpty"):
            raise OSError("This system has no pseudo-terminals.")
        near, far = os.openpty()
        tty.setraw(far)
        os.set_blocking(near, False)
        return near, far, os.ttyname(far)

    def _is_framed(far: int, baud: int, stop_bits: int) -> bool:
        _, _, control, _, _, speed, _ = termios.tcgetattr(far)
        sent_stop_bits = 2 if control & termios.CSTOPB else 1
        return bool(speed == getattr(termios, f"B{baud}") and sent_stop_bits >= stop_bits)


class _Descriptor:
    def __init__(self, number: int) -> None:
        self._number = number

    def fileno(self) -> int:
        return self._number

    def recv(self, size: int) -> bytes:
        return os.read(self._number, size)

    def send(self, data: memoryview) -> int:
        return os.write(self._number, data)

    def close(self) -> None:
        os.close(self._number)


class Terminal:
    """Raises `OSError` where the system has no pseudo-terminals."""

    def __init__(self, instrument: MockInstrument) -> None:
        # Holding the client's end too keeps the line up between clients.
        near, self._far, self.resource = _open_line()
        self._instrument = instrument
        self._stream = Stream(_Descriptor(near), self._serve)

    @property
    def caught_up(self) -> bool:
        return self._stream.caught_up

    def close(self) -> None:
        self._stream.hang_up()
        self._stream.thread.join()
        os.close(self._far)

    def _serve(self, stream: Stream) -> None:
        while True:
            # A serial line cannot hang up: it only loses what was on its way.
            with contextlib.suppress(ConnectionAbortedError):
                converse(self._instrument, stream, self._framing_matches)

    def _framing_matches(self) -> bool:
        framing = self._instrument.model.serial
        return framing is None or _is_framed(self._far, *framing)
