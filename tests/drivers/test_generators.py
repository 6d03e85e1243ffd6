import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdrsim.drivers.contracts import GeneratorWiring, InstrumentError, PassingError, SafetyError
from tdrsim.drivers.generators import jds6600
from tdrsim.drivers.generators.levels import Converter
from tdrsim.errors import InputError
from tests.drivers.scripted import TRUEFORM, ScriptedJds6600

SWING = np.array([0.0, -1.0, 0.0, 1.0, 0.0])

DG1000Z = {"*IDN?": "Rigol Technologies,DG1062Z,DG1,03.01.12  ", ":SOUR1:DATA:POIN? VOLATILE": "8"}
AWG70000 = {
    "*IDN?": "TEKTRONIX,AWG70002A,B1,FV:2.0.0211",
    "SYST:ERR:ALL?": '0,"No error"',
    "WLIS:WAV:LMIN?": "7",
    "WLIS:WAV:LMAX?": "2E+9",
    "WLIS:WAV:GRAN?": "2",
    "WLIS:LIST?": '"theirs,tdrsim1"',
    "SOUR1:CASS?": '"tdrsim1"',
}
RED_PITAYA = {
    "*IDN?": "REDPITAYA,INSTR2024,,01-16",
    "SYST:ERR:NEXT?": '0,"No error"',
    "GEN:AXI:START?": "16777216",
    "GEN:AXI:SIZE?": "2097152",
}


@pytest.fixture
def connect(serve, connections):
    def connect(replies, *framing, max_volts=2.0, load="50 ohm", timeout=2.0, **options):
        server = serve(replies, *framing, **options)
        wiring = GeneratorWiring(
            resource=server.resource, max_volts=max_volts, load=load, timeout=timeout
        )
        return connections.generator(wiring), server

    return connect


def test_trueform_shot_byte_for_byte(connect):
    generator, server = connect(TRUEFORM)
    assert server.commands() == [b"*CLS\n"]
    loaded = generator.load(SWING, 25e6)
    generator.output_on()
    generator.fire()
    generator.output_off()
    samples = bytes.fromhex("0000 0180 0000 FF7F 0000 0000 0000 0000")
    assert b"".join(server.commands()) == (
        b"*CLS\nOUTP1 OFF\nSOUR1:BURS:STAT OFF\nSOUR1:DATA:VOL:CLE\nSOUR1:FUNC:ARB:FILT STEP\n"
        b"FORM:BORD SWAP\nSOUR1:DATA:ARB:DAC TDRSIM,#216" + samples + b"\n"
        b"SOUR1:FUNC:ARB TDRSIM\nSOUR1:FUNC ARB\nSOUR1:FUNC:ARB:SRAT 25000000\n"
        b"SOUR1:FUNC:ARB:FILT STEP\nOUTP1:LOAD 50\nOUTP1:POL NORM\nSOUR1:VOLT:UNIT VPP\n"
        b"SOUR1:VOLT:OFFS 0\nSOUR1:VOLT 2\nSOUR1:BURS:MODE TRIG\nSOUR1:BURS:NCYC 1\n"
        b"SOUR1:BURS:PHAS 0\nTRIG1:SOUR BUS\nOUTP:SYNC ON\nSOUR1:BURS:STAT ON\n"
        b"OUTP1 ON\n*TRG\nOUTP1 OFF\n"
    )
    assert (loaded.sample_rate, loaded.bits_lost, loaded.settings["SOUR1:VOLT"]) == (25e6, 0, 2)


def test_trueform_counts_its_last_upload_as_free_memory(connect):
    used = {"SOUR1:FUNC:ARB?": '"TDRSIM"', "SOUR1:DATA:ATTR:POIN? TDRSIM": "+15728640"}
    generator, _ = connect(TRUEFORM | used)
    assert (generator.limits.most_points, generator.limits.most_rate) == (2**24, 160e6)


def test_dg1000z_codes_are_unsigned_and_little_endian(connect):
    generator, server = connect(DG1000Z, load="high")
    generator.load(SWING, 1e6)
    (packet,) = server.payloads(b":SOUR1:TRAC:DATA:DAC16 VOLATILE,END,#216")
    assert packet[2:8] == bytes.fromhex("0000 0020 FF3F")
    assert (server.settings[":OUTP1:LOAD"], server.settings[":SOUR1:VOLT"]) == ("9.9E+37", "2")


def test_dg1000z_packets_are_neither_too_long_nor_too_short(connect):
    generator, server = connect(DG1000Z | {":SOUR1:DATA:POIN? VOLATILE": "16385"})
    generator.load(np.zeros(16385), 1e6)
    packets = server.payloads(b":SOUR1:TRAC:DATA:DAC16 VOLATILE,")
    assert [packet[:11] for packet in packets] == [b"CON,#510924"] * 2 + [b"END,#510922"]


@pytest.mark.parametrize(("load", "lost"), [("50 ohm", 1), ("high", 2)])
def test_awg_scales_codes_below_its_least_amplitude_and_allows_for_the_load(connect, load, lost):
    generator, server = connect(AWG70000, load=load)
    loaded = generator.load(SWING / 16, 1e9)
    (samples,) = server.payloads(b'WLIS:WAV:DATA "tdrsim1",0,8,#232')
    np.testing.assert_allclose(np.frombuffer(samples, "<f4")[:5], SWING / 2**lost, atol=1 / 500)
    assert (server.settings["SOUR1:VOLT"], loaded.bits_lost) == ("0.25", lost)
    assert server.payloads(b'WLIS:WAV:MARK:DATA "tdrsim1",0,8,#18') == [b"\0\xc0\xc0\xc0\0\0\0\0"]
    assert server.payloads(b"WLIS:WAV:DEL ") == [b'"tdrsim1"']


def test_red_pitaya_stays_safe_if_it_doubles_into_a_high_load(connect):
    generator, server = connect(RED_PITAYA, b"\r\n", load="high", max_volts=1.0)
    with pytest.raises(SafetyError, match="twice"):
        generator.load(0.51 * SWING, 30e6)
    assert generator.load(SWING / 2, 30e6).sample_rate == 125e6 / 4
    assert b"SOUR1:AXI:RESERVE 16777216,16777344\r\n" in server.heard
    (text,) = server.payloads(b"SOUR1:AXI:OFFSET0:DATA64 ")
    np.testing.assert_allclose(np.array(text.split(b","), float)[:5], SWING / 2, atol=1e-4)


def test_jds6600_worked_values():
    assert jds6600.frequency(1000).command == ":w23=100000,0."
    assert jds6600.offset(-2.5).command == ":w27=750."


@pytest.mark.parametrize(("load", "millivolts"), [("high", "2000"), ("50 ohm", "4000")])
def test_jds6600_writes_a_table_once_and_plays_from_fire(connect, load, millivolts):
    generator, server = connect({}, load=load, timeout=0.3, kind=ScriptedJds6600)
    assert generator.identity == "JDS6600,60 MHz,1234"
    for _ in range(2):
        generator.load(SWING, 2.048e6)
    (table,) = server.payloads(b":a60=")
    assert table == b"2048,0,2048,4095" + b",2048" * 2044 + b"."
    generator.output_on()
    assert (server.settings["r20"], server.settings["r25"]) == ("0,1", millivolts)
    generator.fire()
    assert server.settings["r20"] == "1,1"
    with pytest.raises(SafetyError, match="unconfirmed_loads"):
        generator.load(1.01 * SWING, 2.048e6)


def test_jds6600_acknowledgement_is_not_taken_for_proof(connect):
    generator, _ = connect({":w27=1000.": ":ok."}, timeout=0.3, kind=ScriptedJds6600)
    with pytest.raises(InstrumentError, match=":r27"):
        generator.load(SWING, 2.048e6)


@given(
    peak=st.floats(1e-6, 1),
    max_volts=st.floats(0.01, 5),
    gain=st.sampled_from([0.5, 1.0, 2.0]),
    codes=st.sampled_from([(-32767, 32767), (0, 4095), (-255, 255)]),
    at_limit=st.booleans(),
)
def test_codes_are_within_one_of_the_volts_and_never_beyond_the_limit(
    peak, max_volts, gain, codes, at_limit
):
    volts = max_volts * (1 if at_limit else peak) * np.linspace(-1, 1, 101)
    converter = Converter(
        codes=codes, gain=gain, least_amplitude=0.02, amplitude_step=0.001, max_volts=max_volts
    )
    levels = converter.levels(volts, len(volts))
    step = gain * levels.amplitude / (codes[1] - codes[0])
    played = (levels.codes - np.mean(codes)) * step
    assert np.abs(played).max() <= max_volts * (1 + 1e-12)
    assert np.abs(played - volts).max() <= step * (1 + 1e-12)
    assert codes[0] <= levels.codes.min() <= levels.codes.max() <= codes[1]


@pytest.mark.parametrize(
    ("volts", "max_volts", "error"),
    [
        ([0, 2.0001, 0], 2, SafetyError),
        ([0, -np.inf, 0], 2, SafetyError),
        ([0, np.nan, 0], 2, SafetyError),
        ([0.1, 0, 0], 2, InputError),
        ([], 2, InputError),
        ([0, 5.1, 0], 9, InstrumentError),
        (np.zeros(2**20 + 1), 2, InstrumentError),
    ],
)
def test_a_waveform_that_cannot_be_played_is_refused_before_anything_is_sent(
    connect, volts, max_volts, error
):
    generator, server = connect(TRUEFORM, max_volts=max_volts)
    heard = len(server.heard)
    with pytest.raises(error):
        generator.load(np.array(volts), 1e6)
    assert len(server.heard) == heard


@pytest.mark.parametrize(
    "fault",
    [
        {"OUTP1:LOAD?": "9.9E+37"},
        {"SOUR1:VOLT:OFFS?": "+4.0E+00"},
        {"SOUR1:BURS:STAT?": "0"},
        {"SYST:ERR?": ['+0,"No error"', '-222,"Data out of range"', '+0,"No error"']},
    ],
)
def test_the_output_stays_off_after_a_setting_that_did_not_take(connect, fault):
    generator, server = connect(TRUEFORM | fault)
    with pytest.raises(InstrumentError) as caught:
        generator.load(SWING, 1e6)
    assert not isinstance(caught.value, PassingError)
    with pytest.raises(SafetyError):
        generator.output_on()
    assert server.settings["OUTP1"] == "OFF"


def test_a_knob_turned_after_the_load_keeps_the_output_off(connect):
    generator, server = connect(TRUEFORM)
    generator.load(SWING, 1e6)
    server.settings["SOUR1:VOLT"] = "10"
    with pytest.raises(InstrumentError, match="SOUR1:VOLT"):
        generator.output_on()
    assert server.settings["OUTP1"] == "OFF"


def test_a_stale_reply_is_a_passing_fault_and_not_a_wrong_setting(connect):
    generator, _ = connect(TRUEFORM | {"SOUR1:VOLT?": ["7\n2", "2"]})
    with pytest.raises(PassingError):
        generator.load(SWING, 1e6)
    generator.load(SWING, 1e6)


def test_the_output_goes_off_over_a_connection_that_was_lost(connect):
    generator, server = connect(TRUEFORM)
    generator.load(SWING, 1e6)
    generator.output_on()
    server.hang_up()
    generator.output_off()
    assert server.settings["OUTP1"] == "OFF"


def test_an_output_that_will_not_go_off_is_a_safety_error(connect):
    generator, _ = connect(TRUEFORM | {"OUTP1?": "1"})
    with pytest.raises(SafetyError, match="by hand"):
        generator.output_off()
