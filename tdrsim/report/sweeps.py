"""Figures of a sweep."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from tdrsim.checks import Floats
from tdrsim.experiment.writing import shown, unit_of
from tdrsim.report.style import COLOURS, GREY, literal, new_figure, time_unit, with_unit
from tdrsim.studies.sweeps.results import Sweep

_LABELS = {"nmse": "NMSE", "nrmse": "NRMSE"}
_MOST_LINES, _FEW_DECADES = 6, 3.1


def sweep_figure(sweep: Sweep | str | Path, measure: str | None = None) -> Figure:
    """A line for one axis. For more, a map of the first two, at the best of the others.

    Under a map is a line for each axis, through the best point. A bench's drift comes last.
    """
    sweep = sweep if isinstance(sweep, Sweep) else Sweep(sweep)
    measure = measure or sweep.measures[0]
    label = _LABELS.get(measure, measure.replace("_", " ").capitalize())
    keys = [key for key, values in sweep.axes.items() if len(values) > 1][:_MOST_LINES]
    mapped, references = len(keys) > 1, sweep.references
    heights = [2] * mapped + [1] * (max(len(keys), 1) + bool(references))
    figure, panels = new_figure(len(heights), height=2.9, width=8, heights=heights)
    medians = sweep.medians(measure)
    lowest = np.where(np.isnan(medians), np.inf, sweep.sign(measure) * medians)
    best = np.unravel_index(lowest.argmin(), lowest.shape) if sweep.axes else ()
    if mapped:
        _draw_map(panels[0], sweep, keys[:2], lowest, sweep.sign(measure), label)
    for axes, key in zip(panels[mapped:], keys, strict=False):
        through = tuple(
            slice(None) if name == key else at for name, at in zip(sweep.axes, best, strict=True)
        )
        values, places = sweep.values(measure)[through], _places(axes, "x", key, sweep.axes[key])
        if values.shape[1] > 1:
            axes.plot(places, values, ".", color=GREY, markersize=3)
        axes.plot(places, medians[through], marker="o", markersize=4, color=COLOURS[0])
        axes.set(ylabel=label, yscale="log" if _spans_decades(values) else "linear")
        _plain_ticks(axes.xaxis, axes.yaxis)
    if not keys:
        panels[0].plot(sweep.table["seed"], sweep.values(measure).ravel(), "o")
        panels[0].set(xlabel="Seed", ylabel=label)
    if references:
        turns, values = np.array([(one["turn"], one[measure]) for one in references], float).T
        panels[-1].plot(turns, values, marker="o", color=COLOURS[1])
        panels[-1].set(xlabel="Points played", ylabel=label, title="Drift of the reference point")
    figure.suptitle(literal(f"{sweep.task} ({sweep.source})"))
    return figure


def _draw_map(
    axes: Axes, sweep: Sweep, keys: list[str], lowest: Floats, sign: int, label: str
) -> None:
    others = tuple(at for at, key in enumerate(sweep.axes) if key not in keys)
    plane = lowest.min(axis=others)
    values = np.ma.masked_invalid(sign * plane)
    places = [
        _places(axes, side, key, sweep.axes[key]) for side, key in zip("xy", keys, strict=True)
    ]
    norm = LogNorm() if _spans_decades(values.filled(np.nan)) else Normalize()
    mesh = axes.pcolormesh(
        *map(_edges, places, (axes.get_xscale(), axes.get_yscale())),
        values.T,
        norm=norm,
        rasterized=True,
    )
    bar = axes.figure.colorbar(mesh, ax=axes, label=label, pad=0.02)
    _plain_ticks(axes.xaxis, axes.yaxis, bar.ax.yaxis)
    unstable = (sweep.table["status"] == b"unstable").reshape(*lowest.shape, -1).any(axis=-1)
    if (marked := np.nonzero(unstable.all(axis=others)))[0].size:
        axes.plot(
            places[0][marked[0]], places[1][marked[1]], "x", color=COLOURS[1], label="unstable"
        )
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    across, up = np.unravel_index(plane.argmin(), plane.shape)
    axes.plot(
        places[0][across], places[1][up], "*", color="white", markeredgecolor="black", markersize=13
    )


def _places(axes: Axes, side: str, key: str, values: list[Any]) -> Floats:
    """Where the values lie along one side, which is labelled and scaled for them."""
    axis = axes.xaxis if side == "x" else axes.yaxis
    numbers = all(type(value) in (int, float) for value in values)
    if not numbers or not (all(np.diff(values) > 0) or all(np.diff(values) < 0)):
        axis.set_ticks(
            range(len(values)), [literal(shown(key, value, digits=5)) for value in values]
        )
        axis.set_label_text(literal(key))
        return np.arange(len(values), dtype=np.float64)
    places, unit = np.array(values, np.float64), unit_of(key) or "1"
    if unit == "s":
        size, unit = time_unit(float(np.abs(places).max()))
        places /= size
    gaps = np.abs(np.diff(places))
    if places.min() > 0 and gaps.max() > 3 * gaps.min():
        axes.set(**{f"{side}scale": "log"})
    axis.set_label_text(with_unit(key, "rad" if key.endswith("phase") else unit))
    return places


def _plain_ticks(*sides: Axis) -> None:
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
