"""Commands for a real device: waveform, replay and import."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from tdrsim import report
from tdrsim.cli.options import (
    AsJson,
    ExperimentFile,
    FigureFile,
    Force,
    Output,
    Overrides,
    check_outputs,
    experiment_from,
    quantity,
)
from tdrsim.cli.printing import print_json, print_recording, print_summary
from tdrsim.core.errors import InputError
from tdrsim.io.tables.statements import TableFormat

PerSequence = Annotated[bool, Option("--per-sequence", help="One file for each sequence.")]


def _layout(metavar: str, purpose: str) -> Any:
    return Option(metavar=metavar, help=purpose, rich_help_panel="A table's layout, if unclear")


Separator = Annotated[str | None, _layout("MARK", 'Between cells: ";", tab, space and so on.')]
Decimal = Annotated[str | None, _layout("MARK", 'The decimal mark: "." or ",".')]
Header = Annotated[str | None, _layout("LINE", "The line of names, counted from 1, or none.")]
TimeColumn = Annotated[str | None, _layout("COLUMN", "The times, by name or number, or none.")]
Sheet = Annotated[str | None, _layout("NAME", "Of an XLSX workbook.")]


def _columns(purpose: str) -> Any:
    return Option(metavar="COLUMN", help=f"{purpose} Repeatable.")


def waveform(
    experiment: ExperimentFile,
    output: Annotated[Path, Option("--output", "-o", help="The NPY, CSV or MAT file to write.")],
    per_sequence: PerSequence = False,
    overrides: Overrides = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write the drive in volts, with its sync marks, for any generator."""
    from tdrsim.sources.waveform import write_waveform

    loaded = experiment_from(experiment, overrides)
    files = write_waveform(loaded, output, per_sequence=per_sequence, force=force)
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


def replay(
    experiment: ExperimentFile,
    output: Output,
    traces: Annotated[
        list[Path] | None,
        Argument(metavar="TRACE...", help="Scope files, or a recording. By default, EXP's own."),
    ] = None,
    channel: Annotated[list[str] | None, Option(help="The reservoir's, by name or number.")] = None,
    drive_channel: Annotated[
        list[str] | None, Option(help="A copy of the drive, to fix the clock.")
    ] = None,
    sample_rate: Annotated[str | None, Option(help="For a file with no time base.")] = None,
    window: Annotated[
        tuple[float, float] | None, Option(help="The part of each slot to average, as in 0.5 0.9.")
    ] = None,
    per_sequence: PerSequence = False,
    rows: Annotated[str | None, Option(metavar="FIRST:STOP", help="Use only these rows.")] = None,
    start: Annotated[str | None, Option(help="Last resort: the time of the first row.")] = None,
    start_sample: Annotated[float | None, Option(help="The same as a sample, from 0.")] = None,
    period: Annotated[str | None, Option(help="With a start: the time of one input step.")] = None,
    period_samples: Annotated[float | None, Option(help="The same in samples.")] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    time_column: TimeColumn = None,
    sheet: Sheet = None,
    overrides: Overrides = None,
    figure: FigureFile = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Align saved scope traces, and cut them into a recording."""
    from tdrsim.io.recording.reader import is_recording
    from tdrsim.sources.replay import replay

    if not traces and not is_recording(experiment):
        raise InputError("There are no traces to replay. Name them after the experiment.")
    traces = _matching(traces or [experiment])
    check_outputs({"--output": output, "--figure": figure}, [experiment, *traces], force=force)
    windows = [] if window is None else [f"mask.window={list(window)}"]
    replay(
        experiment_from(experiment, [*(overrides or []), *windows]),
        traces,
        output,
        per_sequence=per_sequence,
        force=force,
        table_format=TableFormat(separator, decimal, header, time_column, sheet),
        channel=_one_channel("--channel", channel),
        drive_channel=_one_channel("--drive-channel", drive_channel),
        sample_rate=quantity("--sample-rate", sample_rate, "Sa/s"),
        rows=_row_range(rows),
        start=quantity("--start", start, "s"),
        start_sample=start_sample,
        period=quantity("--period", period, "s"),
        period_samples=period_samples,
    )
    if figure:
        report.save_figure(report.trace_figure(output), figure, force=force)
    print_recording(output, as_json)


def _one_channel(option: str, given: list[str] | None) -> str | None:
    if given and len(set(given)) > 1:
        raise InputError(
            f"{option} names {' and '.join(given)}, but a replay takes one. "
            "Replay each channel into a recording of its own."
        )
    return given[0] if given else None


def _matching(paths: list[Path]) -> list[Path]:
    """Windows' shells leave wildcards to the program. Numbers in names are sorted as numbers."""

    def natural(path: Path) -> list[int | str]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]

    found = []
    for path in paths:
        pattern = re.sub(r"\*+", "*", path.name)
        matches = path.parent.glob(pattern) if re.search(r"[*?]", pattern) else []
        found += sorted(matches, key=natural) or [path]
    # Other shells expand them, and put 10 before 2.
    return (
        sorted(found, key=natural)
        if found == sorted(found) and len({path.parent for path in found}) == 1
        else found
    )


def _row_range(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if (ends := re.fullmatch(r"\s*(\d*):(\d+)\s*", text)) is None:
        raise InputError(
            f"--rows {text}: Give the first row and the one after the last, as in 0:4000."
        )
    return int(ends[1] or 0), int(ends[2])


def import_states(
    table: Annotated[Path, Argument(help="A text table, or an XLSX, NPY, NPZ or MAT file.")],
    output: Output,
    inputs: Annotated[
        list[str] | None, _columns("The input: a name, number, 2-5 or pattern.")
    ] = None,
    states: Annotated[list[str] | None, _columns("The states. By default, the rest.")] = None,
    targets: Annotated[list[str] | None, _columns("The targets, if there are any.")] = None,
    exclude: Annotated[list[str] | None, _columns("Not a state, though it matches.")] = None,
    target_kind: Annotated[
        str | None, Option(metavar="KIND", help="The targets are values, symbols or classes.")
    ] = None,
    horizon: Annotated[int, Option(help="Rows by which the target is ahead.")] = 0,
    washout: Annotated[int | None, Option(help="Rows to leave unused.")] = None,
    train: Annotated[int | None, Option(help="Rows to train on.")] = None,
    test: Annotated[int | None, Option(help="Rows to test on.")] = None,
    experiment: Annotated[
        Path | None, Option(help="Take inputs, targets and split from it.")
    ] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    time_column: TimeColumn = None,
    sheet: Sheet = None,
    unit: Annotated[str, Option(help="The states' unit.")] = "unknown",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Make a recording of states that are already cut."""
    from tdrsim.io.recording.contents import TargetKind
    from tdrsim.io.recording.reader import Recording
    from tdrsim.sources.imported import import_states

    import_states(
        table,
        output,
        inputs=inputs or (),
        states=states or (),
        targets=targets or (),
        exclude=exclude or (),
        target_kind=cast(TargetKind | None, target_kind and target_kind.lower()),
        horizon=horizon,
        washout=washout,
        train=train,
        test=test,
        experiment=experiment,
        table_format=TableFormat(separator, decimal, header, time_column, sheet),
        unit=unit,
        force=force,
    )
    print_recording(output, as_json)
    with Recording(output) as recording:
        for note in recording.provenance["import"].get("left_out", ()):
            print(f"Left out: {note}.", file=sys.stderr)
