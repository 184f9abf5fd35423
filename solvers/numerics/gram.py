"""The inner products among some rows."""

import numpy as np

from marginbench.datasets.arrays import Array, Matrix

from .jit import compiled
from .rows import Rows, rows_of

LONG = 128  # entries in a row, from which looking a product up beats computing it
STRIP = 16  # columns that are mirrored at a time, for the cache's sake


class Gram:
    """Successive blocks of one X share many rows, whose products are kept where rows are long."""

    def __init__(self, n: int) -> None:
        self.K, self.rows = np.zeros((0, 0)), np.zeros(0, np.int64)
        self.place = np.full(n, -1, np.int32)

    def __call__(self, X: Matrix, rows: Array) -> Array:
        if not isinstance(X, np.ndarray):
            return _sparse_gram(rows_of(X), rows)
        if np.array_equal(rows, self.rows):
            return self.K
        old = self.place[rows]
        if (old >= 0).all():
            return self.K[np.ix_(old, old)]
        block = X if np.array_equal(rows, np.arange(len(X))) else X[rows]
        if block.shape[1] < LONG:
            return block @ block.T
        new = np.flatnonzero(old < 0)
        if 2 * len(new) > len(rows):
            self.K = block @ block.T
        else:
            self.K = _merge(self.K, old, new, block[new] @ block.T)
        self.place[self.rows] = -1
        self.rows, self.place[rows] = rows.copy(), np.arange(len(rows))
        return self.K


@compiled
def _merge(before: Array, old: Array, new: Array, fresh: Array) -> Array:
    K = np.empty((len(old), len(old)))
    for p in range(len(old)):
        if old[p] >= 0:
            source, line = before[old[p]], K[p]
            for r in range(len(old)):
                line[r] = source[old[r]]
            for m, r in enumerate(new):
                line[r] = fresh[m, p]
    for m, p in enumerate(new):
        for r in range(len(old)):
            K[p, r] = fresh[m, r]
    return K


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
    for corner in range(0, len(rows), STRIP):
        for r in range(corner, len(rows)):
            for p in range(corner, min(corner + STRIP, r)):
                K[p, r] = K[r, p]
    return K
