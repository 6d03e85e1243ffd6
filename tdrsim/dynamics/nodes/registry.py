"""The kinds of node, by the name that `[node] kind` and `[device] kind` give."""

from tdrsim.dynamics.device import BaseDevice
from tdrsim.dynamics.nodes import ikeda
from tdrsim.dynamics.system import DelaySystem

USUAL_KIND = "ikeda"

NODES: dict[str, type[DelaySystem]] = {"ikeda": ikeda.DelayNode}
DEVICES: dict[str, type[BaseDevice]] = {"ikeda": ikeda.Device}
