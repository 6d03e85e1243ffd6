"""What the figures share: colours, frames and saving."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from tdrsim.core.errors import InputError
from tdrsim.io.atomic import new_file

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
GREY = "#8C8C8C"
_MAX_CELLS = 30
_FORMATS = ("png", "svg", "pdf")


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    height: float = 3.4,
    width: float | None = None,
    widths: Sequence[float] | None = None,
    heights: Sequence[float] | None = None,
) -> tuple[Figure, list[Axes]]:
    """``height`` is a row's, in inches. ``widths`` and ``heights`` are in proportion."""
    figure = Figure(figsize=(width or max(4.8 * columns, 7), height * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, width_ratios=widths, height_ratios=heights)
    panels = list(grid.flat)
    for axes in panels:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def draw_target(axes: Axes, times: ArrayLike, values: ArrayLike) -> None:
    axes.plot(times, values, color=GREY, linewidth=3, alpha=0.6, label="target")


def legend_above(axes: Axes, columns: int) -> None:
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, frameon=False)


def draw_matrix(
    axes: Axes,
    values: NDArray[Any],
    rows: Sequence[str],
    columns: Sequence[str],
    label: str,
    pattern: str,
    limits: Sequence[float],
) -> None:
    """A heat map, with its values written in if there is room."""
    image = axes.imshow(values, aspect="auto", vmin=limits[0], vmax=limits[1])
    axes.figure.colorbar(image, ax=axes, label=label)
    if max(values.shape) > _MAX_CELLS:
        return
    axes.set_yticks(range(len(rows)), [literal(name) for name in rows])
    axes.set_xticks(range(len(columns)), [literal(name) for name in columns])
    for (row, column), value in np.ndenumerate(values):
        colour = "black" if value > (limits[0] + limits[1]) / 2 else "white"
        axes.text(
            column, row, pattern.format(value), ha="center", va="center", color=colour, size=8
        )


def literal(text: str) -> str:
    """Users' text, kept from being typeset as mathematics."""
    return text.replace("$", r"\$")


def with_unit(name: str, unit: str) -> str:
    return literal(name if unit in ("1", "unknown") else f"{name} ({unit})")


def time_unit(span: float) -> tuple[float, str]:
    """The unit in which a span of seconds is a handy number, and its name."""
    units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
    return next((unit for unit in units if span >= 3 * unit[0]), (1e-12, "ps"))


def check_figure_name(path: str | Path) -> str:
    kind = Path(path).suffix[1:].lower()
    if kind not in _FORMATS:
        raise InputError(f"{path}: a figure's name must end in .png, .svg or .pdf.")
    return kind


def save_figure(figure: Figure, path: str | Path, *, force: bool = False) -> Path:
    """Write a Matplotlib figure as PNG, SVG or PDF, by the name's ending.

    >>> figure = td.report.states_figure(td.simulate(td.init(), "run.h5"))
    >>> td.report.save_figure(figure, "states.png").read_bytes()[1:4]
    b'PNG'
    """
    kind = check_figure_name(path)
    with new_file(path, force=force) as draft:
        figure.savefig(draft, format=kind, dpi=130)
    return Path(path)
