"""A QR factorisation of the rows on the margin, updated as rows come and go.

Each row is lifted to a = (x − centre, lift), so that a.z is its score for z = (w, ω), and rows
are affinely independent when their lifts are linearly independent. An explicit Q keeps the digits
that a Cholesky factor of the Gram matrix would lose on badly scaled data.
"""

from typing import NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array

from .jit import leaf, loop
from .rows import add, clear, inner

NOISE = 1e-14  # relative rounding, with room for what updates of Q accumulate
PASSES = 4  # of Gram-Schmidt: again after any cancellation, or errors in Q would compound


class Basis(NamedTuple):
    size: Array  # one integer, k
    rows: Array
    Q: Array  # k orthonormal rows
    R: Array  # upper triangular: the lift of rows[j] is Σ_i R[i, j] Q[i]
    free: Array  # the part of ω's axis that is orthogonal to Q
    extent: Array  # each column's largest entry so far


def empty(n: int, D: int) -> Basis:
    most, free = min(n, D), np.zeros(D)
    free[-1] = 1.0
    size, rows = np.zeros(1, np.int64), np.empty(most, np.int64)
    return Basis(size, rows, np.empty((most, D)), np.empty((most, most)), free, np.zeros(D))


@loop
def split(B: Basis, r: Array, h: Array) -> None:
    """Take from r, in place, its part in the span of Q, and write that part's coordinates to h."""
    clear(h)
    for _ in range(PASSES if len(h) else 0):
        before = inner(r, r)
        for i in range(len(h)):
            step = inner(B.Q[i], r)
            h[i] += step
            add(-step, B.Q[i], r)
        if len(h) == len(r):
            clear(r)
        if not 0 < inner(r, r) < before / 2:
            break


@leaf
def is_noise(B: Basis, r: Array, weight: float) -> bool:
    """Whether r is just rounding, in a sum of rows whose coefficients' sizes total `weight`."""
    large = 0
    for j in range(len(r)):
        large += abs(r[j]) > NOISE * weight * B.extent[j]
    return large == 0


@loop
def append(B: Basis, i: int, h: Array, r: Array) -> None:
    """Add row i, whose lift `split` into h and r."""
    k, length = B.size[0], np.sqrt(inner(r, r))
    for j in range(k):
        B.R[j, k] = h[j]
    B.R[k, k], B.rows[k], q = length, i, B.Q[k]
    for j in range(len(r)):
        q[j] = r[j] / length
    add(-q[-1], q, B.free)
    B.size[0] = k + 1


@loop
def drop(B: Basis, p: int) -> None:
    """Remove the p-th row, and make R triangular again by Givens rotations."""
    k, R = B.size[0] - 1, B.R
    for i in range(k + 1):
        tail = R[i, max(p, i - 1) : k + 1]
        for j in range(len(tail) - 1):
            tail[j] = tail[j + 1]
    for i in range(p, k):
        B.rows[i] = B.rows[i + 1]
        length = np.sqrt(R[i, i] ** 2 + R[i + 1, i] ** 2)
        c, s = R[i, i] / length, R[i + 1, i] / length
        _rotate(c, s, R[i, i:k], R[i + 1, i:k])
        _rotate(c, s, B.Q[i], B.Q[i + 1])
    add(B.Q[k, -1], B.Q[k], B.free)
    B.size[0] = k


@leaf
def _rotate(c: float, s: float, u: Array, v: Array) -> None:
    for j in range(len(u)):
        u[j], v[j] = c * u[j] + s * v[j], c * v[j] - s * u[j]


@leaf
def free_intercept(B: Basis, z: Array, h: Array) -> None:
    """Turn a least-norm z = a + Σ h Q into the one whose ω is not penalised, in place."""
    column = B.Q[: B.size[0], -1]
    omega = z[-1] / inner(column, column)
    if B.size[0] < len(z):
        add(omega, B.free, z)
    add(-omega, column, h)
