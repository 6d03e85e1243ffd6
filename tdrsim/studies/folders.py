"""A folder that one study fills."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tdrsim.io.atomic import choose_folder
from tdrsim.io.locks import locked_output


@contextmanager
def own_folder(folder: str | Path | None, usual: str = "", *, force: bool) -> Iterator[Path]:
    """`choose_folder`, held against other runs, which would also find it empty at first."""
    chosen = choose_folder(folder, usual, force=force)
    chosen.mkdir(exist_ok=True)
    # The lock lies inside, since the folder above may not be the user's to write in.
    with locked_output(chosen / "*"):
        yield chosen
