"""The figures and the table of a paper's reproduction."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tdrsim.core.checks import Floats
from tdrsim.io.atomic import new_file
from tdrsim.report.style import COLOURS, GREY, draw_matrix, new_figure, save_figure
from tdrsim.studies.papers.findings import Reproduction
from tdrsim.studies.papers.gutierrez import LYAPUNOV_EXPONENT, Gutierrez
from tdrsim.studies.papers.thelen import RECALL_LAGS, SIZES, Metric, Network, Thelen

_TOPOLOGIES = ("random", "ring", "lattice", "small-world")
_LINES: dict[str, Literal["-", "--"]] = {"generic": "-", "selective": "--"}


def reproduction_figures(result: Reproduction) -> dict[str, Figure]:
    """The figures of a paper that `reproduce` has measured, by name.

    >>> result = td.reproduce("gutierrez", quick=True, workers=1)
    >>> list(td.report.reproduction_figures(result))
    ['figure-2-memory', 'figure-3-errors', 'figure-3-sizes', 'figure-4-forecast']
    """
    if isinstance(result, Gutierrez):
        return {
            "figure-2-memory": _memory_map(result),
            "figure-3-errors": _error_maps(result),
            "figure-3-sizes": _sizes(result),
            "figure-4-forecast": _horizons(result),
        }
    assert isinstance(result, Thelen)
    return {
        "figure-1-recall": _recall(result),
        "narma10": _against_size(result, "narma", "NARMA-10"),
        "santa-fe-raw": _against_size(result, "laser", "Santa Fe, raw"),
        "santa-fe-standardised": _against_size(result, "scaled_laser", "Santa Fe, standardised"),
    }


def write_reproduction(result: Reproduction, folder: str | Path, *, force: bool = False) -> Path:
    """Write the figures as PNG, and the table of paper against measured as findings.md.

    >>> result = td.reproduce("gutierrez", quick=True, workers=1)
    >>> len(list(td.write_reproduction(result, "gutierrez").glob("*.png")))
    4
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in reproduction_figures(result).items():
        save_figure(figure, folder / f"{name}.png", force=force)
    rows = [result.columns, ("---",) * len(result.columns), *result.table()]
    lines = [f"# {result.paper}", "", *(f"| {' | '.join(row)} |" for row in rows), ""]
    lines += [f"- {reading}" for reading in result.readings]
    with new_file(folder / "findings.md", force=force) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def _draw_gains(
    axes: Axes, result: Gutierrez, values: Floats, label: str, limits: Sequence[float]
) -> None:
    rows, columns = result.protocol.feedback_gains, result.protocol.input_gains
    draw_matrix(
        axes,
        values,
        [f"{gain:g}" for gain in rows],
        [f"{gain:g}" for gain in columns],
        label,
        "{:.1f}",
        limits,
    )
    axes.invert_yaxis()
    axes.set(xlabel="Input gain γ", ylabel="Feedback gain ρ")


def _memory_map(result: Gutierrez) -> Figure:
    figure, (axes,) = new_figure(height=4.4)
    _draw_gains(axes, result, result.memory, "Memory capacity", (0, result.memory.max()))
    axes.set_title(f"N = {result.protocol.map_sizes[0]}")
    return figure


def _error_maps(result: Gutierrez) -> Figure:
    figure, panels = new_figure(2, 2)
    logarithms = np.log10(result.maps[..., :2])
    for axes, (size, part) in zip(panels, itertools.product(range(2), range(2)), strict=True):
        limits = logarithms.min(), logarithms.max()
        _draw_gains(axes, result, logarithms[size, ..., part], "log10 NRMSE", limits)
        axes.set_title(f"N = {result.protocol.map_sizes[size]}, {('training', 'test')[part]}")
    return figure


def _sizes(result: Gutierrez) -> Figure:
    figure, (axes,) = new_figure()
    labels = [str(size) for size in result.protocol.sizes]
    axes.boxplot(result.by_size.T, tick_labels=labels, medianprops={"color": COLOURS[0]})
    axes.axhline(9.8e-7, color=COLOURS[1], linestyle="--", label="paper, N = 1500")
    title = f"ρ = 0.6, γ = 0.2, {result.protocol.masks} masks"
    axes.set(xlabel="Nodes", ylabel="One-step test NRMSE", yscale="log", title=title)
    axes.legend(frameon=False)
    return figure


def _horizons(result: Gutierrez) -> Figure:
    figure, (axes,) = new_figure(height=4.2)
    for index, forecast in enumerate(result.forecasts):
        label = "_" * bool(index) + "one mask"
        axes.plot(
            forecast.times, forecast.nrmse, color=COLOURS[0], alpha=0.5, linewidth=0.8, label=label
        )
    first = result.forecasts[0]
    anchor = len(first.times) // 7
    line = first.nrmse[anchor] * np.exp(LYAPUNOV_EXPONENT * (first.times - first.times[anchor]))
    axes.plot(
        first.times, line / 10, color=GREY, linestyle="--", label="slope of the Lyapunov exponent"
    )
    axes.plot([3, 93], [9.8e-7, 10**-4.41], "o", color=COLOURS[1], label="paper")
    axes.set(xlabel="Horizon (time units)", ylabel="NRMSE", yscale="log")
    axes.legend(frameon=False)
    return figure


def _shown(result: Thelen, topology: str) -> dict[Network, str]:
    """A topology's networks, each with the colour of its setting."""
    chosen = [
        network
        for network in result.results
        if network.topology == topology and (topology != "small-world" or network.chance == 0.1)
    ]
    settings = sorted({(network.radius, network.chance) for network in chosen})
    return {
        network: COLOURS[settings.index((network.radius, network.chance))] for network in chosen
    }


def _add_legend(axes: Axes, shown: dict[Network, str]) -> None:
    colours = {network.label: colour for network, colour in shown.items()}
    handles = [Line2D([], [], color=colours[label], label=label) for label in sorted(colours)]
    handles += [
        Line2D([], [], color=GREY, linestyle=line, label=name) for name, line in _LINES.items()
    ]
    axes.legend(handles=handles, frameon=False, fontsize="small")


def _recall(result: Thelen) -> Figure:
    sizes = [size for size in SIZES if any(network.nodes == size for network in result.results)]
    figure, panels = new_figure(len(sizes), len(_TOPOLOGIES), height=2.8, width=15)
    for axes, (size, topology) in zip(panels, itertools.product(sizes, _TOPOLOGIES), strict=True):
        shown = {
            one: colour for one, colour in _shown(result, topology).items() if one.nodes == size
        }
        for network, colour in shown.items():
            curve = np.mean([errors.recall for errors in result.results[network]], axis=0)
            axes.plot(range(1, RECALL_LAGS + 1), curve, _LINES[network.placement], color=colour)
        axes.axhline(0.5, color=GREY, linewidth=0.5)
        axes.set(
            xlabel="Lag (steps)",
            ylabel="Recall NRMSE",
            ylim=(0, 1.2),
            title=f"{topology}, N = {size}",
        )
        axes.set_visible(bool(shown))
        _add_legend(axes, shown)
    return figure


def _against_size(result: Thelen, metric: Metric, title: str) -> Figure:
    figure, panels = new_figure(2, 2)
    for axes, topology in zip(panels, _TOPOLOGIES, strict=True):
        shown = _shown(result, topology)
        lines: dict[tuple[str, str], list[Network]] = {}
        for network, colour in shown.items():
            lines.setdefault((colour, _LINES[network.placement]), []).append(network)
        for (colour, line), networks in lines.items():
            errors = [result.mean(network, metric) for network in networks]
            axes.plot(
                [network.nodes for network in networks], errors, line, marker=".", color=colour
            )
        axes.set(xlabel="Nodes", ylabel="Test NRMSE", xticks=SIZES, title=f"{title}: {topology}")
        _add_legend(axes, shown)
    return figure
