"""A loopback instrument that knows no command set: it repeats settings and follows a script."""

import re
import socket
import struct
import threading
from contextlib import suppress

TRUEFORM = {
    "*IDN?": "Agilent Technologies,33511B,MY1,3.03-1.19-2.00-52-00",
    "SOUR1:DATA:VOL:FREE?": "+1048576",
    "SOUR1:FUNC:ARB?": ['"INT:\\BUILTIN\\EXP_RISE.ARB"', '"TDRSIM"'],
    "SOUR1:FUNC:ARB:SRAT? MAX": "+1.6E+08",
    "SOUR1:DATA:ATTR:POIN? TDRSIM": "+8",
}

INFINIIVISION = {
    "*IDN?": "KEYSIGHT TECHNOLOGIES,DSO-X 3024T,MY2,07.20.2017102614",
    ":AER?": "+1",
    ":TER?": "+1",
    ":OPER:COND?": "+0",
    ":WAV:PRE?": "+0,+0,+4,+1,+1.0E-06,-1.0E-06,+0,+1.0E-02,+5.0E-01,+128",
    ":WAV:DATA?": b"#800000004\xc8\n#;\n",
}


def block(payload, trailer=b"\n"):
    return b"#9%09d" % len(payload) + payload + trailer


class Scripted:
    """A reply is text (a line), bytes (as they are), None (silence), a list (one after another,
    and then the last for ever) or a function of the connection. ``heard`` keeps every message."""

    def __init__(self, replies, terminator=b"\n"):
        usual = {"*OPC?": "1", "SYST:ERR?": '+0,"No error"', ":SYST:ERR?": '0,"No error"'}
        self.replies = {
            query: list(reply) if isinstance(reply, list) else reply
            for query, reply in (usual | replies).items()
        }
        self.terminator = terminator
        self.settings = {}
        self.heard = []
        self.connections = []
        self._threads = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.resource = f"TCPIP::127.0.0.1::{self.port}::SOCKET"
        self.serial_url = f"socket://127.0.0.1:{self.port}"
        self._closing = False
        self._start(self._accept)

    def close(self):
        self._closing = True
        socket.create_connection(("127.0.0.1", self.port)).close()
        self._threads[0].join()
        self.hang_up()
        for thread in self._threads:
            thread.join()
        self._listener.close()

    def hang_up(self):
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def commands(self):
        """What was heard, without the queries."""
        return [message for message in self.heard if not re.match(rb"[^ ]*\?", message)]

    def payloads(self, start):
        messages = [message for message in self.heard if message.startswith(start)]
        return [each[len(start) : -len(self.terminator)] for each in messages]

    def answer(self, text):
        if text in self.replies:
            reply = self.replies[text]
            if isinstance(reply, list):
                return reply.pop(0) if len(reply) > 1 else reply[0]
            return reply
        header, _, value = text.partition(" ")
        if header.endswith("?"):
            return self.settings.get(header[:-1], "0")
        self.settings[header] = "9.9E+37" if value == "INF" else value
        return None

    def _start(self, target, *arguments):
        thread = threading.Thread(target=target, args=arguments, daemon=True)
        self._threads.append(thread)
        thread.start()

    def _accept(self):
        while True:
            connection, _ = self._listener.accept()
            if self._closing:
                connection.close()
                return
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connections.append(connection)
            self._start(self._serve, connection)

    def _serve(self, connection):
        with connection, connection.makefile("rb") as stream, suppress(OSError):
            while message := stream.readline():
                if found := re.match(rb"[ -~]*?,#(\d)", message):
                    first = found.end() + int(found[1])
                    missing = first + int(message[found.end() : first]) - len(message)
                    if missing >= 0:
                        message += stream.read(missing) + stream.readline()
                self.heard.append(message)
                reply = self.answer(message.decode("latin-1").strip())
                if callable(reply):
                    reply = reply(connection)
                if isinstance(reply, str):
                    reply = reply.encode() + self.terminator
                if reply:
                    connection.sendall(reply)


class ScriptedVicp(Scripted):
    """Each reply is cut into pieces, after a request for service that is no part of it."""

    def __init__(self, replies, piece):
        self.piece = piece
        self.headers = []
        super().__init__(replies)

    def _serve(self, connection):
        with connection, connection.makefile("rb") as stream, suppress(OSError):
            while header := stream.read(8):
                self.headers.append(header)
                reply = self.answer(stream.read(int.from_bytes(header[4:])).decode().strip())
                if reply is None:
                    continue
                reply = reply.encode() + b"\n" if isinstance(reply, str) else reply
                starts = range(0, len(reply), self.piece)
                pieces = [(0x88, b"1"), *((0x80, reply[at : at + self.piece]) for at in starts)]
                connection.sendall(
                    b"".join(
                        struct.pack(">BBBBI", flags, 1, header[2], 0, len(data)) + data
                        for flags, data in [*pieces, (0x81, b"")]
                    )
                )


class ScriptedJds6600(Scripted):
    def __init__(self, replies):
        super().__init__({":r00=0.": ":r00=60.", ":r01=0.": ":r01=1234."} | replies, b"\r\n")
        self.settings = {"r20": "1,1"}

    def answer(self, text):
        if text in self.replies:
            return super().answer(text)
        if not (found := re.fullmatch(r":([rwab])(\d\d)=(.*)\.", text)):
            return None
        kind, number, values = found.groups()
        if kind in "wa":
            self.settings[{"w": "r", "a": "b"}[kind] + number] = values
            return ":ok"
        return f":{kind}{number}={self.settings.get(kind + number, 0)}{'.' if kind == 'r' else ','}"


def lecroy_descriptor(points, gain, offset, interval, start):
    descriptor = bytearray(b"WAVEDESC".ljust(346, b"\0"))
    struct.pack_into("<hhi", descriptor, 32, 1, 1, 346)
    struct.pack_into("<i", descriptor, 116, points)
    struct.pack_into("<ff", descriptor, 156, gain, offset)
    struct.pack_into("<fd", descriptor, 176, interval, start)
    return bytes(descriptor)
