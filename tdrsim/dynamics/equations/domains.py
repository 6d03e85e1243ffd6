"""Why equations may have stopped giving numbers, other than by growing without bound."""

import itertools

import numpy as np

from tdrsim.dynamics.equations.model import Model
from tdrsim.dynamics.equations.terms import IN_NUMPY, INPUT, Pace, Term, evaluated, in_order

_RESTRICTED = {"sqrt": "sqrt", "log": "log", "power": "a fractional power"}
_REMEDY = "Keep its argument in range with a bias, a weaker input, abs(...) or max(..., 1e-30)."


def certain_fault(model: Model, level: float, *, at_start: bool) -> str | None:
    """An operation with no value where J is ``level``. Variables are known only ``at_start``."""
    order = in_order(itertools.chain(*model.structure))
    leaves = {Pace.PARAMETER: model.parameters}
    if at_start:
        leaves |= {Pace.VARIABLE: model.past, Pace.DELAYED: model.past}
    known = {
        term: np.float64(leaves[term.pace][term.arguments[0]])
        for term in order
        if term.operation in leaves
    }
    with np.errstate(all="ignore"):
        values = evaluated(order, {INPUT: np.float64(level), **known}, IN_NUMPY)
    term = next((term for term in order if not np.isfinite(values.get(term, 0))), None)
    if term is None:
        return None
    if term.operation == "divide" and not values[term.operands[1]]:
        return "Its equations divide by zero. Check the parameters, and the past (0 unless given)."
    if (name := _RESTRICTED.get(str(term.operation))) and values[term.operands[0]] <= 0:
        return f"In its equations, {name} is taken of {values[term.operands[0]]:.3g}. {_REMEDY}"
    return None


def possible_fault(model: Model) -> str | None:
    """The operations that the variables could take out of their domain."""
    positive: set[Term] = set()
    names = set()
    for term in in_order(itertools.chain(*model.structure)):
        if _is_never_negative(term, positive):
            positive.add(term)
        name = _RESTRICTED.get(str(term.operation))
        if name and term.pace > Pace.INPUT and term.operands[0] not in positive:
            names.add(name)
    if not names:
        return None
    return f"The cause may also be {' or '.join(sorted(names))} of a negative number. {_REMEDY}"


def _is_never_negative(term: Term, positive: set[Term]) -> bool:
    if term.pace == Pace.NUMBER:
        return bool(term.arguments[0] >= 0)
    if term.operation == "multiply" and len(set(term.operands)) == 1:
        return True
    if term.operation in ("add", "multiply", "divide"):
        return positive.issuperset(term.operands)
    if term.operation == "max":
        return not positive.isdisjoint(term.operands)
    return term.operation in ("abs", "exp", "sqrt")
