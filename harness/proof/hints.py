"""Ways to show the float64 solver what rounding hides from it, which saves many exact pivots.

Nothing here is trusted: a bad hint only makes the search longer.
"""

from collections.abc import Iterator

import numpy as np
from flint import fmpq
from scipy import linalg

from marginbench.datasets.arrays import Array, dense
from marginbench.datasets.problem import Problem
from marginbench.solvers.numerics.strategy import optimise

from .verify import Data, exact

TOL = 1e-10
SAMPLES = (20, 400)  # rows for each column, among which to look for a conflict
TIED, UNTIED = 1e-9, 1e-7  # slacks under the first are magnified to the second
FAR = 1e3  # times the data's size: a move that means that w is all but 0
MINOR = 1e-9  # the share of a ray's largest entry under which one is rounding
CONSTANT = 1e-6  # the share of the largest singular value under which columns are dependent
MAX_COPY = 2 * 10**7  # entries of the data that a hint may copy, densely


def rays(data: Data, ray: Array) -> Iterator[Array]:
    """Sets of rows whose hulls may meet exactly, from a ray that float64 found."""
    yield from _supports(ray)
    # A column that is a rounded sum of others is independent of them in its last bits, and a
    # common point must match those too. Magnified, they are one more ordinary column.
    found = np.flatnonzero(ray)
    for count in sorted({min(data.n, k * (data.d + 1)) for k in SAMPLES}):
        if count * data.d > MAX_COPY:
            return
        rows = np.union1d(found, np.random.default_rng(0).permutation(data.n)[:count])
        X = dense(data.X[rows])
        Z = np.column_stack([_unit(data, c) for c in (X, *_last_bits(data, rows, X))])
        if (
            finer := optimise(Problem(Z, data.y[rows], intercept=data.problem.intercept), TOL).ray
        ) is not None:
            yield from (rows[support] for support in _supports(finer))
            return


def untied(data: Data, rows: Array, slack: Array, w: Array) -> Array | None:
    """β for a copy in which these rows' tiny exact slacks are magnified.

    Where many rows are on the margin but for rounding, which of them form the optimal basis depends
    on the slacks' proportions and not on their size.
    """
    w, slack = w.astype(float), slack.astype(float)
    if (
        data.n * data.d > MAX_COPY
        or not 0 < np.abs(slack).max() < TIED
        or not w @ w > 0
        or data.is_squared
    ):
        return None
    X = dense(data.X) - dense(data.X[rows[:1]]) * data.is_free
    X[rows] -= np.outer(UNTIED * data.y[rows] * slack / np.abs(slack).max(), w / (w @ w))
    if not np.abs(X).max() < FAR * float(data.length):
        return None
    return optimise(data.problem.in_units(X), TOL).beta


def _supports(ray: Array) -> Iterator[Array]:
    for least in MINOR * np.abs(ray).max(), 0:  # few rows make a better explanation
        yield np.flatnonzero(np.abs(ray) > least)


def _last_bits(data: Data, rows: Array, X: Array) -> Iterator[Array]:
    """Each combination of columns that float64 sees as constant, exactly, less its first value."""
    spread = _spread(data, X)
    varying = np.flatnonzero(spread)
    _, sizes, directions = linalg.svd(_unit(data, X[:, varying]), full_matrices=False)
    for direction in directions[sizes < CONSTANT * sizes.max(initial=0)]:
        w = np.zeros(data.d)
        w[varying] = direction / spread[varying]
        values = data.signs(rows) - data.exact_residuals(rows, exact(w), fmpq())
        yield (values - values[0] * data.is_free).astype(float)


def _unit(data: Data, X: Array) -> Array:
    spread = _spread(data, X)
    return (X - X[0] * data.is_free) / np.where(spread > 0, spread, 1)


def _spread(data: Data, X: Array) -> Array:
    return np.ptp(X, axis=0) if data.is_free else np.abs(X).max(axis=0)
