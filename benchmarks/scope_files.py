"""`read_trace` on a long CSV, against `pandas.read_csv` that is told the layout."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_times, header, row

from tdrsim.io.scope_formats.read import read_trace

ROWS = int(float(sys.argv[1])) if len(sys.argv) > 1 else 10_000_000
DT = 4e-10
BLOCK = 100_000

# The lines above the samples, a row, and what pandas is told besides how many lines to skip.
LAYOUTS = {
    "Plain, 10 digits": ("time,volts\n", "%.9e,%.5f\n", {}),
    "Tektronix, rounded times": (
        f"Model,MDO3024\n\nSample Interval,{DT}\nRecord Length,{ROWS}\nTIME,CH1\n",
        "%.6e,%.5f\n",
        {},
    ),
    "Tektronix, settings beside": (
        f'"Record Length",{ROWS},"Points",{-(ROWS // 2 + 1) * DT:.9e},0.1\n',
        ",,,%.9e,%.5f\n",
        {"usecols": [3, 4]},
    ),
    "Rigol, numbered rows": (f"X,CH1,Start,Increment,\nSequence,Volt,0,{DT}\n", "%d,%.2e,\n", {}),
    "PicoScope, decimal commas": (
        "Time;Channel A\n(s);(V)\n\n",
        "%.12f;%.8f\n",
        {"sep": ";", "decimal": ","},
    ),
}


def write(path, above, form, decimal):
    random = np.random.default_rng(0)
    with path.open("w", newline="") as file:
        file.write(above)
        for first in range(0, ROWS, BLOCK):
            rows = np.arange(first, min(first + BLOCK, ROWS))
            times = rows if form.startswith("%d") else (rows - ROWS // 2) * DT
            cells = np.column_stack([times, random.normal(0, 0.1, len(times))]).ravel().tolist()
            file.write((form * len(times) % tuple(cells)).replace(".", decimal))


header("Layout", "MB", "pandas, s", "tdrsim, s", "Ratio", "Error of dt, ppm")
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "scope.csv"
    for name, (above, form, options) in LAYOUTS.items():
        write(path, above, form, options.get("decimal", "."))
        told = {"skiprows": above.count("\n"), "header": None, "dtype": np.float64, **options}
        theirs, ours = best_times(
            lambda told=told: pd.read_csv(path, **told), lambda: read_trace(path), repeats=3
        )
        error = abs(read_trace(path).channels[0].dt / DT - 1) * 1e6
        row(name, path.stat().st_size / 1e6, theirs, ours, ours / theirs, error)
