"""Laying overrides over an experiment's tables, as they are written."""

import copy
import re
from collections.abc import Mapping
from typing import Any

from tdrsim.core.errors import InputError, suggest
from tdrsim.experiment.nonlinearity_settings import Function
from tdrsim.experiment.system_settings import DELAY_KEYS
from tdrsim.experiment.tables import SELECTORS, TABLES, class_of, kind_of
from tdrsim.io.settings import OWN_NAMES, normal_word

# For these "none" is a value, which means something else than leaving the key out.
_TAKING_NONE = ("scaling", "header", "time_column")


def dotted(tables: Mapping[str, Any]) -> dict[str, Any]:
    """``{"node": {"phase": 0.3}}`` as ``{"node.phase": 0.3}``."""
    flat: dict[str, Any] = {}
    for name, table in tables.items():
        if isinstance(table, Mapping):
            flat |= {f"{name}.{key}": value for key, value in dotted(table).items()}
        else:
            flat[name] = table
    return flat


def with_overrides(
    written: Mapping[str, Any], overrides: Mapping[str, Any], source: str
) -> dict[str, Any]:
    """Keys are paths. In a list the places count from 1, as in ``node.layers.1.delay``."""
    result = dict(written)
    for path, value in overrides.items():
        *names, key = path.split(".")
        table: Any = result
        for name in names:
            place = place_in(table, name, path, source)
            table[place] = copy.copy(
                table.get(place, {}) if table.__class__ is dict else table[place]
            )
            table = table[place]
            if not isinstance(table, dict | list):
                raise InputError(f"{source}: {path} is not known, since {name} is not a table.")
        if not names or isinstance(table, list):
            table[place_in(table, key, path, source)] = value
            continue
        if len(names) == 1 and names[0] in TABLES and key in SELECTORS:
            # The file's keys for the old kind would be mistakes under the new one.
            known = class_of(names[0], {**table, key: value}, source)[1].model_fields
            for old in list(table):
                if old not in known and f"{names[0]}.{old}" not in overrides:
                    del table[old]
        says_none = isinstance(value, str) and value == "none"
        removed = value is None or (says_none and key not in _TAKING_NONE)
        if removed and key in table:
            del table[key]
        else:
            table[key] = None if removed else value
        if names[0] == "node" and key in DELAY_KEYS and not removed and names[-1] not in OWN_NAMES:
            table.pop(DELAY_KEYS[key == DELAY_KEYS[0]], None)
    for path in overrides:
        _check_used(result, path, source)
    return result


def _check_used(tables: Mapping[str, Any], path: str, source: str) -> None:
    """Any name can be a parameter, so a misspelt one would be a new one that changes nothing."""
    *places, group, name = "", *path.split(".")
    if group != "parameters":
        return
    table: Any = tables
    for place in places[1:]:
        table = table[place_in(table, place, path, source)]
    if "derivatives" in table:
        texts = [table.get(key) for key in ("derivatives", "definitions", "output")]
        if name not in re.findall(r"\w+", repr(texts).replace("\\n", " ")):
            others = table[group].keys() - {name}
            raise InputError(f"{source}: {path} is in no equation. {suggest(name, sorted(others))}")


def place_in(table: Mapping[str, Any] | list[Any], name: str, path: str, source: str) -> Any:
    if not isinstance(table, list):
        return name
    if not name.isdecimal() or not 1 <= int(name) <= len(table):
        raise InputError(
            f"{source}: {path} is not known. In place of {name}, give 1 to {len(table)}."
        )
    return int(name) - 1


def with_function(
    written: Mapping[str, Any], function: Function, overridden: tuple[str, ...], source: str
) -> dict[str, Any]:
    name = getattr(function, "__name__", type(function).__name__)
    chain = normal_word(written["reservoir"].get("kind")) == "chain"
    table = "reservoir" if chain else "device" if "device" in written else "node"
    key, settings = f"{table}.nonlinearity", kind_of(table, written.get(table, {}), source)[1]
    if getattr(settings, "lists_of_nodes", ()):
        return dict(written)  # Each node within it says for itself whether it takes the function.
    if key in overridden and written[table].get("nonlinearity") != "function":
        raise InputError(f"{source}: {key} is the function {name}. Load it without the function.")
    return with_overrides(written, {key: "function", f"{table}.function": name}, source)
