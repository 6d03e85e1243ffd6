"""An experiment's tables as they are written: checking one, and laying overrides over them."""

from collections.abc import Mapping
from typing import Any

from tdrsim.core.errors import InputError, suggest
from tdrsim.experiment.device_settings import DEVICES, DeviceSettings, SamplingSettings
from tdrsim.experiment.mask_settings import MASKS
from tdrsim.experiment.node_settings import NODES, DriveSettings, Function
from tdrsim.experiment.reservoir_settings import CHAINS, RESERVOIRS, ChainSettings
from tdrsim.experiment.task_settings import TASKS
from tdrsim.io.settings import Settings, normal_word, pick_kind, validate

# For each table that comes in kinds: the key that selects one, its default, and the kinds.
_KINDS: dict[str, tuple[str, str | None, Mapping[str, type[Settings]]]] = {
    "task": ("kind", None, TASKS),
    "reservoir": ("kind", "delay", RESERVOIRS),
    "mask": ("kind", "uniform", MASKS),
    "node": ("nonlinearity", None, NODES),
    "device": ("nonlinearity", None, DEVICES),
}
_PLAIN: dict[str, type[Settings]] = {"drive": DriveSettings, "sampling": SamplingSettings}
TABLES = (*_KINDS, *_PLAIN)
# For these "none" is a value, which means something else than leaving the key out.
_TAKING_NONE = ("scaling", "header", "time_column")


def checked(name: str, table: Mapping[str, Any], source: str) -> Settings:
    chosen, settings = _kind_of(name, table, source) if name in _KINDS else ({}, _PLAIN[name])
    # None removes a key. A misspelt one stays, to be refused.
    kept = {
        key: value
        for key, value in table.items()
        if value is not None or key not in settings.model_fields
    }
    return validate(settings, {**kept, **chosen}, name, source)


def is_whole_device(table: Mapping[str, Any]) -> bool:
    """One that lacks required keys can only amend a device file."""
    fields = DeviceSettings.model_fields
    return all(key in table for key in fields if fields[key].is_required())


def dotted(tables: Mapping[str, Any]) -> dict[str, Any]:
    """``{"node": {"phase": 0.3}}`` as ``{"node.phase": 0.3}``."""
    flat: dict[str, Any] = {}
    for name, table in tables.items():
        if isinstance(table, Mapping):
            flat |= {f"{name}.{key}": value for key, value in table.items()}
        else:
            flat[name] = table
    return flat


def _kind_of(
    name: str, table: Mapping[str, Any], source: str
) -> tuple[dict[str, str], type[Settings]]:
    """The keys that select the table's class, as the manual spells them, and the class."""
    selector, default, kinds = _KINDS[name]
    table = {selector: default, **table} if default else table
    kind, settings = pick_kind(kinds, selector, table, name, source)
    if not issubclass(settings, ChainSettings):
        return {selector: kind}, settings
    table = {"nonlinearity": "sigmoid", **table}
    function, chain = pick_kind(CHAINS, "nonlinearity", table, name, source)
    return {selector: kind, "nonlinearity": function}, chain


def with_overrides(
    written: Mapping[str, Any], overrides: Mapping[str, Any], source: str
) -> dict[str, Any]:
    result = {
        key: dict(value) if isinstance(value, dict) else value for key, value in written.items()
    }
    for path, value in overrides.items():
        name, _, key = path.partition(".")
        if not key:
            result[name] = value
            continue
        table = result.setdefault(name, {})
        if not isinstance(table, dict):
            raise InputError(f"{source}: {path} is not known, since {name} is not a table.")
        if name in _KINDS and key in (_KINDS[name][0], "nonlinearity"):
            # The file's keys for the old kind would be mistakes under the new one.
            known = _kind_of(name, {**table, key: value}, source)[1].model_fields
            for old in [
                old for old in table if old not in known and f"{name}.{old}" not in overrides
            ]:
                del table[old]
        says_none = isinstance(value, str) and value == "none"
        removed = value is None or (says_none and key not in _TAKING_NONE)
        if removed and key in table:
            del table[key]
        else:
            table[key] = None if removed else value
    return result


def with_function(
    written: Mapping[str, Any], function: Function, overridden: tuple[str, ...], source: str
) -> dict[str, Any]:
    name = getattr(function, "__name__", type(function).__name__)
    chain = normal_word(written["reservoir"].get("kind")) == "chain"
    table = "reservoir" if chain else "device" if "device" in written else "node"
    key = f"{table}.nonlinearity"
    if key in overridden and written[table].get("nonlinearity") != "function":
        raise InputError(f"{source}: {key} is the function {name}. Load it without the function.")
    return with_overrides(written, {key: "function", f"{table}.function": name}, source)


def where_it_belongs(key: str) -> str:
    for name in ("task", "node", "mask", "reservoir"):
        kinds = _KINDS[name][2]
        if any(key in settings.model_fields for settings in kinds.values()):
            return f"Did you mean {name}.{key}?"
    return suggest(key, ("seed", *TABLES))
