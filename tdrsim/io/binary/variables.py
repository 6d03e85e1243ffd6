"""What an NPY, NPZ or MAT file holds. Each variable is read only when it is asked for."""

import io
import math
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tdrsim.core.errors import InputError, existing_file
from tdrsim.io.binary.allowance import Allowance
from tdrsim.io.binary.file import BinaryFile, BoundedReader
from tdrsim.io.binary.mat_check import HEADER, VERSION_5, MatVariable, list_variables

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Variable:
    """``shape`` is None for what is not numbers: text, a cell array or a struct."""

    read: Callable[[], Any]
    shape: Shape | None
    is_struct: bool = False

    @classmethod
    def of(cls, value: Any) -> "Variable":
        numbers = hasattr(value, "dtype") and value.dtype.kind in "biufc"
        return cls(lambda: value, value.shape if numbers else None, isinstance(value, dict))


class Variables(Mapping[str, Any]):
    """By name. An NPY file holds one, named after the file. A struct is a dictionary."""

    def __init__(self, path: Path) -> None:
        self.path = existing_file(path)
        self._allowance = Allowance(path)
        self._values: dict[str, Any] = {}
        listers = {".npy": self._list_npy, ".npz": self._list_npz, ".mat": self._list_mat}
        with self._reading():
            self.listed: dict[str, Variable] = listers[path.suffix.lower()]()

    def __getitem__(self, name: str) -> Any:
        variable = self.listed[name]
        if name not in self._values:
            with self._reading():
                self._values[name] = variable.read()
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.listed)

    def __len__(self) -> int:
        return len(self.listed)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # About MATLAB objects, which nobody asks for.
                yield
        except InputError:
            raise
        except Exception as error:
            # Each library has its own errors for damaged bytes, and many are generic.
            cause = str(error)[:200] or "it is damaged"
            if "pickle" in cause or "Python objects" in cause:
                cause = "it is not plain arrays of numbers, and pickles are never loaded"
            raise InputError(
                f"{self.path} cannot be read as {self.path.suffix[1:].upper()}: {cause}. "
                "Save it again."
            ) from error

    def _list_npy(self) -> dict[str, Variable]:
        return {self.path.stem: Variable.of(np.load(self.path, mmap_mode="r"))}

    def _list_npz(self) -> dict[str, Variable]:
        listed = {}
        with zipfile.ZipFile(self.path) as archive:
            for member in archive.infolist():
                # The other methods unpack without a bound, however little is asked for.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("it is not compressed as NumPy does it")
                if not member.filename.endswith(".npy"):
                    continue
                with archive.open(member) as file:
                    shape, dtype = _npy_header(io.BytesIO(file.read(1 << 14)))
                size = math.prod(shape) * max(dtype.itemsize, 8)
                read = partial(self._read_npz, member, size)
                listed[member.filename[:-4]] = Variable(
                    read, shape if dtype.kind in "biufc" else None
                )
        return listed

    def _read_npz(self, member: zipfile.ZipInfo, size: int) -> Any:
        self._allowance.spend(max(size, 0), member.filename[:-4])
        with zipfile.ZipFile(self.path) as archive, archive.open(member) as file:
            return np.lib.format.read_array(file)

    def _list_mat(self) -> dict[str, Variable]:
        from scipy.io.matlab import loadmat, matfile_version

        file = BinaryFile(self.path)
        if order := VERSION_5.get(file.peek(HEADER - 4, 4)):
            file.order = order
            return {
                one.name: Variable(
                    partial(self._read_mat5, one),
                    one.shape if one.holds_numbers else None,
                    one.is_struct,
                )
                for one in list_variables(file)
            }
        with BoundedReader(self.path) as stream:
            version = matfile_version(stream)[0]
            if version == 1:
                raise ValueError("its header is damaged")
            if version == 0:  # Nothing in it is compressed.
                values = loadmat(stream, simplify_cells=True)
                return {name: Variable.of(value) for name, value in values.items()}
        return self._list_mat73()

    def _read_mat5(self, variable: MatVariable) -> Any:
        from scipy.io.matlab import loadmat

        with variable.checked(self._allowance) as file:
            return loadmat(file, simplify_cells=True, variable_names=[variable.name])[variable.name]

    def _list_mat73(self) -> dict[str, Variable]:
        import h5py

        listed = {}
        with h5py.File(self.path, "r") as file:
            for name in (name for name in file if name[0] != "#"):
                item, shape = file[name], None
                group = isinstance(item, h5py.Group)
                if "MATLAB_sparse" in item.attrs:
                    shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
                elif not group and _holds_numbers(item):
                    shape = item.shape[::-1]
                read = partial(self._read_mat73, name)
                listed[name] = Variable(read, shape, group and shape is None)
        return listed

    def _read_mat73(self, name: str) -> Any:
        import h5py
        from pymatreader import read_mat

        with h5py.File(self.path, "r") as file:
            self._allowance.spend_on_hdf5(file[name])
        return read_mat(self.path, variable_names=[name])[name]


def _npy_header(file: io.BytesIO) -> tuple[Shape, np.dtype[Any]]:
    first = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _holds_numbers(dataset: Any) -> bool:
    """Text, empty arrays and objects are stored as numbers too."""
    marked = any(key in dataset.attrs for key in ("MATLAB_empty", "MATLAB_object_decode"))
    text = dataset.attrs.get("MATLAB_class") in (b"char", "char")
    return dataset.dtype.kind in "biufcV" and not marked and not text
