"""`Ridge().fit`, penalty search included, against scikit-learn's RidgeCV with 20 penalties."""

import numpy as np
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits
from timing import best_times, header, row

import tdrsim as td

TRAIN, TEST = slice(200, 5200), slice(5200, None)
PENALTIES = np.logspace(-12, 2, 20)

task = td.tasks.narma(8200, seed=3)
targets = task.targets[:, 0]
node = td.DelayNode(
    td.MachZehnder(), response_time=1, delay=144.6, feedback_gain=0.85, input_gain=0.45, phase=-1.5
)
clean = td.DelayReservoir(node, td.Mask.uniform(400, seed=3), node_time=0.2).run(task.inputs)
noisy = clean + np.random.default_rng(3).normal(0, 0.01 * clean.std(), clean.shape)

header("States", "Condition", "Threads", "Readout", "ms", "Times tdrsim's", "Test NMSE")
for name, states in [("noisy", noisy), ("noiseless", clean)]:
    condition = f"{np.linalg.cond(states[TRAIN]):.0e}"
    for threads in (1, 2):
        readouts = {
            "tdrsim": td.Ridge(),
            "RidgeCV": RidgeCV(PENALTIES),
            'RidgeCV, `gcv_mode="svd"`': RidgeCV(PENALTIES, gcv_mode="svd"),
        }
        times = []
        with threadpool_limits(threads):
            for readout in readouts.values():
                times += best_times(lambda r=readout, x=states: r.fit(x[TRAIN], targets[TRAIN]))
        for (label, readout), seconds in zip(readouts.items(), times, strict=True):
            error = td.nmse(readout.predict(states[TEST]), targets[TEST])
            row(name, condition, threads, label, seconds * 1e3, seconds / times[0], f"{error:.4g}")
