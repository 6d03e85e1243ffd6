"""One user at a time for an output or an instrument.

The operating system holds each lock, and drops it when its process ends, however that happens.
"""

import contextlib
import getpass
import hashlib
import os
import platform
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from tdrsim.core.errors import InputError, InUseError, naming_a_full_disk

# Windows lets nobody else read the byte that is locked, so the holder's name comes after it.
_LOCKED_BYTE = b"\n"
_OUTPUT_LOCK = ".tdrsim-{}.lock"


@contextlib.contextmanager
def locked_output(path: str | Path) -> Iterator[None]:
    """Refuse if another process or thread is making ``path``. One thread may nest these."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        folder = Path(path).parent
        raise InputError(f"The folder {folder} does not exist. Create it, or write elsewhere.")
    # It lies beside the output, where the other computers of a cluster see it too.
    lock_file = target.parent / _OUTPUT_LOCK.format(_digest(os.path.normcase(target.name)))
    with contextlib.ExitStack() as held:
        try:
            with naming_a_full_disk(path):
                held.enter_context(
                    _locked(lock_file, f"{path} is being written", "write to another name")
                )
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}.") from error
        yield


def is_lock_file(path: Path) -> bool:
    """A killed run leaves the file, though not the lock."""
    return path.match(_OUTPUT_LOCK.format("*"))


def locked_instrument(key: str, name: str) -> AbstractContextManager[None]:
    """Refuse if another run on this computer holds the instrument that ``key`` stands for."""
    folder = _folder_of_all_users() / "tdrsim-instruments"
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        # Every user of the computer shares the bench, and may take over a killed run's file.
        folder.chmod(0o777)
    return _locked(folder / f"{_digest(key)}.lock", f"{name} is in use", "stop that run")


def _folder_of_all_users() -> Path:
    """The temporary folder is each user's own on Windows and macOS, and each job's on a cluster."""
    shared = os.environ.get("PUBLIC", "") if os.name == "nt" else "/tmp"
    return Path(shared if os.access(shared, os.W_OK) else tempfile.gettempdir())


@contextlib.contextmanager
def _locked(lock_file: Path, state: str, remedy: str) -> Iterator[None]:
    lock = FileLock(lock_file, mode=0o666, blocking=False, is_singleton=True, on_acquired=_sign)
    try:
        lock.acquire()
    except Timeout:
        raise InUseError(
            f"{state} by {_holder(lock_file)}. Wait for it to end, or {remedy}."
        ) from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            # Removed while it is held, so that it cannot be another's by then. Windows refuses,
            # and there filelock removes it.
            with contextlib.suppress(OSError):
                lock_file.unlink()
        lock.release()


def _sign(descriptor: int) -> None:
    user = "an unnamed user"
    # Where no variable names the user, Python before 3.13 imports `pwd`, which Windows lacks.
    with contextlib.suppress(ImportError, KeyError, OSError):
        user = getpass.getuser()
    # Only the program and its command: other users can read this, and options may be private.
    command = " ".join([Path(sys.argv[0]).name, *filter(str.isalpha, sys.argv[1:2])])
    holder = (
        f"process {os.getpid()} (`{command}`) of {user} on "
        f"{platform.node()}, since {time.strftime('%Y-%m-%d %H:%M:%S')}"
    )
    os.ftruncate(descriptor, 0)
    os.write(descriptor, _LOCKED_BYTE + holder.encode(errors="replace"))


def _holder(lock_file: Path) -> str:
    """It may be just about to sign, or just have gone."""
    with contextlib.suppress(OSError), lock_file.open("rb", buffering=0) as file:
        file.seek(len(_LOCKED_BYTE))
        if signature := file.read(400):
            return signature.decode(errors="replace")
    return "another run"


def _digest(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
