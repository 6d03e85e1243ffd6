"""The message-based links, packet by packet."""

import contextlib
import re
import socket
import struct

import pytest
from pyvisa_py.tcpip import Vxi11CoreClient

from tdrsim.mock.bench import MockBench
from tests.mock.clients import DEVICE

TIMED_OUT, END = 15, 8


@contextlib.contextmanager
def served(scope, link):
    with MockBench(DEVICE, scope=scope, link=link, supply=None) as bench:
        host, port = re.search(
            r"::(.+),(\d+)", bench.bench_settings()["scope"]["resource"]
        ).groups()
        yield host, int(port)


@pytest.fixture
def core():
    """PyVISA-py's client of the core channel, its link, and the size that the server states."""
    with (
        served("ds1000z", "vxi11") as address,
        contextlib.closing(Vxi11CoreClient(*address)) as client,
    ):
        _, link, _, size = client.create_link(1, 0, 0, "inst0")
        yield client, link, size


def test_vxi11_takes_no_more_than_the_size_that_it_states(core):
    client, link, size = core
    assert size == 1500
    assert client.device_write(link, 60_000, 0, END, b"*CLS".ljust(1500)) == (0, 1500)
    assert client.device_write(link, 60_000, 0, END, b"*CLS".ljust(1501)) == (5, 0)


def test_a_vxi11_read_that_allows_no_time_fails_within_a_long_reply(core):
    client, link, _ = core
    query = b":ACQ:MDEP 600000;:STOP;:WAV:MODE RAW;STAR 1;STOP 200000;DATA?"
    client.device_write(link, 60_000, 0, END, query)
    assert client.device_read(link, 60_000, 60_000, 0, 0, 0)[0] == 0
    assert client.device_read(link, 60_000, 0, 0, 0, 0)[0] == TIMED_OUT
    error, _, data = client.device_read(link, 60_000, 60_000, 0, 0, 0)
    assert (error, len(data)) == (0, 60_000)


def test_vicp_joins_a_querys_blocks_and_numbers_those_of_its_reply():
    with (
        served("lecroy", "vicp") as address,
        socket.create_connection(address, 60) as port,
        port.makefile("rb") as replies,
    ):
        port.sendall(b"\x80\x01\x07\0\0\0\0\x03*OP" + b"\x81\x01\x07\0\0\0\0\x02C?")
        assert replies.read(15) == b"\x81\x01\x07\0\0\0\0\x07*OPC 1\n"
        query = b"WFSU NP,0;TDIV 1E-3;C1:WF? DAT1"
        port.sendall(struct.pack(">4BI", 0x81, 1, 8, 0, len(query)) + query)
        blocks, flags = [], 0
        while not flags & 1:
            flags, _, number, _, length = struct.unpack(">4BI", replies.read(8))
            assert number == 8
            blocks.append(replies.read(length))
        assert len(blocks) > 1
        assert b"".join(blocks).partition(b"#9")[2] == b"000100000" + bytes(100_000) + b"\n"
