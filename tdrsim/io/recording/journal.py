"""Finished pieces of a long job, kept so that no stop can lose them.

HDF5 does not survive a crash in mid-write. So each piece is a small file of its own, which
appears in ``OUTPUT.partial/`` by one rename.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tdrsim.core.errors import InputError, TdrsimError, naming_a_full_disk
from tdrsim.io.atomic import replacing
from tdrsim.io.recording.hdf5 import Format, read_tree, write_tree

_PIECE = Format("journal", 1)
_MANIFEST, _SUFFIX = "job.json", ".piece.h5"
_AFRESH = "start afresh with --force and no --resume"


def digest(*arrays: ArrayLike) -> str:
    """For a job to name arrays by."""
    return hashlib.sha256(b"".join(np.asarray(array).tobytes() for array in arrays)).hexdigest()


def pieces_in(folder: Path, pattern: str) -> Iterator[dict[str, Any]]:
    """A journal's pieces, to look at while its job is unfinished."""
    for path in sorted(
        folder.glob(pattern + _SUFFIX), key=lambda path: (len(path.name), path.name)
    ):
        yield _read(path)


def _read(path: Path) -> dict[str, Any]:
    try:
        with _PIECE.open(path) as file:
            return read_tree(file["piece"])
    except InputError as error:
        raise InputError(f"{error} Delete it, and that piece is made again.") from error


class Journal:
    """``job`` says what is being done, in plain values. Resuming checks that it is the same.

    Its user holds `locked_output` for as long as it is open.
    """

    def __init__(self, output: Path, job: Mapping[str, Any], *, resume: bool, force: bool) -> None:
        self.folder = output.with_name(f"{output.name}.partial")
        self._job = json.loads(json.dumps(job))
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is in the way. Move it, or write to another name.")
        stopped = (self.folder / _MANIFEST).is_file() and self._holds_work()
        self._begun = resume and stopped
        if self._begun:
            self._check_same_job()
        elif stopped and not force:
            raise InputError(
                f"{self.folder} holds finished work of a run that was stopped. Continue it with "
                "--resume, or discard it with --force."
            )

    @property
    def resumed(self) -> bool:
        return self._begun

    @property
    def size(self) -> int:
        """The bytes on disk that this run has no need to write again, or will free."""
        return sum(path.stat().st_size for path in self.folder.glob(f"*{_SUFFIX}"))

    def __contains__(self, name: str) -> bool:
        return self._begun and self._path(name).exists()

    def get(self, name: str) -> dict[str, Any] | None:
        return _read(self._path(name)) if name in self else None

    def put(self, name: str, piece: Mapping[str, Any]) -> None:
        if not self._begun:
            # Only now, so that a run which never gets going leaves the old work alone.
            self.remove()
            with naming_a_full_disk(self.folder):
                self.folder.mkdir(exist_ok=True)
            with replacing(self.folder / _MANIFEST) as draft:
                draft.write_text(json.dumps(self._job, indent=1), encoding="utf-8")
            self._begun = True
        with replacing(self._path(name)) as draft, _PIECE.create(draft) as file:
            write_tree(file, {"piece": piece})

    def remove(self) -> None:
        """Delete the journal's own files, and its folder if that empties it."""
        for pattern in (_MANIFEST, f"*{_SUFFIX}"):
            for path in [*self.folder.glob(pattern), *self.folder.glob(f"{pattern}.*.incomplete")]:
                path.unlink()
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()
        self._begun = False

    @contextmanager
    def mentioning_resume(self, pieces: str) -> Iterator[None]:
        try:
            yield
        except TdrsimError as error:
            if self._begun and self._holds_work():
                error.args = (
                    f"{error} The finished {pieces} are kept: --resume continues from them.",
                )
            raise

    def refuse_changes(self, earlier: Mapping[str, Any], now: Mapping[str, Any]) -> None:
        if changed := sorted(key for key in {*earlier, *now} if earlier.get(key) != now.get(key)):
            raise InputError(
                f"The stopped run in {self.folder} differs from this one in its "
                f"{', '.join(changed)}. Resume it as it was, or {_AFRESH}."
            )

    def _holds_work(self) -> bool:
        return any(self.folder.glob(f"*{_SUFFIX}"))

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}{_SUFFIX}"

    def _check_same_job(self) -> None:
        try:
            earlier = dict(json.loads((self.folder / _MANIFEST).read_bytes()))
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.folder / _MANIFEST} is damaged, so {_AFRESH}.") from error
        self.refuse_changes(earlier, self._job)
