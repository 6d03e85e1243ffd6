"""Users' labelled sequences, from a MAT or NPZ file or from a folder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdrsim.core.checks import Floats, Integers, as_floats
from tdrsim.core.errors import InputError, suggest
from tdrsim.core.progress import track
from tdrsim.io.arrays import BINARY_SUFFIXES, open_columns
from tdrsim.io.binary.variables import Variables
from tdrsim.io.tables.statements import UNSTATED, WORKBOOK_SUFFIXES, TableFormat

_SUFFIXES = (*BINARY_SUFFIXES, *WORKBOOK_SUFFIXES, ".csv", ".tsv", ".txt", ".dat")
_USUAL_NAMES = {
    "sequences": ("sequences", "data", "inputs", "x"),
    "labels": ("labels", "label", "classes", "targets", "y"),
    "groups": ("groups", "group"),
    "lengths": ("lengths", "length"),
    "test": ("test", "is_test"),
}


@dataclass(frozen=True, eq=False)
class LabelledSequences:
    """``rows`` holds the sequences end to end."""

    rows: Floats
    lengths: Integers
    labels: NDArray[Any]
    groups: NDArray[Any] | None = None
    test: NDArray[Any] | None = None

    def as_arguments(self) -> dict[str, Any]:
        """For `from_sequences`."""
        sequences = np.split(self.rows, np.cumsum(self.lengths)[:-1])
        return {
            "sequences": sequences,
            "labels": self.labels,
            "groups": self.groups,
            "test": self.test,
        }


def read_sequences(
    path: str | Path,
    *,
    names: Mapping[str, str] | None = None,
    group_pattern: str | None = None,
    channels_first: bool | None = None,
    table_format: TableFormat = UNSTATED,
) -> LabelledSequences:
    """Labelled sequences from a MAT file, an NPZ file or a folder, for `from_sequences`.

    `docs/tasks.md` has the layouts. ``names`` maps roles, such as "labels", to variables.

    >>> np.savez("words.npz", sequences=np.ones((3, 50, 2)), labels=["yes", "no", "yes"])
    >>> td.tasks.read_sequences("words.npz", channels_first=False).lengths
    array([50, 50, 50])
    """
    path = Path(path)
    if path.is_dir():
        return _from_folder(path, group_pattern, channels_first, table_format)
    if path.exists() and path.suffix.lower() not in (".mat", ".npz"):
        raise InputError(f"{path} cannot hold sequences. Name a MAT file, an NPZ file or a folder.")
    if table_format.stated:
        raise InputError(f"{path} is not a folder of tables. Leave out {min(table_format.stated)}.")
    return _from_variables(path, Variables(path), names or {}, channels_first)


def _from_variables(
    path: Path, variables: Mapping[str, Any], names: Mapping[str, str], channels_first: bool | None
) -> LabelledSequences:
    def find(role: str, required: bool = False) -> Any:
        for wanted in [names[role]] if role in names else _USUAL_NAMES[role]:
            for name in variables:
                if name.casefold() == wanted.casefold():
                    return variables[name]
        if required or role in names:
            raise InputError(
                f"{path} has no variable {names.get(role, role)!r}. Name the one that holds the "
                f"{role} in task.{role}. {suggest(names.get(role, role), variables)}"
            )
        return None

    labels, stored, lengths = _words(find("labels", True)), find("sequences", True), find("lengths")
    if lengths is not None and isinstance(stored, np.ndarray) and stored.dtype.kind != "O":
        lengths = as_floats(f"{path}: the lengths", lengths).astype(np.int64).ravel()
    else:
        lengths = None
    if lengths is not None and len(stored) == lengths.sum() != len(lengths):
        sequences = np.split(stored, np.cumsum(lengths)[:-1])
        channels_first = False
    else:
        sequences = _one_by_one(path, stored, len(labels))
    arrays = _steps_first(path, sequences, channels_first)
    if lengths is not None:
        if len(lengths) != len(arrays) or any(lengths > [len(array) for array in arrays]):
            raise InputError(f"{path}: the lengths do not fit the sequences. Give one for each.")
        arrays = [array[:length] for array, length in zip(arrays, lengths, strict=True)]
    groups, test = (
        None if (found := find(role)) is None else _words(found) for role in ("groups", "test")
    )
    return _joined(arrays, labels, groups, test)


def _one_by_one(path: Path, stored: Any, count: int) -> list[Any]:
    """A cell array, or an array with one sequence along its first or its last axis."""
    if not isinstance(stored, list | np.ndarray) or getattr(stored, "ndim", 1) == 0:
        raise InputError(f"{path}: the sequences are not a cell array or an array of numbers.")
    if len(stored) == count:
        return list(stored)
    if isinstance(stored, np.ndarray) and stored.shape[-1] == count:
        return list(np.moveaxis(stored, -1, 0))
    raise InputError(f"{path} holds {len(stored)} sequences and {count} labels. Give one each.")


def _from_folder(
    folder: Path, pattern: str | None, channels_first: bool | None, table_format: TableFormat
) -> LabelledSequences:
    """``LABEL/FILE``, or that under ``train`` and ``test``."""
    files = sorted(
        (
            path.relative_to(folder)
            for path in folder.rglob("*")
            if path.suffix.lower() in _SUFFIXES
        ),
        key=lambda path: path.parts,
    )
    files = [file for file in files if not any(part[0] in "._~" for part in file.parts)]
    tops = {file.parts[0].lower() for file in files if len(file.parts) > 1}
    divided = tops >= {"train", "test"}
    if divided and len(tops) > 2:
        others = ", ".join(sorted(tops - {"train", "test"}))
        raise InputError(
            f"{folder} holds {others} beside train and test. Move it into one of them."
        )
    depth = 3 if divided else 2
    files = [file for file in files if len(file.parts) >= depth]
    if not files:
        raise InputError(
            f"{folder} holds no sequences. Give it a folder for each class, with one table "
            f"({', '.join(_SUFFIXES)}) for each sequence."
        )
    sequences = _tables([folder / file for file in files], table_format)
    return _joined(
        _steps_first(folder, sequences, channels_first, [str(file) for file in files]),
        np.array([file.parts[depth - 2] for file in files]),
        None if pattern is None else np.array([_group(pattern, file) for file in files]),
        np.array([file.parts[0].lower() == "test" for file in files]) if divided else None,
    )


def _tables(paths: list[Path], table_format: TableFormat) -> list[Floats]:
    """Columns go by the first file's names, if any. One of times or row numbers is dropped."""
    keys = open_columns(paths[0], None, table_format).numeric
    named = paths[0].suffix.lower() not in BINARY_SUFFIXES and all(
        isinstance(key, str) for key in keys
    )
    tables = [
        open_columns(path, None, table_format).select(keys if named else None)
        for path in track(paths, "Reading")
    ]
    if table_format.time_column is not None:
        return tables
    if len({table.shape[1] for table in tables}) > 1 or sum(map(len, tables)) < 20 + len(tables):
        return tables
    rising = np.all([(np.diff(table, axis=0) > 0).all(axis=0) for table in tables], axis=0)
    return tables if rising.all() else [table[:, ~rising] for table in tables]


def _group(pattern: str, file: Path) -> str:
    try:
        match = re.search(pattern, file.stem)
    except re.error as error:
        raise InputError(f"group_pattern is not a regular expression: {error}.") from error
    if match is None:
        raise InputError(f"group_pattern, {pattern!r}, is not found in the name of {file}.")
    return match[match.lastindex or 0]


def _steps_first(
    path: Path, sequences: list[Any], channels_first: bool | None, names: list[str] | None = None
) -> list[Floats]:
    """MATLAB puts channels first. Theirs is the axis that is equally long in every sequence."""
    names = names or [f"sequence {number + 1}" for number in range(len(sequences))]
    arrays = [as_floats(f"{path}, {name}", one) for name, one in zip(names, sequences, strict=True)]
    matrices = [array.shape for array in arrays if array.ndim == 2]
    if channels_first is None:
        channels_first = len({shape[0] for shape in matrices}) == 1 < len(set(matrices))
    # A vector among matrices is one step whose axis MATLAB has dropped.
    arrays = [
        (array.T if channels_first else array)
        if array.ndim > 1
        else array.reshape((1, -1) if matrices else (-1, 1))
        for array in arrays
    ]
    for name, array in zip(names, arrays, strict=True):
        if array.shape[1:] != arrays[0].shape[1:] or array.ndim != 2:
            raise InputError(
                f"{path}: {name} has shape {array.shape}, and {names[0]} {arrays[0].shape}. "
                "Give each as (steps, channels), with the same channels."
            )
    return arrays


def _words(values: Any) -> NDArray[Any]:
    """One number or name for each sequence; one-hot rows count as their column."""
    array = np.squeeze(np.asarray(values))
    if array.dtype.kind in "USO":
        return np.char.strip(array.astype(str)).ravel()
    return (
        array.argmax(axis=int(array.shape[0] > array.shape[1]))
        if array.ndim == 2
        else array.ravel()
    )


def _joined(arrays: list[Floats], *details: Any) -> LabelledSequences:
    return LabelledSequences(np.vstack(arrays), np.array([len(one) for one in arrays]), *details)
