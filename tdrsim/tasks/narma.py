"""The NARMA series."""

import math
from typing import Annotated, Any

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.compiling import kernel
from tdrsim.core.errors import InputError
from tdrsim.core.parameters import Count, Number, Parameter, check_arguments
from tdrsim.core.seeds import random_stream
from tdrsim.io.recording.contents import Task
from tdrsim.tasks.split import check_steps, from_arrays

Coefficients = tuple[Number, Number, Number, Number]

# NARMA-10 comes back from a little above 1, but never from here.
_DIVERGED = 2.0
# Steps computed past the end, so that a divergence that has only begun is caught too.
_LOOK_AHEAD = 300
_REDRAWN_STEPS = 100
_MAX_ATTEMPTS = 10


def usual_coefficients(order: int) -> Coefficients:
    """NARMA-10's, with the sum's total weight held at 0.5 above order 10, to keep it bounded."""
    return 0.3, 0.5 / max(order, 10), 1.5, 0.1


def narma(
    steps: Count,
    *,
    order: Annotated[int, Parameter(min=2, max=1000)] = 10,
    seed: int = 0,
    coefficients: Coefficients | None = None,
    tanh: bool = False,
) -> Task:
    """``y[n+1] = a y[n] + b y[n] Σ_{i<order} y[n-i] + c u[n] u[n-order+1] + d``

    u is uniform on [0, 0.5], and the state after u[n] is to give y[n+1]. Where the series would
    diverge, the inputs that led there are drawn again; the notes list those ranges of rows.
    ``tanh`` wraps the right-hand side, as some papers do. That is another task, and is named so.

    >>> td.tasks.narma(100, order=10).targets[0]  # With no past, y is d.
    array([0.1])
    """
    check_arguments(narma, locals() | {"coefficients": coefficients and tuple(coefficients)})
    check_steps(steps)
    a, b, c, d = coefficients or usual_coefficients(order)
    random = random_stream(seed, "task")
    inputs = random.uniform(0, 0.5, steps + _LOOK_AHEAD)
    outputs = np.zeros(len(inputs) + 1)
    redrawn = []
    start, furthest, attempts = 0, 0, 0
    weights = float(a), float(b), float(c), float(d)
    while (stop := _continue(inputs, outputs, start, order, weights, tanh)) < len(inputs):
        attempts = 1 if stop > furthest + 5 * _REDRAWN_STEPS else attempts + 1
        if attempts > _MAX_ATTEMPTS:
            raise InputError(
                f"NARMA-{order} with coefficients {list(weights)} diverges whatever its input. "
                "Lower the second coefficient, or set tanh."
            )
        start, furthest = max(stop - attempts * _REDRAWN_STEPS, 0), max(stop, furthest)
        inputs[start : stop + 1] = random.uniform(0, 0.5, stop + 1 - start)
        if start < steps:
            redrawn.append((start, min(stop + 1, steps)))
    return from_arrays(
        inputs[:steps],
        outputs[1 : steps + 1],
        name=f"NARMA-{order}" + (" in tanh" if tanh else ""),
        notes={"redrawn_rows": np.array(redrawn, np.int64).reshape(-1, 2)},
    )


def narma10(steps: Count, *, seed: int = 0) -> Task:
    """The usual benchmark, which has no key that could make it another."""
    return narma(steps, seed=seed)


def narma_defaults(keys: dict[str, Any]) -> dict[str, Any]:
    return {"coefficients": list(keys["coefficients"] or usual_coefficients(keys["order"]))}


@kernel
def _continue(
    inputs: Floats, outputs: Floats, start: int, order: int, weights: Coefficients, tanh: bool
) -> int:
    """Fill in the outputs after ``start``, and return the step at which they diverge, if any."""
    a, b, c, d = weights
    for step in range(start, len(inputs)):
        first = step - order + 1
        total = 0.0
        for earlier in range(max(first, 0), step + 1):
            total += outputs[earlier]
        product = inputs[step] * inputs[first] if first >= 0 else 0.0
        value = a * outputs[step] + b * outputs[step] * total + c * product + d
        outputs[step + 1] = math.tanh(value) if tanh else value
        if not abs(outputs[step + 1]) < _DIVERGED:
            return step
    return len(inputs)
