import json

import pandas as pd
import pytest

import tdrsim as td
from tests.bench.small import SETTINGS, mock_bench
from tests.studies.dynamics.nodes import TASK, ikeda, laser

GAINS = {"node.feedback_gain": [0.5, 1.5, 2.8]}


def test_each_measure_is_what_the_diagram_has_and_chaos_is_a_result(tmp_path):
    points = td.study_dynamics(ikeda(), GAINS, workers=1).diagram.points
    consistency, lyapunov, bifurcation = (
        td.sweep(ikeda(), GAINS, tmp_path / f"{measure}.h5", measure=measure, workers=1)
        for measure in ("consistency", "lyapunov", "bifurcation")
    )
    assert consistency.values().ravel().tolist() == [one.consistency for one in points]
    assert lyapunov.values().ravel().tolist() == [one.exponent.per_step for one in points]
    assert bifurcation.values("least").ravel().tolist() == [one.extrema[0][0] for one in points]
    assert bifurcation.values().ravel().tolist() == [one.swing for one in points]
    for found in (consistency, lyapunov, bifurcation):
        assert found.describe()["outcomes"] == {"ok": 3}
        assert "validation" not in str(found)
    assert consistency.best["node.feedback_gain"] == 0.5
    assert lyapunov.best is bifurcation.best is None
    assert "1 of 3 are chaotic" in str(lyapunov)
    assert "oscillating with node.feedback_gain between 0.5 and 1.5." in str(bifurcation)
    exported = pd.read_csv(td.export(bifurcation, tmp_path / "a.csv"))
    assert list(exported)[2:5] == ["swing", "least", "greatest"]
    assert td.report.sweep_figure(bifurcation).axes[1].get_ylabel() == "Least and greatest"


@pytest.mark.long
@pytest.mark.parametrize("measure", ["consistency", "lyapunov", "bifurcation"])
def test_a_map_is_drawn_and_reported(measure, tdrsim, experiment_file, tmp_path):
    over = "--over", "node.feedback_gain=0.5,2.8", "--over", "node.phase=-1.5,-1", "--seeds", 2
    printed = tdrsim("sweep", experiment_file, *over, "--measure", measure, "-o", "a.h5", "--json")
    assert len(json.loads(printed.stdout)["points"]) == 8
    assert "validation" not in td.write_report(tmp_path / "a.h5", tmp_path / "a.html").read_text()


def test_a_digital_reservoir_has_an_exponent_but_no_bifurcation(tmp_path):
    network = {**TASK, "reservoir": {"kind": "echo-state", "nodes": 30, "density": 0.5}}
    over = {"reservoir.spectral_radius": [0.5, 3.0]}
    found = td.sweep(network, over, tmp_path / "a.h5", measure="lyapunov")
    assert found.measures == ["lyapunov_per_step", "lyapunov_error"]
    assert found.values()[0, 0] < 0 < found.values()[1, 0]
    with pytest.raises(td.InputError, match="does not apply to a digital"):
        td.sweep(network, over, tmp_path / "b.h5", measure="bifurcation")


@pytest.mark.long
def test_a_bench_plays_twice_for_its_consistency_and_refuses_the_rest(tmp_path):
    over = {"drive.scale": [0.1, 0.6]}
    with mock_bench() as mock:
        bench = mock.bench_settings()
        for measure in ("lyapunov", "bifurcation"):
            with pytest.raises(td.InputError, match="a bench cannot give"):
                td.sweep(SETTINGS, over, tmp_path / "a.h5", bench=bench, measure=measure)
        assert mock.playings == 0
        found = td.sweep(SETTINGS, over, tmp_path / "a.h5", bench=bench, measure="consistency")
    weak, strong = found.values().ravel()
    assert 0 < weak < strong < 1
    assert len(found.references) == 2


def test_a_sweep_of_lasers_in_lanes_equals_their_single_runs(tmp_path):
    over = {"node.feedback_rate": "0.01:0.1:5"}
    settings = laser(noise=1e-6)
    found = td.sweep(settings, over, tmp_path / "a.h5", seeds=2, workers=1)
    for point in found.points[::3]:
        one = td.load_experiment(settings, {key: point[key] for key in (*over, "seed")})
        single = td.score_states(one.reservoir.run(one.task.inputs), one.task)
        assert point["nmse"] == pytest.approx(single.nmse, rel=1e-9)


def test_a_lane_that_diverges_or_is_unstable_stays_its_own(tmp_path):
    derivative = {"x": "sin(g * x(t - 21) + J) - x + a * x**2"}
    node = {"kind": "equations", "derivatives": derivative, "output": "x"}
    settings = laser() | {"node": node | {"parameters": {"g": 0.5, "a": 0}}}
    over = {"node.parameters.g": [0.5, -6.0], "node.parameters.a": [0.0, 50.0]}
    with pytest.warns(td.TdrsimWarning):
        found = td.sweep(settings, over, tmp_path / "a.h5", workers=1)
    statuses = [point["status"] for point in found.points]
    assert statuses == ["ok", "diverged", "unstable", "diverged"]
    one = td.load_experiment(settings)
    single = td.score_states(one.reservoir.run(one.task.inputs), one.task)
    assert found.points[0]["message"] == ""
    assert found.points[0]["nmse"] == pytest.approx(single.nmse, rel=1e-9)


def test_a_sweep_in_lanes_is_exported_and_resumed_from_its_journal(tmp_path, monkeypatch):
    over, path = {"node.feedback_rate": "0.01:0.1:19"}, tmp_path / "a.h5"

    def stop(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("tdrsim.studies.sweeps.sweep._assemble", stop)
        with pytest.raises(KeyboardInterrupt):
            td.sweep(laser(), over, path, workers=1)
    journal = tmp_path / "a.h5.partial"
    before = pd.read_csv(td.export(journal, tmp_path / "a.csv"))
    (journal / "point-8.piece.h5").unlink()
    found = td.sweep(laser(), over, path, workers=1, resume=True)
    assert found.values().ravel().tolist() == pytest.approx(before["nmse"].tolist(), rel=1e-12)
