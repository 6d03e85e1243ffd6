from typing import Annotated

from typer import Option

import tdrsim as td
from tdrsim.cli import options
from tdrsim.cli.console import print_result


def forecast(
    experiment: options.ExperimentFile,
    horizon: Annotated[int, Option(help="Steps to run ahead on the readout's own output.")] = 100,
    starts: Annotated[int, Option(help="Test rows to start from.")] = 200,
    overrides: options.Overrides = None,
    figure: options.FigureFile = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Predict a series in closed loop, and give the error against the horizon."""
    with options.reserved_figure({"--figure": figure}, [experiment], force=force):
        result = td.forecast(
            options.experiment_from(experiment, overrides), horizon=horizon, starts=starts
        )
        if figure:
            td.report.save_figure(td.report.forecast_figure(result), figure, force=force)
    print_result(result, as_json)
