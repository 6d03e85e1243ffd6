"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path

TDRSIM = Path(sys.executable).with_name("tdrsim")


def best_times(*calls, repeats=7):
    """Each call's least time. They take turns, so that a busy moment hits them alike."""
    best = [float("inf")] * len(calls)
    for _ in range(repeats):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def run_process(*command):
    """Run a command, and return its seconds and its peak memory in MB."""
    start = time.perf_counter()
    quiet = {**os.environ, "TDRSIM_QUIET": "1"}
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def row(*cells):
    shown = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(shown) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))
