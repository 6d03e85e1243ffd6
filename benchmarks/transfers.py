"""Reading 8 million points from a scope, against a bare socket and against PyVISA.

The server is another process on this machine, which answers like an InfiniiVision and holds its
blocks ready, so that only the reader is timed.
"""

import multiprocessing
import socket
import threading

import numpy as np
import pyvisa
from timing import best_times, header, row

from tdrsim.drivers.connections import Connections
from tdrsim.drivers.contracts import CaptureSettings
from tdrsim.drivers.wiring import ScopeWiring

POINTS = 8_000_000
GAIN, OFFSET = 0.01, -1.28
HEADER = b"#8%08d" % POINTS
REPLIES = {
    "*IDN?": "KEYSIGHT TECHNOLOGIES,DSO-X 3024T,1,07.20",
    ":SYST:ERR?": '+0,"No error"',
    ":OPER:COND?": "0",
    ":WAV:PRE?": f"0,0,{POINTS},1,1e-9,-1e-6,0,{GAIN},0,128",
}


def make_codes(mean, spread):
    noise = np.random.default_rng(0).normal(mean, spread, POINTS)
    return noise.round().clip(1, 255).astype(np.uint8)


def answer(connection, block):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    replies = dict(REPLIES)
    for line in connection.makefile("r"):
        command, _, value = line.strip().partition(" ")
        if command == ":WAV:DATA?":
            connection.sendall(block)
        elif command.endswith("?"):
            connection.sendall(f"{replies.get(command, 1)}\n".encode())
        else:
            replies[f"{command}?"] = value


def serve(listener, mean, spread):
    block = HEADER + make_codes(mean, spread).tobytes() + b"\n"
    while True:
        threading.Thread(target=answer, args=(listener.accept()[0], block), daemon=True).start()


def scaled(codes):
    volts = np.multiply(codes, GAIN, dtype=np.float64)
    volts += OFFSET
    return volts


def measure(name, port, codes, with_pyvisa):
    resource = f"TCPIP::127.0.0.1::{port}::SOCKET"
    with (
        Connections() as connections,
        socket.create_connection(("127.0.0.1", port)) as bare,
        # The terminators are the one setting without which it cannot use a socket.
        pyvisa.ResourceManager("@py").open_resource(
            resource, read_termination="\n", write_termination="\n"
        ) as visa,
    ):
        scope = connections.scope(ScopeWiring(resource=resource, timeout=30))
        scope.configure(CaptureSettings(0, 1e-3, 1e9, ((-1, 1),)))

        def by_driver():
            scope.arm()
            return scope.read(1)[0].values

        def by_socket():
            bare.sendall(b":WAV:DATA?\n")
            reply = np.empty(len(HEADER) + POINTS + 1, np.uint8)
            filled = 0
            while filled < len(reply):
                filled += bare.recv_into(reply.data[filled:])
            return scaled(reply[len(HEADER) : -1])

        def by_pyvisa():
            return scaled(visa.query_binary_values(":WAV:DATA?", datatype="B"))

        readers = [by_driver, by_socket, by_pyvisa][: 3 if with_pyvisa else 2]
        for reader in readers:
            np.testing.assert_allclose(reader(), scaled(codes), atol=1e-12)
        driver, plain, *theirs = best_times(*readers)
    against_pyvisa = [1000 * theirs[0], theirs[0] / driver] if theirs else ["", ""]
    share = f"{np.mean(codes == 10):.2%}"
    row(name, share, 1000 * driver, 1000 * plain, driver / plain, *against_pyvisa)


def main():
    header(
        "8 M points",
        "0x0A",
        "tdrsim, ms",
        "socket, ms",
        "tdrsim / socket (2 at most)",
        "PyVISA, ms",
        "PyVISA / tdrsim (5 at least)",
    )
    # PyVISA would take minutes over the second.
    for name, mean, spread, with_pyvisa in [
        ("noisy", 128, 40, True),
        ("near code 10", 10, 1, False),
    ]:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            server = multiprocessing.Process(target=serve, args=(listener, mean, spread))
            server.start()
            try:
                measure(name, listener.getsockname()[1], make_codes(mean, spread), with_pyvisa)
            finally:
                server.terminate()
                server.join()


if __name__ == "__main__":
    main()
