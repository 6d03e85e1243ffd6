"""One mask or a few seeds of the headline figures. `tdrsim reproduce` runs the whole protocols."""

import numpy as np
import pytest

from tdrsim.studies.papers import gutierrez, thelen


@pytest.mark.long
def test_the_chain_reaches_the_papers_errors_with_the_default_readout():
    forecast = gutierrez.forecast_of(31, 200, gutierrez.ChainPoint(1500))
    assert forecast.nrmse[0] <= 1.5e-6
    assert gutierrez.log_error_at([forecast], 93) <= -4.41


@pytest.mark.parametrize(
    ("placement", "narma", "depth"), [("generic", 0.269, 21), ("selective", 0.371, 35)]
)
@pytest.mark.long
def test_the_ring_trades_nonlinearity_for_memory(placement, narma, depth):
    ring = thelen.Network("ring", 200, placement, radius=8)
    results = [thelen.measure((ring, seed)) for seed in range(15)]
    assert np.mean([errors.narma for errors in results]) == pytest.approx(narma, abs=0.03)
    assert np.mean([errors.depth for errors in results]) == pytest.approx(depth, abs=3)
