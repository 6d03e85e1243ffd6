import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import tdrsim as td

TASK = td.tasks.narma(1500, seed=2)
INPUTS, TARGETS = TASK.inputs, TASK.targets[:, 0]
NODE = td.DelayNode(
    td.MachZehnder(), response_time=1, delay=219, feedback_gain=0.85, input_gain=0.45, phase=-1.5
)
MASK = td.Mask.uniform(30)
RESERVOIRS = [
    td.DelayReservoir(NODE, MASK, node_time=4),
    td.ChainReservoir(td.Sigmoid(), MASK, feedback_gain=0.6, input_gain=0.2, step=0.1),
    td.EchoStateNetwork.build(30, "random"),
    td.NVAR(10),
]


@pytest.mark.parametrize("reservoir", RESERVOIRS, ids=lambda one: type(one).__name__)
def test_a_cloned_pipeline_predicts_as_its_parts_do(reservoir):
    pipeline = clone(make_pipeline(td.ReservoirTransformer(reservoir, warm_up=0), td.Ridge()))
    pipeline.fit(pd.DataFrame(INPUTS), pd.Series(TARGETS))
    states = reservoir.run(INPUTS)
    expected = td.Ridge().fit(states, TARGETS).predict(states)
    assert np.array_equal(pipeline.predict(INPUTS), expected)
    assert pipeline.score(INPUTS, TARGETS) == pytest.approx(r2_score(TARGETS, expected))
    assert is_regressor(pipeline)
    assert "ReservoirTransformer" in pipeline._repr_html_()


def test_a_grid_search_reaches_into_the_reservoir():
    steps = [
        ("scale", StandardScaler(with_std=False)),
        ("loop", td.ReservoirTransformer(RESERVOIRS[0])),
        ("readout", td.Ridge()),
    ]
    grid = {"loop__reservoir__node__feedback_gain": [0.05, 0.85], "readout__penalty": [1e-8, 1e3]}
    search = GridSearchCV(Pipeline(steps), grid, cv=TimeSeriesSplit(2)).fit(INPUTS, TARGETS)
    assert list(search.best_params_.values()) == [0.85, 1e-8]
    assert search.best_estimator_["loop"].reservoir.node.delay == 219
    with pytest.raises(td.InputError, match="feedback_gain"):
        steps[1][1].set_params(reservoir__node__feedback=1)


def test_scikit_learn_is_not_needed():
    code = (
        "import sys; sys.modules['sklearn'] = None; import tdrsim as td, numpy as np;"
        "states = td.ReservoirTransformer(td.NVAR(2)).fit_transform(np.arange(30.0) % 7);"
        "td.Ridge().fit(states, np.arange(30.0)).get_params()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
