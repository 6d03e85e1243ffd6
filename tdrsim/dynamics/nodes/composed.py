"""Systems that are made of others."""

import functools
from dataclasses import dataclass, replace
from typing import Any

from tdrsim.core.errors import InputError
from tdrsim.dynamics.system import DelaySystem, Form

MAX_PARTS = 16


@dataclass(frozen=True)
class Cascade(DelaySystem):
    """Each of the ``layers`` gets the last output of the one before for its J. All are read.

    A later layer's ``input_gain`` is thus the strength of its coupling.

    >>> times = {"response_time": 1, "delay": 33}
    >>> layer = td.DelayNode(td.MachZehnder(), **times, feedback_gain=0.8, input_gain=0.5)
    >>> td.DelayReservoir(td.Cascade([layer, layer]), td.Mask.uniform(10), node_time=2).features
    20
    """

    layers: tuple[DelaySystem, ...]

    @functools.cached_property
    def form(self) -> Form:
        return _joined(self, "layers", driving=-1)


@dataclass(frozen=True)
class Parallel(DelaySystem):
    """All the ``branches`` get the same J, and all are read.

    >>> fast, slow = (td.Equations(derivatives={"x": f"(J - x) / {T}"}, output="x") for T in (1, 9))
    >>> pair = td.Parallel([fast, slow])
    >>> td.DelayReservoir(pair, td.Mask([1]), node_time=1, window=(1, 1)).run([1]).round(3).tolist()
    [[0.632, 0.105]]
    """

    branches: tuple[DelaySystem, ...]

    @functools.cached_property
    def form(self) -> Form:
        return _joined(self, "branches", driving=None)


def _joined(whole: DelaySystem, name: str, driving: int | None) -> Form:
    parts = getattr(whole, name)
    if not isinstance(parts, list | tuple) or not all(
        isinstance(one, DelaySystem) for one in parts
    ):
        raise InputError(f"{name} is {parts!r}. Give a list of nodes.")
    vars(whole)[name] = tuple(parts)
    forms: list[Any] = [part.form for part in parts]
    if not forms or sum(len(form.output_names) for form in forms) > MAX_PARTS:
        raise InputError(f"Give from 1 to {MAX_PARTS} {name}, with {MAX_PARTS} outputs at most.")
    for number, form in enumerate(forms):
        if type(form) is not type(forms[0]):
            raise InputError(
                f"Of the {name}, 1 is a {type(parts[0]).__name__} and {number + 1} a "
                f"{type(parts[number]).__name__}, which take different solvers. Write the loop as "
                "equations too."
            )
        names = tuple(f"{number + 1}.{output}" for output in form.output_names)
        forms[number] = replace(form, output_names=names)
    joined: Form = functools.reduce(lambda first, later: first.joined(later, driving), forms)
    return joined
