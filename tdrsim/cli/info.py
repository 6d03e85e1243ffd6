from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tdrsim as td
from tdrsim.cli import options
from tdrsim.cli.console import print_json_of_each, print_summary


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
    summaries = [td.info(path, experiment=experiment) for path in files]
    if as_json:
        print_json_of_each(summaries)
        return
    for index, summary in enumerate(summaries):
        text = summary.pop("experiment", None)
        print("\n" * bool(index), end="")
        print_summary(summary)
        if text:
            print(f"\n{text}", end="")
