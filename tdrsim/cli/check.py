import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

import tdrsim as td
from tdrsim.cli import options
from tdrsim.cli.console import print_json
from tdrsim.core.display import Table


def check(
    bench: Annotated[Path, Option("--bench", metavar="BENCH", help="A bench file.")],
    loopback: Annotated[
        bool,
        Option("--loopback", help="Also play a pattern, over a cable from generator to scope."),
    ] = False,
    transcript: options.Transcript = None,
    as_json: options.AsJson = False,
) -> None:
    """Test the links and, over a direct cable, volts and timing."""
    findings = td.check(bench, loopback=loopback, transcript=transcript)
    passed = all(finding.passed for finding in findings)
    if as_json:
        print_json({"passed": passed, "findings": [asdict(finding) for finding in findings]})
    else:
        rows = [(one.name, "ok" if one.passed else "FAILED", one.detail) for one in findings]
        print(Table((), rows).text())
    if not passed:
        kept = f"{transcript} holds" if transcript else "Run it with --transcript FILE to keep"
        sys.exit(f"Error: The check failed. {kept} the dialogue, for a report of the fault.")
