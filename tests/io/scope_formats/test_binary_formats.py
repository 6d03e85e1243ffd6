import io
import struct
import tracemalloc

import numpy as np
import pytest
from nptdms import ChannelObject
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

from tdrsim import InputError
from tdrsim.io.scope_formats.read import read_trace
from tests.io.scope_formats import binary_fixtures as made
from tests.io.scope_formats.binary_fixtures import CODES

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


def test_an_isf_field_is_not_taken_for_one_that_starts_alike(read):
    data = made.isf().replace(b'YUNIT "V"', b'PT_ORDER LINEAR;yunit "Volts"')
    (channel,) = read(data.replace(b'XUNIT "s"', b'XUN "sec"')).channels
    assert (channel.unit, channel.start) == ("V", pytest.approx(-50e-6))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_a_wav_file_gives_fractions_of_full_scale_and_no_unit(read, width, channels):
    trace = read(made.pcm(width, channels))
    assert len(trace.channels) == channels
    for at, channel in enumerate(trace.channels):
        assert (channel.name, channel.unit, channel.dt) == (str(at + 1), "", 1 / 48_000)
        assert_array_equal(channel.values, (-1) ** at * CODES / 128)


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_a_wav_file_of_floats_is_not_scaled(read, kind):
    data = io.BytesIO()
    wavfile.write(data, 8000, (CODES / 8).astype(kind))
    assert_array_equal(read(data.getvalue()).channels[0].values, CODES / 8)


def test_a_cut_wav_file_is_refused_and_a_streamed_one_is_read(read):
    data = made.pcm(2)
    for length in range(12, len(data)):
        with pytest.raises(InputError, match="cut short"):
            read(data[:length])
    streamed = data[:4] + b"\xff" * 4 + data[8:40] + b"\xff" * 4 + data[44:]
    assert_array_equal(read(streamed).channels[0].values, CODES / 128)


def test_a_tdms_file_that_was_never_closed_gives_every_sample_in_silence(read, caplog):
    data = made.tdms()
    trace = read(data[:12] + b"\xff" * 8 + data[20:])
    assert_allclose(trace.channels[0].values, CODES * 0.01 + 0.5)
    assert not caplog.records


def test_tdms_channels_of_one_name_are_named_with_their_groups(read):
    stored = [("a", "ai0", CODES), ("b", "ai0", -CODES), ("b", "ai1", CODES)]
    trace = read(made.tdms_of(*(ChannelObject(*one, {"wf_increment": 1e-3}) for one in stored)))
    assert [channel.name for channel in trace.channels] == ["a/ai0", "b/ai0", "ai1"]
    assert_array_equal(trace.channel("b/ai0").values, -CODES)
    with pytest.raises(InputError, match="no channel 'ai0'.*/ai0"):
        trace.channel("ai0")


def test_tdms_codes_with_an_unknown_scale_are_not_volts(read):
    properties = {
        "NI_Scaling_Status": "unscaled",
        "NI_Scale[0]_Scale_Type": "Unheard of",
        "unit_string": "Volts",
        "wf_increment": 2.0,
        "wf_xunit_string": "ms",
    }
    (channel,) = read(made.tdms_of(ChannelObject("a", "ai0", CODES, properties))).channels
    assert (channel.unit, channel.dt) == ("", 2e-3)


@pytest.mark.parametrize(("chunk", "scales"), [(1 << 30, 1), (8, 1 << 30)])
def test_a_tdms_header_that_asks_for_gigabytes_is_refused(read, chunk, scales):
    def text(word):
        return struct.pack("<I", len(word)) + word

    index = struct.pack("<3IQ8I", 0x1269, 2**32 - 1, 1, chunk, 1, 3, 0, 0, 0, 0, 1, 2)
    properties = struct.pack("<I", 1) + text(b"NI_Number_Of_Scales") + struct.pack("<2I", 7, scales)
    header = struct.pack("<I", 1) + text(b"/'g'/'a'") + index + properties
    lead_in = struct.pack("<4s2I2Q", b"TDSm", 0xAE, 4713, len(header) + 16, len(header))
    with pytest.raises(InputError, match="promises 1073741824"):
        read(lead_in + header + CODES.astype("<i2").tobytes())


def test_channels_that_share_a_name_get_their_numbers(read):
    trace = read(made.isf("Ch1") + b";" + made.isf("Ch1"))
    assert [channel.name for channel in trace.channels] == ["Ch1 #1", "Ch1 #2"]


def test_a_channel_is_never_picked_by_an_ambiguous_key(read):
    trace = read(b";".join(map(made.isf, ["1", "3", "out", "Out"])))
    assert [trace.channel(key).name for key in ("3", 3, "Out", "4")] == ["3", "out", "Out", "Out"]
    with pytest.raises(InputError, match="no channel '2'"):
        trace.channel("2")
    with pytest.raises(InputError, match="2 channels named 'OUT'"):
        trace.channel("OUT")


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
    envelopes = [made.isf(points=word) for word in ("ENV", "ENVELOPE", "ENVelope")]
    for data in (*envelopes, made.tektronix_wfm(storage=1), made.trc(record=9)):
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


def test_a_lecroy_interval_is_the_round_number_that_its_float32_stands_for(read):
    data = bytearray(made.trc())
    struct.pack_into("<f", data, data.index(b"WAVEDESC") + 176, 1e-10)
    assert read(bytes(data)).channels[0].dt == 1e-10
