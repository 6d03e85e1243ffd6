import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tdrsim import InputError, TdrsimWarning
from tdrsim.io.scope_formats.read import read_trace
from tests.io.scope_formats import text_fixtures as made
from tests.io.scope_formats.text_fixtures import EXPORTS, VOLTS, rows


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("dialect", EXPORTS)
def test_each_dialect_gives_volts_and_seconds(read, dialect, newline):
    text, names = EXPORTS[dialect]
    trace = read(text.replace("\n", newline))
    assert [channel.name for channel in trace.channels] == names
    assert (trace.segments, trace.peak_detect) == (1, False)
    for channel in trace.channels:
        assert channel.unit == "V"
        assert_allclose(channel.dt, 2e-6, rtol=1e-9)
        assert_allclose(channel.values, VOLTS)
        if "no times" not in dialect and "comment" not in dialect:
            assert_allclose(channel.start, -4e-6)


@pytest.mark.parametrize("form", ["{v}", "{i},{v}", "{v} {v}"])
def test_plain_text_without_times_has_the_given_interval_or_none(read, form):
    channel = read(rows(form)).channels[-1]
    assert (channel.dt, channel.unit, list(channel.values)) == (None, "", VOLTS)
    assert read(rows(form), dt=1e-3).channels[-1].dt == 1e-3


def test_a_given_interval_overrides_the_files_with_a_warning(read):
    assert read(rows("{t} {v}"), dt=2.000001e-6).channels[0].dt == 2e-6
    with pytest.warns(TdrsimWarning, match="2 us, but 1 us"):
        assert read(rows("{t} {v}"), dt=1e-6).channels[0].dt == 1e-6
    with pytest.raises(InputError, match="above zero"):
        read(rows("{v}"), dt=0)


def test_over_range_marks_are_infinite(read):
    cells = ["0,5", "∞", "-∞", "Infinity", "9,9E+37", "-inf", "∞", "∞"]
    text = "Time;A\n(s);(V)\n" + "".join(f"{at};{cell}\n" for at, cell in enumerate(cells))
    assert_array_equal(read(text).channels[0].values, [0.5, *np.inf * np.r_[1, -1, 1, 1, -1, 1, 1]])


@pytest.mark.parametrize(
    "text",
    [
        made.LECROY.format(2)
        + "#1,01-Jan-2024 10:00:00,0\n#2,01-Jan-2024 10:00:01,1.5\nTime,Ampl\n"
        + 2 * rows("{t},{v}"),
        made.INFINIIUM_COLUMNS.format(1) + "Time Tags,Channel 1\n" + rows("{t},{v},{t},{v}"),
        made.lvm("No", made.LVM_HEADER, rows("|{v:f}|{mv:f}"), blocks=2),
        made.lvm("One", made.LVM_HEADER, rows("{t:E}|{v:f}|{mv:f}"), blocks=2),
        rows("1.00{i},{v}") + rows("7.00{i},{v}"),
    ],
    ids=["LeCroy", "Infiniium", "LabVIEW without times", "LabVIEW", "a leap"],
)
def test_segments_are_recognised(read, text):
    trace = read(text)
    assert trace.segments == 2
    assert_allclose(trace.channels[0].values, 2 * VOLTS)


def test_labview_blocks_whose_times_run_on_are_one_trace(read):
    blocks = [made.LVM_HEADER + rows("{t:E}|{v}|{mv}"), made.LVM_HEADER]
    blocks[1] += "".join(f"{(4 + i) * 2e-6:E}|{v}|{1000 * v}\n" for i, v in enumerate(VOLTS))
    trace = read(made.lvm("One", "|\n".join(blocks), ""))
    assert (trace.segments, list(trace.channel("ai1").values)) == (1, 2 * VOLTS)


@pytest.mark.parametrize(
    "text",
    [
        made.TEKTRONIX.format("ENV") + rows("{t},{v},{mv}"),
        made.beside(["Record Length,6,", "Pt Fmt,ENV,"]),
        "#Channel 1: Sample Mode: Min/Max\nTime (s),Channel 1 (V)\n" + rows("{t},{v}"),
        "in s,C1 MIN in V,C1 MAX in V\n" + rows("{t},{v},2"),
        rows("{t:.5E},{v}\n{t:.5E},0"),
        rows("0.{i},-2\n0.{i},{v}"),
    ],
    ids=["Tektronix", "TDS", "Digilent", "two columns", "fine times", "ordered pairs"],
)
def test_peak_detection_is_recognised(read, text):
    assert read(text).peak_detect


def test_rohde_schwarz_samples_take_their_time_base_from_the_header_file(tmp_path):
    (tmp_path / "run.Wfm.csv").write_text(rows("{v};{v}"))
    assert read_trace(tmp_path / "run.Wfm.csv").channels[0].dt is None
    header = "Resolution:2e-006:\nRecordLength:4:\nSignalHardwareRecordLength:6:\n"
    (tmp_path / "run.csv").write_text(header)
    for path in tmp_path.iterdir():
        channel = read_trace(path).channels[1]
        assert (channel.dt, channel.unit, list(channel.values)) == (2e-6, "V", VOLTS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EXPORTS["Tektronix TDS"][0].replace("6.0e+00", "2.5e+03"), "promises 2500 rows"),
        (EXPORTS["Digilent"][0].replace("Samples: 6", "Samples: 9"), "promises 9 rows"),
        (EXPORTS["Siglent SDS2000X"][0].replace(":6", ":7"), "promises 7 rows"),
        (EXPORTS["Rigol DS2000"][0].replace("3,1.50e+00,\n", ""), "line 6: the time steps"),
        ("".join(f"{t},1.25E-03\n" for t in range(30))[:-5], "cut short"),
        ("t,u\n" + rows("{t},{v}").replace("1.5", ""), "line 5 has no value in column 'u'"),
        ("t,u\n" + rows("{t},{v}").replace("1.5", "high"), "line 5: column 'u' holds 'high'"),
        ("Frequency (Hz),Level (dBm)\n" + rows("{i},{v}"), "spectrum"),
        ("Time (days),u\n" + rows("{i},{v}"), "times in 'days'"),
        ("Dear colleague,\nthe laser is fixed.\n", "no rows of numbers"),
        (rows("the laser gave {v} today"), "mostly text"),
        ("1.5,2.5," * 5000 + "\n", "one sample a line"),
        ("", "no rows of numbers"),
    ],
    ids=lambda value: value[:20],
)
def test_a_cut_or_foreign_text_is_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
