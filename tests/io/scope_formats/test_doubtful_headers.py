"""What a file does not say is left open, or asked for. It is never guessed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from openpyxl import Workbook

from tdrsim import InputError
from tdrsim.io.scope_formats.read import read_trace
from tdrsim.io.tables.statements import TableFormat
from tests.io.scope_formats import text_fixtures as made
from tests.io.scope_formats.binary_fixtures import isf
from tests.io.scope_formats.text_fixtures import EXPORTS, VOLTS, rows

RAMP = [-0.004, -0.002, 0, 0.002, 0.004, 0.006]
SETTINGS = [
    "Mode,Detail",
    "Mode,Detail\nSamples follow",
    "Time,01:02:03.000",
    "Date,2020/01/01",
    "Period,1.154 ms",
    "Scale,500 mV",
    "Range (V),0.5 V",
    "#base=200(ps),#range=1000(uV)",
    "Length,1000 points",
    "Unit,mV",
    "Samples,40",
    "Time,0.5 ms",
    "Time base,2 us",
]


@pytest.mark.parametrize("last", SETTINGS)
def test_a_last_setting_gives_no_name_unit_or_time_base(read, last):
    (channel,) = read(f"Maker,Unheard of\n{last}\n" + rows("{ms},{mv}")).channels
    assert (channel.name, channel.unit, channel.dt) == ("1", "", None)
    assert_allclose(channel.values, np.multiply(VOLTS, 1000))


@pytest.mark.parametrize(
    "last", ["Vertical scale 500 mV", "#range=1000(uV)", "Offset: 2 (V)", "Firmware,V1\nData"]
)
def test_a_setting_above_one_column_is_not_its_label(read, last):
    (channel,) = read(f"{last}\n" + rows("{code}")).channels
    assert (channel.name, channel.unit, channel.gain) == ("1", "", 1)


@pytest.mark.parametrize("top", ["", "A title\n", "Run,7\n\n", "# gain=2, bias=0.5\n"])
def test_names_and_times_are_kept_below_a_title(read, top):
    assert [one.name for one in read(top + "u,y\n" + rows("{v},{v}")).channels] == ["u", "y"]
    assert_allclose(read(top + "x,y\n" + rows("{t},{v}")).channels[0].dt, 2e-6)


def test_times_are_not_seconds_if_the_header_hints_at_another_unit(read):
    assert read("# All times in ms\ntime,u\n" + rows("{ms},{v}")).channels[0].dt is None
    assert_allclose(read("# 5 ms/div\ntime,u\n" + rows("{t},{v}")).channels[0].dt, 2e-6)


def test_intervals_that_differ_between_channels_give_no_time_base(read):
    text = "Sample interval,2 us,4 us\n\nCH1,CH2\n" + rows("{v},{v}")
    assert [channel.dt for channel in read(text).channels] == [None, None]


@pytest.mark.parametrize(
    "header",
    [
        "CH1,CH2\n",
        "CH1,CH2,Start,Increment,\nVolt,Volt,0,2e-6\n",
        "CH1,CH2,t0 = 0s, tInc = 2e-06s,\n",
        made.YOKOGAWA.replace('"mV ', '"V '),
    ],
    ids=["names", "Rigol", "Rigol DHO", "Yokogawa"],
)
def test_a_named_ramp_stays_a_channel(read, header):
    ramp, other = read(header + rows("{ms},{v}")).channels
    assert ramp.name == "CH1"
    assert_allclose([ramp.values, other.values], [RAMP, VOLTS])


def test_a_rising_column_that_belies_the_interval_needs_a_statement(read):
    text = "# dt = 2e-6\n" + rows("{ms},{v}")
    with pytest.raises(InputError, match="rises by 0.002.*--time-column none"):
        read(text)
    ramp, _ = read(text, table_format=TableFormat(time_column=False)).channels
    assert_allclose([ramp.dt, *ramp.values], [2e-6, *RAMP])
    (channel,) = read(text, table_format=TableFormat(time_column=1)).channels
    assert_allclose(channel.dt, 2e-3)


def test_a_stated_layout_is_obeyed(read):
    text = "Maker!Unheard of\nsignal!clock\n" + rows("{v}!{t}", comma=True)
    stated = TableFormat(separator="!", decimal=",", header=2, time_column="clock")
    (channel,) = read(text, table_format=stated).channels
    assert channel.name == "signal"
    assert_allclose([channel.dt, *channel.values], [2e-6, *VOLTS])
    with pytest.raises(InputError, match="separator, decimal, header, time_column does not apply"):
        read(isf(), table_format=stated)


def test_a_workbook_is_read_as_its_text_would_be(tmp_path):
    book = Workbook()
    for row in [("Time (ms)", "CH1 (V)"), *zip(RAMP, VOLTS, strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    (channel,) = read_trace(tmp_path / "a.xlsx").channels
    assert (channel.name, channel.unit) == ("CH1", "V")
    assert_allclose([channel.dt, *channel.values], [2e-6, *VOLTS])


def test_an_array_takes_a_stated_time_column(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([RAMP, np.arange(6) * 2e-6]))
    (channel,) = read_trace(tmp_path / "a.npy", table_format=TableFormat(time_column=2)).channels
    assert_allclose([channel.dt, *channel.values], [2e-6, *RAMP])


@pytest.mark.parametrize(
    "text",
    [
        made.gw_instek("CH1", version="3.0A") + rows("{code},"),
        made.gw_instek("CH1").replace("Vertical Scale", "Other") + rows("{code},"),
        made.gw_instek("CH1") + rows("{code}0,"),
        "Time,Ampl\n" + rows("{t},{code}"),
        made.HANTEK.format("mv/100") + rows("{t:.5E},3.000"),
    ],
    ids=["a later GW Instek", "no scale", "more bits", "LeCroy", "a flat Hantek"],
)
def test_what_may_be_codes_or_millivolts_has_no_unit(read, text):
    (channel,) = read(text).channels
    assert (channel.unit, channel.gain) == ("", 1)


def test_raw_rohde_schwarz_samples_are_not_volts_and_a_ramp_is_not_the_time(tmp_path):
    (tmp_path / "run.csv").write_text("Resolution:2e-006:\nSignalHardwareRecordLength:6:\n")
    (tmp_path / "run.Wfm.csv").write_text(rows("{i};{code}"))
    channels = read_trace(tmp_path / "run.Wfm.csv").channels
    assert [(one.unit, one.dt) for one in channels] == [("", 2e-6)] * 2


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (made.HANTEK_USB.format(1) + made.HANTEK_USB.format(2), ["CH1", "CH2"]),
        ("Unit:(mV)\n,CH1\nFrequency,866.567 Hz\nPeriod,1.154 ms\n" + rows("{i},{mv}"), ["CH1"]),
    ],
    ids=["Hantek", "Owon"],
)
def test_a_usb_scope_that_states_no_interval_gives_volts_alone(read, text, names):
    channels = read(text).channels
    assert [(one.name, one.unit, one.dt) for one in channels] == [(n, "V", None) for n in names]
    assert_allclose([one.values for one in channels], [VOLTS] * len(names))


@pytest.mark.parametrize("dialect", ["GW Instek, fast", "Yokogawa", "Hantek"])
def test_a_lost_last_row_is_noticed(read, dialect):
    with pytest.raises(InputError, match="promises 6 rows"):
        read("".join(EXPORTS[dialect][0].splitlines(keepends=True)[:-1]))


def test_a_gw_instek_record_that_is_mostly_null_keeps_its_times_apart(read):
    header = made.gw_instek("CH1").replace("Waveform", "Mode,Detail,\nWaveform")
    unfilled = "".join(f"{2e-6 * at:e},Null,\n" for at in range(4, 40))
    (channel,) = read(header + rows("{t:e},{v},") + unfilled).channels
    assert_allclose([channel.dt, *channel.values], [2e-6, *VOLTS])


def test_falling_times_are_refused_as_such(read):
    with pytest.raises(InputError, match="line 2: the times fall"):
        read("time,u\n" + "".join(reversed(rows("{t},{v}").splitlines(keepends=True))))
