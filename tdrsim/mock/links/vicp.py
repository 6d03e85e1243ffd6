"""LeCroy's VICP, version 1a: blocks with a header, in which a reply repeats its query's number."""

import struct

from tdrsim.mock.instrument import MockInstrument
from tdrsim.mock.links.stream import Stream

_HEADER = struct.Struct(">BBBxI")
_VERSION = 1
_DATA, _CLEAR, _END = 0x80, 0x10, 0x01
_BLOCK_BYTES = 1 << 16


def converse_in_blocks(instrument: MockInstrument, stream: Stream) -> None:
    message = bytearray()
    while True:
        flags, version, number, length = _HEADER.unpack(stream.take(_HEADER.size))
        if version != _VERSION:
            raise ConnectionAbortedError
        if flags & _CLEAR:
            message.clear()
        instrument.check_length(len(message) + length)
        message += stream.take(length)
        if flags & _END and message:
            reply = instrument.exchange(bytes(message))
            message.clear()
            stream.wait_for(reply)
            _send(stream, reply.data, number)


def _send(stream: Stream, data: bytes, number: int) -> None:
    for start in range(0, len(data), _BLOCK_BYTES):
        block = data[start : start + _BLOCK_BYTES]
        flags = _DATA | _END * (start + len(block) == len(data))
        stream.send(_HEADER.pack(flags, _VERSION, number, len(block)) + block)
