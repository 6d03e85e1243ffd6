"""Commands that try many settings: sweep and tune."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from tdrsim import report
from tdrsim.cli.options import (
    AsJson,
    ExperimentFile,
    FigureFile,
    Force,
    Output,
    Overrides,
    Resume,
    Workers,
    check_outputs,
    experiment_from,
    locked_figure,
)
from tdrsim.cli.printing import print_result
from tdrsim.core.errors import InputError

Twin = Annotated[Path | None, Option(metavar="DEV", help="This device's twin, not [node].")]
Bench = Annotated[str | None, Option("--bench", metavar="BENCH", help='A bench file, or "mock".')]


def sweep(
    experiment: ExperimentFile,
    output: Output,
    over: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=START:STOP:COUNT",
            help="An axis, with both ends. Or that with :log, or KEY=A,B,C. Repeatable.",
        ),
    ] = None,
    seeds: Annotated[int, Option(help="Seeds for each point, from the experiment's on.")] = 1,
    measure: Annotated[
        Literal["score", "memory", "capacity"], Option(help="What to measure at each point.")
    ] = "score",
    device: Twin = None,
    bench: Bench = None,
    recordings: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep the bench's recordings here.")
    ] = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    resume: Resume = False,
    overrides: Overrides = None,
    figure: FigureFile = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Measure a grid of settings, simulated or on a bench."""
    from tdrsim.studies.sweeps.sweep import sweep

    check_outputs(
        {"--output": output, "--figure": figure}, [experiment], force=force, resume=resume
    )
    with locked_figure(figure):
        result = sweep(
            experiment_from(experiment, overrides, device),
            _named(over),
            output,
            seeds=seeds,
            measure=measure,
            bench=bench,
            recordings=recordings,
            workers=workers,
            scheduler=scheduler,
            resume=resume,
            force=force,
        )
        if figure:
            report.save_figure(report.sweep_figure(result), figure, force=force)
    print_result(result, as_json)


def tune(
    experiment: ExperimentFile,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The experiment to write. By default, EXP-tuned.toml."),
    ] = None,
    over: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=LOW:HIGH",
            help="Search only these keys. Or that with :log, or KEY=A,B,C. Repeatable.",
        ),
    ] = None,
    device: Twin = None,
    bench: Bench = None,
    trials: Annotated[
        int | None, Option(help="By default 240, or 100 on a bench without a twin.")
    ] = None,
    mask_steps: Annotated[
        int | None, Option(help="Steps that improve the mask's own weights. 0 leaves them.")
    ] = None,
    bench_runs: Annotated[int, Option(help="Runs that refine the twin's best.")] = 10,
    seeds: Annotated[
        int | None,
        Option(help="Seeds to test on. By default 10, 3 on a bench, or 1 for data from a file."),
    ] = None,
    workers: Workers = None,
    resume: Resume = False,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Search gains, phase, timing and mask, and write the best experiment."""
    from tdrsim.studies.tuning.tune import tune

    # Without --resume, so that a resumed search writes the file that an unbroken one does.
    command = ["tdrsim", *(word for word in sys.argv[1:] if word != "--resume")]
    result = tune(
        experiment_from(experiment, overrides, device),
        output or f"{experiment.stem}-tuned.toml",
        over=_named(over),
        bench=bench,
        trials=trials,
        mask_steps=mask_steps,
        bench_runs=bench_runs,
        seeds=seeds,
        workers=workers,
        resume=resume,
        heading=f"Found by: {shlex.join(command)}",
        force=force,
    )
    print_result(result, as_json)


def _named(options: list[str] | None) -> dict[str, str]:
    named = {}
    for option in options or []:
        key, equals, values = option.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--over {option} names no values. Write it like node.phase=-1:1:5.")
        if key in named:
            raise InputError(f"--over names {key} twice. Name each key once.")
        named[key] = values
    return named
