"""Commands for a device's twin: calibrate and advise."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tdrsim import report
from tdrsim.cli.options import (
    AsJson,
    ExperimentFile,
    FigureFile,
    Force,
    Overrides,
    Resume,
    Transcript,
    check_outputs,
    experiment_from,
    quantity,
)
from tdrsim.cli.printing import print_json, print_result
from tdrsim.core.errors import InputError


def calibrate(
    output: Annotated[Path, Option("--output", "-o", metavar="DEV", help="The device file.")],
    recordings: Annotated[
        list[Path] | None,
        Argument(metavar="[REC...]", help="In place of a bench: recordings with raw captures."),
    ] = None,
    bench: Annotated[
        str | None, Option("--bench", metavar="BENCH", help='A bench file, or "mock".')
    ] = None,
    device: Annotated[
        Path | None, Option(metavar="DEV", help="With --bench mock: the device to be found.")
    ] = None,
    delay_hint: Annotated[
        str | None, Option(metavar="TIME", help="The delay, to within a factor of 5.")
    ] = None,
    nonlinearity: Annotated[
        Literal["auto", "mach-zehnder", "measured"],
        Option(help="By default, a curve is measured if sin² does not fit."),
    ] = "auto",
    peak: Annotated[
        str | None, Option(metavar="VOLTS", help="Drive this far. By default, as far as it must.")
    ] = None,
    update: Annotated[bool, Option("--update", help="Refit what drifts, in DEV.")] = False,
    resume: Resume = False,
    transcript: Transcript = None,
    figure: FigureFile = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Measure a device, and write the device file of its twin."""
    from tdrsim.calibration.calibrate import calibrate, calibrate_from
    from tdrsim.sources.bench import MOCK, opened_bench

    if (bench is None) == (not recordings):
        raise InputError("Give either --bench, or recordings that hold raw captures.")
    if device and bench != MOCK:
        raise InputError(
            "--device is the device of --bench mock. The file to write is named by -o."
        )
    if recordings and (update or resume or peak or delay_hint or transcript):
        raise InputError(
            "Only a --bench takes --update, --resume, --peak, --delay-hint and --transcript."
        )
    check_outputs({"--figure": figure}, [output], force=force)
    sources = [*filter(None, [device, transcript])]
    check_outputs({"--output": output}, sources, force=force or update, resume=resume)
    if bench is None:
        result = calibrate_from(recordings or [], output, nonlinearity=nonlinearity, force=force)
    else:
        with opened_bench(bench, device) as file:
            result = calibrate(
                file,
                output,
                delay_hint=quantity("--delay-hint", delay_hint, "s"),
                nonlinearity=nonlinearity,
                peak=quantity("--peak", peak, "V"),
                update=update,
                resume=resume,
                transcript=transcript,
                force=force,
            )
    summary = result.as_dict()
    measurements = output.with_name(summary["measurements"])
    figure = figure or measurements.with_suffix(".png")
    report.save_figure(report.calibration_figure(result), figure, force=force)
    if as_json:
        print_json({"file": str(output), "figure": str(figure), **summary})
        return
    print(result)
    print(f"Wrote {output}, {figure}, and {summary['shots']} shots' raw data in {measurements}.")


def advise(
    experiment: ExperimentFile,
    device: Annotated[Path, Option(metavar="DEV", help="The calibrated device.")],
    nodes: Annotated[int | None, Option(help="Slots in a step. By default, the mask's.")] = None,
    delay_ratio: Annotated[
        float | None, Option(help="The delay over an input step. By default, the node's.")
    ] = None,
    sample_rate: Annotated[
        str | None, Option(metavar="RATE", help="The generator's, if it is not free to choose.")
    ] = None,
    bench: Annotated[
        Path | None, Option("--bench", metavar="BENCH", help="Keep to this file's limits.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the changed experiment.")
    ] = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Turn an experiment's [node] into a device's volts and slot time."""
    from tdrsim.calibration.identify.advice import advise
    from tdrsim.experiment.writer import save_experiment

    check_outputs({"--output": output}, [experiment, device, *filter(None, [bench])], force=force)
    advice = advise(
        experiment_from(experiment, overrides),
        device,
        nodes=nodes,
        delay_ratio=delay_ratio,
        sample_rate=quantity("--sample-rate", sample_rate, "Sa/s"),
        bench=bench,
    )
    if output:
        save_experiment(advice.experiment, output, force=force)
    print_result(advice, as_json)
