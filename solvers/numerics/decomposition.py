"""SMO over blocks of rows. Keeping w = Σ β x prices any row at once, so no kernel cache is needed.

Each block holds the rows that violate most or are nearest to it, and `pairs` optimises it. With
many rows and a soft margin, the solution on a sample says which rows can be set aside at a bound.
"""

import numpy as np

from marginbench.datasets.problem import Array, Problem

from ..answer import Answer
from .pairs import optimise_block
from .pricing import refill, working_set
from .rows import Rows, add_row, balance, compiled, dot, rows_of

MAX_BLOCK = 2048
TOUCHING = 1e-14  # hulls nearer than this share of the data's radius are taken to meet
ALL = np.zeros(0, np.int64)
import os

T = [float(v) for v in os.environ.get("T", "0.1 10 2 48 4 3").split()]


def decompose(problem: Problem, radius: float, tol: float) -> Answer:
    smo, stride = Decomposition(problem, radius), 1
    while problem.C and problem.n > 4 * stride * (20 * problem.d + 200):
        stride *= 3
    sample = np.arange(0, problem.n, stride)
    smo.C *= stride
    while stride > 1:
        smo.solve(sample, 0.05)
        stride //= 3
        sample = smo.narrow(stride)
        if stride == 1:
            smo.solve(sample, max(tol, 0.01))
    return smo.solve(ALL, tol)


class Decomposition:
    def __init__(self, problem: Problem, radius: float) -> None:
        self.problem, self.radius, self.X = problem, radius, rows_of(problem.X)
        self.C = problem.C or np.inf
        self.beta, self.w, self.b = np.zeros(problem.n), np.zeros(problem.d), 0.0
        self.steps_left = 3 * 10**6 + 2000 * problem.n

    def solve(self, pool: Array, tol: float) -> Answer:
        """Optimise over the rows in the pool, leaving the others' β as it is."""
        X, y, beta, w, C = self.X, self.problem.y, self.beta, self.w, self.C
        W = working_set(X.n, min(X.n, MAX_BLOCK))
        free = 0
        while self.steps_left > 0:
            size = min(X.n, MAX_BLOCK, int(T[2] * free + T[3]))
            worst = refill(W, X, y, C, beta, w, self.b, pool, size, size // 2, tol / 2)
            if worst <= tol / 2:
                return Answer(w, self.b)
            rows = W.rows[: W.count[0]]
            block, e = beta[rows], _residuals(X, y, rows, w, self.b)
            steps, shift = optimise_block(
                self._gram(rows), y[rows], C, block, e, max(tol / 2, T[0] * worst), int(T[1] * size)
            )
            free = _apply(X, rows, block, C, beta, w)
            self.b += shift
            self.steps_left -= steps + size
            if np.inf == C and (square := w @ w, total := beta @ y)[1] > 0:
                # β / Σ α weighs a point of each hull, and w joins the two.
                if not 2 * np.sqrt(square) > TOUCHING * self.radius * total:
                    return Answer.non_separable()
                # The best multiple of β. Where the hulls overlap, this makes β grow geometrically.
                stretch = total / square
                if stretch > 1.02:
                    beta *= stretch
                    w *= stretch
                    self.b *= stretch
        return Answer(w, self.b, converged=False)

    def narrow(self, stride: int) -> Array:
        """Start on every stride-th row from the present hyperplane; return the doubtful rows."""
        X, y, self.C = self.X, self.problem.y, self.C / 3
        rows = np.arange(0, X.n, stride)
        slack = _residuals(X, y, rows, self.w, self.b) * y[rows]
        count = min(len(rows) - 1, int(T[4] * np.sqrt(len(rows) * (X.d + 1))))
        near = np.sort(rows[np.argpartition(np.abs(slack), count)[:count]])
        self.beta[rows] = self.C * y[rows] * (slack > 0)
        balance(self.beta, y, np.concatenate([near, rows]))
        self.w[:] = self.beta @ self.problem.X
        return near

    def _gram(self, rows: Array) -> Array:
        if len(self.X.starts):
            return _sparse_gram(self.X, rows)
        block = self.problem.X[rows]
        return block @ block.T


@compiled
def _residuals(X: Rows, y: Array, rows: Array, w: Array, b: float) -> Array:
    e = np.empty(len(rows))
    for p, i in enumerate(rows):
        e[p] = y[i] - b - dot(X, i, w)
    return e


@compiled
def _apply(X: Rows, rows: Array, block: Array, C: float, beta: Array, w: Array) -> int:
    """Take over the block's β, and count its rows that are strictly inside the box."""
    free = 0
    for p, i in enumerate(rows):
        if block[p] != beta[i]:
            add_row(block[p] - beta[i], X, i, w)
            beta[i] = block[p]
        free += 0 < abs(beta[i]) < C
    return free


@compiled
def _sparse_gram(X: Rows, rows: Array) -> Array:
    """Each row meets only the earlier rows that share a column with it."""
    ends = np.zeros(X.d + 1, np.uint32)
    for i in rows:
        for k in range(X.starts[i], X.starts[i + 1]):
            ends[X.columns[k] + 1] += 1
    for j in range(X.d):
        ends[j + 1] += ends[j]
    starts, who, values = ends.copy(), np.empty(ends[-1], np.uint32), np.empty(ends[-1])
    K = np.zeros((len(rows), len(rows)))
    for p, i in enumerate(rows):
        line = K[p]
        for k in range(X.starts[i], X.starts[i + 1]):
            j, value = X.columns[k], X.values[k]
            who[ends[j]], values[ends[j]] = p, value
            ends[j] += 1
            for m in range(starts[j], ends[j]):
                line[who[m]] += value * values[m]
    for corner in range(0, len(rows), 16):  # mirrored in strips, for the cache's sake
        for r in range(corner, len(rows)):
            for p in range(corner, min(corner + 16, r)):
                K[p, r] = K[r, p]
    return K
