"""Instruments as an earlier user left them: only what the bench file names may go live."""

from contextlib import ExitStack

import numpy as np
import pytest

from tdrsim.bench.bias import move_bias, remove_bias
from tdrsim.bench.file import load_bench
from tdrsim.drivers.connections import Connections
from tdrsim.drivers.contracts import InstrumentError
from tests.bench.small import mock_bench

WAVEFORM = np.repeat([0, 0.2, -0.1, 0], 64)


@pytest.fixture
def left():
    """A mock bench after an earlier user's commands, and the driver of that instrument."""
    with ExitStack() as stack:

        def left(role, family, *commands, channel=1):
            mock = stack.enter_context(mock_bench(**{role: family}, loopback=True, link="socket"))
            mock.operate(role, *commands)
            assert not mock.rejected
            bench, connections = load_bench(mock.bench_settings()), Connections()
            stack.enter_context(connections)
            if role == "generator":
                return mock, connections.generator(bench.generator)
            return mock, connections.supply(
                bench.bias.model_copy(update={"channel": channel, "max_volts": 3})
            )

        yield left


def play(generator):
    generator.load(WAVEFORM, generator.nearest_rate(10e6))
    generator.output_on()
    generator.fire()
    generator.output_off()


@pytest.mark.parametrize(
    ("family", "commands", "remedy"),
    [
        ("trueform", ["SOUR1:SUM:STAT ON"], "SOUR1:SUM:STAT OFF"),
        ("trueform", ["SOUR1:AM:STAT ON"], "SOUR1:AM:STAT OFF"),
        ("trueform", ["SOUR1:COMB:FEED CH2"], "SOUR1:COMB:FEED NONE"),
        ("trueform", ["SOUR2:COMB:FEED CH1", "OUTP2 ON"], "SOUR2:COMB:FEED NONE"),
        ("trueform", ["SOUR2:SUM:SOUR CH1", "SOUR2:SUM:STAT ON", "OUTP2 ON"], "SOUR2:SUM:STAT OFF"),
        ("trueform", ["SOUR1:TRAC INV"], "TRAC OFF"),
        ("trueform", ["SOUR2:TRAC ON"], "TRAC OFF"),
        ("trueform", ["SOUR1:VOLT:COUP:STAT ON"], "VOLT:COUP:STAT OFF"),
        ("trueform", ["SOUR1:RATE:COUP:STAT ON"], "RATE:COUP:STAT OFF"),
        ("dg1000z", [":SOUR1:SUM:STAT ON"], "SUM:STAT OFF"),
        ("dg1000z", [":SOUR1:MOD:STAT ON"], "MOD:STAT OFF"),
        ("dg1000z", [":SOUR1:TRACK INV"], "TRACK OFF"),
        ("dg1000z", [":COUP:AMPL:STAT ON"], "AMPL:STAT OFF"),
        ("awg5200", ["OUTP:OFF ON", "OUTP7:STAT 1"], "OUTP7:STAT OFF"),
        ("awg5200", ["OUTP1:PATH ACD"], "PATH DCHB"),
        ("awg5200", ["INST:COUP:SOUR ALL"], "COUP:SOUR NONE"),
        ("awg70000", ["OUTP2:STAT 1"], "OUTP2:STAT OFF"),
        ("awg70000", ["OUTP1:PATH DCA"], "PATH DIR"),
        ("jds6600", [":w54=0,0,1,0,0."], "Sync"),
        ("jds6600", [":w20=0,1.", ":w33=7."], "sweep channel 2"),
        (
            "red-pitaya",
            ["SOUR2:AXI:RESERVE 16777216,16781312", "SOUR2:AXI:ENable ON", "OUTPUT2:STATE ON"],
            "OUTPUT2:STATE OFF",
        ),
    ],
)
def test_a_generator_is_refused_with_the_remedy_and_no_output_changes(
    left, family, commands, remedy
):
    mock, generator = left("generator", family, *commands)
    before = mock.live_volts, mock.peak_volts_by_output
    for action in (generator.check, lambda: play(generator)):
        with pytest.raises(InstrumentError, match=remedy):
            action()
    assert (mock.live_volts, mock.peak_volts_by_output) == before
    assert mock.uploads == 0


def test_tracking_that_comes_on_after_the_load_keeps_the_output_off(left):
    mock, generator = left("generator", "dg1000z")
    generator.load(WAVEFORM, 1e6)
    mock.operate("generator", ":SOUR1:TRACK ON")
    with pytest.raises(InstrumentError, match="TRACK OFF"):
        generator.output_on()
    assert mock.peak_volts_by_output == {}


@pytest.mark.parametrize(
    ("family", "commands"),
    [
        ("trueform", ["SOUR2:VOLT 1", "TRIG2:SOUR BUS", "SOUR2:BURS:STAT ON", "OUTP2 ON"]),
        ("dg1000z", [":SOUR2:VOLT 1", ":OUTP2 ON"]),
        ("jds6600", [":w26=1000.", ":w20=0,1."]),
        ("red-pitaya", ["SOUR2:VOLT 0.5", "OUTPUT2:STATE ON"]),
    ],
)
def test_an_independent_second_channel_is_left_as_it_is(left, family, commands):
    mock, generator = left("generator", family, *commands)
    before = mock.live_volts
    play(generator)
    assert mock.live_volts == before
    assert mock.peak_volts_by_output == before | {"generator 1": pytest.approx(0.2, rel=0.01)}


@pytest.mark.parametrize(
    ("family", "commands"),
    [
        ("trueform", ["SOUR1:VOLT 1", "SOUR1:VOLT:OFFS 3", "OUTP1:POL INV", "OUTP1:MODE GAT"]),
        ("dg1000z", [":SOUR1:VOLT 1", ":SOUR1:VOLT:OFFS 3", ":OUTP1:MODE GAT"]),
        ("awg5200", ["SOUR1:VOLT:LEV:IMM:OFFS 2", "OUTP1:SVAL:ANAL:STAT ZERO"]),
        ("jds6600", [":w27=1900."]),
    ],
)
def test_an_old_offset_never_reaches_the_output(left, family, commands):
    mock, generator = left("generator", family, *commands)
    play(generator)
    assert mock.peak_volts_by_output == {"generator 1": pytest.approx(0.2, rel=0.01)}


def test_all_outputs_off_is_put_back(left):
    mock, generator = left("generator", "awg5200", "OUTP:OFF ON")
    play(generator)
    assert (mock.playings, mock.operate("generator", "OUTP:OFF?")) == (1, "1")


def test_switching_off_an_awg_does_not_stop_another_channel(left):
    name = '"theirs"'
    commands = [f"WLIS:WAV:NEW {name},4800", f"SOUR2:CASS:WAV {name}", "OUTP2:STAT 1", "AWGC:RUN"]
    mock, generator = left("generator", "awg70000", *commands)
    generator.output_off()
    # It reports that it runs only at the second asking.
    assert mock.operate("generator", "AWGC:RSTATE?", "AWGC:RSTATE?") == "2"


@pytest.mark.parametrize(
    ("family", "commands", "remedy"),
    [
        ("e3631a", ["SYST:REM"], r"P6V at 5\.5 V"),
        ("e3631a", ["SYST:REM", "APPL P6V,0,1", "APPL N25V,-12,1"], "N25V at -12 V"),
        ("e3631a", ["SYST:REM", "APPL P6V,0,1", "OUTP:TRAC ON"], "OUTP:TRAC OFF"),
        ("dp800", [":OUTP:TRAC CH1,ON"], "TRAC CH1,OFF"),
        ("dp800", [":OUTP:TRAC CH2,ON"], r"TRAC CH\d,OFF"),
        ("dp800", [":SYST:ONOFFS ON"], "ONOFFS OFF"),
        ("dp800", [":INST:NSEL 2", ":TIMER ON", ":INST:NSEL 1"], "TIMER OFF"),
    ],
)
def test_a_supply_is_refused_with_the_remedy_and_nothing_goes_live(left, family, commands, remedy):
    mock, supply = left("supply", family, *commands, channel=2)
    for action in (supply.check, lambda: move_bias(supply, supply.wiring, 1.0, 0.5)):
        with pytest.raises(InstrumentError, match=remedy):
            action()
    assert mock.peak_volts_by_output == {}


@pytest.mark.parametrize("found_at", [1, 20])
def test_outputs_that_share_the_switch_and_are_on_stay_on(left, found_at):
    commands = ["SYST:REM", "APPL P6V,5,1", f"APPL P25V,{found_at},1", "OUTP ON"]
    mock, supply = left("supply", "e3631a", *commands, channel=2)
    history = mock.bias_volts
    assert move_bias(supply, supply.wiring, 2.0, 0.5) == pytest.approx(2.0, abs=0.02)
    remove_bias(supply, supply.wiring, 0.5)
    assert mock.live_volts == {"supply 1": 5, "supply 2": 0, "supply 3": 0}
    assert mock.bias_volts == history
