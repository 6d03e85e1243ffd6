"""The keys that choose a filter, for each parameter of a system that is one.

For the parameter ``drive_filter`` they are ``drive_filter``, ``drive_filter_order``,
``drive_quality``, ``drive_poles``, ``drive_zeros`` and, for one that was measured,
``drive_filter_file`` and the like.
"""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from tdrsim.core.errors import InputError
from tdrsim.core.parameters import Number, declared
from tdrsim.dynamics.filter_shapes import SHAPES, FilterShape
from tdrsim.dynamics.measured_response import MeasuredResponse
from tdrsim.experiment.files import NamedArrays
from tdrsim.experiment.task_settings import Keys
from tdrsim.io.frequency_response import Unit, read_response
from tdrsim.io.settings import Listed, Word
from tdrsim.io.tables.statements import TableFormat

Roots = Annotated[tuple[Number | tuple[Number, Number], ...], Listed]
"""Each is a number, or a real and an imaginary part."""

_KEYS = {"order": "filter_order"}
_OF_ROOTS = ("poles", "zeros")
_MEASURED = "measured"
_OF_MEASURED: dict[str, Any] = {
    "filter_file": str,
    "filter_points": tuple[tuple[Number, Number], ...] | tuple[tuple[Number, Number, Number], ...],
    "filter_columns": Annotated[Keys, Field(min_length=2, max_length=3)],
    "filter_units": Annotated[tuple[Annotated[Unit, Word], ...], Listed],
}


def filter_places(target: Callable[..., Any]) -> list[str]:
    """What comes before "filter" in each of its parameters that is one."""
    names = (name for name, one in declared(target).items() if FilterShape in one.parts)
    return [name.removesuffix("filter") for name in names]


def filter_fields(place: str) -> dict[str, Any]:
    fields: dict[str, Any] = {f"{place}filter": Annotated[Literal[*SHAPES, _MEASURED], Word]}
    fields |= {place + name: annotation for name, annotation in _OF_MEASURED.items()}
    for shape in SHAPES.values():
        for name, one in declared(shape).items():
            fields[_key(place, name)] = Roots if name in _OF_ROOTS else one.annotation
    return {key: (annotation | None, None) for key, annotation in fields.items()}


@functools.cache
def filter_keys(place: str) -> list[str]:
    """Those that go with the key that names the filter."""
    return list(filter_fields(place))[1:]


def keys_read_by(kind: str | None, place: str) -> dict[str, str]:
    """Each key, and the filter's own name for it."""
    names = _OF_MEASURED if kind == _MEASURED else declared(SHAPES[kind]) if kind in SHAPES else ()
    return {_key(place, name): name for name in names}


def filter_from(
    table: Mapping[str, Any], place: str, arrays: NamedArrays, layout: TableFormat
) -> FilterShape | None:
    implied = {"poles": "poles-and-zeros", "filter_file": _MEASURED, "filter_points": _MEASURED}
    kind = table[f"{place}filter"] or next((implied[k] for k in implied if table[place + k]), None)
    keys = keys_read_by(kind, place)
    for key in filter_keys(place):
        if table[key] is not None and key not in keys:
            chosen = f"is {kind!r}, which does not read it" if kind else "is not given"
            raise InputError(f"{key} is given, but {place}filter {chosen}. Remove one of them.")
    if kind is None:
        return None
    given = {name: table[key] for key, name in keys.items() if table[key] is not None}
    if kind == _MEASURED:
        return _measured(given, place, arrays, layout)
    if (first := next(iter(keys.items())))[1] not in given:
        raise InputError(f"{place}filter is {kind!r}, which needs {first[0]}.")
    for name in given.keys() & _OF_ROOTS:
        given[name] = [complex(*root) if isinstance(root, tuple) else root for root in given[name]]
    return SHAPES[kind](**given)


def _measured(
    given: Mapping[str, Any], place: str, arrays: NamedArrays, layout: TableFormat
) -> MeasuredResponse:
    file, points, columns, units = map(given.get, _OF_MEASURED)
    if not (file or points) or (points and len(given) > 1):
        raise InputError(
            f"{place}filter is 'measured'. Give either {place}filter_file, or {place}filter_points "
            "alone: rows of Hz, linear gain and, if known, radians."
        )
    if not file:
        return MeasuredResponse(*np.array(points).T)

    def read(path: Path) -> dict[str, Any]:
        return {
            "values": read_response(path, columns, units or (), layout, prefix=place + "filter_")
        }

    copy = arrays.load(f"{place}filter_response", file, [columns, units, layout.stated], read)
    try:
        return MeasuredResponse(*copy["values"].T)
    except InputError as error:
        raise InputError(f"{place}filter_file = {file!r}: {error}") from error


def filter_table(shape: FilterShape, place: str) -> dict[str, Any]:
    if isinstance(shape, MeasuredResponse):
        return {f"{place}filter": _MEASURED, f"{place}filter_points": shape.points.tolist()}
    kind = next(name for name, one in SHAPES.items() if isinstance(shape, one))
    table: dict[str, Any] = {f"{place}filter": kind}
    for name in declared(SHAPES[kind]):
        value = getattr(shape, name)
        if name in _OF_ROOTS:
            value = [[root.real, root.imag] for root in value if root.imag >= 0]
        table[_key(place, name)] = value
    return table


def _key(place: str, name: str) -> str:
    return place + _KEYS.get(name, name)
