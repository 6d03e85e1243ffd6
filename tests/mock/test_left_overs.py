"""What another user's settings do to the outputs, with values from the makers' guides."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tdrsim.core.errors import InputError
from tdrsim.mock.bench import MockBench
from tdrsim.mock.faults import Fault
from tests.mock.clients import (
    DEVICE,
    arm_infiniivision,
    connected,
    is_waiting,
    levels,
    load_trueform,
    set_infiniivision,
    shot,
)

STEPS = [0, 1, -1, 0.5, -0.5, 0.25, 0, 0]


def bench_with(generator, *commands, **options):
    """No servers are needed to work the instruments by hand."""
    bench = MockBench(DEVICE, generator=generator, **options)
    bench.operate("generator", *commands)
    return bench


def trueform_playing(values, *commands):
    upload = "DATA:ARB shot," + ",".join(map(str, values))
    burst = ("FUNC:ARB shot", "FUNC ARB", "TRIG:SOUR BUS", "BURS:STAT ON")
    return bench_with("trueform", "*RST", upload, *burst, *commands, "OUTP ON", "*TRG")


@settings(max_examples=15)
@given(st.floats(-1, 0), st.floats(0.2, 1))
@example(0, 1)
def test_a_trueforms_amplitude_is_the_span_of_the_data(lowest, highest):
    bench = trueform_playing([0, lowest, highest] * 3, "VOLT 0.9")
    expected = 0.9 * max(highest, -lowest) / (highest - lowest)
    assert bench.peak_volts == pytest.approx(expected, rel=1e-3)


def test_a_trueform_limits_a_sinc_to_the_amplitude_in_its_guide():
    bench = trueform_playing([0, -0.2172, 1] * 3, "VOLT 10")
    assert float(bench.operate("generator", "VOLT?")) == pytest.approx(6.087, abs=0.002)


def test_a_trueform_clips_an_offset_and_says_so():
    bench = bench_with("trueform", "*RST", "VOLT 4", "VOLT:OFFS 4")
    assert float(bench.operate("generator", "VOLT:OFFS?")) == 3
    assert bench.operate("generator", "SYST:ERR?").startswith("-222")


@pytest.mark.parametrize(
    ("left", "peak"),
    [
        ([], 1),
        (["SUM:AMPL 50", "SUM:STAT ON"], 1.5),
        (["SOUR2:VOLT 3", "COMB:FEED CH2"], 2.5),
        (["SOUR2:VOLT 3", "COMB:FEED CH2", "COMB:FEED NONE"], 1),
        (["OUTP:MODE GAT"], 0),
        (["FUNC:ARB:ADV TRIG"], 0),
        (["TRIG:DEL 1000"], 0),
    ],
)
def test_what_is_left_on_a_trueform_changes_its_volts(left, peak):
    bench = trueform_playing(STEPS, "VOLT 2", *left)
    assert (bench.peak_volts, bench.rejected) == (pytest.approx(peak, abs=1e-3), [])


def test_a_dg1000z_sums_a_tenth_and_refuses_to_begin_during_a_burst():
    bench = bench_with("dg1000z", "*RST", "VOLT 2", "SUM ON", "OUTP ON")
    assert bench.live_volts == {"generator 1": pytest.approx(1.1, abs=1e-3)}
    assert bench.operate("generator", "SUM OFF", "BURS ON", "SUM ON", "SUM?") == "OFF"


@pytest.mark.parametrize(
    ("family", "tie", "volts"),
    [
        ("trueform", "TRAC OFF", 0.05),
        ("trueform", "TRAC ON", 2),
        ("trueform", "SOUR2:TRAC INV", 2),
        ("trueform", "VOLT:COUP ON", 2),
        ("dg1000z", "TRACK INV", 2),
        ("dg1000z", "COUP:AMPL ON", 1.5),
        ("dg1000z", "COUP:FREQ ON", 0.05),
    ],
)
def test_a_tied_channel_follows_the_other_but_keeps_its_own_switch(family, tie, volts):
    bench = bench_with(family, "*RST", "OUTP2 ON", tie, "VOLT 3", "VOLT:OFFS 0.5")
    assert bench.live_volts == {"generator 2": pytest.approx(volts)}
    assert bench.rejected == []


@pytest.mark.parametrize(("family", "mode"), [("trueform", "AM:STAT"), ("dg1000z", "SWE:STAT")])
def test_a_burst_and_a_modulation_exclude_each_other(family, mode):
    bench = bench_with(family, "BURS:STAT ON", f"{mode} ON")
    assert bench.operate("generator", "BURS:STAT?") in ("0", "OFF")
    assert bench.operate("generator", "BURS:STAT ON", f"{mode}?") in ("0", "OFF")


@pytest.mark.parametrize(("trigger", "other"), [("*TRG", 1.5), ("TRIG1", 0)])
def test_a_bus_trigger_starts_every_channel_that_waits(trigger, other):
    second = ("SOUR2:VOLT 3", "TRIG2:SOUR BUS", "SOUR2:BURS:STAT ON", "OUTP2 ON")
    bench = bench_with("trueform", "*RST", "TRIG:SOUR BUS", "BURS:STAT ON", *second, trigger)
    assert bench.peak_volts_by_output == {"generator 2": other}


@pytest.mark.parametrize(
    ("left", "seen"),
    [
        (["OUTP:POL INV"], [0, -1, 1, -0.5]),
        # An inverted sync rises as the burst ends, or in the middle of the carrier's cycle.
        (["OUTP:SYNC:POL INV"], [0, 0, 0, 0]),
        (["OUTP:SYNC:POL INV", "OUTP:SYNC:MODE CARR"], STEPS[4:]),
        (["TRIG:DEL 0.05"], STEPS[:4]),
    ],
)
def test_what_is_left_on_a_trueform_changes_what_the_scope_sees(left, seen):
    with connected(loopback=True, scope_points=2000) as rig:
        load_trueform(rig.generator, STEPS)
        rig.generator.do(*left)
        set_infiniivision(rig.scope)
        assert_allclose(levels(*shot(rig), 4), seen, atol=0.006)


AWG_READY = ("*RST", 'SOUR1:CASS:WAV "previous"', 'SOUR2:CASS:WAV "previous"', "AWGC:RUN", "*OPC?")


def test_lifting_all_outputs_off_makes_another_users_channel_live():
    bench = bench_with("awg5200", *AWG_READY, "OUTP:OFF ON", "OUTP2 ON", "SOUR2:VOLT 1")
    assert bench.peak_volts_by_output == {}
    bench.operate("generator", "OUTP:OFF OFF")
    assert bench.live_volts == {"generator 2": 0.5}


@pytest.mark.parametrize(
    ("family", "left", "volts"),
    [
        ("awg70000", [], 0.25),
        ("awg70000", ["OUTP:PATH DCA", "VOLT:OFFS 2"], 0.25 + 0.8),
        ("awg70000", ["OUTP:PATH DCA", "VOLT:OFFS 2", "OUTP:PATH DIR"], 0.25),
        ("awg5200", ["VOLT:OFFS 1", "VOLT:BIAS 3", "VOLT:BIAS:ENAB ON"], 0.25 + 1),
        ("awg5200", ["VOLT:OFFS 1", "OUTP:PATH ACD"], 0.25),
        ("awg5200", ["OUTP:PATH ACD", "VOLT:BIAS 3", "VOLT:BIAS:ENAB ON"], 0.25 + 3),
        ("awg5200", ["INST:COUP:SOUR PAIR", "SOUR2:VOLT:OFFS -1"], 0.25 + 1),
    ],
)
def test_an_awgs_output_path_decides_what_it_adds(family, left, volts):
    bench = bench_with(family, *AWG_READY, *left, "VOLT 0.5", "OUTP1 ON")
    assert (bench.live_volts, bench.rejected) == ({"generator 1": pytest.approx(volts)}, [])


def test_an_awgs_marker_triggers_only_from_below_the_level_to_above_it():
    with connected(generator="awg5200", loopback=True, scope_points=2000) as rig:
        generator = rig.generator
        generator.upload('WLIS:WAV:MARK:DATA "previous",', b"\xc0" * 100 + bytes(2300))
        generator.do(*AWG_READY[:-1], "DAC:RES 15", "RMOD TRIG", "OUTP1 ON")
        assert generator.numbers("SOUR1:MARK1:VOLT:HIGH?") == [1]
        set_infiniivision(rig.scope)
        arm_infiniivision(rig.scope)
        generator.do("SOUR1:MARK1:VOLT:HIGH 0.4", "TRIG:IMM ATR")
        generator.do("SOUR1:MARK1:VOLT:HIGH 1", "OUTP1:WVAL:MARK1 HIGH")
        assert is_waiting(rig.scope)
        generator.do("OUTP1:WVAL:MARK1 FIRS", "OUTP:OFF ON", "TRIG:IMM ATR")
        assert is_waiting(rig.scope)
        generator.do("OUTP1:WVAL:MARK1 LOW", "OUTP:OFF OFF", "TRIG:IMM ATR")
        assert rig.scope.ask(":TER?").endswith("1")


def test_a_jds6600s_second_channel_follows_what_is_synchronised():
    bench = bench_with("jds6600", ":w28=1000.", ":w20=0,1.", ":w54=0,0,1,0,0.", load="high")
    bench.operate("generator", ":w25=3000.", ":w27=1500.")
    assert bench.live_volts == {"generator 2": 1.5}
    assert bench.operate("generator", ":w33=9.", ":r33=0.") == ":r33=104."


def test_a_jds6600_shows_its_sync_flags_in_either_of_two_registers():
    benches = (bench_with("jds6600", ":w54=1,0,0,0,1.", seed=seed) for seed in range(6))
    assert {bench.operate("generator", ":r54=1.") for bench in benches} == {
        ":r54=1,0,0,0,1.\r\n:r55=60.",
        ":r54=0.\r\n:r55=1,0,0,0,1.",
    }


def test_a_red_pitaya_names_its_board_and_has_two_outputs():
    bench = bench_with("red-pitaya", "SOUR2:VOLT 0.4", "OUTPUT2:STATE ON")
    assert bench.live_volts == {"generator 2": pytest.approx(0.4)}
    assert bench.operate("generator", "SYST:BRD:Name?;ID?") == "STEMlab 125-14 v1.1;2"
    assert bench.operate("generator", "SOUR1:AXI:DEC 3;DEC 65536;DEC?") == "3"


def test_the_e3631a_has_one_switch_for_all_outputs_and_two_that_track():
    bench = MockBench(DEVICE)
    bench.operate("supply", "SYST:REM", "OUTP:TRAC ON", "APPL P25V,3", "OUTP ON")
    assert bench.live_volts == {"supply 1": 5.5, "supply 2": 3, "supply 3": 3}
    assert bench.operate("supply", "APPL N25V,-25.75", "APPL? P25V") == '"25.750000,1.000000"'
    bench.operate("supply", "OUTP OFF")
    assert (bench.live_volts, bench.peak_volts_by_output["supply 2"]) == ({}, 25.75)


def test_the_dp800s_first_two_outputs_can_track_and_switch_together():
    bench = MockBench(DEVICE, supply="dp800")
    bench.operate("supply", "OUTP:TRAC CH1,ON", "SYST:ONOFFS ON", "APPL CH1,2", "OUTP CH1,ON")
    assert bench.live_volts == {"supply 1": 2, "supply 2": 2}
    assert bench.operate("supply", "OUTP:TRAC? CH1;TRAC? CH2;TRAC? CH3") == "ON;OFF;NONE"


def test_a_moved_bias_waits_for_a_playing_and_shows_in_what_the_supply_reports():
    fault = Fault("moved bias", "supply", volts=-0.25)
    bench = MockBench(DEVICE, faults=[fault])
    assert float(bench.operate("supply", "SYST:REM", "APPL P6V,2", "OUTP ON", "VOLT?")) == 2
    bench.operate("generator", "OUTP ON")
    assert float(bench.operate("supply", "MEAS?")) == 1.75
    bench.move_bias(100)
    assert (bench.bias_volts, bench.injected) == ([0, 2, 1.75, 6.18], [fault])
    with pytest.raises(InputError, match="no supply"):
        MockBench(DEVICE, supply=None, faults=[fault])
