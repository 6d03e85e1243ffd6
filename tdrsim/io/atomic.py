"""Writing a file so that it appears whole or not at all, and replaces nothing unasked."""

import itertools
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tdrsim.core.errors import InputError, naming_a_full_disk
from tdrsim.io.locks import is_lock_file, locked_output


def check_output(
    path: str | Path, *, force: bool, resume: bool = False, sources: Iterable[Path] = ()
) -> Path:
    """Refuse an output that cannot be written, or that is one of the ``sources`` it is made of."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or write elsewhere.")
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Name a file to write.")
        if any(_is_or_holds(source, path) for source in sources):
            raise InputError(f"{path} is also read by this command. Write to another name.")
        if resume and not force and not path.with_name(f"{path.name}.partial").exists():
            raise InputError(f"{path} is finished, so there is nothing to resume.")
        if not force:
            raise InputError(f"{path} exists. Choose another name, or replace it with --force.")
    return path


def check_settings_name(path: Path) -> None:
    if path.suffix.lower() in (".h5", ".hdf5", ".csv", ".json", ".html"):
        raise InputError(f"{path} would be a TOML file of settings. Name it {path.stem}.toml.")


def _is_or_holds(source: Path, path: Path) -> bool:
    if source.is_dir():
        return path.suffix != ".h5" and path.resolve().is_relative_to(source.resolve())
    return source.exists() and path.samefile(source)


def choose_folder(folder: str | Path | None, usual: str, *, force: bool) -> Path:
    """The folder to fill with results. By default it is a new one: ``usual``, or that numbered."""
    if folder is None:
        names = itertools.chain([usual], (f"{usual}-{number}" for number in itertools.count(2)))
        return next(Path(name) for name in names if not Path(name).exists())
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder.")
    if folder.exists() and not all(map(is_lock_file, folder.iterdir())) and not force:
        raise InputError(f"{folder} is not empty. Choose another, or write into it with --force.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def reserved_output(
    path: str | Path, *, force: bool, resume: bool = False, sources: Iterable[Path] = ()
) -> Iterator[Path]:
    """Check an output, and keep every other run from it until the block ends."""
    with locked_output(path):
        yield check_output(path, force=force, resume=resume, sources=sources)


@contextmanager
def new_file(path: str | Path, *, force: bool, sources: Iterable[Path] = ()) -> Iterator[Path]:
    """Give a name to write to, and rename it to ``path`` only if the block ends without error."""
    with reserved_output(path, force=force, sources=sources) as path, replacing(path) as draft:
        yield draft
        check_output(path, force=force)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """`new_file` without its checks, for a name that the caller already has to itself."""
    target = path.resolve()
    draft = target.with_name(f"{target.name}.{secrets.token_hex(3)}.incomplete")
    try:
        with naming_a_full_disk(path):
            draft.touch(exist_ok=False)
            yield draft
            # Otherwise a power cut could keep the rename and lose the contents.
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()
