"""Finished pieces of a long job, kept so that no stop can lose them.

HDF5 does not survive a crash in mid-write. So each piece is a small file of its own, which
appears in ``OUTPUT.partial/`` by one rename.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tdrsim.errors import InputError
from tdrsim.output import check_output, new_file
from tdrsim.recording.hdf5 import Format, read_tree, write_tree

_PIECE = Format("journal", 1)
_MANIFEST = "job.json"


class Journal:
    """``job`` says what is being done, in plain values. Resuming checks that it is the same."""

    def __init__(self, output: Path, job: Mapping[str, Any], *, resume: bool, force: bool) -> None:
        self.folder = output.with_name(f"{output.name}.partial")
        self._job = json.loads(json.dumps(job))
        self.resumed = resume and (self.folder / _MANIFEST).is_file()
        check_output(output, force=force or self.resumed)
        if self.resumed:
            self._check_same_job()
        elif len(self) and not force:
            raise InputError(
                f"{self.folder} holds finished work of a run that was stopped. Continue it with "
                "--resume, or discard it with --force."
            )
        self._begun = self.resumed

    def __len__(self) -> int:
        return len(list(self.folder.glob("*.h5")))

    def get(self, name: str) -> dict[str, Any] | None:
        path = self.folder / f"{name}.h5"
        if not self._begun or not path.exists():
            return None
        with _PIECE.open(path) as file:
            return read_tree(file["piece"])

    def put(self, name: str, piece: Mapping[str, Any]) -> None:
        if not self._begun:
            # Only now, so that a run which never gets going leaves the old work alone.
            self.remove()
            self.folder.mkdir(exist_ok=True)
            with new_file(self.folder / _MANIFEST, force=True) as draft:
                draft.write_text(json.dumps(self._job, indent=1), encoding="utf-8")
            self._begun = True
        with (
            new_file(self.folder / f"{name}.h5", force=True) as draft,
            _PIECE.create(draft) as file,
        ):
            write_tree(file, {"piece": piece})

    def remove(self) -> None:
        """Delete the journal's own files, and its folder if that empties it."""
        for pattern in (_MANIFEST, "*.h5", "*.incomplete"):
            for path in self.folder.glob(pattern):
                path.unlink()
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _check_same_job(self) -> None:
        earlier = json.loads((self.folder / _MANIFEST).read_text(encoding="utf-8"))
        changed = sorted(
            key
            for key in earlier.keys() | self._job.keys()
            if earlier.get(key) != self._job.get(key)
        )
        if changed:
            raise InputError(
                f"The stopped run in {self.folder} differs from this one in its "
                f"{', '.join(changed)}. Resume it as it was, or start afresh with --force."
            )
