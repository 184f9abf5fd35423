"""Rows that appear under both labels. Their multipliers cancel, and so would creep up to C."""

import numpy as np

from marginbench.datasets.arrays import Array, Matrix


def cancelling(X: Matrix, y: Array, upper: Array) -> Array:
    """A β with Σ β x = 0 and Σ β = 0, in which each set of such rows goes as far as it can.

    Rows count as equal when a random projection of them is, so it is only good as a start.
    """
    key = X @ np.random.default_rng(0).standard_normal(X.shape[1])
    group = np.unique(key, return_inverse=True)[1]
    minus, plus = (np.bincount(group, upper * (y == sign)) for sign in (-1, 1))
    share = np.minimum(minus, plus)[group] / np.where(y > 0, plus[group], minus[group])
    return y * upper * share
