"""An experiment's tables: which class describes each, and what it declares of each key."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, get_type_hints

from tdrsim.core.errors import suggest
from tdrsim.core.parameters import Declaration
from tdrsim.dynamics.nodes.registry import USUAL_KIND
from tdrsim.experiment.mask_settings import MASKS
from tdrsim.experiment.nonlinearity_settings import NONLINEARITIES, with_nonlinearity
from tdrsim.experiment.reservoir_settings import RESERVOIRS
from tdrsim.experiment.system_settings import (
    DriveSettings,
    SamplingSettings,
    device_kinds,
    node_kinds,
)
from tdrsim.experiment.task_settings import TASKS
from tdrsim.io.settings import Settings, pick_kind, validate

# For each table that comes in kinds: the default one, and all of them.
_KINDS: dict[str, tuple[str | None, Callable[[], Mapping[str, type[Settings]]]]] = {
    "task": (None, lambda: TASKS),
    "reservoir": ("delay", lambda: RESERVOIRS),
    "mask": ("uniform", lambda: MASKS),
    "node": (USUAL_KIND, node_kinds),
    "device": (USUAL_KIND, device_kinds),
}
_PLAIN: dict[str, type[Settings]] = {"drive": DriveSettings, "sampling": SamplingSettings}
TABLES = (*_KINDS, *_PLAIN)
SELECTORS = ("kind", "nonlinearity")
"""The keys that decide which others a table has."""


def checked(name: str, table: Mapping[str, Any], source: str) -> Settings:
    chosen, settings = class_of(name, table, source)
    # None removes a key. A misspelt one stays, to be refused.
    kept = {
        key: value
        for key, value in table.items()
        if value is not None or key not in settings.model_fields
    }
    return validate(settings, {**kept, **chosen}, name, source)


def class_of(
    name: str, table: Mapping[str, Any], source: str
) -> tuple[dict[str, str], type[Settings]]:
    """The table's `SELECTORS`, as the manual spells them, and the class that they select."""
    if name in _PLAIN:
        return {}, _PLAIN[name]
    kind, settings = _kind_of(name, table, source)
    chosen = {"kind": kind}
    if field := settings.model_fields.get("nonlinearity"):
        table = table if field.is_required() else {"nonlinearity": field.default, **table}
        chosen["nonlinearity"], part = pick_kind(
            NONLINEARITIES, "nonlinearity", table, name, source
        )
        settings = with_nonlinearity(settings, part)
    return chosen, settings


def _kind_of(name: str, table: Mapping[str, Any], source: str) -> tuple[str, type[Settings]]:
    default, kinds = _KINDS[name]
    return pick_kind(
        kinds(), "kind", {"kind": default, **table} if default else table, name, source
    )


def is_whole_device(table: Mapping[str, Any], source: str) -> bool:
    """One that lacks required keys can only amend a device file."""
    fields = _kind_of("device", table, source)[1].model_fields
    return all(key in table for key in fields if fields[key].is_required())


@functools.cache
def declarations(settings: type[Settings]) -> dict[str, Declaration]:
    hints = get_type_hints(settings, include_extras=True)
    return {key: Declaration(hints[key], one.default) for key, one in settings.model_fields.items()}


def _declarations_of(name: str, key: str) -> list[Declaration]:
    """Of a key, by each kind of the table that has it."""
    kinds = _KINDS[name][1]().values() if name in _KINDS else filter(None, [_PLAIN.get(name)])
    return [declarations(kind)[key] for kind in kinds if key in kind.model_fields]


def unit_of(path: str) -> str:
    """Of a key such as "node.delay". A plain number has none, nor does an angle."""
    name, *_, key = path.split(".") if "." in path else ("", "")
    unit = next((one.unit for one in _declarations_of(name, key)), "")
    return "" if unit == "rad" else unit


def where_it_belongs(key: str) -> str:
    for name in ("task", "node", "mask", "reservoir"):
        if _declarations_of(name, key):
            return f"Did you mean {name}.{key}?"
    return suggest(key, ("seed", *TABLES))
