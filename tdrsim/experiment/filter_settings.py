"""The keys that choose a filter, for each parameter of a system that is one.

For the parameter ``drive_filter`` they are ``drive_filter``, ``drive_filter_order``,
``drive_quality``, ``drive_poles`` and ``drive_zeros``.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from tdrsim.core.errors import InputError
from tdrsim.core.parameters import Number, declared
from tdrsim.dynamics.filter_shapes import SHAPES, FilterShape
from tdrsim.io.settings import Listed, Word

Roots = Annotated[tuple[Number | tuple[Number, Number], ...], Listed]
"""Each is a number, or a real and an imaginary part."""

_KEYS = {"order": "filter_order"}
_OF_ROOTS = ("poles", "zeros")


def filter_places(target: Callable[..., Any]) -> list[str]:
    """What comes before "filter" in each of its parameters that is one."""
    names = (name for name, one in declared(target).items() if FilterShape in one.parts)
    return [name.removesuffix("filter") for name in names]


def filter_fields(place: str) -> dict[str, Any]:
    fields: dict[str, Any] = {f"{place}filter": Annotated[Literal[*SHAPES], Word]}
    for shape in SHAPES.values():
        for name, one in declared(shape).items():
            fields[_key(place, name)] = Roots if name in _OF_ROOTS else one.annotation
    return {key: (annotation | None, None) for key, annotation in fields.items()}


def filter_from(table: Mapping[str, Any], place: str) -> FilterShape | None:
    kind = table[f"{place}filter"] or ("poles-and-zeros" if table[f"{place}poles"] else None)
    keys = {_key(place, name): name for name in (declared(SHAPES[kind]) if kind else ())}
    for key in list(filter_fields(place))[1:]:
        if table[key] is not None and key not in keys:
            chosen = f"is {kind!r}, which does not read it" if kind else "is not given"
            raise InputError(f"{key} is given, but {place}filter {chosen}. Remove one of them.")
    if kind is None:
        return None
    given = {name: table[key] for key, name in keys.items() if table[key] is not None}
    if (first := next(iter(keys.items())))[1] not in given:
        raise InputError(f"{place}filter is {kind!r}, which needs {first[0]}.")
    for name in given.keys() & _OF_ROOTS:
        given[name] = [complex(*root) if isinstance(root, tuple) else root for root in given[name]]
    return SHAPES[kind](**given)


def filter_table(shape: FilterShape, place: str) -> dict[str, Any]:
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
