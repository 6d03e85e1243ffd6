"""Lines and blocks, each exchange under one deadline."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from tdrsim.drivers.contracts import InstrumentError, TransientError
from tdrsim.drivers.links.transcript import Transcript
from tdrsim.drivers.links.transport import Deadline, Dialect, Transport

_LONGEST_LINE = 1 << 20
_LONGEST_PREFIX = 64


class NoReplyError(TransientError):
    """The connection stands, but the exchange did not end in time."""


class Link:
    """A conversation with one instrument.

    An exchange that ends in any way but success leaves it out of step: a reply may still be on its
    way, and would answer the next query. It then refuses every exchange until `open` succeeds.
    """

    def __init__(
        self, name: str, transport: Transport, timeout: float, transcript: Transcript
    ) -> None:
        self.name = name
        self.dialect = Dialect()
        self.identity = ""
        self.in_step = False
        self.timeout = timeout
        self._transport = transport
        self._transcript = transcript
        self._finished = False
        self._unread = bytearray()
        self._block_trailer: bool | None = None
        self._after_block = False

    def open(self) -> None:
        """Connect anew and ask who is there. After the first time, it must be the same."""
        if self._finished:
            raise InstrumentError(f"The link to {self.name} has been closed. Connect anew.")
        self.close()
        self._block_trailer = None
        self.in_step = True
        with self._exchange("the request to connect") as deadline:
            self._transport.open(self.dialect, deadline)
            self._transcript.note(self.name, "!", "opened")
        with self._exchange(self.dialect.identity_query) as deadline:
            self._send(self.dialect.identity_query, deadline)
            self.identity = self._await_identity(deadline)

    def close(self) -> None:
        in_step, self.in_step = self.in_step, False
        self._unread.clear()
        self._after_block = False
        self._transport.close(in_step=in_step)

    def finish(self) -> None:
        """Close for good."""
        self._finished = True
        self.close()

    def confirm(self) -> None:
        """Prove that the replies so far were the answers to their own queries."""
        reply = self.query(self.dialect.identity_query)
        if _bare(reply) != self.identity:
            raise self.unexpected(self.dialect.identity_query, reply)

    def unexpected(self, query: str, reply: object) -> TransientError:
        """The error for a reply that makes no sense, and so may belong to another query."""
        self.in_step = False
        return TransientError(
            f"{self.name} answered {query[:60]} with {repr(reply)[:80]}, which is stale or "
            "damaged. Reconnect and try again."
        )

    def write(self, command: str) -> None:
        with self._exchange(command) as deadline:
            self._send(command, deadline)

    def query(self, command: str, extra_seconds: float = 0.0) -> str:
        """The reply's one line, which may be empty."""
        with self._exchange(command, extra_seconds) as deadline:
            self._send(command, deadline)
            return self._reply(deadline)

    def write_block(self, command: str, samples: NDArray[np.generic]) -> None:
        """Send ``command`` and then the samples, byte for byte, as a definite-length block."""
        count = str(samples.nbytes)
        with self._exchange(command) as deadline:
            self._send(f"{command}#{len(count)}{count}", deadline, samples.tobytes())

    def query_block(self, command: str, max_bytes: int) -> NDArray[np.uint8]:
        with self._exchange(command) as deadline:
            self._send(command, deadline)
            count = self._block_length(command, deadline)
            if count > max_bytes:
                raise self.unexpected(command, f"a block of {count} bytes, not {max_bytes}")
            deadline.extend(self.seconds_for(count))
            payload = np.empty(count, np.uint8)
            space = payload.data
            filled = min(count, len(self._unread))
            space[:filled] = self._take(filled, deadline)
            while filled < count:
                filled += self._transport.receive_into(space[filled:], deadline)
            self._transcript.note(self.name, "<", f"[block of {count} bytes]")
            self._end_block(command, bytes(space[-2:]), deadline)
            self._after_block = True
            return payload

    def seconds_for(self, byte_count: int) -> float:
        """The time to allow for moving so many bytes."""
        return byte_count / self._transport.min_bytes_per_second

    @contextmanager
    def _exchange(self, command: str, extra_seconds: float = 0.0) -> Iterator[Deadline]:
        if not self.in_step:
            raise TransientError(f"The link to {self.name} is closed or out of step. Reconnect.")
        if self._unread.strip():
            raise self.unexpected("an earlier query", bytes(self._unread[:80]))
        self._unread.clear()
        deadline = Deadline(self.timeout + extra_seconds)
        self.in_step = False
        try:
            yield deadline
        except OSError as error:
            failure = self._explain(error, command[:60], deadline)
            self._transcript.note(self.name, "!", str(failure))
            raise failure from error
        self.in_step = True

    def _explain(self, error: OSError, command: str, deadline: Deadline) -> TransientError:
        if isinstance(error, TimeoutError):
            return NoReplyError(
                f"{self.name} timed out after {deadline.seconds:.3g} s on {command}. Check the "
                "cable and that the instrument is not busy, or raise timeout."
            )
        if isinstance(error, ConnectionRefusedError):
            return TransientError(
                f"{self.name} refused the connection. Check the address and the port, and that "
                "remote control is switched on."
            )
        if isinstance(error, ConnectionError):
            return TransientError(
                f"{self.name} closed the connection during {command}. Check that no other "
                "program is using it."
            )
        return TransientError(
            f"{self.name} failed on {command}: {str(error).rstrip('.')}. Check its name and the "
            "cable, and that no other program is using it."
        )

    def _send(self, command: str, deadline: Deadline, payload: bytes = b"") -> None:
        if not (command.isascii() and command.isprintable()):
            raise InstrumentError(f"{command[:60]!r} is not one line of plain text. Nothing sent.")
        message = b"".join((command.encode(), payload, self.dialect.terminator))
        deadline.extend(self.seconds_for(len(message)))
        shown = f"{command}[block of {len(payload)} bytes]" if payload else command
        self._transcript.note(self.name, ">", shown)
        self._transport.send(message, deadline)

    def _take(self, count: int, deadline: Deadline) -> bytes:
        while len(self._unread) < count:
            self._unread += self._transport.receive(deadline)
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        return taken

    def _line(self, deadline: Deadline) -> bytes:
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if searched > _LONGEST_LINE:
                raise self.unexpected("a query", "a line without end")
            self._unread += self._transport.receive(deadline)
        return self._take(end + 1, deadline)

    def _reply(self, deadline: Deadline) -> str:
        # After a block, an empty line is a spare trailer, which would put the replies one behind.
        while not (reply := self._line(deadline).strip().decode("latin-1")) and self._after_block:
            deadline.left()
        self._after_block = False
        self._transcript.note(self.name, "<", reply)
        return reply

    def _await_identity(self, deadline: Deadline) -> str:
        """Skip the replies that were meant for an earlier connection."""
        stranger = ""
        try:
            while not (reply := _bare(self._reply(deadline))) or reply != self.identity:
                deadline.left()
                if reply.isprintable() and re.fullmatch(self.dialect.identity_form, reply):
                    if not self.identity:
                        break
                    stranger = reply
        except TimeoutError:
            if not stranger:
                raise
            raise InstrumentError(
                f"{self.name} was {self.identity}, and is now {stranger}. Check the address."
            ) from None
        return reply

    def _block_length(self, command: str, deadline: Deadline) -> int:
        prefix = b""
        while (byte := self._take(1, deadline)) != b"#":
            prefix = (prefix + byte).lstrip()
            if prefix.endswith(b"\n") or len(prefix) > _LONGEST_PREFIX:
                raise self.unexpected(command, prefix)
        digits = self._take(1, deadline)
        # No driver asks for "#0", whose end cannot be told from a sample, so it marks a failure.
        count = self._take(int(digits), deadline) if digits.isdigit() else b""
        if not count.isdigit():
            raise self.unexpected(command, b"#" + digits + count)
        return int(count)

    def _end_block(self, command: str, last_bytes: bytes, deadline: Deadline) -> None:
        """A block that is short by a byte or two swallows its trailer, so the trailer must come."""
        trailer = self.dialect.block_trailer
        if trailer is None:
            trailer = self._block_trailer
        if trailer is None:
            self._send(self.dialect.identity_query, deadline)
            line = self._line(deadline)
            self._block_trailer = line == self.dialect.terminator
            reply = self._reply(deadline) if self._block_trailer else line.decode("latin-1")
            swallowed = not self._block_trailer and last_bytes == self.dialect.terminator
            if swallowed or _bare(reply) != self.identity:
                raise self.unexpected(command, "a block of the wrong length")
        elif trailer and self._line(deadline) not in (self.dialect.terminator, b"\r\n"):
            raise self.unexpected(command, "a block of the wrong length")


def _bare(identity: str) -> str:
    """A LeCroy repeats the header until it is told not to."""
    return identity.strip().removeprefix("*IDN ")
