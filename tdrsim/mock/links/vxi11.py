"""The core channel of VXI-11, over ONC RPC (RFC 5531). A connection carries one link."""

import struct
from collections.abc import Callable

from tdrsim.mock.instrument import MockInstrument, Reply
from tdrsim.mock.links.stream import Stream

_CORE_PROGRAM = 0x0607AF
_LAST_FRAGMENT = 1 << 31
_LONGEST_WRITE = 1 << 20
_LONGEST_CALL = _LONGEST_WRITE + 1024
# What real instruments are known to state instead. Clients divide their reads by it too.
_RECEIVE_SIZES = {"ds1000z": 1500}
# A long reply is made in parts, and the next is not there for a read that allows no time.
_PART_BYTES = 1 << 16
_LINK = 1
_SUCCESS, _NO_PROGRAM, _NO_PROCEDURE, _GARBAGE = 0, 1, 3, 4
_PARAMETER_ERROR, _TIMED_OUT = 5, 15
_END_FLAG, _TERMINATOR_FLAG = 8, 128
_COUNT_REASON, _TERMINATOR_REASON, _END_REASON = 1, 2, 4
_SILENCE = Reply(b"", lambda: True)
_NEVER = Reply(b"", lambda: False)


def _words(*values: int) -> bytes:
    return struct.pack(f">{len(values)}I", *values)


def _opaque(data: bytes) -> bytes:
    return _words(len(data)) + data + bytes(-len(data) % 4)


class CoreChannel:
    def __init__(self, instrument: MockInstrument, stream: Stream) -> None:
        self._instrument, self._stream = instrument, stream
        self._receive_size = _RECEIVE_SIZES.get(instrument.model.name, _LONGEST_WRITE)
        self._message = bytearray()
        self._reply, self._sent = _SILENCE, 0
        # Remote, local, lock and unlock have nothing to do.
        self._procedures: dict[int, Callable[[bytes], bytes]] = {
            0: lambda arguments: b"",
            10: lambda arguments: _words(0, _LINK, 0, self._receive_size),
            11: self._write,
            12: self._read,
            13: lambda arguments: _words(0, instrument.status_byte()),
            14: self._trigger,
            15: self._clear,
            **dict.fromkeys((16, 17, 18, 19), lambda arguments: _words(0)),
            23: self._clear,
        }

    def serve(self) -> None:
        while True:
            call = self._record()
            reply = call[:4] + _words(1, 0, 0, 0) + self._result(call)
            self._stream.send(_words(_LAST_FRAGMENT | len(reply)) + reply)

    def _result(self, call: bytes) -> bytes:
        try:
            program, _, procedure = struct.unpack_from(">3I", call, 12)
            start = 24
            for _ in ("credentials", "verifier"):
                (length,) = struct.unpack_from(">I", call, start + 4)
                start += 8 + length + -length % 4
            if program != _CORE_PROGRAM:
                return _words(_NO_PROGRAM)
            if procedure not in self._procedures:
                return _words(_NO_PROCEDURE)
            return _words(_SUCCESS) + self._procedures[procedure](call[start:])
        except struct.error:
            return _words(_GARBAGE)

    def _record(self) -> bytes:
        record, mark = b"", 0
        while not mark & _LAST_FRAGMENT:
            mark = int.from_bytes(self._stream.take(4))
            length = mark & ~_LAST_FRAGMENT
            if len(record) + length > _LONGEST_CALL:
                raise ConnectionAbortedError
            record += self._stream.take(length)
        return record

    def _write(self, arguments: bytes) -> bytes:
        _, milliseconds, _, flags, length = struct.unpack_from(">5I", arguments)
        if length > self._receive_size:
            return _words(_PARAMETER_ERROR, 0)
        # A command that blocks holds up the next, whereas an unread answer is just discarded.
        if not self._reply.data and not self._stream.wait_for(self._reply, milliseconds / 1000):
            return _words(_TIMED_OUT, 0)
        self._message += arguments[20 : 20 + length]
        self._instrument.check_length(len(self._message))
        if flags & _END_FLAG:
            self._reply, self._sent = self._instrument.exchange(bytes(self._message)), 0
            self._message.clear()
        return _words(0, length)

    def _read(self, arguments: bytes) -> bytes:
        _, count, milliseconds, _, flags, terminator = struct.unpack_from(">6I", arguments)
        reply, start = self._reply, self._sent
        stop, reason = min(start + count, len(reply.data)), 0
        pauses = max(start - 1, 0) // _PART_BYTES < (stop - 1) // _PART_BYTES
        ready = self._stream.wait_for(reply if reply.data else _NEVER, milliseconds / 1000)
        if not ready or (pauses and not milliseconds):
            return _words(_TIMED_OUT, 0) + _opaque(b"")
        found = reply.data.find(terminator & 0xFF, start, stop) if flags & _TERMINATOR_FLAG else -1
        if found >= 0:
            stop, reason = found + 1, _TERMINATOR_REASON
        self._sent = stop
        if stop == len(reply.data):
            self._reply, reason = _SILENCE, reason | _END_REASON
        return _words(0, reason or _COUNT_REASON) + _opaque(reply.data[start:stop])

    def _trigger(self, arguments: bytes) -> bytes:
        self._instrument.exchange(b"*TRG")
        return _words(0)

    def _clear(self, arguments: bytes) -> bytes:
        self._reply = _SILENCE
        self._message.clear()
        return _words(0)
