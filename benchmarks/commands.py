"""Whole processes: start-up, and the time and peak memory of small and large runs."""

import sys
import tempfile
from pathlib import Path

from timing import TDRSIM, best_times, header, row, run_process

numpy, usage = best_times(
    lambda: run_process(sys.executable, "-c", "import numpy"), lambda: run_process(TDRSIM, "--help")
)
header("`tdrsim --help`, ms", '`python -c "import numpy"`, ms', "Ratio")
row(usage * 1e3, numpy * 1e3, usage / numpy)

header("Steps", "Nodes", "Command", "Seconds", "Peak memory, MB")
with tempfile.TemporaryDirectory() as folder:
    experiment, recording = Path(folder, "experiment.toml"), Path(folder, "run.h5")
    run_process(TDRSIM, "init", "-o", experiment)
    simulate = ["simulate", experiment, "-o", recording, "--force"]
    run_process(TDRSIM, *simulate)
    for steps, nodes in [(4200, 50), (100_000, 400), (1_000_000, 400)]:
        settings = [f"task.train={steps * 4 // 5 - 200}", f"task.test={steps // 5}"]
        settings += [f"mask.nodes={nodes}", f"node.delay={nodes * 1.8225 * 160:.0f} ns"]
        for command in ([*simulate, *(f"--set={item}" for item in settings)], ["score", recording]):
            seconds, peak = run_process(TDRSIM, *command)
            row(f"{steps:,}", nodes, f"`{command[0]}`", seconds, round(peak))
