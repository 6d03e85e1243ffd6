"""The measures of a point's dynamics. They train no readout, and chaos is a result like another."""

from collections.abc import Callable

import numpy as np

from tdrsim.core.checks import Floats
from tdrsim.core.errors import InputError
from tdrsim.experiment.experiment import Experiment
from tdrsim.sources.base import Source
from tdrsim.studies.dynamics.consistency import consistency, correlation
from tdrsim.studies.dynamics.diagram import TRIALS_AT_A_POINT, extrema
from tdrsim.studies.dynamics.exponent import conditional_exponent
from tdrsim.studies.dynamics.lockstep import Procedure
from tdrsim.studies.dynamics.subject import Subject
from tdrsim.studies.sweeps.finished import Row

_NEEDS = {
    "lyapunov": "two runs that differ by far less than any noise",
    "bifurcation": "the output without input or noise",
}
_CONSTANT = {
    "status": "no response",
    "message": "The states do not follow the input. Check that no gain or scale is zero.",
}


def columns_of(measure: str, experiment: Experiment, source: Source) -> list[str]:
    if measure == "consistency":
        return ["consistency"]
    if source.drifts:
        raise InputError(
            f"--measure {measure} needs {_NEEDS[measure]}, which a bench cannot give. Use "
            "--measure consistency, or calibrate the device and sweep its twin with --device alone."
        )
    if measure == "lyapunov":
        timed = ["lyapunov_per_second"] * bool(experiment.solver)
        return ["lyapunov_per_step", *timed, "lyapunov_error"]
    if not (delay := Subject(experiment).delay):
        raise InputError(
            "--measure bifurcation is of a delay node's output, and does not apply to a digital "
            "reservoir. Use --measure lyapunov or consistency."
        )
    return ["swing", *_names_of_the_ends(len(delay.node.outputs))]


def played_twice(experiment: Experiment, states: Callable[[], Floats]) -> Row:
    responses = [states()[experiment.task.split > 0] for _ in range(2)]
    found = correlation(responses, responses[0].shape[1] // experiment.mask.nodes)
    return _CONSTANT if found is None else {"consistency": found}


def _consistency(subject: Subject) -> Procedure[Row]:
    found = (yield from consistency(subject)).correlation
    return _CONSTANT if found is None else {"consistency": found}


def _lyapunov(subject: Subject) -> Procedure[Row]:
    if not (found := (yield from conditional_exponent(subject, TRIALS_AT_A_POINT))):
        return _CONSTANT
    return {
        "lyapunov_per_step": found.per_step,
        "lyapunov_per_second": found.per_second,
        "lyapunov_error": None if found.is_bound else found.error,
    }


def _bifurcation(subject: Subject) -> Procedure[Row]:
    ends = np.array([one[[0, -1]] for one in (yield from extrema(subject)) or []]).reshape(-1, 2)
    named = dict(zip(_names_of_the_ends(len(ends)), ends.ravel().tolist(), strict=True))
    return {"swing": float(np.ptp(ends, axis=1).max()), **named} if named else {}


def _names_of_the_ends(outputs: int) -> list[str]:
    numbers = [f"_{output + 1}" * (outputs > 1) for output in range(outputs)]
    return [end + number for number in numbers for end in ("least", "greatest")]


MEASURES: dict[str, Callable[[Subject], Procedure[Row]]] = {
    "consistency": _consistency,
    "lyapunov": _lyapunov,
    "bifurcation": _bifurcation,
}
