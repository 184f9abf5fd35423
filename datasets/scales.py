"""Scaled features, as a part of the problem: fitted on its rows, and applied to held-out ones too.

A certificate is tied to the scaled numbers, so they must be the same to the last bit on every
machine and in every version. Each step is one correctly rounded operation on each entry, and each
sum adds its terms one at a time, in order. BLAS and `sum` promise neither.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse

from .arrays import Array, Matrix, dense
from .errors import InputError, naming, unknown
from .problem import Problem

SCALES = ("standard", "minmax", "unit-rows")
FILL = 2  # times its stored entries, to which a sparse matrix may grow and still count as sparse
BLOCK = 2**16  # entries worked on at a time, which fit in the cache; it changes no result


def scale(given: object) -> str | None:
    """The choice in its one spelling. None leaves the data as it is."""
    if given is None or (name := str(given).replace("_", "-")) == "none":
        return None
    if name not in SCALES:
        raise unknown("scale", str(given)[:40], SCALES)
    return name


def scaled(problem: Problem, how: str | None) -> Problem:
    """Row weights count as repeats of a row. Class weights, which a solver may choose, do not."""
    if not (how := scale(how)):
        return problem
    # Problem refuses what overflows.
    with naming(f"--scale {how}"), np.errstate(over="ignore"):
        change = _unit_rows if how == "unit-rows" else _fitted(problem, how)
        with naming("the held-out rows"):
            test = problem.test and problem.test.replace(X=change(problem.test.X))
        summary = problem.summary and f"{problem.summary}; scale {how}"
        return problem.replace(
            X=change(problem.X), test=test, summary=summary, is_generated=problem.is_generated
        )


def _fitted(problem: Problem, how: str) -> Callable[[Matrix], Matrix]:
    """x → (x − shift) / unit. A constant column is only shifted, to 0."""
    X, weights = problem.X, problem.sample_weight
    if weights is not None and not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    low, high = (np.ravel(dense(end)) for end in (X.min(axis=0), X.max(axis=0)))
    shift, unit = low, high - low
    moved = np.flatnonzero(low if how == "minmax" else (low != 0) | (high != 0))
    if problem.is_sparse:
        _refuse_filling(problem.X, moved, how)
    if how == "standard":
        block = X[:, moved].toarray() if problem.is_sparse else X
        own = moved if problem.is_sparse else slice(None)
        shift[own], unit[own] = _moments(block, weights, low[own], unit[own])
    return partial(_affine, shift=shift, unit=np.where(unit > 0, unit, 1.0))


def _refuse_filling(X: Matrix, moved: Array, how: str) -> None:
    if (stored := X.nnz - X[:, moved].nnz + X.shape[0] * len(moved)) > FILL * X.nnz:
        why = (
            "centring the columns" if how == "standard" else "moving each column's least value to 0"
        )
        others = "minmax or unit-rows" if how == "standard" and X.min() >= 0 else "unit-rows"
        raise InputError(
            f"the data is sparse, and {why} would turn its {X.nnz:,} stored entries into"
            f" {stored:,}; choose {others}"
        )


def _moments(X: Array, weights: Array | None, low: Array, span: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, worked out in a unit that cannot underflow."""
    weights = np.ones(len(X)) if weights is None else weights / _power_of_two(weights.max())
    unit, total = _power_of_two(span), weights.cumsum()[-1]

    def mean(origin: Array, is_squared: bool) -> Array:
        sums = np.zeros(X.shape[1])
        for rows in _blocks(X):
            terms = (X[rows] - origin) / unit
            terms = (terms * terms if is_squared else terms) * weights[rows, None]
            terms[0] += sums
            sums = terms.cumsum(axis=0)[-1]
        return sums / total

    centre = low + unit * mean(low, is_squared=False)
    return centre, unit * np.sqrt(mean(centre, is_squared=True))


def _affine(X: Matrix, shift: Array, unit: Array) -> Matrix:
    if not sparse.issparse(X):
        X = X - shift
        X /= unit
        return X
    X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(shift[None])
    X.data /= unit[X.indices]
    return X


def _unit_rows(X: Matrix) -> Matrix:
    """Each row over its length. A row of zeros stays."""
    if sparse.issparse(X):
        X, rows = X.copy(), np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        X.data /= _power_of_two(np.ravel(dense(abs(X).max(axis=1))))[rows]
        X.data /= np.sqrt(np.bincount(rows, X.data * X.data))[rows]
        return X
    X = X.copy()
    for block in map(X.__getitem__, _blocks(X)):
        block /= _power_of_two(np.abs(block).max(axis=1, keepdims=True))
        lengths = np.sqrt((block * block).cumsum(axis=1)[:, -1:])
        block /= np.where(lengths > 0, lengths, 1.0)
    return X


def _power_of_two(sizes: Array) -> Array:
    """One that is about as large, and which divides without rounding."""
    return np.ldexp(1.0, np.frexp(sizes)[1])


def _blocks(X: Array) -> Iterator[slice]:
    step = max(1, BLOCK // max(1, X.shape[1]))
    return (slice(start, start + step) for start in range(0, len(X), step))
