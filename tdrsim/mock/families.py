"""The families, by the names that the bench takes."""

from tdrsim.mock.generators.generator import Generator
from tdrsim.mock.generators.trueform import Trueform
from tdrsim.mock.scopes.infiniivision import InfiniiVision
from tdrsim.mock.scopes.scope import Scope
from tdrsim.mock.supplies.e3631a import E3631A
from tdrsim.mock.supplies.supply import Supply

GENERATORS: dict[str, type[Generator]] = {"trueform": Trueform}
SCOPES: dict[str, type[Scope]] = {"infiniivision": InfiniiVision}
SUPPLIES: dict[str, type[Supply]] = {"e3631a": E3631A}
