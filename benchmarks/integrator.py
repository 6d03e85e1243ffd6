"""The integrator against RK4 in C and against jitcdde, on one thread. Needs a C compiler."""

import ctypes
import itertools
import subprocess
import tempfile
import time
import warnings
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.integrate import simpson
from threadpoolctl import threadpool_limits
from timing import best_times, header, row

import tdrsim as td

NODES, STEPS, CHECKED_STEPS = 400, 5000, 100
GAIN, INPUT_GAIN, PHASE = 0.85, 0.45, -1.5
MASK = td.Mask.uniform(NODES, seed=5)
INPUTS = np.random.default_rng(5).uniform(0, 0.5, STEPS)
DRIVE = (INPUT_GAIN * MASK.apply(INPUTS) + PHASE).ravel()
SLOTS = len(DRIVE)


def compile_rk4():
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/rk4.so", Path(__file__).with_name("rk4.c")
        options = ["-O3", "-march=native", "-ffast-math", "-shared", "-fPIC"]
        subprocess.run(["cc", *options, source, "-o", library, "-lm"], check=True)
        integrate = ctypes.CDLL(library).integrate
    array = np.ctypeslib.ndpointer(np.float64)
    integrate.argtypes = [array, *[ctypes.c_long] * 4, *[ctypes.c_double] * 3, array]
    return integrate


RK4 = compile_rk4()


@dataclass(frozen=True)
class Case:
    slot: float
    delay: float = NODES
    highpass: float = 0.0

    def reservoir(self, function=None, gain=GAIN, phase=PHASE, **options):
        node = td.DelayNode(
            function or td.MachZehnder(),
            response_time=1.0,
            delay=self.delay * self.slot,
            highpass_time=1 / self.highpass if self.highpass else None,
            feedback_gain=gain,
            input_gain=INPUT_GAIN,
            phase=phase,
        )
        return td.DelayReservoir(node, MASK, node_time=self.slot, **options)

    def rk4(self, substeps, steps=STEPS, kept=1):
        """x at `kept` even times in each slot, the last of them its end."""
        out = np.empty((steps * NODES, kept))
        delay, step = round(self.delay * substeps), self.slot / substeps
        RK4(DRIVE, len(out), substeps, delay, substeps // kept, step, GAIN, self.highpass, out)
        return out


def headline():
    case = Case(0.2)
    exact = case.rk4(100)
    substeps = next(n for n in itertools.count(1) if np.abs(case.rk4(n) - exact).max() <= 1e-8)

    def ours():
        return case.reservoir(window=(1, 1), tolerance=1e-8).run(INPUTS).reshape(-1, 1)

    errors = [float(np.abs(values - exact).max()) for values in (ours(), case.rk4(substeps))]
    times = best_times(ours, lambda: case.rk4(substeps), repeats=15)
    header("Solver", "Error", "ns a slot", "Times tdrsim's")
    row("tdrsim", errors[0], times[0] / SLOTS * 1e9, 1)
    row(
        f"RK4 in C, {substeps} steps a slot", errors[1], times[1] / SLOTS * 1e9, times[1] / times[0]
    )
    error, seconds = jitcdde_run(case, exact)
    row("jitcdde", error, round(seconds * 1e9), round(seconds / times[0] * SLOTS))


def jitcdde_run(case, exact, slots=2000):
    """Its error and seconds a slot, compilation left out."""
    import chspy
    import jitcdde
    import symengine

    delay = case.delay * case.slot
    argument = jitcdde.y(0, jitcdde.t - delay) + jitcdde.input(0)
    slope = -jitcdde.y(0) + GAIN * symengine.sin(argument) ** 2
    # Its inputs are splines, so each mask edge becomes a very short ramp.
    drive = chspy.CubicHermiteSpline(n=1)
    for slot, level in enumerate(DRIVE[: slots + 1]):
        drive.add(((slot + 1e-9 * bool(slot)) * case.slot, [level], [0.0]))
        drive.add(((slot + 1 - 1e-9) * case.slot, [level], [0.0]))
    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as empty, chdir(empty):
        warnings.simplefilter("ignore")
        solver = jitcdde.jitcdde_input([slope], drive, verbose=False)
        solver.constant_past([0.0])
        solver.compile_C(simplify=False)
        solver.set_integration_parameters(
            atol=1e-8, rtol=0, first_step=1e-6, max_step=case.slot / 2, min_step=1e-14
        )
        solver.adjust_diff(1e-7)
        start = time.perf_counter()
        values = [solver.integrate((slot + 1) * case.slot)[0] for slot in range(slots)]
        seconds = time.perf_counter() - start
    return float(np.abs(np.array(values) - exact[:slots, 0]).max()), seconds / slots


def at_equal_error(case):
    """RK4 is timed on the nearest grid that holds the window, and scaled by its fourth order.

    It is charged neither for rounding its step count up nor for averaging over the window.
    """
    fine = case.rk4(2000, CHECKED_STEPS, kept=200)
    exact = simpson(fine[:, 99:180], dx=1 / 80, axis=1)
    error = float(np.abs(case.reservoir().run(INPUTS)[:CHECKED_STEPS].ravel() - exact).max())
    substeps = 10 * max(round(case.slot), 1)
    wrong = case.rk4(substeps, CHECKED_STEPS, kept=10) - fine[:, 19::20]
    equal = substeps * (np.abs(simpson(wrong[:, 4:9], dx=1 / 4, axis=1)).max() / error) ** 0.25
    ours, theirs = best_times(
        lambda: case.reservoir().run(INPUTS), lambda: case.rk4(substeps, STEPS // 10)
    )
    theirs *= 10 * equal / substeps
    kind = "band-pass" if case.highpass else "low-pass"
    cells = ours / SLOTS * 1e9, float(theirs / SLOTS * 1e9), float(theirs / ours)
    row(case.slot, f"{case.delay:g}", kind, error, *cells)


def nonlinearities():
    z = np.linspace(-3, 3, 300)
    functions = {
        "Mach-Zehnder": (td.MachZehnder(), GAIN, PHASE),
        "Sigmoid": (td.Sigmoid(), 0.7, 0.0),
        "Mackey-Glass, exponent 1": (td.MackeyGlass(), GAIN, 0.3),
        "Mackey-Glass, exponent 7": (td.MackeyGlass(7), 0.6, 0.4),
        "Mackey-Glass, exponent 9.65": (td.MackeyGlass(9.65), 0.45, 0.6),
        "Measured curve": (td.MeasuredCurve(z, np.sin(z) ** 2), GAIN, PHASE),
        "Python function (`np.tanh`)": (np.tanh, GAIN, 0.0),
    }
    header("Time over Mach-Zehnder's", "θ = 0.2", "θ = 1", "θ = 4")
    columns = []
    for slot in (0.2, 1.0, 4.0):
        models = [Case(slot).reservoir(*settings) for settings in functions.values()]
        times = best_times(*(lambda model=model: model.run(INPUTS) for model in models))
        columns.append([seconds / times[0] for seconds in times])
    for name, *ratios in zip(functions, *columns, strict=True):
        row(name, *ratios)


def set_up():
    """A run of the two extreme inputs alone is all set-up."""
    header("θ", "Delay in slots", "Set-up with a new gain and phase, ms", "5000 steps, ms")
    random, extremes = np.random.default_rng(0), [INPUTS.min(), INPUTS.max()]
    for case in (Case(0.2), Case(4.0), Case(4.0, 723.3)):
        model = case.reservoir()

        def fresh(model=model):
            changes = {"feedback_gain": random.uniform(0.8, 0.9), "phase": random.uniform(-1.6, -1)}
            replace(model, node=replace(model.node, **changes)).run(extremes)

        times = best_times(fresh, lambda model=model: model.run(INPUTS))
        row(case.slot, f"{case.delay:g}", *(seconds * 1e3 for seconds in times))


if __name__ == "__main__":
    with threadpool_limits(1):
        headline()
        header("θ", "Delay in slots", "Filter", "Error", "tdrsim, ns a slot", "RK4, ns", "Ratio")
        for slot, (delay, highpass) in itertools.product(
            [0.2, 1.0, 4.0], [(400, 0), (723.3, 0), (400, 0.002), (723.3, 0.002)]
        ):
            at_equal_error(Case(slot, delay, highpass))
        nonlinearities()
        set_up()
