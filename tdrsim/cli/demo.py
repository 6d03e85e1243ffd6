import tdrsim as td
from tdrsim.cli import options
from tdrsim.cli.console import print_result
from tdrsim.core.progress import tell


def demo(
    output: options.Folder = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Run the whole flow on shipped files, and draw the result."""
    print_result(td.run_demo(output, force=force, tell=tell), as_json)
