from pathlib import Path
from typing import Annotated

import tdrsim as td
from tdrsim.cli import options
from tdrsim.cli.console import print_json, print_summary


def waveform(
    experiment: options.ExperimentFile,
    output: Annotated[Path, options.output("The NPY, CSV or MAT file to write.")],
    per_sequence: options.PerSequence = False,
    overrides: options.Overrides = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Write the drive in volts, with its sync marks, for any generator."""
    loaded = options.experiment_from(experiment, overrides)
    files = td.write_waveform(loaded, output, per_sequence=per_sequence, force=force)
    each = [{"file": str(path), **one.describe()} for path, one in files.items()]
    summary = each[0]
    if per_sequence:
        summary = {
            "files": len(each),
            "sample_rate": summary["sample_rate"],
            "most_points": max(one["points"] for one in each),
            "lowest_volts": min(one["lowest_volts"] for one in each),
            "highest_volts": max(one["highest_volts"] for one in each),
        }
    (print_json if as_json else print_summary)(summary)
