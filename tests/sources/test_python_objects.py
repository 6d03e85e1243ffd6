"""A reservoir or a device that was built in Python goes into `simulate`, `sweep` and `tune`."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tdrsim as td

TASK = {"seed": 3, "task": {"kind": "narma10", "washout": 50, "train": 400, "test": 100}}
MASK = td.Mask.uniform(8, seed=4, lags=(0, 2), bias=0.1)
LOOP = {"response_time": 40e-9, "delay": 2.3e-6, "feedback_gain": 0.7}
NODE = td.DelayNode(td.MachZehnder(), **LOOP, input_gain=0.45, phase=-1.2)
DELAY = td.DelayReservoir(NODE, MASK, node_time=160e-9, window=(0.3, 0.8), tolerance=1e-5)
DEVICE = td.Device(td.MachZehnder(), **LOOP, v_pi_drive=2.0, phase_at_zero_bias=-1.2)
DRIVEN = TASK | {
    "mask": {"nodes": 8, "node_time": 160e-9},
    "drive": {"scale": 0.5},
    "sampling": {"bits": "exact", "sample_rate": 1e9},
}
Z = np.linspace(-4, 4, 81)


@dataclass(frozen=True)
class Waves:
    """A lab's own reservoir, which has no memory."""

    features: int = 4
    gain: float = 2.0

    def run(self, inputs):
        return np.sin(self.gain * np.reshape(inputs, (-1, 1)) + np.arange(self.features))

    def advance(self, inputs, state=None):
        return self.run(inputs), None

    def forgets(self, inputs):
        return True


class Squared(td.DelayReservoir):
    def advance(self, inputs, state=None):
        states, state = super().advance(inputs, state)
        return states**2, state


def with_node(**changes):
    return replace(DELAY, node=replace(NODE, **changes))


CHAIN = td.ChainReservoir(td.Sigmoid(4), MASK, feedback_gain=0.6, input_gain=0.3)
NETWORK = td.EchoStateNetwork.build(20, "ring", seed=2, leak_rate=0.8)
RESERVOIRS = {
    "delay": DELAY,
    "noisy": replace(with_node(noise=1e-3), seed=9),
    "filtered": with_node(drive_response_time=20e-9, drive_highpass_time=1e-4, saturation=1.5),
    "function": with_node(nonlinearity=np.sin),
    "measured": with_node(nonlinearity=td.MeasuredCurve(Z, np.sin(Z) ** 2)),
    "refined": replace(DELAY, refinement=1),
    "subclass": Squared(NODE, MASK, node_time=160e-9),
    "chain": CHAIN,
    "nvar": td.NVAR(4, stride=2),
    "echo-state": NETWORK,
    "own": Waves(),
}
# A reservoir, a key, two values for it, and the reservoir that has such a value.
VARIED = {
    "delay": (DELAY, "node.phase", [-1.2, -1.0], lambda value: with_node(phase=value)),
    "chain": (CHAIN, "reservoir.step", [0.1, 0.3], lambda value: replace(CHAIN, step=value)),
    "nvar": (td.NVAR(4), "reservoir.taps", [4, 10], td.NVAR),
    "echo-state": (
        NETWORK,
        "reservoir.leak_rate",
        [0.8, 0.5],
        lambda value: replace(NETWORK, leak_rate=value),
    ),
    "own": (Waves(), "reservoir.gain", [2.0, 5.0], lambda value: Waves(gain=value)),
    "own, whole": (Waves(), "reservoir.features", [4, 2], Waves),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def states_of(path):
    with td.Recording(path) as recording:
        return np.asarray(recording.states)


def direct_nmse(reservoir, seed=TASK["seed"]):
    task = td.load_experiment(TASK, {"seed": seed}).task
    return td.score_states(reservoir.run(task.inputs), task).nmse


@pytest.mark.parametrize("reservoir", RESERVOIRS.values(), ids=RESERVOIRS)
def test_simulate_records_the_states_that_the_reservoir_gives(reservoir):
    states = states_of(td.simulate(TASK, "run.h5", reservoir=reservoir))
    assert_array_equal(states, reservoir.run(td.load_experiment(TASK).task.inputs))


@pytest.mark.parametrize(("reservoir", "key", "values", "build"), VARIED.values(), ids=VARIED)
def test_a_sweep_scores_what_each_changed_reservoir_does(reservoir, key, values, build):
    found = td.sweep(TASK, {key: values}, "map.h5", reservoir=reservoir, workers=1)
    assert_allclose(found.values("nmse").ravel(), [direct_nmse(build(one)) for one in values])


@pytest.mark.parametrize(("reservoir", "key", "values", "build"), VARIED.values(), ids=VARIED)
def test_tune_starts_from_the_reservoir_and_tests_the_best(reservoir, key, values, build):
    over = {key: values[::-1]}
    found = td.tune(TASK, "best.toml", over=over, reservoir=reservoir, trials=3, seeds=1, workers=1)
    assert found.trials[0].settings[key] == values[0]
    best = found.settings[key]
    ((seed, nmse),) = found.test_nmse.items()
    assert nmse == pytest.approx(direct_nmse(build(type(values[0])(best)), seed))


def test_simulate_records_the_volts_that_the_device_gives():
    experiment = td.load_experiment(DRIVEN)
    loop = td.DelayReservoir(DEVICE.node(scale=0.5), experiment.mask, node_time=160e-9)
    direct = loop.advance(experiment.task.inputs, loop.rest()[0])[0]
    assert_allclose(states_of(td.simulate(DRIVEN, "run.h5", device=DEVICE)), direct, atol=1e-5)


def test_a_sweep_and_a_tuning_change_the_device():
    def simulated(gain, seed):
        device = replace(DEVICE, feedback_gain=gain)
        run = td.simulate(DRIVEN | {"seed": seed}, "run.h5", device=device, force=True)
        with td.Recording(run) as recording:
            return td.score_states(recording.states, recording.task).nmse

    over = {"device.feedback_gain": [0.5, 0.7]}
    swept = td.sweep(DRIVEN, over, "map.h5", device=DEVICE, workers=1)
    assert_allclose(swept.values("nmse").ravel(), [simulated(0.5, 3), simulated(0.7, 3)])
    tuned = td.tune(DRIVEN, "best.toml", over=over, device=DEVICE, trials=2, seeds=1, workers=1)
    ((seed, nmse),) = tuned.test_nmse.items()
    assert nmse == pytest.approx(simulated(tuned.settings["device.feedback_gain"], seed))


def test_the_recording_of_a_built_in_kind_runs_again_without_the_object():
    first = td.simulate(TASK, "run.h5", reservoir=RESERVOIRS["noisy"])
    assert_array_equal(states_of(td.simulate(first, "again.h5")), states_of(first))


def test_the_recording_of_any_other_object_asks_for_it():
    with pytest.raises(td.InputError, match="a Waves, and files never run code"):
        td.simulate(td.simulate(TASK, "run.h5", reservoir=Waves()), "again.h5")


@pytest.mark.parametrize("reservoir", [CHAIN, Waves()])
def test_an_override_is_not_lost_to_a_reservoir_that_comes_later(reservoir):
    experiment = td.load_experiment(td.init("echo-state"), {"reservoir.nodes": 30})
    with pytest.raises(td.InputError, match="would replace reservoir.nodes"):
        td.simulate(experiment, "run.h5", reservoir=reservoir)


@pytest.mark.parametrize(
    ("reservoir", "key", "message"),
    [
        (DELAY, "reservoir.seed", "not read by a loop without noise"),
        (Waves(), "reservoir.size", "no field of a Waves"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(reservoir, key, message):
    with pytest.raises(td.InputError, match=message):
        td.simulate(td.load_experiment(TASK, {key: 2}, reservoir=reservoir), "run.h5")


def test_a_reservoir_takes_the_place_of_a_device_file():
    experiment = td.load_experiment(td.init(), device=td.init("device"))
    saved = td.save_experiment(td.load_experiment(experiment, reservoir=DELAY), "saved.toml")
    assert_array_equal(states_of(td.simulate(saved, "run.h5")), DELAY.run(experiment.task.inputs))
