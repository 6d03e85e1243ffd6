"""The integrator against RK4 in C and against jitcdde, on one thread. Needs a C compiler.

With NUMBA_CPU_NAME=znver3 and NUMBA_CPU_FEATURES="", both it and C use AVX2 alone.
"""

import itertools
from dataclasses import dataclass, replace

import jitcdde
import numpy as np
import symengine
from scipy.integrate import simpson
from threadpoolctl import threadpool_limits
from timing import best_times, compiled_in_c, header, jitcdde_run, row

import tdrsim as td

NODES, STEPS, CHECKED_STEPS = 400, 5000, 100
GAIN, INPUT_GAIN, PHASE = 0.85, 0.45, -1.5
MASK = td.Mask.uniform(NODES, seed=5)
INPUTS = np.random.default_rng(5).uniform(0, 0.5, STEPS)
DRIVE = (INPUT_GAIN * MASK.apply(INPUTS) + PHASE).ravel()
SLOTS = len(DRIVE)


RK4 = compiled_in_c("rk4.c", 4, 3)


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
    argument = jitcdde.y(0, jitcdde.t - case.delay * case.slot) + jitcdde.input(0)
    slope = -jitcdde.y(0) + GAIN * symengine.sin(argument) ** 2
    values, seconds = jitcdde_run([slope], [0.0], DRIVE[:2001], case.slot, 1e-8)
    error = float(np.abs(values[:, 0] - exact[:2000, 0]).max())
    row("jitcdde", error, round(seconds * 1e9), round(seconds / times[0] * SLOTS))


def short_run(nodes, slot, delay, tolerance):
    """A steeper drive and 2000 steps, with the reservoir built anew each time."""
    mask, inputs = td.Mask.uniform(nodes, seed=6), np.random.default_rng(6).uniform(0, 0.5, 2000)
    drive = mask.apply(inputs).ravel() + 0.6

    def rk4(substeps):
        out = np.empty(len(drive))
        RK4(
            drive,
            len(out),
            substeps,
            round(delay * substeps),
            substeps,
            slot / substeps,
            0.8,
            0,
            out,
        )
        return out

    def ours():
        settings = {"delay": delay * slot, "feedback_gain": 0.8, "input_gain": 1.0, "phase": 0.6}
        node = td.DelayNode(td.MachZehnder(), response_time=1.0, **settings)
        options = {"node_time": slot, "window": (1, 1), "tolerance": tolerance}
        return td.DelayReservoir(node, mask, **options).run(inputs).ravel()

    exact, fitting = rk4(96), (n for n in itertools.count(1) if delay * n % 1 == 0)
    substeps = next(n for n in fitting if np.abs(rk4(n) - exact).max() <= tolerance)
    times = best_times(ours, lambda: rk4(substeps), repeats=15)
    error, each = float(np.abs(ours() - exact).max()), times[0] / len(drive) * 1e9
    row(nodes, slot, f"{delay:g}", tolerance, error, each, substeps, times[1] / times[0])


def additions():
    changes = {
        "Loop noise": lambda node: replace(node, noise=1e-3),
        "Bessel filter of order 4": lambda node: replace(node, filter=td.Bessel(4)),
        "Butterworth of order 4": lambda node: replace(node, filter=td.Butterworth(4)),
        "A second delay, 2.5 times the first": lambda node: replace(
            node, delay=(node.delay, 2.5 * node.delay), delay_weights=(0.5, 0.5)
        ),
        "A cascade of two": lambda node: td.Cascade([node, node]),
    }
    cases, columns = [Case(0.2), Case(1.0), Case(4.0), Case(0.2, 723.3), Case(4.0, 723.3)], []
    header("Time over the plain node's", *(f"θ = {one.slot:g}, {one.delay:g}" for one in cases))
    for plain in (case.reservoir() for case in cases):
        models = [plain, *(replace(plain, node=change(plain.node)) for change in changes.values())]
        times = best_times(*(lambda model=model: model.run(INPUTS) for model in models), repeats=4)
        columns.append([seconds / times[0] for seconds in times[1:]])
    for name, *ratios in zip(changes, *columns, strict=True):
        row(name, *ratios)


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
        header("N", "θ", "Delay", "Tolerance", "Error", "ns a slot", "RK4's steps", "Ratio")
        short_run(400, 0.2, 400, 1e-8)
        short_run(130, 1.0, 171.375, 1e-6)
        additions()
        header("θ", "Delay in slots", "Filter", "Error", "tdrsim, ns a slot", "RK4, ns", "Ratio")
        for slot, (delay, highpass) in itertools.product(
            [0.2, 1.0, 4.0], [(400, 0), (723.3, 0), (400, 0.002), (723.3, 0.002)]
        ):
            at_equal_error(Case(slot, delay, highpass))
        nonlinearities()
        set_up()
