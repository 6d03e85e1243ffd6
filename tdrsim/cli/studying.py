"""Commands that study a reservoir: capacity, compare, forecast and reproduce."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tdrsim import report
from tdrsim.cli.options import (
    AsJson,
    ExperimentFile,
    FigureFile,
    Force,
    Overrides,
    Recordings,
    Workers,
    check_outputs,
    experiment_from,
    locked_figure,
)
from tdrsim.cli.printing import print_json, print_json_of_each, print_result
from tdrsim.core.progress import tell


def capacity(
    recordings: Recordings,
    max_lag: Annotated[
        int | None, Option(help="The longest lag. By default, twice the number of states.")
    ] = None,
    max_degree: Annotated[int, Option(help="The highest degree; 1 gives memory alone.")] = 5,
    channel: Annotated[int | None, Option(help="Which of several inputs, from 1.")] = None,
    figure: FigureFile = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Measure memory, processing capacity and rank, on white input."""
    from tdrsim.readout.capacity import capacity, capacity_table

    check_outputs({"--figure": figure}, recordings, force=force)
    with locked_figure(figure):
        results = [
            capacity(path, max_lag=max_lag, max_degree=max_degree, channel=channel)
            for path in recordings
        ]
        if figure:
            report.save_figure(report.capacity_figure(results), figure, force=force)
    if as_json:
        print_json_of_each([result.as_dict() for result in results])
    else:
        print(capacity_table(results).text())
        for result in results:
            for note in result.notes:
                tell(f"Note: {result.name}: {note}")


def compare(
    recordings: Recordings,
    seeds: Annotated[int, Option(help="Random networks drawn for each rival.")] = 5,
    noise: Annotated[
        float, Option(help="Noise for the rivals' states, as a fraction of their variation.")
    ] = 0.0,
    bits: Annotated[float | None, Option(help="Bit depth for the rivals' states.")] = None,
    match_noise: Annotated[
        bool, Option("--match-noise", help="Take noise and bit depth from the first recording.")
    ] = False,
    workers: Workers = None,
    figure: FigureFile = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Set recordings beside digital reservoirs of the same size."""
    from tdrsim.studies.compare import compare

    check_outputs({"--figure": figure}, recordings, force=force)
    with locked_figure(figure):
        result = compare(
            recordings,
            seeds=seeds,
            noise=noise,
            bits=bits,
            match_noise=match_noise,
            workers=workers,
        )
        if figure:
            report.save_figure(report.comparison_figure(result), figure, force=force)
    print_result(result, as_json)
    for name, reason in result.left_out.items():
        tell(f"Left out: {name}. {reason}")


def forecast(
    experiment: ExperimentFile,
    horizon: Annotated[int, Option(help="Steps to run ahead on the readout's own output.")] = 100,
    starts: Annotated[int, Option(help="Test rows to start from.")] = 200,
    overrides: Overrides = None,
    figure: FigureFile = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Predict a series in closed loop, and give the error against the horizon."""
    from tdrsim.studies.forecast import forecast

    check_outputs({"--figure": figure}, [experiment], force=force)
    with locked_figure(figure):
        result = forecast(experiment_from(experiment, overrides), horizon=horizon, starts=starts)
        if figure:
            report.save_figure(report.forecast_figure(result), figure, force=force)
    print_result(result, as_json)


def reproduce(
    paper: Annotated[str, Argument(help="gutierrez or thelen.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The folder to fill. By default, a new one.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Fewer seeds and settings: seconds.")] = False,
    workers: Workers = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Measure every figure and number of a founding paper."""
    from tdrsim.report.reproductions import write_reproduction
    from tdrsim.studies.folders import own_folder
    from tdrsim.studies.papers.reproduce import paper_name, reproduce

    with own_folder(output, f"tdrsim-{paper_name(paper)}", force=force) as folder:
        result = reproduce(paper, quick=quick, workers=workers)
        write_reproduction(result, folder, force=force)
    if as_json:
        print_json({**result.as_dict(), "folder": str(folder)})
        return
    print(result, f"The figures are in {folder}.", sep="\n\n")
