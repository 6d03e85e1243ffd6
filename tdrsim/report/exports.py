"""A recording or a sweep as CSV, NPZ or MAT."""

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.core.errors import InputError
from tdrsim.core.limits import check_disk, check_memory
from tdrsim.core.rows import blocks, rows_at_once
from tdrsim.io.atomic import check_output, new_file
from tdrsim.io.recording.journal import pieces_in
from tdrsim.io.recording.reader import Recording, RecordingLike, opened
from tdrsim.io.tables.writer import inert, write_csv
from tdrsim.report.description import kind_of

_BYTES_PER_VALUE = {".csv": 21, ".npz": 8, ".mat": 8}
_MAX_MAT_BYTES = 2**31 - 1024


def export(source: RecordingLike, output: str | Path, *, force: bool = False) -> Path:
    """Write a recording's rows, or a sweep's points, as CSV, NPZ or MAT, by ``output``'s ending.

    >>> with np.load(td.export(td.simulate(td.init(), "run.h5"), "run.npz")) as arrays:
    ...     arrays["states"].shape
    (4200, 50)
    """
    path = Path(source)
    output = check_output(output, force=force, sources=[path])
    if (suffix := output.suffix.lower()) not in _BYTES_PER_VALUE:
        raise InputError(f"{output}: an export's name must end in .csv, .npz or .mat.")
    with new_file(output, force=force) as draft:
        if path.is_dir() and suffix == ".csv":
            _export_unfinished(path, draft)
            return output
        if kind_of(path) == "sweep":
            _export_sweep(path, draft, suffix)
            return output
        with opened(source) as recording:
            check_disk(
                output, _BYTES_PER_VALUE[suffix] * recording.states.size, "Use another disk."
            )
            if suffix == ".csv":
                write_csv(draft, _column_names(recording), _rows(recording))
            else:
                _write_arrays(draft, suffix, _arrays(recording))
    return output


def _export_unfinished(folder: Path, draft: Path) -> None:
    from tdrsim.studies.sweeps.finished import rows_in

    points = [row for piece in pieces_in(folder, "point-*") for row in rows_in(piece)]
    if not points:
        raise InputError(f"{folder} holds no finished points of a sweep.")
    names = sorted(
        {name for point in points for name in point}, key=lambda name: ("." not in name, name)
    )
    write_csv(draft, names, ([inert(point.get(name)) for name in names] for point in points))


def _export_sweep(path: Path, draft: Path, suffix: str) -> None:
    from tdrsim.studies.sweeps.results import Sweep

    sweep = Sweep(path)
    names = sweep.table.dtype.names or ()
    if suffix == ".csv":
        write_csv(draft, names, (map(inert, point.values()) for point in sweep.points))
        return
    columns = {name.replace(".", "_"): sweep.table[name] for name in names}
    text = {
        name: np.char.decode(one, "utf-8") for name, one in columns.items() if one.dtype.kind == "S"
    }
    _write_arrays(draft, suffix, columns | text)


def _column_names(recording: Recording) -> list[str]:
    def numbered(name: str, count: int) -> list[str]:
        return [f"{name}_{at + 1}" for at in range(count)]

    task = recording.task
    targets = 0 if task.targets is None else task.targets.shape[1]
    return [
        "step",
        "split",
        *numbered("input", task.inputs.shape[1]),
        *([f"target_{name}" for name in task.classes] or numbered("target", targets)),
        *numbered("state", recording.states.shape[1]),
    ]


def _rows(recording: Recording) -> Iterator[list[Any]]:
    task, (steps, features) = recording.task, recording.states.shape
    parts = [part for part in (task.inputs, task.targets, recording.states) if part is not None]
    for block in blocks(0, steps, rows_at_once(8 * features), "Exporting"):
        values = np.hstack([part[block] for part in parts]).tolist()
        for step, row in enumerate(values, block.start):
            yield [step, int(task.split[step]), *row]


def _arrays(recording: Recording) -> dict[str, Any]:
    task, mask = recording.task, recording.mask
    arrays = {
        "states": recording.states,
        "inputs": task.inputs,
        "targets": task.targets,
        "split": task.split,
        "classes": np.array(task.classes) if task.classes else None,
        "mask": mask and mask.weights,
        "mask_bias": mask and mask.bias,
        "unit": np.array(recording.unit),
        "experiment": recording.experiment and np.array(recording.experiment),
    }
    if task.sequences:
        arrays |= {f"sequence_{name}": values for name, values in vars(task.sequences).items()}
    return {name: values for name, values in arrays.items() if values is not None}


def _write_arrays(path: Path, suffix: str, arrays: Mapping[str, Any]) -> None:
    if suffix == ".npz":
        _write_npz(path, arrays)
        return
    from scipy.io import savemat

    remedy = "MATLAB's h5read opens the recording itself."
    if (size := max(values.nbytes for values in arrays.values())) > _MAX_MAT_BYTES:
        raise InputError(f"The states are more than the 2 GB that a MAT file holds. {remedy}")
    check_memory(3 * size, "A MAT file of these states", remedy)
    with path.open("wb") as file:
        savemat(file, {name: values[()] for name, values in arrays.items()}, oned_as="column")


def _write_npz(path: Path, arrays: Mapping[str, Any]) -> None:
    """As `numpy.savez`, but the states go through memory a block at a time."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                if isinstance(values, np.ndarray):
                    np.lib.format.write_array(file, values, allow_pickle=False)
                    continue
                header = {"descr": values.dtype.str, "fortran_order": False, "shape": values.shape}
                np.lib.format.write_array_header_1_0(file, header)
                for block in blocks(0, len(values), rows_at_once(values.shape[1]), "Exporting"):
                    file.write(values[block].tobytes())
