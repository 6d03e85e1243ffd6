from importlib.metadata import EntryPoint

import numpy as np
import pytest

from tdrsim.core.bundled import bundled
from tdrsim.core.errors import InputError
from tdrsim.drivers import families
from tdrsim.drivers.connections import Connections
from tdrsim.drivers.contracts import InstrumentError
from tdrsim.drivers.generators.trueform import Trueform
from tdrsim.drivers.profiles import read_entries
from tdrsim.drivers.wiring import GeneratorWiring, ScopeWiring
from tdrsim.io.settings import validate
from tests.drivers.scripted import INFINIIVISION, TRUEFORM


def generator_at(server, **keys):
    table = {"resource": server.resource, "max_volts": 1, "load": "high"} | keys
    return validate(GeneratorWiring, table, "generator", "the test")


def own_profile(tmp_path, old, new):
    path = tmp_path / "own.toml"
    path.write_text(bundled("drivers", "trueform.toml").read_text().replace(old, new))
    return str(path)


@pytest.mark.parametrize(
    ("identity", "family"),
    [
        ("Keysight Technologies,33622A,1,1", "trueform"),
        ("Rigol Technologies,DG1022Z,1,1", "dg1000z"),
        ("Rigol Technologies,DG1022,1,1", None),
        ("Rigol Technologies,DG812,1,1", None),
        ("TEKTRONIX,AWG5208,1,1", "awg5200"),
        ("AGILENT TECHNOLOGIES,DSO-X 2022A,1,1", "infiniivision"),
        ("KEYSIGHT TECHNOLOGIES,DSOX1204A,1,1", "infiniivision"),
        ("KEYSIGHT TECHNOLOGIES,DSOX92004A,1,1", "infiniium"),
        ("KEYSIGHT TECHNOLOGIES,DSOS254A,1,1", "infiniium"),
        ("RIGOL TECHNOLOGIES,DS1102Z-E,1,1", "ds1000z"),
        ("RIGOL TECHNOLOGIES,MSO5074,1,1", "mso5000"),
        ("RIGOL TECHNOLOGIES,DHO924S,1,1", "dho"),
        ("TEKTRONIX,MSO5104,1,1", "tektronix-dpo"),
        ("TEKTRONIX,MSO54,1,1", "tektronix-mso"),
        ("Teledyne LeCroy,T3DSO1204,1,1", None),
    ],
)
def test_an_identity_belongs_to_one_family_at_most(identity, family):
    profiles = [families.resolve(entry)[1] for entry in read_entries(None)]
    assert {each.family for each in profiles if each.describes(identity)} == {family} - {None}


def test_an_unknown_model_is_named_and_a_profile_adds_it(serve, connections, tmp_path):
    server = serve(TRUEFORM | {"*IDN?": "Keysight Technologies,33711C,1,1"})
    with pytest.raises(InstrumentError, match=r"33711C.*\[\[generator\]\]"):
        connections.generator(generator_at(server))
    assert server.commands() == []
    profile = own_profile(tmp_path, "33511B", "33711C")
    assert connections.generator(generator_at(server, profile=profile)).family == "trueform"


def test_an_instrument_in_the_wrong_role_is_named(serve, connections):
    with pytest.raises(InstrumentError, match="DSO-X 3024T.*a scope and not a generator"):
        connections.generator(generator_at(serve(INFINIIVISION)))


class Homemade(Trueform):
    pass


@pytest.mark.parametrize("by_entry_point", [False, True])
def test_a_lab_adds_a_family(serve, connections, tmp_path, monkeypatch, by_entry_point):
    monkeypatch.setattr(families, "_DRIVERS", dict(families._DRIVERS))
    if by_entry_point:
        point = EntryPoint("homemade", f"{__name__}:Homemade", "tdrsim.families")
        monkeypatch.setattr(families, "entry_points", lambda **_: [point])
    else:
        families.register_family("homemade", Homemade)
    wiring = generator_at(
        serve(TRUEFORM), profile=own_profile(tmp_path, '"trueform"', '"homemade"')
    )
    assert isinstance(connections.generator(wiring), Homemade)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"trueform"', '"os:system"', "has no driver"),
        ("max_points", "max_pionts", "Did you mean 'max_points'"),
        ("[[generator]]", "[[model]]", "describes no model"),
    ],
)
def test_a_mistake_in_a_profile_is_one_message(serve, connections, tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        connections.generator(generator_at(serve({}), profile=own_profile(tmp_path, old, new)))


@pytest.mark.parametrize("channel", [0, 2, "1;OUTP1 ON"])
def test_a_channel_is_checked_before_it_enters_a_command(serve, connections, channel):
    server = serve(TRUEFORM)
    with pytest.raises(InputError, match="channel"):
        connections.generator(generator_at(server, channel=channel))
    assert not any(b"OUTP" in message for message in server.heard)


def test_two_roles_share_one_link_also_after_reconnecting(serve, connections):
    replies = {"*IDN?": "REDPITAYA,INSTR2024,0,01-16", "SYST:ERR:NEXT?": '0,"No error"'}
    server = serve(replies | {"GEN:AXI:SIZE?": "65536", "ACQ:AXI:SIZE?": "65536"}, b"\r\n")
    generator = connections.generator(generator_at(server))
    scope = connections.scope(ScopeWiring(resource=server.resource.replace("TCPIP", "TCPIP0")))
    assert len(server.connections) == 1
    scope.reconnect()
    generator.check()
    assert len(server.connections) == 2


def test_an_instrument_does_not_reopen_once_its_connections_are_closed(serve, connections):
    generator = connections.generator(generator_at(serve(TRUEFORM)))
    connections.close()
    with pytest.raises(InstrumentError, match="has been closed"):
        generator.check()


def test_the_transcript_is_on_disk_as_it_goes_with_blocks_abridged(serve, tmp_path):
    path = tmp_path / "dialogue.txt"
    earlier = "2026-05-04T09:30:00.000 COM3 > *IDN?\n"
    path.write_text(earlier)
    server = serve(TRUEFORM | {"SOUR1:DATA:ATTR:POIN? TDRSIM": "50000"})
    with Connections(path) as connections:
        connections.generator(generator_at(server)).load(np.zeros(50_000), 1e6)
        text = path.read_text()
    assert text.startswith(earlier)
    assert "> SOUR1:DATA:ARB:DAC TDRSIM,#6100000[block of 100000 bytes]\n" in text
    assert "< Agilent Technologies,33511B" in text
    assert len(text) < 20_000
