"""The tables that describe a reservoir, a device or a mask that was built in Python."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tdrsim.core.errors import InputError
from tdrsim.core.parameters import declared
from tdrsim.dynamics.device import NodeDevice
from tdrsim.dynamics.filter_shapes import FilterShape
from tdrsim.dynamics.measured_curve import MeasuredCurve
from tdrsim.dynamics.nodes.registry import DEVICES, NODES, USUAL_KIND
from tdrsim.dynamics.nonlinearities import BUILT_IN, PythonFunction, as_nonlinearity
from tdrsim.dynamics.system import DelaySystem
from tdrsim.experiment.filter_settings import filter_table
from tdrsim.experiment.nonlinearity_settings import Function
from tdrsim.reservoirs.base import Reservoir
from tdrsim.reservoirs.chain import ChainReservoir
from tdrsim.reservoirs.delay import DelayReservoir
from tdrsim.reservoirs.nvar import NVAR
from tdrsim.signals.mask import Mask, mask_columns


@dataclass
class Description:
    """``function`` and ``own_reservoir`` are what no table can hold."""

    tables: dict[str, Any] = field(default_factory=dict)
    function: Function | None = None
    own_reservoir: Reservoir | None = None

    def add_device(self, device: object) -> None:
        if type(device) is not NodeDevice:
            self.tables["device"] = self._table(device, DEVICES, "device")
            return
        table, system = _values(device), device.system
        # The usual kind's table is that of its own device, so a lone node goes into a list.
        if type(system) is NODES[USUAL_KIND]:
            system = NODES["parallel"]([system])  # type: ignore[call-arg]
        del table["system"]
        self.tables["device"] = self._table(system, NODES, "node") | table

    def add_reservoir(self, reservoir: Any) -> None:
        # A table would lose a subclass's methods, and has no key for a refinement.
        if type(reservoir) is DelayReservoir and reservoir.refinement is None:
            node = self._table(reservoir.node, NODES, "node") | {"tolerance": reservoir.tolerance}
            timing = {"node_time": reservoir.node_time, "window": list(reservoir.window)}
            self.tables |= {"node": node, "mask": _mask_table(reservoir.mask) | timing}
            self.tables["reservoir"] = {"seed": reservoir.seed} if reservoir.node.noise_size else {}
        elif type(reservoir) in (ChainReservoir, NVAR):
            table = self._table(reservoir, {"chain": ChainReservoir, "nvar": NVAR}, "reservoir")
            table.pop("channels", None)
            self.tables["reservoir"] = table
            if "mask" in table:
                self.tables["mask"] = _mask_table(table.pop("mask"))
        elif isinstance(reservoir, Reservoir):
            self.tables["reservoir"] = {"kind": "python", "object": type(reservoir).__name__}
            self.own_reservoir = reservoir
        else:
            raise InputError(
                f"The reservoir is {reservoir!r}. Give one such as a DelayReservoir, or any object "
                "with the methods of `Reservoir`."
            )

    def _table(self, thing: Any, kinds: Mapping[str, type], name: str) -> dict[str, Any]:
        names = {kind: one for one, kind in kinds.items()}
        if type(thing) not in names:
            known = " or ".join(kind.__name__ for kind in names)
            raise InputError(f"The {name} is a {type(thing).__name__}. Give a {known}.")
        table: dict[str, Any] = {"kind": names[type(thing)]}
        for key, value in _values(thing).items():
            if isinstance(value, FilterShape):
                table |= filter_table(value, key.removesuffix("filter"))
            elif DelaySystem in declared(thing.__class__)[key].parts:
                table[key] = [self._table(part, NODES, "node") for part in value]
            else:
                table[key] = value
        return (
            table | self._nonlinearity(table["nonlinearity"]) if "nonlinearity" in table else table
        )

    def _nonlinearity(self, given: Any) -> dict[str, Any]:
        function = as_nonlinearity(given)
        if isinstance(function, MeasuredCurve):
            shape = {"smooth": function.smooth, "hold_ends": function.hold_ends}
            return {"nonlinearity": "measured", "curve_points": function.points.tolist(), **shape}
        for name, kind in BUILT_IN.items():
            if type(function) is kind:
                return {"nonlinearity": name, **_values(function)}
        own = function.function if isinstance(function, PythonFunction) else function
        if self.function not in (None, own):
            raise InputError("The nodes have different Python functions. An experiment holds one.")
        self.function = own
        return {"nonlinearity": "function"}


def _values(thing: Any) -> dict[str, Any]:
    values = {name: getattr(thing, name) for name in declared(thing.__class__)}
    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in values.items()
        if value is not None
    }


def _mask_table(mask: Mask) -> dict[str, Any]:
    """A file's mask reads every channel at each of its lags, so other columns are zero."""
    lags = list(dict.fromkeys(lag for _, lag in mask.columns))
    columns = mask_columns(mask.channels, lags)
    weights = np.zeros((mask.nodes, len(columns)))
    np.add.at(weights.T, [columns.index(column) for column in mask.columns], mask.weights.T)
    return {
        "kind": "given",
        "lags": lags,
        "weights": weights.tolist(),
        "biases": mask.bias.tolist(),
    }
