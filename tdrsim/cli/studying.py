"""Commands that study a reservoir: capacity, compare, forecast and reproduce."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
)
from tdrsim.cli.printing import print_json, print_json_of_each, print_table
from tdrsim.progress import tell

if TYPE_CHECKING:
    from tdrsim.readout.capacity import Capacity
    from tdrsim.studies.compare import Comparison
    from tdrsim.studies.forecast import Forecast


_CURVE_LAGS = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100)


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
    from tdrsim.readout.capacity import capacity

    check_outputs({"--figure": figure}, recordings, force=force)
    results = [
        capacity(path, max_lag=max_lag, max_degree=max_degree, channel=channel)
        for path in recordings
    ]
    if figure:
        report.save_figure(report.capacity_figure(results), figure, force=force)
    if as_json:
        print_json_of_each([result.as_dict() for result in results])
    else:
        _print_capacities(results)


def _print_capacities(results: list["Capacity"]) -> None:
    columns: list[dict[str, object]] = [
        {
            "memory capacity, lags from 1": result.memory_capacity,
            "recall depth": result.recall_depth,
            **{
                f"  memory at lag {lag}": f"{result.memory_curve[lag]:.3f}"
                for lag in _CURVE_LAGS
                if lag < len(result.memory_curve)
                and (lag < 5 or result.memory_curve[lag // 2 :].max() > result.threshold)
            },
            "processing capacity": result.total,
            **{f"  at degree {degree}": value for degree, value in result.by_degree.items()},
            "states": result.features,
            "rank": result.rank,
            "effective rank": result.effective_rank,
        }
        for result in results
    ]
    names = max(columns, key=len)
    rows = [(name, *(column.get(name) for column in columns)) for name in names]
    print_table(("", *(result.name for result in results)), rows)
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
    result = compare(
        recordings, seeds=seeds, noise=noise, bits=bits, match_noise=match_noise, workers=workers
    )
    if figure:
        report.save_figure(report.comparison_figure(result), figure, force=force)
    if as_json:
        print_json(result.as_dict())
    else:
        print_comparison(result)


def print_comparison(result: "Comparison") -> None:
    def shown(entry: dict[str, Any], metric: str) -> str:
        spread = entry[f"{metric}_spread"]
        return f"{entry[metric]:.4g}" + ("" if spread is None else f" ± {spread:.2g}")

    entries = [entry.as_dict() for entry in result.entries]
    metrics = {"nmse": "NMSE"} | (
        {"error_rate": "Error rate"} if "error_rate" in entries[0] else {}
    )
    rows = [
        (
            entry["name"],
            entry["features"],
            *(shown(entry, metric) for metric in metrics),
            ", ".join(f"{name} {value:g}" for name, value in sorted(entry["gains"].items())),
        )
        for entry in entries
    ]
    print_table((f"{result.task}, {result.tested}",), [])
    print_table(("", "N", *metrics.values(), "Found on training rows"), rows)
    bits = "no rounding" if result.bits is None else f"{result.bits:.3g} bits"
    seeds = max(entry["seeds"] for entry in entries)
    print(
        f"\nRivals: mean ± standard deviation of {seeds} seed(s); noise {result.noise:.2g}, {bits}."
    )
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
    result = forecast(experiment_from(experiment, overrides), horizon=horizon, starts=starts)
    if figure:
        report.save_figure(report.forecast_figure(result), figure, force=force)
    if as_json:
        print_json(result.as_dict())
    else:
        _print_forecast(result)


def _print_forecast(result: "Forecast") -> None:
    reach = len(result.times)
    round_numbers = (digit * 10**power for power in range(7) for digit in (1, 2, 5))
    steps = [*(step for step in round_numbers if step < reach), reach]
    print_table((f"{result.task}, closed loop from {len(result.errors)} starts",), [])
    rows = [(step, result.times[step - 1], result.nrmse[step - 1]) for step in steps]
    print_table(("Steps ahead", "Time", "NRMSE"), rows)
    print(f"\nNRMSE stays below 0.5 for {result.useful_steps} of {reach} steps.")
    if growth := result.growth:
        print(
            "The error grows at a rate of {:.3g} a time unit, from t = {:g} to {:g}.".format(
                *growth
            )
        )
    else:
        print("The error is large too soon for a growth rate to be measured.")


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
    from tdrsim.output import choose_folder
    from tdrsim.report.reproductions import write_reproduction
    from tdrsim.studies.papers.reproduce import paper_name, reproduce

    folder = choose_folder(output, f"tdrsim-{paper_name(paper)}", force=force)
    result = reproduce(paper, quick=quick, workers=workers)
    write_reproduction(result, folder, force=force)
    if as_json:
        print_json({**result.as_dict(), "folder": str(folder)})
        return
    print(result.paper)
    print_table(result.columns, result.table())
    print("", *result.readings, f"\nThe figures are in {folder}.", sep="\n")
