import numpy as np
import pytest

import tdrsim as td
from tdrsim.mock.faults import Fault
from tests.bench.small import changed, error_of, expected_states, mock_bench, settings_of, states_of

EXPERIMENT = changed({"drive.bias": 1.0})
DRIFT = 0.002
VOLTS_PER_PLAYING = 2 * 4.1 * DRIFT / np.pi


@pytest.mark.long
def test_the_lock_follows_a_drift_and_records_it(tmp_path):
    errors = {}
    for locked in (False, True):
        with mock_bench(EXPERIMENT, bias_drift=DRIFT) as mock:
            path = tmp_path / f"{locked}.h5"
            td.acquire(EXPERIMENT, mock.bench_settings(), path, shots=8, bias_lock=locked)
        states = states_of(path)
        errors[locked] = abs(
            np.mean(
                (states - expected_states(EXPERIMENT))[-60:]
                - (states - expected_states(EXPERIMENT))[70:130]
            )
        )
    assert errors[True] < errors[False] / 4
    with td.Recording(path) as recording:
        biases, drifts = np.array(
            [(one["bias"], one["bias_drift"]) for one in recording.playings]
        ).T
    # The first playings range the scope and take the reference.
    assert drifts[-1] == pytest.approx((mock.playings - 7) * VOLTS_PER_PLAYING, rel=0.2)
    assert drifts == pytest.approx(1.0 - biases)


@pytest.mark.long
def test_a_locked_run_resumes_on_its_own_reference(tmp_path):
    path = tmp_path / "run.h5"
    with mock_bench(EXPERIMENT) as mock:
        td.acquire(EXPERIMENT, mock.bench_settings(), path, shots=4, bias_lock=True)
        messages = mock.exchanges["scope"]
    lasting = Fault("dropped connection", "scope", after=int(0.8 * messages), times=4)
    with mock_bench(EXPERIMENT, faults=[lasting]) as mock:
        options = {"shots": 4, "bias_lock": True, "force": True}
        with pytest.raises(td.InstrumentError, match="--resume"):
            td.acquire(EXPERIMENT, mock.bench_settings(), path, **options)
    moved = changed({"drive.bias": 1.0, "device.phase_at_zero_bias": -1.3})
    with mock_bench(moved) as mock:
        td.acquire(EXPERIMENT, mock.bench_settings(), path, resume=True, **options)
    assert error_of(states_of(path), expected_states(EXPERIMENT)) < 0.05
    with td.Recording(path) as recording:
        assert recording.playings[-1]["bias_drift"] == pytest.approx(
            0.1 * 2 * 4.1 / np.pi, abs=0.01
        )


@pytest.mark.long
def test_the_lock_never_leaves_the_supplys_limits(tmp_path):
    with mock_bench(EXPERIMENT, bias_drift=DRIFT) as mock:
        bench = settings_of(mock, bias={"min_volts": 0.97})
        with pytest.raises(td.SafetyError, match="drifted so far"):
            td.acquire(EXPERIMENT, bench, tmp_path / "run.h5", shots=8, bias_lock=True)
        assert min(volts for volts in mock.bias_volts if volts) >= 0.97
        del bench["bias"]
        with pytest.raises(td.InputError, match="needs a supply"):
            td.acquire(EXPERIMENT, bench, tmp_path / "other.h5", bias_lock=True)
