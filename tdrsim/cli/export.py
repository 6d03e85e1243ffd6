from pathlib import Path
from typing import Annotated

from typer import Argument

import tdrsim as td
from tdrsim.cli import options
from tdrsim.cli.console import print_written


def export(
    file: Annotated[Path, Argument(metavar="FILE", help="A recording or a sweep.")],
    output: Annotated[Path, options.output("The CSV, NPZ or MAT file to write.")],
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Write a recording's rows or a sweep's points for other programs."""
    print_written(td.export(file, output, force=force), as_json)
