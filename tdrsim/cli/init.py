from pathlib import Path
from typing import Annotated

from typer import Argument

import tdrsim as td
from tdrsim.cli import options
from tdrsim.cli.console import print_written


def init(
    kind: Annotated[
        str, Argument(help="experiment, device, bench, or a shipped experiment by name.")
    ] = "experiment",
    output: Annotated[
        Path | None, options.output("The file to write. By default, KIND.toml.")
    ] = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Write a commented file to start from."""
    print_written(td.init(kind, output, force=force), as_json)
