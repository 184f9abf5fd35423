"""Gauss-Seidel on (X Xᵀ + lift² + diag) β = r, in a random order: descent without its bounds.

On rows like text it gains a digit in a few sweeps, where conjugate gradients take dozens.
"""

import numpy as np

from marginbench.datasets.arrays import Array

from .descent import AHEAD
from .jit import compiled
from .rows import Rows, add_row, dot, prefetch, shuffle

WINDOW, LEAST_GAIN = 10, 3.0  # it gives up unless so many sweeps lower the residual by this factor


@compiled
def relax(
    X: Rows, lift2: float, diag: Array, curvature: Array, r: Array, tol: float
) -> tuple[Array, bool]:
    """β, and whether the residual fell to `tol` times its first size."""
    beta, u, order, state = np.zeros(X.n), np.zeros(X.d), np.arange(X.n), np.ones(1, np.uint64)
    s, sweeps, first, before = 0.0, 0, 0.0, np.inf
    while True:
        shuffle(order, state)
        worst = 0.0
        for p in range(X.n):
            i = order[p]
            prefetch(X, r, order[min(p + AHEAD, X.n - 1)])
            e = r[i] - dot(X, i, u) - lift2 * s - diag[i] * beta[i]
            step, worst = e / curvature[i], max(worst, abs(e))
            add_row(step, X, i, u)
            beta[i], s = beta[i] + step, s + step
        first, sweeps = first or worst, sweeps + 1
        if worst <= tol * first:
            return beta, True
        if sweeps % WINDOW == 0:
            if not worst * LEAST_GAIN < before:
                return beta, False
            before = worst
