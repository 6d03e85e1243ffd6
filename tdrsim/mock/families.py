"""The families, by the names that the bench takes."""

from tdrsim.mock.generators.awg import AWG5200, AWG70000
from tdrsim.mock.generators.dg1000z import DG1000Z
from tdrsim.mock.generators.generator import Generator
from tdrsim.mock.generators.jds6600 import JDS6600
from tdrsim.mock.generators.red_pitaya import RedPitayaGenerator
from tdrsim.mock.generators.trueform import Trueform
from tdrsim.mock.scopes.infiniium import Infiniium
from tdrsim.mock.scopes.infiniivision import InfiniiVision
from tdrsim.mock.scopes.lecroy import LeCroy
from tdrsim.mock.scopes.red_pitaya import RedPitayaScope
from tdrsim.mock.scopes.rigol import DHO, DS1000Z, MSO5000
from tdrsim.mock.scopes.scope import Scope
from tdrsim.mock.scopes.tektronix import TektronixDPO, TektronixMSO
from tdrsim.mock.supplies.dp800 import DP800
from tdrsim.mock.supplies.e3631a import E3631A
from tdrsim.mock.supplies.supply import Supply

GENERATORS: dict[str, type[Generator]] = {
    "trueform": Trueform,
    "dg1000z": DG1000Z,
    "awg5200": AWG5200,
    "awg70000": AWG70000,
    "jds6600": JDS6600,
    "red-pitaya": RedPitayaGenerator,
}
SCOPES: dict[str, type[Scope]] = {
    "infiniivision": InfiniiVision,
    "infiniium": Infiniium,
    "ds1000z": DS1000Z,
    "mso5000": MSO5000,
    "dho": DHO,
    "tektronix-mso": TektronixMSO,
    "tektronix-dpo": TektronixDPO,
    "lecroy": LeCroy,
    "red-pitaya": RedPitayaScope,
}
SUPPLIES: dict[str, type[Supply]] = {"e3631a": E3631A, "dp800": DP800}
