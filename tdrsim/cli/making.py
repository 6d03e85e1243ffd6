"""Commands that make files: demo, init and simulate."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tdrsim.cli.options import AsJson, ExperimentFile, Force, Output, Overrides, experiment_from
from tdrsim.cli.printing import print_json, print_recording, print_written
from tdrsim.core.progress import tell


def demo(
    output: Annotated[
        Path | None, Option("--output", "-o", help="The folder to fill. By default, a new one.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run the whole flow on shipped files, and draw the result."""
    from tdrsim.report.demo import run_demo

    result = run_demo(output, force=force, tell=tell)
    pictures = [str(picture) for picture in result.pictures]
    if as_json:
        print_json(
            {
                "comparison": result.comparison.as_dict(),
                "pictures": pictures,
                "report": str(result.report),
            }
        )
        return
    print(result.comparison)
    print(f"All of it is simulated, the bench too. Open {result.report} in a browser.")


def init(
    kind: Annotated[
        str, Argument(help="experiment, device, bench, or a shipped experiment by name.")
    ] = "experiment",
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file to write. By default, KIND.toml.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a commented file to start from."""
    from tdrsim.experiment.templates import init

    print_written(init(kind, output, force=force), as_json)


def simulate(
    experiment: ExperimentFile,
    output: Output,
    device: Annotated[
        Path | None, Option(metavar="DEV", help="Simulate this device under [drive], not [node].")
    ] = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run an experiment's reservoir into a recording."""
    from tdrsim.sources.simulation import simulate

    loaded = experiment_from(experiment, overrides, device)
    print_recording(simulate(loaded, output, force=force), as_json)
