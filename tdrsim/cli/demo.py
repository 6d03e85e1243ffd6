import tdrsim as td
from tdrsim.cli import options
from tdrsim.cli.console import print_json
from tdrsim.core.progress import tell


def demo(
    output: options.Folder = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Run the whole flow on shipped files, and draw the result."""
    result = td.run_demo(output, force=force, tell=tell)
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
