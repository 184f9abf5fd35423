"""`Gram`, against plain products."""

import numpy as np
import pytest
from scipy import sparse

from marginbench.solvers.numerics import gram
from marginbench.solvers.numerics.gram import Gram


@pytest.fixture
def X():
    return np.random.default_rng(0).standard_normal((120, 700))


def error(K, X):
    return np.abs(K - X @ X.T).max() / np.abs(X @ X.T).max()


def test_blocks_that_share_rows(X):
    products = Gram()
    for rows in np.r_[:40], np.r_[45:5:-1], np.r_[9, 30, 8], np.r_[40:90], np.r_[40:90]:
        assert error(products(X, rows), X[rows]) < 1e-14


@pytest.mark.parametrize("most", [0.05, 1], ids=["rare columns", "common ones too"])
def test_sparse_rows(X, most):
    X *= np.random.default_rng(1).random(X.shape) < np.geomspace(1e-3, most, X.shape[1])
    rows = np.r_[100:3:-2]
    assert error(Gram()(sparse.csr_array(X), rows), X[rows]) < 1e-14


def test_an_offset_costs_float32_no_digits_of_the_differences(X, monkeypatch):
    monkeypatch.setattr(gram, "CHUNK", 120 * 256)
    K, centring = Gram()(X + 90, np.r_[:120]), np.eye(120) - 1 / 120
    assert 1e-9 < error(centring @ K @ centring, centring @ X) < 1e-5


@pytest.mark.parametrize(
    "change",
    [
        lambda X: np.r_[X[:-1], X[7:8]],
        lambda X: X[:, :60].repeat(10, axis=1),
        lambda X: X * np.r_[1e4, np.ones(699)],
        lambda X: X * 1e-30,
        lambda X: X * 1e30,
        lambda X: X * 1e100,
    ],
    ids=["a repeated row", "a low rank", "a large column", "tiny", "large", "huge"],
)
def test_float64_is_kept_where_float32_would_not_do(X, change):
    assert error(Gram()(X := change(X), np.r_[:120]), X) < 1e-14
