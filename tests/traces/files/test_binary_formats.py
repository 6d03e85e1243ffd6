import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tdrsim import InputError
from tdrsim.traces.files.read import read_trace
from tests.traces.files import binary_fixtures as made
from tests.traces.files.binary_fixtures import CODES

CASES = [
    (made.isf(), "Ch1", (CODES - 20) * 0.004 + 0.1, 80e-9, "i2"),
    (made.isf(short=True), "Ch1", (CODES - 20) * 0.004 + 0.1, 80e-9, "u1"),
    (made.tektronix_wfm(1, ">"), "1", CODES * 0.01 + 0.5, 2e-9, "i2"),
    (made.tektronix_wfm(2), "1", CODES * 0.01 + 0.5, 2e-9, "i2"),
    (made.tektronix_wfm(3), "1", CODES * 0.01 + 0.5, 2e-9, "i2"),
    (made.trc(), "C3", CODES / 1024 - 0.25, 2**-30, "i2"),
    (made.trc(">", width=1), "C3", CODES / 1024 - 0.25, 2**-30, "i1"),
    (made.keysight_bin(), "1", CODES / 8, 1e-6, "f4"),
    (made.keysight_bin(b"RG03", [b"CH2"]), "CH2", CODES / 8, 1e-6, "f4"),
    (made.keysight_hdf5(), "Channel 1", CODES * 0.01 + 0.5, 2e-9, "i2"),
    (made.siglent_bin(1), "CH2", 10 * (CODES * 0.2 / 25 - 0.05), 1e-9, "u1"),
    (made.siglent_bin(2), "CH2", 10 * (CODES * 0.2 / 25 - 0.05), 1e-9, "u1"),
    (made.siglent_bin(3), "CH2", 10 * (CODES * 0.2 / 25 - 0.05), 1e-9, "u2"),
    (made.siglent_bin(4), "CH2", 10 * (CODES * 0.2 / 25 - 0.05), 1e-9, "u2"),
    (made.rigol_wfm(), "CH1", CODES * 0.5 / 25 - 0.25, 5e-7, "u1"),
    (made.rigol_4000_wfm(), "CH2", CODES * 0.5 / 32 - 0.25, 5e-7, "u1"),
    (made.tdms(), "ai0", CODES * 0.01 + 0.5, 2e-5, "i2"),
    (made.tdms([0.5, 0.01, 1e-4]), "ai0", 0.5 + CODES * 0.01 + CODES**2 * 1e-4, 2e-5, "f4"),
]


@pytest.mark.parametrize("case", range(len(CASES)))
def test_codes_keep_their_type_and_scale_to_volts(read, case):
    data, name, volts, dt, kind = CASES[case]
    trace = read(data)
    (channel,) = trace.channels
    assert (channel.name, channel.unit, channel.codes.dtype.str[1:]) == (name, "V", kind)
    assert (trace.segments, trace.peak_detect) == (1, False)
    assert_allclose(channel.dt, dt, rtol=1e-12)
    assert_allclose(channel.values, volts, atol=1e-7)


@pytest.mark.parametrize("case", range(len(CASES)))
def test_a_file_that_is_cut_anywhere_is_refused(read, case):
    data = CASES[case][0]
    for length in {*range(0, len(data), len(data) // 20), len(data) - 1}:
        with pytest.raises(InputError, match="scope"):
            read(data[:length])


def test_an_isf_file_holds_channels_one_after_another(read):
    trace = read(made.isf("Ch1") + b";" + made.isf("Ch4") + b"\n")
    assert [channel.name for channel in trace.channels] == ["Ch1", "Ch4"]
    assert trace.channels[1].start == pytest.approx(-50e-6)


def test_segments_are_counted_and_laid_end_to_end(read):
    assert read(made.trc(segments=2)).segments == 2
    frames = read(made.tektronix_wfm(frames=3))
    assert frames.segments == 3
    assert_array_equal(frames.channels[0].codes, np.tile(CODES, 3))
    keysight = read(made.keysight_bin(names=[b"1", b"1", b"2", b"2"]))
    assert (keysight.segments, [len(channel) for channel in keysight.channels]) == (2, [16, 16])
    hdf5 = read(made.keysight_hdf5(segments=11))
    assert hdf5.segments == 11
    assert_array_equal(hdf5.channels[0].codes[::8], range(11))


def test_peak_detection_is_recognised(read):
    for data in (made.isf(points="ENV"), made.tektronix_wfm(storage=1), made.trc(record=9)):
        assert read(data).peak_detect
    assert read(made.rigol_wfm(mode=2)).peak_detect
    trace = read(made.keysight_bin(buffers=[(2, CODES + 1), (3, CODES)]))
    assert trace.peak_detect
    assert_array_equal(trace.channels[0].values[:4], [0, 1, 10, 11])


def test_an_over_range_mark_is_an_infinite_code(read):
    trace = read(made.keysight_bin(buffers=[(1, [9.9e37, -9.9e37, *range(6)])]))
    assert_array_equal(trace.channels[0].values[:3], [np.inf, -np.inf, 0])


def test_a_rohde_schwarz_pair_is_read_from_either_file(tmp_path):
    header, samples = tmp_path / "run.bin", tmp_path / "run.Wfm.bin"
    header.write_bytes(made.rohde_schwarz()[0])
    with pytest.raises(InputError, match="Copy run.Wfm.bin"):
        read_trace(header)
    samples.write_bytes(made.rohde_schwarz()[1])
    for path in (header, samples):
        channel = read_trace(path).channel("CH2")
        assert_allclose(channel.values, CODES * 0.01 + 0.3)
        assert_allclose(channel.dt, 25e-12)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "no known oscilloscope format.*CSV"),
        (bytes(5000), "no known oscilloscope format"),
        (b"\x01\xff\xff\xff" + bytes(500), "DS1000Z.*CSV"),
        (b"\xa5\xa5\0\0" + bytes(500), "Rigol.*CSV"),
        (made.isf().replace(b'XUNIT "s"', b'XUNIT "Hz"'), "spectrum"),
        (made.isf().replace(b"NR_PT 8", b"NR_PT 8000000000"), "promises 8000000000 samples"),
        (made.isf().replace(b"XINCR 80E-9", b"XINCR 0"), "sample interval of 0"),
        (made.keysight_hdf5(points=10**9), "promises 1000000000 samples"),
        (made.keysight_bin() * 2, "more than its headers describe"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_or_doubtful_file_is_refused_with_the_cause(read, data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_a_long_record_is_mapped_and_not_copied(tmp_path):
    count = 10_000_000
    header = made.isf()[:-20].replace(b"NR_PT 8", b"NR_PT %d" % count)
    (tmp_path / "long.isf").write_bytes(header + b"#8%d" % (2 * count) + bytes(2 * count))
    np.save(tmp_path / "long.npy", np.zeros(count, np.float32))
    tracemalloc.start()
    lengths = [len(read_trace(path).channels[0]) for path in tmp_path.iterdir()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lengths == [count, count]
    assert peak < count / 5
