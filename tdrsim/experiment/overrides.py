"""Laying overrides over an experiment's tables, as they are written."""

import copy
import re
from collections.abc import Mapping
from typing import Any

from tdrsim.core.errors import InputError, suggest
from tdrsim.dynamics.equations.parser import nearest_name
from tdrsim.experiment.filter_settings import filter_keys, keys_read_by
from tdrsim.experiment.nonlinearity_settings import Function
from tdrsim.experiment.system_settings import DELAY_KEYS
from tdrsim.experiment.tables import PART, SELECTORS, TABLES, class_of, kind_of
from tdrsim.io.settings import OWN_NAMES, normal_word

# For these "none" is a value, which means something else than leaving the key out.
_TAKING_NONE = ("scaling", "header", "time_column")
_EQUATIONS = ("derivatives", "definitions", "output")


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
            if key.isdecimal() and name is names[-1] and isinstance(table, dict):
                _check_list(table, name, path, source)
            table[place] = copy.copy(
                table.get(place, {}) if table.__class__ is dict else table[place]
            )
            table = table[place]
            if not isinstance(table, dict | list):
                raise InputError(f"{source}: {path} is not known, since {name} is not a table.")
        if not names or isinstance(table, list):
            table[place_in(table, key, path, source)] = value
            continue
        for old in _outdated(table, path, overrides, source):
            if ".".join([*names, old]) not in overrides:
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


def _check_list(table: Mapping[str, Any], name: str, path: str, source: str) -> None:
    if not isinstance(table.get(name), list | tuple):
        lists = [key for key, value in table.items() if isinstance(value, list)]
        remedy = suggest(name, lists) if lists else "Set it as a whole."
        raise InputError(f"{source}: {path} is not known, since {name} is not a list. {remedy}")


def _outdated(
    table: Mapping[str, Any], path: str, overrides: Mapping[str, Any], source: str
) -> list[str]:
    """The keys of an old kind or filter, which would be mistakes under the new one."""
    place, _, key = path.rpartition(".")
    is_part = place.rpartition(".")[2].isdecimal()
    if place not in TABLES and not is_part:
        return []
    if key.endswith("filter"):
        prefix, kind = key.removesuffix("filter"), str(normal_word(overrides[path]))
        read = keys_read_by(kind, prefix)
        return [old for old in filter_keys(prefix) if old in table and old not in read]
    if key not in SELECTORS:
        return []
    chosen = {one: overrides[at] for one in SELECTORS if (at := f"{place}.{one}") in overrides}
    new = {name: value for name, value in {**table, **chosen}.items() if value is not None}
    known = class_of(PART if is_part else place, new, source, place)[1].model_fields
    return [old for old in table if old not in known]


def _check_used(tables: Mapping[str, Any], path: str, source: str) -> None:
    """Any name can be declared, so a misspelt one would be a new one that changes nothing."""
    *places, group, name = "", *path.split(".")
    if group not in ("parameters", "derivatives", "definitions"):
        return
    table: Any = tables
    for place in places[1:]:
        table = table[place_in(table, place, path, source)]
    if "derivatives" in table and table[group].get(name) is not None:
        others = {key: value for key, value in table[group].items() if key != name}
        texts = [{**table, group: [*others.values()]}.get(key) for key in _EQUATIONS]
        if name not in re.findall(r"\w+", repr(texts).replace("\\n", " ")):
            remedy = nearest_name(name, sorted(others))
            raise InputError(
                f"{source}: {path} is in no {'other ' * (group in _EQUATIONS)}equation. {remedy}"
            )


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
