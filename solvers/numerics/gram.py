"""The inner products among some rows."""

import numpy as np
from scipy.linalg.blas import ssyrk
from scipy.linalg.lapack import spotrf

from marginbench.datasets.arrays import Array, Matrix

from . import cholesky
from .jit import compiled
from .rows import Rows, rows_of

LONG = 128  # entries in a row, from which looking a product up beats computing it
COMMON = 0.2  # the share of the rows from which BLAS is faster on a sparse column
STRIP = 16  # columns that are mirrored at a time, for the cache's sake
CHUNK = 2**19  # entries that are rounded at a time, so that they stay in the cache
MANY, WIDE = 100, 2  # rows, and columns for each, from which float32 saves more than it costs
ROUNDING = 1e-5  # of float32's products, relative to the diagonal, in norm
DEFINITE = 30 * ROUNDING  # so that each refinement gains at least this factor
ORDINARY = 1e25  # squared lengths within this factor of 1 are safe in float32


class Gram:
    """Successive blocks of one X share many rows, whose products are kept where rows are long.

    Those of a wide X may be rough. A caller that works out its residuals from X refines that away.
    """

    K, rows = np.zeros((0, 0)), np.zeros(0, np.int64)

    def __call__(self, X: Matrix, rows: Array) -> Array:
        if not isinstance(X, np.ndarray):
            return _sparse_products(rows_of(X), rows, cholesky.scratch())
        n, d = X.shape
        if d < LONG:
            return _products(X.take(rows, axis=0))
        if len(rows) == n > len(self.rows):
            rough = _rough_products(X) if MANY <= n <= d / WIDE else None
            self.K, self.rows = _products(X) if rough is None else rough, np.arange(n)
        if np.array_equal(rows, self.rows):
            return self.K
        old = np.full(len(rows), -1)
        _, here, there = np.intersect1d(rows, self.rows, assume_unique=True, return_indices=True)
        old[here], new = there, np.delete(np.arange(len(rows)), here)
        if not len(new):
            return _merge(self.K, old, new, self.K)
        block, self.rows = X[rows], rows.copy()
        is_fresh = 2 * len(new) > len(rows)
        self.K = _products(block) if is_fresh else _merge(self.K, old, new, block[new] @ block.T)
        return self.K


def _products(block: Array) -> Array:
    return block @ block.T


def _rough_products(X: Array) -> Array | None:
    """X Xᵀ in half the time, or None if the rows are too nearly dependent for float32.

    They are taken from the first row, as an offset that they share would use up the digits.
    """
    n, d = X.shape
    width = max(n, CHUNK // n)
    G, room = np.zeros((n, n), np.float32, "F"), np.empty(n * width, np.float32)
    for start in range(0, d, width):
        small = room[: n * min(width, d - start)].reshape(n, -1)
        _round_differences(rows_of(X), start, small)
        ssyrk(1.0, small.T, 1.0, G, trans=1, lower=1, overwrite_c=1)
    lengths, shrunk = G.diagonal()[1:], G[1:, 1:].copy("F")
    if not (1 / ORDINARY < lengths.min() and G.diagonal().max() < ORDINARY):
        return None
    np.fill_diagonal(shrunk, (1 - DEFINITE) * lengths)
    if spotrf(shrunk, lower=1, clean=0, overwrite_a=1)[1]:
        return None
    _restore_first(G.T, K := np.empty(G.shape))
    return K


@compiled
def _round_differences(X: Rows, start: int, small: Array) -> None:
    """The first row, and each of the others less that, from this column on."""
    first = X.values[start:]
    for i in range(X.n):
        row, line, share = first[i * X.d :], small[i], 1.0 if i else 0.0
        for j in range(len(line)):
            line[j] = row[j] - share * first[j]


@compiled
def _restore_first(G: Array, K: Array) -> None:
    """The rows' products, from the upper half of their differences'."""
    first = G[0, 0] * (1 + ROUNDING)  # which keeps K definite where the rows sum to 0
    K[0, 0] = first
    for p in range(1, len(K)):
        K[0, p] = K[p, 0] = own = first + G[0, p]
        for r in range(p, len(K)):
            K[p, r] = K[r, p] = own + G[0, r] + G[p, r]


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
def _sparse_products(X: Rows, rows: Array, room: tuple[Array, Array]) -> Array:
    """BLAS takes the columns that many rows fill. In the rest, only stored entries meet."""
    m, counts = len(rows), np.zeros(X.d, np.uint32)
    for i in rows:
        for k in range(X.starts[i], X.starts[i + 1]):
            counts[X.columns[k]] += 1
    # A common column's start is its line of the block; a rare one's is its place in `who`.
    starts, common, rare = np.zeros(X.d, np.uint32), 0, 0
    for j in range(X.d):
        if counts[j] > COMMON * m:
            starts[j], common = common, common + 1
        else:
            starts[j], rare = rare, rare + counts[j]
    ends, who, values = starts.copy(), np.empty(rare, np.uint32), np.empty(rare)
    K, block = np.zeros((m, m)), np.zeros((common, m))
    for p in range(m - 1, -1, -1):
        line = K[p]
        for k in range(X.starts[rows[p]], X.starts[rows[p] + 1]):
            j, value = X.columns[k], X.values[k]
            if counts[j] > COMMON * m:
                block[starts[j], p] = value
                continue
            who[ends[j]], values[ends[j]] = p, value
            ends[j] += 1
            for other in range(starts[j], ends[j]):
                line[who[other]] += value * values[other]
    if common:
        cholesky.add_products(1.0, block, common, K, room)
    for corner in range(0, m, STRIP):
        for r in range(corner, m):
            for p in range(corner, min(corner + STRIP, r)):
                K[r, p] = K[p, r]
    return K
