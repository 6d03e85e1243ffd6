"""Every command and its Python call, on a small input and on one ten times the usual size.

python benchmarks/commands.py [COMMAND...]
"""

import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
from timing import TDRSIM, best_times, header, row, run_process

import tdrsim as td

# Steps, nodes, and the calibrated delay in response times. The usual is 4200, 50 and 365.
SIZES = {"small": (1300, 23, 41), "large": (43_000, 53, 3900)}
CASES = [
    ("init -o new.toml", "td.init(output='new.toml', force=True)"),
    ("simulate e.toml -o a.h5", "td.simulate('e.toml', 'a.h5', force=True)"),
    (
        "simulate e.toml --device d.toml -o a.h5",
        "td.simulate('e.toml', 'a.h5', device='d.toml', force=True)",
    ),
    ("waveform e.toml -o w.npy", "td.write_waveform('e.toml', 'w.npy', force=True)"),
    ("replay e.toml trace.csv -o a.h5", "td.replay('e.toml', 'trace.csv', 'a.h5', force=True)"),
    (
        "import run.csv --inputs input_1 --states state_* -o a.h5",
        "td.import_states('run.csv', 'a.h5', inputs=['input_1'], states=['state_*'], force=True)",
    ),
    (
        "acquire e.toml --bench bench.toml -o a.h5",
        "td.acquire('e.toml', 'bench.toml', 'a.h5', force=True)",
    ),
    ("check --bench bench.toml", "td.check('bench.toml')"),
    (
        "calibrate --bench unknown.toml -o c.toml",
        "td.calibrate('unknown.toml', 'c.toml', force=True)",
    ),
    ("advise e.toml --device d.toml", "td.advise('e.toml', 'd.toml')"),
    ("info run.h5", "td.info('run.h5')"),
    ("score run.h5", "td.score('run.h5')"),
    ("predict run.h5 --readout r.h5 -o p.csv", "td.predict('run.h5', td.Ridge.load('r.h5'))"),
    ("capacity run.h5", "td.capacity('run.h5')"),
    ("compare run.h5", "td.compare('run.h5')"),
    (
        "sweep e.toml --over node.phase=-2:-1:40 -o s.h5",
        "td.sweep('e.toml', {'node.phase': '-2:-1:40'}, 's.h5', force=True)",
    ),
    (
        "tune e.toml --trials 40 --mask-steps 10 -o t.toml",
        "td.tune('e.toml', 't.toml', trials=40, mask_steps=10, force=True)",
    ),
    ("forecast f.toml", "td.forecast('f.toml')"),
    (
        "report run.h5 --no-rivals -o r.html",
        "td.write_report('run.h5', 'r.html', rivals=False, force=True)",
    ),
    ("export run.h5 -o x.csv", "td.export('run.h5', 'x.csv', force=True)"),
    ("demo -o demo", "td.run_demo('demo', force=True, tell=len)"),
    ("reproduce thelen --quick -o paper", "td.reproduce('thelen', quick=True)"),
]
ONE_SIZE = ("init", "check", "demo", "reproduce")
WITHOUT_FORCE = ("check", "info")
# The second call is timed, as in a notebook that has the libraries loaded.
CALL = """
import pathlib, time, warnings, tdrsim as td
warnings.simplefilter("ignore")
for _ in range(2):
    started = time.perf_counter()
    {}
pathlib.Path("seconds").write_text(str(time.perf_counter() - started))
"""
PEER = """
import numpy as np, reservoirpy
from reservoirpy.nodes import Reservoir, Ridge
u, y = np.load("task.npz").values()
states = Reservoir({nodes}, sr=0.9, input_scaling=0.2, seed=1).run(u)
train, test = slice(200, {stop}), slice({stop}, None)
print(np.mean((Ridge(1e-8).fit(states[train], y[train]).run(states[test]) - y[test]) ** 2))
"""


def experiment_of(steps, nodes):
    rows = {"task.train": steps * 3 // 4 - 200, "task.test": steps // 4, "seed": 8}
    timing = {"mask.nodes": nodes, "node.delay": nodes * 1.77 * 160e-9}
    experiment = td.load_experiment(td.init(force=True), rows | timing)
    np.savez("task.npz", u=experiment.task.inputs, y=experiment.task.targets)
    return td.save_experiment(experiment, "e.toml", force=True), rows


def apart(function, *arguments):
    """A child's peak memory starts from its parent's, so the parent stays small."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def prepare(steps, nodes, delay):
    """The files that the cases read."""
    experiment, rows = experiment_of(steps, nodes)
    td.save_experiment(
        td.load_experiment(td.init("mackey-glass"), rows | {"mask.nodes": 8 * nodes}), "f.toml"
    )
    text = td.init("device", "d.toml").read_text()
    Path("u.toml").write_text(text.replace("14.58 us", f"{40 * delay} ns"))
    td.score(td.simulate(experiment, "run.h5")).readout.save("r.h5")
    td.export("run.h5", "run.csv")
    device, pattern = td.load_device(), td.waveform(experiment).pattern
    levels = pattern.levels(pattern.played.start, pattern.played.stop)
    loop = td.DelayReservoir(device.node(scale=0.75, bias=1.2), td.Mask([1.0]), node_time=160e-9)
    volts = np.concatenate(list(device.signal(loop, levels, interval=37e-9)))
    columns = np.column_stack([37e-9 * np.arange(len(volts)), volts])
    np.savetxt("trace.csv", columns, ("%.9e", "%.4f"), ",", header="Time (s),CH1 (V)", comments="")


def start_mocks():
    benches = {"bench.toml": "d.toml", "unknown.toml": "u.toml"}
    mocks = [
        subprocess.Popen(
            [TDRSIM, "mock", "--device", file, "--write-bench", name], stderr=subprocess.DEVNULL
        )
        for name, file in benches.items()
    ]
    while not all(Path(name).exists() for name in benches):
        time.sleep(0.05)
    return mocks


def every_command(chosen):
    cells = {command: [] for command, _ in CASES if not chosen or command.split()[0] in chosen}
    for name, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            apart(prepare, *size)
            mocks = start_mocks()
            try:
                for command, call in CASES:
                    words = shlex.split(command)
                    if command not in cells or (name == "large" and words[0] in ONE_SIZE):
                        continue
                    forced = words + ["--force"] * (words[0] not in WITHOUT_FORCE)
                    peak = run_process(sys.executable, "-c", CALL.format(call))[1]
                    seconds, whole_peak = run_process(TDRSIM, *forced)
                    called = float(Path("seconds").read_text())
                    cells[command] += [
                        f"{seconds:.1f} s, {whole_peak:.0f} MB",
                        f"{called:.2g} s, {peak:.0f} MB",
                    ]
            finally:
                for mock in mocks:
                    mock.terminate()
                    mock.wait()
    header("", "Small: command", "Python", "Large: command", "Python")
    for command, found in cells.items():
        row(
            f"`{command.split()[0]}{' --device' * command.startswith('simulate e.toml --')}`",
            *[*found, "", ""][:4],
        )


def against_reservoirpy():
    header("Steps × nodes", "`simulate` and `score`, s", "As one script, s", "ReservoirPy, s")
    script = "import tdrsim as td; print(td.score(td.simulate('e.toml', 'a.h5', force=True)).nmse)"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for steps, nodes in [(4200, 50), (4200, 400), (42_000, 400)]:
            apart(experiment_of, steps, nodes)
            peer = PEER.format(nodes=nodes, stop=steps * 3 // 4)
            times = best_times(
                lambda: (
                    run_process(TDRSIM, "simulate", "e.toml", "-o", "a.h5", "--force"),
                    run_process(TDRSIM, "score", "a.h5"),
                ),
                lambda: run_process(sys.executable, "-c", script),
                lambda peer=peer: run_process(sys.executable, "-c", peer),
                repeats=3,
            )
            row(f"{steps} × {nodes}", *times)


def start_and_scale():
    numpy, usage = best_times(
        lambda: run_process(sys.executable, "-c", "import numpy"),
        lambda: run_process(TDRSIM, "--help"),
    )
    header(
        "`tdrsim --help` over importing NumPy", "A million steps at N = 400: `simulate`", "`score`"
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        apart(experiment_of, 1_000_000, 400)
        runs = (
            run_process(TDRSIM, "simulate", "e.toml", "-o", "a.h5"),
            run_process(TDRSIM, "score", "a.h5"),
        )
    row(usage / numpy, *(f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in runs))


chosen = sys.argv[1:]
if not chosen or set(chosen) - {"peer"}:
    every_command(chosen)
if not chosen or "peer" in chosen:
    against_reservoirpy()
if not chosen:
    start_and_scale()
