from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tdrsim as td
from tdrsim.cli import options
from tdrsim.cli.console import print_results


def info(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Any of tdrsim's, or scope files.")
    ],
    experiment: Annotated[
        bool, Option("--experiment", help="Also give the experiment, with every default.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Describe recordings, sweeps, calibrations or scope files."""
    print_results([td.info(path, experiment=experiment) for path in files], as_json)
