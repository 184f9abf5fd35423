"""Exact elimination, for what float64 cannot decide. Nothing here is trusted."""

import numpy as np
from flint import fmpq, fmpz_mat, nmod_mat

from marginbench.datasets.arrays import Array, Matrix, dense

from ..verdicts import Unchecked
from .corrections import block
from .verify import Data, exact, integers

MAX_ENTRIES = 2 * 10**6
PRIME = 2**61 - 1


def fractions(X: Matrix) -> Array:
    if X.shape[0] * X.shape[1] > MAX_ENTRIES:
        raise Unchecked(f"the proof needs exact elimination on {X.shape[0]:,} rows")
    return exact(dense(X).ravel()).reshape(X.shape)


def dependence(data: Data, rows: Array) -> Array | None:
    """Exact β ≠ 0 on these rows with Σ β x = 0, and Σ β = 0 if b is free, if there is one.

    Pivots are found modulo a prime, which is quick. That leaves one square system for Dixon's
    method.
    """
    columns = [list(integers(column)[0]) for column in fractions(block(data, rows)[0]).T]
    A = np.array([[1] * len(rows)] * data.is_free + columns, object)
    pivots = _pivots(A)
    if len(pivots) == len(rows):
        return None
    j = next(
        (k for k, pivot in enumerate(pivots) if pivot != k), len(pivots)
    )  # the first dependent
    beta = np.full(len(rows), fmpq())
    beta[j] = fmpq(1)
    if j:
        square = A[_pivots(A[:, :j].T)]
        found = fmpz_mat(square[:, :j].tolist()).solve(fmpz_mat(square[:, j : j + 1].tolist()))
        beta[:j] = [-value for value in found.entries()]
    return beta


def _pivots(A: Array) -> list[int]:
    """The columns that are independent of those before them."""
    echelon, rank = nmod_mat(A.tolist(), PRIME).rref()
    pivots, j = [], 0
    for i in range(rank):
        while not int(echelon[i, j]):
            j += 1
        pivots.append(j)
    return pivots
