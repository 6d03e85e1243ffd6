"""From saved oscilloscope traces to a recording."""

import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.alignment.aligner import MIN_CORRELATION
from tdrsim.alignment.channels import Guidance, Located, locate
from tdrsim.alignment.health import Health
from tdrsim.alignment.joins import check_alike, check_join, unsettled_rows
from tdrsim.alignment.pieces import Averager, MissingRowsError, Piece, arrange
from tdrsim.alignment.search import NoLockError
from tdrsim.core.checks import Integers, as_vector
from tdrsim.core.errors import InputError, warn
from tdrsim.core.limits import check_disk
from tdrsim.core.progress import track
from tdrsim.experiment.experiment import Experiment
from tdrsim.experiment.load import ExperimentLike, load_experiment
from tdrsim.io.atomic import check_output
from tdrsim.io.recording.contents import TEST, UNUSED, Task
from tdrsim.io.recording.reader import Recording, RecordingLike, is_recording
from tdrsim.io.recording.writer import RecordingWriter, write_recording
from tdrsim.io.scope_formats.read import read_trace
from tdrsim.io.tables.statements import UNSTATED, TableFormat
from tdrsim.signals.channel import Channel, Trace
from tdrsim.signals.pattern import Pattern
from tdrsim.signals.state_noise import noise_in_states, state_precision
from tdrsim.sources.contents import collecting_warnings, contents_of
from tdrsim.sources.recut import recut_shots, was_acquired
from tdrsim.sources.waveform import UNREAD_BY_HARDWARE, patterns_of

TraceLike = RecordingLike | Trace | Channel | np.ndarray


def replay(
    experiment: ExperimentLike,
    traces: TraceLike | Sequence[TraceLike],
    output: str | Path,
    *,
    per_sequence: bool = False,
    force: bool = False,
    table_format: TableFormat = UNSTATED,
    **guidance: Any,
) -> Path:
    """Align traces of the experiment, cut them into states, and write the recording.

    Several traces are repeats or consecutive parts, as their contents show; with ``per_sequence``
    they are one sequence each, in the order of the sequences' source. A recording stands for its
    raw captures. ``guidance`` takes the fields of `Guidance`, and is seldom needed.
    ``table_format`` states what traces in text files leave in doubt, as for `read_trace`.

    >>> small = td.load_experiment(td.init(), {"mask.nodes": 10, "task.train": 300})
    >>> run = td.acquire(small, "mock", "run.h5")
    >>> td.info(td.replay(small, run, "again.h5"))["rows"]
    {'unused': 200, 'train': 300, 'test': 1000}
    """
    experiment = load_experiment(experiment)
    experiment.refuse_unread(UNREAD_BY_HARDWARE, "a replay")
    given = [traces] if isinstance(traces, TraceLike) else list(traces)
    paths = [Path(trace) for trace in given if isinstance(trace, RecordingLike)]
    sources = [*experiment.files, *paths]
    output = check_output(output, force=force, sources=sources)
    if len(given) == len(paths) == 1 and was_acquired(paths[0]):
        return recut_shots(experiment, paths[0], output, force=force, **guidance)
    options = {**guidance, "per_sequence": per_sequence or None}
    options = {key: value for key, value in options.items() if value is not None}
    if isinstance(options.get("rows"), range):
        options["rows"] = options["rows"].start, options["rows"].stop
    options = _earlier_options(paths, options) | options
    per_sequence = options.pop("per_sequence", False)
    guide = Guidance(**options)
    with collecting_warnings() as caught:
        patterns = patterns_of(experiment, per_sequence)
        rows = _chosen_rows(experiment.task, guide, per_sequence)
        loaded = _load(given, guide, table_format)
        if per_sequence:
            task, repeats = _sequences(experiment, patterns, loaded, guide)
        else:
            task, repeats = (
                _only(experiment.task, rows),
                _run(experiment, patterns[0], loaded, guide, rows),
            )
        pieces = [piece for repeat in repeats for piece in repeat]
        healths = {piece: _examined(piece) for piece in pieces}
        unit = _common_unit(pieces)
        if per_sequence:
            check_alike(pieces)
        else:
            for earlier, later in itertools.pairwise(repeats[0]):
                if not check_join(earlier, later, healths[earlier].noise):
                    unsettled = unsettled_rows(later, int(np.argmax(experiment.task.split > 0)))
                    task = task.leaving_out(np.array(unsettled, np.int64) - rows.start)
                    warn(
                        f"{later.label} takes over with little or no overlap, and may have begun "
                        f"from rest. So rows {unsettled.start} to {unsettled.stop} are left out of "
                        "training and test. Lead each part with the last rows of the one before."
                    )
            if unsure := sorted({row for piece in pieces for row in piece.unsure_rows}):
                task = _without_unsure(task, np.array(unsure) - rows.start)
        contents = replace(
            contents_of(experiment, "replay", patterns[0].nodes, unit=unit), task=task
        )
        raw = sum(
            one.codes.nbytes
            for capture in {piece.capture for piece in pieces}
            for one in capture.kept
        )
        check_disk(output, raw + 8 * len(task.split) * contents.features, "Use another disk.")
        with write_recording(output, contents, force=force, sources=sources) as writer:
            _write_states(writer, experiment, task, repeats, healths)
            _write_captures(writer, experiment, repeats, healths, loaded)
            writer.note(
                {"replay": {"options": json.dumps(options | {"per_sequence": per_sequence})}}
            )
            writer.keep_warnings(caught)
    return output


def _without_unsure(task: Task, rows: Integers) -> Task:
    if used := np.count_nonzero(task.split[rows]):
        warn(
            f"{used} row(s) at the ends are left out of training and test. No sync mark "
            "lies beyond them, so samples could have been lost there unseen."
        )
    return task.leaving_out(rows)


def _earlier_options(paths: list[Path], newer: dict[str, Any]) -> dict[str, Any]:
    """A recording is cut again as it was aligned before. Its channels are chosen already."""
    if len(paths) != 1 or not is_recording(paths[0]):
        return {}
    with Recording(paths[0]) as recording:
        options = json.loads(recording.provenance.get("replay", {}).get("options", "{}"))
    for forms in ({"start", "start_sample"}, {"period", "period_samples"}):
        if forms & newer.keys():
            options = {key: value for key, value in options.items() if key not in forms}
    return {**options, "channel": 1, "drive_channel": 2 if options.get("drive_channel") else None}


def _load(given: list[TraceLike], guide: Guidance, table_format: TableFormat) -> list[Trace]:
    if not given:
        raise InputError("There are no traces to replay. Name one or more.")
    traces: list[Trace] = []
    seen = set()
    interval = guide.sample_rate and 1 / guide.sample_rate
    for one in track(given, "Reading"):
        if isinstance(one, Channel):
            traces.append(Trace(one.name, "channel", (one,)))
        elif isinstance(one, np.ndarray):
            channel = Channel("1", as_vector("The trace", one), interval, unit="")
            traces.append(Trace(f"array {len(traces) + 1}", "array", (channel,)))
        elif isinstance(one, Trace):
            traces.append(one)
        elif Path(one).resolve() in seen:
            raise InputError(f"{one} is named twice. A trace is no repeat of itself.")
        elif is_recording(Path(one)):
            with Recording(Path(one)) as recording:
                traces += recording.captures()
        else:
            traces.append(read_trace(Path(one), dt=interval, table_format=table_format))
        if isinstance(one, RecordingLike):
            seen.add(Path(one).resolve())
    return traces


def _chosen_rows(task: Task, guide: Guidance, per_sequence: bool) -> range:
    if guide.rows is None:
        return range(len(task.split))
    if task.sequences is not None or per_sequence:
        raise InputError("A range of rows would cut sequences apart. Leave it out.")
    if not 0 <= guide.rows[0] < guide.rows[1] <= len(task.split):
        raise InputError(
            f"Rows {guide.rows[0]} to {guide.rows[1]} are not among the experiment's 0 to "
            f"{len(task.split)}."
        )
    if TEST in task.split and TEST not in task.split[slice(*guide.rows)]:
        warn("These rows hold no test rows. To score them, lower task.train and raise task.test.")
    return range(*guide.rows)


def _only(task: Task, rows: Any) -> Task:
    rows = slice(rows.start, rows.stop) if isinstance(rows, range) else rows
    targets = None if task.targets is None else task.targets[rows]
    return replace(task, inputs=task.inputs[rows], targets=targets, split=task.split[rows])


def _run(
    experiment: Experiment, pattern: Pattern, traces: list[Trace], guide: Guidance, rows: range
) -> list[list[Piece]]:
    timing = experiment.mask_settings.node_time, experiment.mask_settings.window
    captures = [locate(trace, pattern, *timing, guide) for trace in track(traces, "Aligning")]
    try:
        return arrange(captures, rows)
    except MissingRowsError:
        if (stream := _as_one_stream(captures)) is None:
            raise
    return arrange(
        [locate(stream, pattern, *timing, replace(guide, channel=1, drive_channel=None))], rows
    )


def _as_one_stream(captures: list[Located]) -> Trace | None:
    """Files that a digitiser wrote with no gap between them lack just the rows that they split."""
    captures = sorted(captures, key=lambda capture: -capture.alignments[0].clock.start)
    channels = [capture.kept[0] for capture in captures]
    if len(captures) < 2 or len({(one.dt, one.gain, one.offset) for one in channels}) > 1:
        return None
    for earlier, later in itertools.pairwise(captures):
        first, second = earlier.alignments[-1], later.alignments[0]
        slot = second.rows.start * later.pattern.nodes
        if (
            abs(first.clock.at(slot) - len(earlier.signal) - second.clock.at(slot))
            > 0.25 * first.clock.period + 0.5
        ):
            return None
    joined = replace(channels[0], codes=np.concatenate([one.codes for one in channels]))
    return Trace(" + ".join(capture.source for capture in captures), "joined files", (joined,))


def _sequences(
    experiment: Experiment, patterns: list[Pattern], traces: list[Trace], guide: Guidance
) -> tuple[Task, list[list[Piece]]]:
    """The rests were never recorded, so the task is left without them."""
    task, mask = experiment.task, experiment.mask_settings
    assert task.sequences is not None
    if len(traces) != len(patterns):
        raise InputError(
            f"There are {len(traces)} traces for {len(patterns)} sequences. Give one each."
        )
    pieces = []
    for index in track(task.notes["sequence_order"], "Aligning"):
        try:
            capture = locate(traces[index], patterns[index], mask.node_time, mask.window, guide)
        except NoLockError as error:
            order = f"It is taken for sequence {index + 1}, by its place among the traces."
            raise NoLockError(f"{error} {order}") from error
        pieces.append(arrange([capture], range(patterns[index].steps))[0][0])
    length = task.sequences.length
    packed = replace(task.sequences, start=np.cumsum(length) - length)
    return replace(_only(task, task.split != UNUSED), sequences=packed), [pieces]


def _examined(piece: Piece) -> Health:
    health = piece.capture.health(piece.alignment)
    notes = health.warnings()
    if piece.alignment.correlation < MIN_CORRELATION:
        notes.append(
            "With the given start and period it hardly follows the masked input. Check them."
        )
    for note in notes:
        warn(f"{piece.capture.source}: {note}")
    return health


def _common_unit(pieces: list[Piece]) -> str:
    units = {piece.capture.kept[0].unit: piece.capture.source for piece in pieces}
    if len(units) > 1:
        listed = ", ".join(f"{source} in {unit!r}" for unit, source in units.items())
        raise InputError(f"The traces differ in their unit: {listed}. Save them alike.")
    return next(iter(units)) or "unknown"


def _write_states(
    writer: RecordingWriter,
    experiment: Experiment,
    task: Task,
    repeats: list[list[Piece]],
    healths: dict[Piece, Health],
) -> None:
    window, period = experiment.mask_settings.window, repeats[0][0].alignment.clock.period
    noises = [health.noise for health in healths.values() if health.noise is not None]
    noise = float(np.median(noises)) if noises else None
    in_states = noise_in_states(noise, period, window)
    averager = Averager(repeats, task.split != UNUSED, in_states)
    for states in averager.states():
        writer.append(states)
    writer.note({"agreement": {"repeats": len(repeats), "disagreement": averager.disagreement}})
    if averager.disagreement is not None:
        writer.note({"states": {"noise": averager.disagreement / math.sqrt(len(repeats))}})
    elif noise is not None:
        step = max(health.step for health in healths.values())
        writer.note(
            {"states": state_precision(writer.settled_states(), noise, step, period, window)}
        )


def _write_captures(
    writer: RecordingWriter,
    experiment: Experiment,
    repeats: list[list[Piece]],
    healths: dict[Piece, Health],
    traces: list[Trace],
) -> None:
    playings: dict[Located, list[dict[str, Any]]] = {}
    for number, repeat in enumerate(repeats):
        row = 0
        for piece in repeat:
            playings.setdefault(piece.capture, []).append(
                {
                    "rows": [row, row + len(piece.rows)],
                    "repeat": number,
                    **piece.capture.describe(piece.alignment, piece.rows),
                    **asdict(healths[piece]),
                }
            )
            row += len(piece.rows)
    drive = experiment.table("drive") if experiment.has("drive") else {}
    order = {trace: number for number, trace in enumerate(traces)}
    # In the order given, which says whose sequence each is when they are cut again.
    for capture in sorted(playings, key=lambda capture: order.get(capture.trace, 0)):
        writer.add_capture(capture.source, capture.kept, playings[capture], drive)
