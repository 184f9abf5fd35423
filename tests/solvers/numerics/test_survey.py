"""`Scaling`, on data small enough that its sample is the whole."""

import numpy as np
import pytest
from scipy import sparse

from marginbench.datasets import Problem
from marginbench.solvers.numerics.survey import Scaling


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_it_finds_the_moments_and_moves_a_far_column(stored):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 5)) * (rng.random((30, 5)) < 0.4) + [0, 0, 0, 0, 1e6]
    scaling = Scaling(Problem(stored(X), np.resize([1, -1], 30)))
    assert scaling.centre == pytest.approx(X.mean(axis=0))
    assert scaling.radius == pytest.approx(np.sqrt(X.var(axis=0).sum()))
    assert scaling.sizes == pytest.approx(np.sqrt((X**2).mean(axis=0)))
    assert scaling.filled == (X != 0).mean()
    assert abs(scaling.near_origin().X).max() < 5
