"""Whatever is done to a file, it gives usable channels or one message, in little memory."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tdrsim import InputError
from tdrsim.io.scope_formats.read import read_trace
from tests.io.scope_formats import binary_fixtures as made
from tests.io.scope_formats.text_fixtures import EXPORTS

BINARY = {
    "ISF": made.isf(),
    "Tektronix WFM": made.tektronix_wfm(frames=2),
    "TRC": made.trc(segments=2),
    "Keysight BIN": made.keysight_bin(names=[b"1", b"2"]),
    "Rigol BIN": made.keysight_bin(b"RG03"),
    "Rigol WFM": made.rigol_wfm(),
    "Siglent 1": made.siglent_bin(1),
    "Siglent 4": made.siglent_bin(4),
    "TDMS": made.tdms(),
    "WAV": made.pcm(3, channels=2),
    "MAT": made.mat(),
    "compressed MAT": made.mat(compressed=True),
}
WORDS = [b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\0", b"\x01", b"\x80", b"9e999", b"nan"]
MARKS = [
    b"",
    b"\n",
    b",",
    b";",
    b"\t",
    b'"',
    b"-",
    b".",
    b"x",
    b"inf",
    b"1e999",
    b"9" * 30,
    b"\xb5",
]


def check(directory, files):
    folder = Path(tempfile.mkdtemp(dir=directory))
    for name, data in files.items():
        (folder / name).write_bytes(data)
    try:
        trace = read_trace(folder / name)
    except InputError as error:
        assert str(folder) in str(error)  # noqa: PT017
        return
    for channel in trace.channels:
        assert channel.dt is None or 0 < channel.dt < np.inf
        assert not np.isnan(channel.values).any()


def overwritten(data, seed):
    """Mostly where the file says something, since headers are largely padding."""
    random = np.random.default_rng(seed)
    data = bytearray(data)
    for at in random.choice(np.flatnonzero(data), random.integers(1, 4)):
        word = WORDS[random.integers(len(WORDS))] if random.random() < 0.6 else random.bytes(2)
        at = max(at - random.integers(4), 0)
        data[at : at + len(word)] = word
    return data


@pytest.mark.parametrize("kind", BINARY)
def test_a_damaged_binary_file_gives_channels_or_a_message(tmp_path, kind):
    suffix = ".mat" if "MAT" in kind else ".bin"
    check(tmp_path, {f"whole{suffix}": BINARY[kind]})  # So that imports are not counted.
    tracemalloc.start()
    try:
        for seed in range(150):
            check(tmp_path, {f"{seed}{suffix}": overwritten(BINARY[kind], seed)})
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_damaged_rohde_schwarz_pair_gives_channels_or_a_message(tmp_path):
    header, samples = made.rohde_schwarz()
    for seed in range(50):
        check(tmp_path, {"a.bin": overwritten(header, seed), "a.Wfm.bin": samples})
        check(tmp_path, {"a.bin": header, "a.Wfm.bin": overwritten(samples, seed)})


@given(
    st.sampled_from(list(EXPORTS)),
    st.lists(
        st.tuples(st.integers(0, 999), st.sampled_from([0, 1, 3, 20, 999]), st.sampled_from(MARKS)),
        min_size=1,
        max_size=3,
    ),
)
@settings(max_examples=400)
@pytest.mark.long
def test_a_damaged_text_gives_channels_or_a_message(tmp_path_factory, dialect, edits):
    data = bytearray(EXPORTS[dialect][0].encode())
    for at, length, mark in edits:
        at %= len(data) + 1
        data[at : at + length] = mark
    check(tmp_path_factory.getbasetemp(), {"a.csv": data})
