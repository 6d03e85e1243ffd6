"""Commands that read recordings: info, score, predict, report and export."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tdrsim.cli.options import AsJson, FigureFile, Force, Output, Recordings, check_outputs
from tdrsim.cli.printing import print_json_of_each, print_summary, print_written
from tdrsim.core.errors import InputError

AllowMismatch = Annotated[
    bool,
    Option("--allow-mismatch", help="Apply the saved readout even to states that it cannot fit."),
]


def info(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Any of tdrsim's, or scope files.")
    ],
    experiment: Annotated[
        bool, Option("--experiment", help="Also give the experiment, with every default.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Describe recordings, sweeps, calibrations or scope files."""
    from tdrsim.report.description import info

    summaries = [info(path, experiment=experiment) for path in files]
    if as_json:
        print_json_of_each(summaries)
        return
    for index, summary in enumerate(summaries):
        text = summary.pop("experiment", None)
        print("\n" * bool(index), end="")
        print_summary(summary)
        if text:
            print(f"\n{text}", end="")


def score(
    recordings: Recordings,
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
    allow_mismatch: AllowMismatch = False,
    save_readout: Annotated[Path | None, Option(help="Save the trained readout, as HDF5.")] = None,
    figure: FigureFile = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Train a readout, and score it beside a linear filter."""
    from tdrsim.readout.ridge import Ridge
    from tdrsim.studies.score import score

    outputs = {"--save-readout": save_readout, "--figure": figure}
    if any(outputs.values()) and len(recordings) > 1:
        raise InputError("--save-readout and --figure take one recording at a time.")
    if folds and save_readout:
        raise InputError("Each fold has a readout of its own. Leave out --folds to save one.")
    check_outputs(outputs, [*recordings, *filter(None, [readout])], force=force)
    saved = Ridge.load(readout) if readout else None
    scores = [
        score(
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
        from tdrsim.report import overview_figure, save_figure

        save_figure(overview_figure(recordings[0], scores[0]), figure, force=force)
    if as_json:
        print_json_of_each([result.as_dict() for result in scores])
    else:
        print(*scores, sep="\n\n")


def predict(
    recording: Annotated[Path, Argument(metavar="REC", help="A recording. It needs no targets.")],
    readout: Annotated[Path, Option(help="A readout from `score --save-readout`.")],
    output: Output,
    allow_mismatch: AllowMismatch = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a saved readout's output for every row, as CSV."""
    from tdrsim.readout.transfer import predict, write_predictions

    check_outputs({"--output": output}, [recording, readout], force=force)
    predicted = predict(recording, readout, allow_mismatch=allow_mismatch)
    write_predictions(predicted, output, force=force)
    print_written(output, as_json)


def report(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Recordings, sweeps or calibrations.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The HTML page to write.")],
    rivals: Annotated[
        bool | None,
        Option(help="Compare with digital reservoirs. By default, if that takes seconds."),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write one HTML page, which opens offline."""
    from tdrsim.report.page import write_report

    print_written(write_report(files, output, rivals=rivals, force=force), as_json)


def export(
    file: Annotated[Path, Argument(metavar="FILE", help="A recording or a sweep.")],
    output: Annotated[Path, Option("--output", "-o", help="The CSV, NPZ or MAT file to write.")],
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a recording's rows or a sweep's points for other programs."""
    from tdrsim.report.exports import export

    print_written(export(file, output, force=force), as_json)
