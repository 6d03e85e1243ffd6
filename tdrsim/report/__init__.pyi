from .calibrations import calibration_figure as calibration_figure
from .recordings import overview_figure as overview_figure
from .reproductions import reproduction_figures as reproduction_figures
from .studies import capacity_figure as capacity_figure
from .studies import comparison_figure as comparison_figure
from .studies import forecast_figure as forecast_figure
from .style import save_figure as save_figure
from .traces import trace_figure as trace_figure
