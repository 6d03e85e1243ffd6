"""The kinds of node, by the name that `[node] kind` and `[device] kind` give."""

from tdrsim.dynamics.device import BaseDevice
from tdrsim.dynamics.nodes import (
    composed,
    equations,
    ikeda,
    lang_kobayashi,
    passive_cavity,
    stuart_landau,
)
from tdrsim.dynamics.nodes.ikeda_device import Device
from tdrsim.dynamics.system import DelaySystem

USUAL_KIND = "ikeda"

NODES: dict[str, type[DelaySystem]] = {
    "ikeda": ikeda.DelayNode,
    "passive-cavity": passive_cavity.PassiveCavity,
    "lang-kobayashi": lang_kobayashi.LangKobayashi,
    "lang-kobayashi-physical": lang_kobayashi.PhysicalLangKobayashi,
    "stuart-landau": stuart_landau.StuartLandau,
    "equations": equations.Equations,
    "cascade": composed.Cascade,
    "parallel": composed.Parallel,
}
DEVICES: dict[str, type[BaseDevice]] = {"ikeda": Device}
"""The kinds that have a device of their own. Any other goes into a `NodeDevice`."""
