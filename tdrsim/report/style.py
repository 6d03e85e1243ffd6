"""What the figures share: colours, frames and saving."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tdrsim.errors import InputError
from tdrsim.output import new_file

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
GREY = "#8C8C8C"
_FORMATS = ("png", "svg", "pdf")


def new_figure(
    rows: int = 1, columns: int = 1, *, height: float = 3.4
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(4.8 * columns, 7), height * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def literal(text: str) -> str:
    """Users' text, kept from being typeset as mathematics."""
    return text.replace("$", r"\$")


def check_figure_name(path: str | Path) -> str:
    kind = Path(path).suffix[1:].lower()
    if kind not in _FORMATS:
        raise InputError(f"{path}: a figure's name must end in .png, .svg or .pdf.")
    return kind


def save_figure(figure: Figure, path: str | Path, *, force: bool = False) -> Path:
    """Write PNG, SVG or PDF, by the name's ending."""
    kind = check_figure_name(path)
    with new_file(path, force=force) as draft:
        figure.savefig(draft, format=kind, dpi=130)
    return Path(path)
