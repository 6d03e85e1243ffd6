import warnings

import numpy as np
from numpy.testing import assert_array_equal

import tdrsim as td
from tdrsim.reservoirs.delay import side_by_side
from tests.dynamics.oracle import white

MASK = td.Mask(np.random.default_rng(0).uniform(0, 1, 10))


def laser(tolerance=1e-6, seed=0, **changes):
    usual = {
        "pump": 0.05,
        "carrier_time": 100,
        "feedback_rate": 0.1,
        "delay": 150,
        "input_gain": 0.01,
    }
    node = td.LangKobayashi(**usual | changes)
    return td.DelayReservoir(node, MASK, node_time=7, tolerance=tolerance, seed=seed)


def outcome(run):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = run()
        except td.TdrsimError as error:
            result = repr(error)
    return result, [str(one.message) for one in caught]


def outcomes_of(jobs):
    """They are checked against each job's own run."""
    found = [outcome(finish) for finish in side_by_side(jobs)]
    for (model, inputs), (result, messages) in zip(jobs, found, strict=True):
        expected, warned = outcome(lambda model=model, inputs=inputs: model.run(inputs))
        assert_array_equal(result, expected)
        assert messages == warned
    return found


def test_each_lane_has_the_bits_of_its_own_run():
    inputs = white(60)
    loop = td.DelayNode(td.MachZehnder(), response_time=1, delay=9, feedback_gain=0.5, input_gain=1)
    outcomes_of(
        [
            *((laser(feedback_rate=0.01 * gain), inputs) for gain in range(1, 11)),
            *((laser(seed=seed, noise=1e-5 * seed), inputs) for seed in range(4)),
            *((laser(tolerance), inputs * np.geomspace(0.1, 9, 60)) for tolerance in (1e-3, 1e-10)),
            (laser(delay=140), inputs),
            (laser(), inputs[:7]),
            (laser(), inputs[:0]),
            (td.DelayReservoir(loop, MASK, node_time=1), inputs),
        ]
    )


def test_a_chaotic_lane_warns_alone():
    found = outcomes_of([(laser(alpha=alpha), white(40)) for alpha in (0, 4, 0.1)])
    assert [len(messages) for _, messages in found] == [0, 1, 0]


def test_a_lane_that_blows_up_fails_alone():
    def job(gain, **unused):
        node = td.Equations(
            derivatives={"x": "J + a * x**2 - x"}, parameters={"a": gain, **unused}, output="x"
        )
        return td.DelayReservoir(node, MASK, node_time=1), np.append(np.zeros(40), np.ones(9))

    found = outcomes_of([job(0.05), job(3), job(0.01, spare=1)])
    assert [isinstance(result, str) for result, _ in found] == [False, True, False]
    assert "input step 40" in found[1][0]
