"""What is measured at each point."""

from typing import Any, Literal

from tdrsim.errors import InputError, noting_warnings
from tdrsim.models.forgetting import NOT_FORGETTING
from tdrsim.readout.capacity import DEFAULT_DEGREE, capacity_of_states
from tdrsim.readout.scoring import score_states
from tdrsim.readout.whiteness import check_white
from tdrsim.recording.contents import Task
from tdrsim.rows import Rows
from tdrsim.running.simulation import simulated_states
from tdrsim.studies.points import Outcome
from tdrsim.studies.sweeps.grid import Grid

Measure = Literal["score", "memory", "capacity"]
Row = dict[str, Any]


def columns_of(measure: Measure, task: Task) -> list[str]:
    """The first is the one to judge by. A task that cannot give them is refused."""
    if measure == "score":
        if task.targets is None:
            raise InputError(f"{task.name} has no targets to score. Use --measure memory.")
        return ["nmse", "nrmse", *["error_rate"] * (task.target_kind != "values")]
    check_white(task.inputs[task.split > 0, 0], 50)
    memory = ["memory_capacity", "recall_depth", "rank"]
    return memory if measure == "memory" else ["processing_capacity", *memory]


def measured(measure: Measure, states: Rows, task: Task) -> Row:
    if measure == "score":
        score = score_states(states, task)
        counted = {"error_rate": score.tally.error_rate} if score.tally else {}
        return {"nmse": score.nmse, "nrmse": score.nrmse, **counted}
    found = capacity_of_states(
        states, task, max_degree=1 if measure == "memory" else DEFAULT_DEGREE
    )
    return {
        "processing_capacity": found.total,
        "memory_capacity": found.memory_capacity,
        "recall_depth": found.recall_depth,
        "rank": found.rank,
    }


def simulated_point(grid: Grid, measure: Measure, index: int) -> Row:
    with noting_warnings() as notes:
        experiment = grid.at(index)
        row = measured(measure, simulated_states(experiment), experiment.task)
    return {**row, "message": " ".join(notes)} | (
        {"status": "unstable"} if NOT_FORGETTING in notes else {}
    )


def row_of(outcome: Outcome[Row]) -> Row:
    if outcome.result is not None:
        return {"status": "ok", **outcome.result}
    return {"status": "diverged" if outcome.diverged else "failed", "message": outcome.error}
