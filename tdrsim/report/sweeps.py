"""Figures of a sweep."""

import math
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import CenteredNorm, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import NDArray

from tdrsim.core.checks import Floats, Integers
from tdrsim.experiment.tables import unit_of
from tdrsim.experiment.writer import shown
from tdrsim.report.style import COLOURS, GREY, literal, new_figure, time_unit, with_unit
from tdrsim.studies.sweeps.results import Sweep

_MARKS: dict[str, dict[str, Any]] = {
    "unstable": {"label": "unstable", "marker": "x", "color": COLOURS[1], "markersize": 9},
    "no response": {"label": "no response", "marker": "s", "color": COLOURS[4]},
    "best": {
        "label": "best on validation rows",
        "marker": "*",
        "color": "white",
        "markeredgecolor": "black",
        "markersize": 13,
    },
}
_LABELS = {
    "lyapunov_per_step": "Lyapunov exponent\n(1/input step)",
    "lyapunov_per_second": "Lyapunov exponent (1/s)",
    "lyapunov_error": "Standard error (1/input step)",
    "swing": "Undriven swing",
}
_SIGNED = ("lyapunov_per_step", "lyapunov_per_second")
_MAX_LINES, _FEW_DECADES = 6, 3.1


def sweep_figure(sweep: Sweep | str | Path, measure: str | None = None) -> Figure:
    """A line for one axis. For more, a map of the first two, at the best of the others.

    Under a map is a line for each axis, through the best point. A readout's best is chosen on
    validation rows; a sweep that has no best shows medians instead. A bench's drift comes last.

    >>> found = td.sweep(td.init(), {"node.phase": [-1.5, -1.0]}, "map.h5", workers=1)
    >>> td.report.sweep_figure(found).axes[0].get_xlabel()
    'node.phase (rad)'
    """
    sweep = sweep if isinstance(sweep, Sweep) else Sweep(sweep)
    measure = measure or sweep.measures[0]
    label = _label_of(sweep, measure)
    keys = [key for key, values in sweep.axes.items() if len(values) > 1][:_MAX_LINES]
    mapped, references = len(keys) > 1, sweep.references
    ranged = measure == "swing" and len(keys) == 1
    heights = [2] * mapped + [1] * (max(len(keys), 1) + bool(references) + ranged)
    figure, panels = new_figure(len(heights), height=2.9, width=8, heights=heights)
    if mapped:
        _draw_map(panels[0], sweep, keys[:2], measure, label)
        if len(keys) > 2:
            title = "At the best of" if sweep.best else "The median over"
            panels[0].set_title(f"{title} the other keys", loc="left")
        title = "Through the best point" if sweep.best else "Medians over the other keys"
        panels[1].set_title(title, loc="left")
    for axes, key in zip(panels[mapped:], keys, strict=False):
        _draw_line(axes, sweep, key, measure, label)
    if not keys:
        seeds, values = sweep.table["seed"], sweep.values(measure).ravel()
        panels[0].plot(seeds, values, "o")
        _mark(panels[0], seeds, values, sweep.table["status"].astype(str))
        panels[0].set(xlabel="Seed", ylabel=label)
    if ranged:
        _draw_range(panels[1], sweep, keys[0])
    _add_legend(figure, panels, sweep.criterion == sweep.measures[0])
    if references:
        turns, values = np.array([(one["turn"], one[measure]) for one in references], float).T
        panels[-1].plot(turns, values, marker="o", color=COLOURS[1])
        panels[-1].set(xlabel="Points played", ylabel=label, title="Drift of the reference point")
    figure.suptitle(literal(f"{sweep.task} ({sweep.source})"))
    return figure


def _label_of(sweep: Sweep, measure: str) -> str:
    label = _LABELS.get(measure) or measure.replace("_", " ").capitalize()
    label = re.sub("nr?mse", lambda name: name[0].upper(), label, flags=re.IGNORECASE)
    in_volts = sweep.measures[0] == "swing" and sweep.source != "simulation"
    return with_unit(label, "V" if in_volts else "1")


def _draw_range(axes: Axes, sweep: Sweep, key: str) -> None:
    """Each undriven output's least and greatest."""
    places = place_values(axes, "x", key, sweep.axes[key])
    ends = [sweep.medians(name).ravel() for name in sweep.measures[1:]]
    for output, (least, greatest) in enumerate(zip(ends[::2], ends[1::2], strict=True)):
        colour, name = COLOURS[output % len(COLOURS)], f"output {output + 1}" * (len(ends) > 2)
        axes.fill_between(places, least, greatest, color=colour, alpha=0.2, linewidth=0)
        axes.plot(places, least, ".-", color=colour, label=name)
        axes.plot(places, greatest, ".-", color=colour)
    axes.set_ylabel(_label_of(sweep, "least_and_greatest"))
    plain_ticks(axes.xaxis)


def _along(sweep: Sweep, keys: list[str]) -> Integers:
    """Every combination's index, with a dimension for each of ``keys`` and one for the rest."""
    shape = [len(values) for values in sweep.axes.values()]
    places = [list(sweep.axes).index(key) for key in keys]
    indices = np.moveaxis(np.arange(math.prod(shape)).reshape(shape), places, range(len(keys)))
    return indices.reshape(*indices.shape[: len(keys)], -1)


def _summary(sweep: Sweep, measure: str, indices: Integers) -> tuple[Floats, NDArray[np.str_]]:
    """The median over the last dimension of ``indices``, and the status if it is all of theirs."""
    statuses = sweep.statuses().ravel()[indices]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        medians = np.nanmedian(sweep.medians(measure).ravel()[indices], axis=-1)
    return medians, np.where((statuses == statuses[..., :1]).all(axis=-1), statuses[..., 0], "")


def _draw_line(axes: Axes, sweep: Sweep, key: str, measure: str, label: str) -> None:
    indices, best = _along(sweep, [key]), sweep.order[0][:1]
    if len(best):
        indices = indices[:, (indices == best).any(axis=0)]
    places = place_values(axes, "x", key, sweep.axes[key])
    values = sweep.values(measure).reshape(-1, sweep.seeds)[indices].reshape(len(places), -1)
    medians, statuses = _summary(sweep, measure, indices)
    if measure in _SIGNED:
        axes.axhline(0, color=GREY, linewidth=0.8)
    if values.shape[1] > 1:
        axes.plot(places, values, ".", color=GREY, markersize=3)
    axes.plot(places, medians, marker="o", markersize=4, color=COLOURS[0])
    axes.set(ylabel=label, yscale="log" if _spans_decades(values) else "linear")
    _mark(axes, places, medians, np.where(np.isin(indices[:, 0], best), "best", statuses))
    plain_ticks(axes.xaxis, axes.yaxis)


def _draw_map(axes: Axes, sweep: Sweep, keys: list[str], measure: str, label: str) -> None:
    indices, best = _along(sweep, keys), sweep.order[0][:1]
    if len(best):
        ranks = np.concatenate(sweep.order).argsort()[indices]
        indices = np.take_along_axis(indices, ranks.argmin(axis=-1, keepdims=True), axis=-1)
    values, statuses = _summary(sweep, measure, indices)
    places = [
        place_values(axes, side, key, sweep.axes[key]) for side, key in zip("xy", keys, strict=True)
    ]
    colours: dict[str, Any] = {"norm": LogNorm() if _spans_decades(values) else Normalize()}
    if measure in _SIGNED:
        colours = {"norm": CenteredNorm(), "cmap": "RdBu_r"}
    mesh = axes.pcolormesh(
        *map(_edges, places, (axes.get_xscale(), axes.get_yscale())),
        np.ma.masked_invalid(values).T,
        rasterized=True,
        **colours,
    )
    bar = axes.figure.colorbar(mesh, ax=axes, label=label, pad=0.02)
    plain_ticks(axes.xaxis, axes.yaxis, bar.ax.yaxis)
    across, up = np.meshgrid(*places, indexing="ij")
    _mark(axes, across, up, np.where(np.isin(indices[..., 0], best), "best", statuses))


def _mark(axes: Axes, across: Floats, up: Floats, statuses: NDArray[np.str_]) -> None:
    for status, style in _MARKS.items():
        marked, known = statuses == status, np.isfinite(up)
        if (chosen := marked & known).any():
            axes.plot(across[chosen], up[chosen], linestyle="", **style)
        if len(blank := across[marked & ~known]):
            # A point without a result is marked by the lower edge.
            edge, heights = axes.get_xaxis_transform(), np.full(len(blank), 0.04)
            axes.plot(blank, heights, linestyle="", transform=edge, **style)


def _add_legend(figure: Figure, panels: list[Axes], unvalidated: bool) -> None:
    marks = {
        label.removesuffix(" on validation rows" * unvalidated): handle
        for axes in panels
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if marks:
        figure.legend(marks.values(), marks, loc="outside lower center", ncols=3, frameon=False)


def place_values(axes: Axes, side: str, key: str, values: list[Any]) -> Floats:
    """Where the values lie along one side, which is labelled and scaled for them."""
    axis = axes.xaxis if side == "x" else axes.yaxis
    numbers = all(type(value) in (int, float) for value in values)
    if not numbers or not (all(np.diff(values) > 0) or all(np.diff(values) < 0)):
        axis.set_ticks(
            range(len(values)), [literal(shown(key, value, digits=5)) for value in values]
        )
        axis.set_label_text(literal(key))
        return np.arange(len(values), dtype=np.float64)
    places, unit = np.array(values, np.float64), unit_of(key, max(values)) or "1"
    if unit == "s":
        size, unit = time_unit(float(np.abs(places).max()))
        places /= size
    gaps = np.abs(np.diff(places))
    if places.min() > 0 and gaps.max() > 3 * gaps.min():
        axes.set(**{f"{side}scale": "log"})
    axis.set_label_text(with_unit(key, "rad" if key.endswith("phase") else unit))
    return places


def plain_ticks(*sides: Axis) -> None:
    """0.2, 0.5, 1 on a logarithmic side that spans few decades."""
    for side in sides:
        if side.get_scale() == "log" and np.ptp(np.log10(side.get_view_interval())) < _FEW_DECADES:
            side.set_major_locator(LogLocator(subs=(1, 2, 5)))
            side.set_major_formatter("{x:g}")
            side.set_minor_formatter(NullFormatter())


def _edges(places: Floats, scale: str) -> Floats:
    even = np.log(places) if scale == "log" else places
    padded = np.pad(even, 1, "reflect", reflect_type="odd")
    edges: Floats = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if scale == "log" else edges


def _spans_decades(values: Floats) -> bool:
    known = values[np.isfinite(values)]
    return bool(known.size and 0 < 8 * known.min() < known.max())
