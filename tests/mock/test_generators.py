"""Each generator, over a direct cable to an InfiniiVision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.mock.clients import (
    arm_infiniivision,
    connected,
    is_waiting,
    levels,
    load_trueform,
    read_infiniivision,
    set_infiniivision,
    shot,
)

STEPS = [0, 1, -1, 0.5, -0.5, 0.25, 0, 0]


@pytest.mark.parametrize(
    ("order", "worked"), [("SWAP", "01 80 00 00 FF 7F"), ("NORM", "80 01 00 00 7F FF")]
)
def test_trueform_plays_the_worked_bytes(order, worked):
    with connected(loopback=True) as rig:
        load_trueform(rig.generator, STEPS)
        rig.generator.write(f"FORM:BORD {order}")
        rig.generator.upload("DATA:ARB:DAC worked,", bytes.fromhex(worked) * 3)
        rig.generator.do('FUNC:ARB "worked"')
        set_infiniivision(rig.scope)
        assert_allclose(levels(*shot(rig), 11), [-1, 0, 1] * 3 + [-1, -1], atol=1e-6)
        assert (rig.bench.rejected, rig.bench.playings, rig.bench.uploads) == ([], 1, 2)


@pytest.mark.parametrize(("load", "declared", "peak"), [("high", 50, 1), ("50 ohm", "INF", 0.25)])
def test_a_wrong_declared_load_doubles_or_halves_the_volts(load, declared, peak):
    with connected(loopback=True, load=load) as rig:
        load_trueform(rig.generator, STEPS)
        rig.generator.do(f"OUTP1:LOAD {declared}", "VOLT 1")
        set_infiniivision(rig.scope)
        assert shot(rig)[1].max() == pytest.approx(peak)
        assert rig.bench.peak_volts == pytest.approx(peak)


def test_peak_volts_counts_a_previous_users_waveform():
    with connected() as rig:
        assert (rig.bench.peak_volts, rig.bench.output_on) == (0, False)
        rig.generator.write("OUTP1 ON", "OUTP1 OFF")
        assert rig.bench.peak_volts > 2
        assert not rig.bench.output_on


def test_peak_volts_counts_the_idle_level_before_any_trigger():
    with connected() as rig:
        load_trueform(rig.generator, [0.5, *STEPS], offset=0.25)
        assert rig.bench.peak_volts == pytest.approx(0.75, abs=1e-4)


def test_an_immediate_trigger_repeats_the_burst():
    with connected(loopback=True) as rig:
        load_trueform(rig.generator, STEPS)
        rig.generator.do("TRIG1:SOUR IMM")
        set_infiniivision(rig.scope)
        arm_infiniivision(rig.scope)
        assert_allclose(levels(*read_infiniivision(rig.scope), 16), 2 * STEPS, atol=0.006)


def test_without_the_sync_output_there_is_no_trigger():
    with connected() as rig:
        load_trueform(rig.generator, STEPS)
        set_infiniivision(rig.scope)
        arm_infiniivision(rig.scope)
        rig.generator.do("OUTP:SYNC OFF", "*TRG")
        assert is_waiting(rig.scope)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("DATA:ARB:DAC shot,0,0,0,0,0,0,0,0", 786),
        ("DATA:ARB:DAC few,0,0,0", -222),
        ("DATA:ARB:DAC wide,0,0,0,0,0,0,0,-32768", -222),
        ("DATA:ARB thirteenchars,0,0,0,0,0,0,0,0", -144),
        ("DATA:ARB long" + ",0" * 200, 781),
        ("FUNC:ARB absent", 785),
        ("BURS:STAT OFF;*TRG", -211),
        ("SOUR3:VOLT 1", -114),
        ("VOLT high", -104),
        ("VOLTA 1", -113),
        ("BURS:STAT ON;VOLT 1", -113),
    ],
)
def test_trueform_refuses(command, code):
    with connected(generator_points=256) as rig:
        load_trueform(rig.generator, STEPS)
        rig.generator.write(command)
        assert int(rig.generator.ask("SYST:ERR?").split(",")[0]) == code
        assert rig.generator.ask("SYST:ERR?") == '+0,"No error"'
        assert rig.bench.rejected[0].startswith("trueform: ")


def test_trueform_clamps_its_rate_by_the_filter():
    with connected() as rig:
        assert float(rig.generator.ask("SOUR1:FUNC:ARB:SRAT? MAX")) == 250e6
        assert float(rig.generator.ask("func:arb:srate 1e9;filter off;srat?")) == 62.5e6


def test_dg1000z_plays_the_worked_bytes_from_two_packets():
    worked = bytes.fromhex("00 00 00 20 FF 3F") * 3
    with connected(generator="dg1000z", loopback=True) as rig:
        generator = rig.generator
        assert generator.ask("*IDN?").endswith("03.01.12  ")
        generator.write(":OUTP1:LOAD 50", ":SOUR1:FUNC:ARB:MODE SRAT")
        generator.upload(":SOUR1:TRAC:DATA:DAC16 VOLATILE,CON,", worked)
        generator.upload(":SOUR1:TRAC:DATA:DAC16 VOLATILE,END,", worked)
        assert generator.ask(":SOUR1:DATA:POIN? VOLATILE") == "18"
        generator.do(
            *(":SOUR1:FUNC:ARB:SRAT 1e6", ":SOUR1:VOLT 2", ":SOUR1:VOLT:OFFS 0"),
            *(":SOUR1:BURS:MODE TRIG", ":SOUR1:BURS:NCYC 1", ":SOUR1:BURS:TRIG:SOUR MAN"),
            *(":SOUR1:BURS ON", ":SOUR1:BURS:IDLE FPT", ":SOUR1:BURS:TRIG:TRIGO POS", ":OUTP1 ON"),
        )
        set_infiniivision(rig.scope)
        played = levels(*shot(rig, ":SOUR1:BURS:TRIG"), 20)
        assert_allclose(played, [-1, 0, 1] * 6 + [-1, -1], atol=1e-6)
        assert rig.bench.rejected == []


def test_dg1000z_takes_a_full_packet_on_some_benches_only():
    lengths = set()
    for seed in range(6):
        with connected(generator="dg1000z", seed=seed) as rig:
            rig.generator.upload(":SOUR1:TRAC:DATA:DAC16 VOLATILE,END,", bytes(16))
            rig.generator.upload(":SOUR1:TRAC:DATA:DAC16 VOLATILE,END,", bytes(2 * 16384))
            lengths.add(rig.generator.ask(":SOUR1:DATA:POIN? VOLATILE"))
    # In frequency mode the short waveform is stretched.
    assert lengths == {"8192", "16384"}


@pytest.mark.parametrize(("family", "bits"), [("awg5200", 15), ("awg70000", 9)])
def test_awg_plays_once_and_triggers_by_its_marker(family, bits):
    values = np.repeat(STEPS, 300).astype("<f4")
    with connected(generator=family, loopback=True) as rig:
        generator = rig.generator
        generator.write("AWGC:STOP", "OUTP1:STAT 0", 'WLIS:WAV:NEW "shot",2400')
        generator.upload('WLIS:WAV:DATA "shot",0,2400,', values.tobytes())
        generator.upload('WLIS:WAV:MARK:DATA "shot",0,2400,', b"\xc0" * 100 + bytes(2300))
        generator.do(
            *("CLOC:SRAT 3e8", 'SOUR1:CASS:WAV "shot"', "SOUR1:VOLT 0.5", "SOUR1:RMOD TRIG"),
            *["SOUR1:VOLT:LEV:IMM:OFFS 0"] * (family == "awg5200"),
            *("SOUR1:TINP ATR", "OUTP:OFF OFF", "OUTP1:STAT 1"),
        )
        set_infiniivision(rig.scope, volts=0.64)
        arm_infiniivision(rig.scope)
        generator.write("AWGC:RUN")
        generator.wait("AWGC:RSTATE?", "1".__eq__)
        generator.do("TRIG:IMM ATR")
        assert is_waiting(rig.scope), "the markers have no converter bits yet"
        generator.do(f"SOUR1:DAC:RES {bits}")
        played = levels(*shot(rig, "TRIG:IMM ATR"), 10)
        assert_allclose(played, np.array([*STEPS, 0, 0]) / 4, atol=0.002)
        assert generator.ask("SYST:ERR:ALL?") == '0,"No error"'
        generator.write('WLIS:WAV:NEW "shot",2400', 'WLIS:WAV:NEW "vast",1e12')
        assert generator.ask("SYST:ERR:ALL?").count('"') == 4


def test_jds6600_takes_the_worked_requests_and_plays_continuously():
    table = ",".join(["2048"] * 1024 + ["4095"] * 512 + ["0"] * 512)
    with connected(generator="jds6600", loopback=True, load="high", scope_points=20_000) as rig:
        assert rig.bench.bench_settings()["scope"]["trigger_source"] == 2
        requests = (f":a01={table}.", ":w21=101.", ":w23=100000,0.", ":w25=2000.", ":w27=750.")
        for request in (*requests, ":w20=1,0."):
            assert rig.generator.ask(request).rstrip(".") == ":ok"
        assert rig.generator.ask(":r27=0.") == ":r27=750."
        assert rig.generator.ask(":b01=0.") == f":b01={table},"
        set_infiniivision(rig.scope, span=2e-3, offset=-2.5)
        rig.scope.do(":CHAN2:PROB 1", ":TRIG:SOUR CHAN2", ":TRIG:LEV -2")
        arm_infiniivision(rig.scope)
        played = levels(*read_infiniivision(rig.scope), 8, slot=250e-6)
        assert_allclose(played, [-1.5, -3.5, -2.5, -2.5] * 2, atol=1e-6)
        rig.generator.write("*IDN?")
        assert rig.bench.rejected == ["jds6600: *IDN? (Not a request)"]


def test_red_pitaya_plays_its_table_at_peak_volts():
    table = ",".join(map(str, np.repeat(STEPS, 2048)))
    with connected(generator="red-pitaya", loopback=True) as rig:
        rig.generator.do(
            *("GEN:RST", "SOUR1:FUNC ARBITRARY", f"SOUR1:TRAC:DATA:DATA {table}"),
            *("SOUR1:FREQ:FIX 125000", "SOUR1:VOLT 0.8", "SOUR1:BURS:STAT BURST"),
            *("SOUR1:BURS:NCYC 1", "SOUR1:BURS:NOR 1", "SOUR1:BURS:LASTValue 0.1"),
            "OUTPUT1:STATE ON",
        )
        set_infiniivision(rig.scope)
        rig.scope.do(":CHAN2:PROB 1", ":TRIG:SOUR CHAN2", ":TRIG:LEV 0.02")
        played = levels(*shot(rig, "SOUR1:TRIG:INT"), 8)
        assert_allclose(played, [0.8, -0.8, 0.4, -0.4, 0.2, 0, 0, 0.1], atol=1e-6)
