"""The folders that ship with tdrsim: `data`, `calibration` and `drivers`."""

from pathlib import Path


def bundled(*parts: str) -> Path:
    """A shipped file, from the installed wheel or else from the checkout."""
    package = Path(__file__).parents[1]
    installed = package / "_bundled"
    return (installed if installed.is_dir() else package.parent).joinpath(*parts)
