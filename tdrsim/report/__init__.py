"""Figures. Each function returns a Matplotlib figure, and none needs a screen."""

from tdrsim.report.recordings import overview_figure
from tdrsim.report.style import save_figure

__all__ = ["overview_figure", "save_figure"]
