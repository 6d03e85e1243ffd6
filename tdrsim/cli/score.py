from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import tdrsim as td
from tdrsim.cli import options
from tdrsim.cli.console import print_results
from tdrsim.core.errors import InputError


def score(
    recordings: options.Recordings,
    penalty: Annotated[
        float | None, Option(help="The ridge penalty. By default, chosen on the training rows.")
    ] = None,
    taps: Annotated[int, Option(help="Inputs that the linear-filter baseline sees.")] = 20,
    folds: Annotated[
        int | None, Option(help="Cross-validate sequences in this many folds.")
    ] = None,
    by: Annotated[
        Literal["group", "sequence"], Option(help="What a fold keeps together.")
    ] = "group",
    readout: Annotated[Path | None, Option(help="Apply this saved readout; train none.")] = None,
    allow_mismatch: options.AllowMismatch = False,
    save_readout: Annotated[Path | None, Option(help="Save the trained readout, as HDF5.")] = None,
    figure: options.FigureFile = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
) -> None:
    """Train a readout, and score it beside a linear filter."""
    outputs = {"--save-readout": save_readout, "--figure": figure}
    if any(outputs.values()) and len(recordings) > 1:
        raise InputError("--save-readout and --figure take one recording at a time.")
    if folds and save_readout:
        raise InputError("Each fold has a readout of its own. Leave out --folds to save one.")
    options.check_outputs(outputs, [*recordings, readout], force=force)
    saved = td.Ridge.load(readout) if readout else None
    scores = [
        td.score(
            path,
            readout=saved,
            allow_mismatch=allow_mismatch,
            penalty=penalty,
            taps=taps,
            folds=folds,
            by=by,
        )
        for path in recordings
    ]
    if save_readout:
        scores[0].readout.save(save_readout, force=force)
    if figure:
        td.report.save_figure(
            td.report.overview_figure(recordings[0], scores[0]), figure, force=force
        )
    print_results(scores, as_json)
