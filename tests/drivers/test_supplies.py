import pytest

from tdrsim.drivers.contracts import InstrumentError, SafetyError
from tdrsim.drivers.wiring import SupplyWiring

E3631A = {"*IDN?": "HEWLETT-PACKARD,E3631A,0,2.1-5.0-1.0", "CURR?": "+1.00000000E-02"}
DP800 = {
    "*IDN?": "RIGOL TECHNOLOGIES,DP832,DP1,00.01.19",
    ":APPL? CH2,VOLT": "1.500",
    ":APPL? CH2,CURR": "0.010",
    ":OUTP? CH2": "ON",
    ":OUTP:TRAC? CH1": "OFF",
    ":OUTP:TRAC? CH2": "OFF",
    ":OUTP:TRAC? CH3": "NONE",
}


@pytest.fixture
def connect(serve, connections):
    def connect(replies, serial=False, **wiring):
        server = serve(replies, b"\r\n")
        resource = server.serial_url if serial else server.resource
        wiring = {"channel": 2, "max_volts": 5.0} | wiring
        return connections.supply(SupplyWiring(resource=resource, **wiring)), server

    return connect


def test_e3631a_goes_remote_and_never_sends_much_without_reading(connect):
    supply, server = connect(E3631A | {"VOLT?": "-1.5"}, True, channel=3, min_volts=-2.0)
    supply.set(-1.5)
    assert supply.range == (-25, 0)
    assert b"".join(server.heard) == (
        b"*IDN?\r\nSYST:REM\n*CLS\nSYST:ERR?\nOUTP:TRAC?\nAPPL N25V,-1.500,0.0100\nSYST:ERR?\n"
        b"INST:NSEL 3\nINST:NSEL?\nVOLT?\nCURR?\n*IDN?\n"
    )


def test_dp800_limits_the_current_before_it_switches_on(connect):
    supply, server = connect(DP800)
    supply.switch(True)
    assert b"".join(server.commands()) == (
        b"*CLS\r\n:INST:NSEL 2\r\n:APPL CH2,1.500,0.0100\r\n:OUTP CH2,ON\r\n"
    )


def test_a_previous_users_volts_are_not_switched_on(connect):
    supply, server = connect(E3631A | {"VOLT?": "+2.4E+01"})
    with pytest.raises(SafetyError, match="24 V"):
        supply.switch(True)
    assert "OUTP" not in server.settings


def test_rounding_never_crosses_a_limit(connect):
    supply, server = connect(E3631A | {"VOLT?": "1.999"}, max_volts=1.9996)
    supply.set(1.9996)
    assert server.settings["APPL"] == "P25V,1.999,0.0100"


def test_a_supply_with_coarse_steps_cannot_round_past_a_limit(connect):
    supply, server = connect(DP800, max_volts=1.507)
    supply.set(1.507)
    assert server.settings[":APPL"] == "CH2,1.500,0.0100"


def test_volts_of_the_wrong_polarity_or_that_did_not_take_are_errors(connect):
    supply, _ = connect(E3631A | {"VOLT?": "0"}, min_volts=-1.0)
    with pytest.raises(InstrumentError, match="gives 0 to 25 V"):
        supply.set(-0.5)
    with pytest.raises(InstrumentError, match="is set to 0 V"):
        supply.set(1.0)
