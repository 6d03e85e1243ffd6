"""The Lang-Kobayashi laser against RK4 in C and against jitcdde, on one thread.

Each solver gets the coarsest setting whose error is within 1e-6 of the states' spread.
With NUMBA_CPU_NAME=znver3 and NUMBA_CPU_FEATURES="", both tdrsim and C use AVX2 alone.
"""

import itertools
import tempfile
import time
from pathlib import Path

import jitcdde
import numpy as np
from threadpoolctl import threadpool_limits
from timing import best_times, compiled_in_c, header, jitcdde_run, row

import tdrsim as td
from tdrsim.reservoirs.delay import side_by_side

SLOT, PUMP, CARRIER_TIME, FEEDBACK, INPUT_GAIN, NOISE = 7.0, 0.05, 100.0, 0.1, 0.01, 1e-7
MASK = td.Mask(np.random.default_rng(7).uniform(0, 1, 50))
TASK = {
    "task": {"kind": "narma10", "scaling": "centred", "washout": 500, "train": 4000, "test": 1500}
}
EXPERIMENT = td.load_experiment(TASK)
INPUTS = EXPERIMENT.task.inputs
DRIVE = INPUT_GAIN * MASK.apply(INPUTS).ravel()
RK4, NOISY_RK4 = (compiled_in_c("laser_rk4.c", 3, 8, *more) for more in ([], [f"-DNOISE={NOISE}"]))
GAINS = np.linspace(0.069, FEEDBACK, 32).tolist()


def past(feedback):
    return ((PUMP + feedback) / (1 - 2 * feedback)) ** 0.5, -feedback


def rk4(delay, substeps, feedback=FEEDBACK, integrate=RK4):
    out, steps = np.empty(len(DRIVE)), (substeps, round(delay * substeps), SLOT / substeps)
    integrate(DRIVE, len(out), *steps, 0, feedback, 0, PUMP, CARRIER_TIME, *past(feedback), out)
    return out.reshape(-1, MASK.nodes)


def reservoir(delay, tolerance, feedback=FEEDBACK, noise=0.0):
    rates = {"pump": PUMP, "feedback_rate": feedback, "input_gain": INPUT_GAIN, "noise": noise}
    laser = td.LangKobayashi(carrier_time=CARRIER_TIME, delay=delay * SLOT, **rates)
    return td.DelayReservoir(laser, MASK, node_time=SLOT, window=(1, 1), tolerance=tolerance)


class Case:
    def __init__(self, delay):
        self.delay, self.exact = delay, rk4(delay, 120)
        self.spread = self.exact[500:].std()
        fitting = (n for n in itertools.count(1) if abs(delay * n - round(delay * n)) < 1e-9)
        self.substeps = next(n for n in fitting if self.error(rk4(delay, n)) <= 1e-6)
        tolerances = (share * self.spread for share in (8e-6, 4e-6, 2e-6, 1e-6))
        self.tolerance = next(one for one in tolerances if self.error(self.run(one)) <= 1e-6)

    def run(self, tolerance, **changes):
        return reservoir(self.delay, tolerance, **changes).run(INPUTS)

    def error(self, states):
        return float(np.abs(states - self.exact[: len(states)]).max() / self.spread)


def single_runs(cases):
    header(
        "Delay",
        "Error",
        "ns a slot",
        "RK4's steps",
        "Its ns",
        "Ratio",
        "At tolerance 1e-6 of the spread",
        "With noise",
    )
    for case in cases:
        ours, theirs, bounded, noisy, noisy_in_c = best_times(
            lambda case=case: case.run(case.tolerance),
            lambda case=case: rk4(case.delay, case.substeps),
            lambda case=case: case.run(1e-6 * case.spread),
            lambda case=case: case.run(case.tolerance, noise=NOISE),
            lambda case=case: rk4(case.delay, case.substeps, integrate=NOISY_RK4),
        )
        own = case.error(case.run(case.tolerance)), ours / len(DRIVE) * 1e9
        ratios = theirs / ours, theirs / bounded, noisy_in_c / noisy
        row(f"{case.delay:g}", *own, case.substeps, round(theirs / len(DRIVE) * 1e9), *ratios)


def against_jitcdde(case, rows=60):
    y, t, delay = jitcdde.y, jitcdde.t, case.delay * SLOT
    slopes = [y(2) * y(part) + FEEDBACK * y(part, t - delay) for part in range(2)]
    gain = (1 + 2 * y(2)) * (y(0) ** 2 + y(1) ** 2)
    slopes.append((PUMP + jitcdde.input(0) - y(2) - gain) / CARRIER_TIME)
    start, levels = [past(FEEDBACK)[0], 0, -FEEDBACK], DRIVE[: rows * MASK.nodes + 1]
    for tolerance in np.geomspace(1e-7, 1e-11, 5):
        values, seconds = jitcdde_run(slopes, start, levels, SLOT, tolerance)
        if (error := case.error((values[:, :2] ** 2).sum(axis=1).reshape(rows, -1))) <= 1e-6:
            break
    ours = best_times(lambda: case.run(case.tolerance))[0] / len(DRIVE)
    header("Solver", "Error", "ns a slot", "Times tdrsim's")
    row("jitcdde", error, round(seconds * 1e9), round(seconds / ours))


def sweeps(case, folder):
    def in_lanes():
        for first in range(0, len(GAINS), 8):
            models = [
                reservoir(case.delay, case.tolerance, gain) for gain in GAINS[first : first + 8]
            ]
            for states in side_by_side([(model, INPUTS) for model in models]):
                states()

    def whole():
        model, output = reservoir(case.delay, case.tolerance), Path(folder, "sweep.h5")
        over = {"node.feedback_rate": GAINS}
        td.sweep(TASK, over, output, reservoir=model, workers=1, force=True, tell=lambda _: None)

    def in_c(then):
        for gain in GAINS[::4]:
            then(rk4(case.delay, case.substeps, gain))

    header(f"A sweep of {len(GAINS)} gains", "ms a point", "With RK4 in C", "Ratio")
    for name, ours, then in [
        ("The states", in_lanes, len),
        (
            "`sweep`, with the readout and the file",
            whole,
            lambda states: td.score_states(states, EXPERIMENT.task),
        ),
    ]:
        times = np.array(best_times(ours, lambda then=then: in_c(then), repeats=4)) * [1, 4]
        row(name, *(times / len(GAINS) * 1e3).tolist(), float(times[1] / times[0]))


def first_use():
    """Of equations that this process has not seen."""
    field = "(1 + 1j*a)*n*E + k*E(t - 40) + 0.01*exp(1j*J)"
    derivatives = {"E": field, "n": "(P - n - (1 + 2*n)*abs(E)**2) / 100"}
    for pump in (0.05, 0.06):
        start, parameters = time.perf_counter(), {"a": 1, "k": 0.001, "P": pump}
        laser = td.Equations(
            derivatives=derivatives, parameters=parameters, past={"E": 0.2 + 0j}, output="abs(E)**2"
        )
        td.DelayReservoir(laser, MASK, node_time=SLOT).advance(INPUTS[:10])
        print(f"Ready for P = {pump} in {time.perf_counter() - start:.3f} s.")


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        first_use()
        cases = [Case(71), Case(71.375), Case(71.5), Case(71.1)]
        single_runs(cases)
        sweeps(cases[0], folder)
        against_jitcdde(cases[0])
