"""The linear system that puts a set of rows on the margin, solved to any precision.

    w = g + Σ β x,    Σ β = −s,    x.w + b = t  on each of the rows

Nothing here is trusted: a wrong solution only fails to verify.
"""

from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import linalg, sparse

from marginbench.datasets.arrays import Array, Matrix, dense

from ..verdicts import Unchecked
from .verify import Data, exact, product

MAX_FLOAT = 16_000  # rows in a float64 factor (2 GB)
MAX_EXACT = 2 * 10**6  # entries in an exact elimination


class Basis:
    """Affinely independent rows. Measuring them from the first one removes b and any offset."""

    def __init__(self, data: Data, rows: Array) -> None:
        self.data, self.rows = data, rows
        self.X, self.used = _block(data, rows)

    def solve(self, g: Array, s: fmpq, t: Array, noise: fmpq) -> tuple[Array, fmpq, Array]:
        """w, b and β, with residuals under `noise` in units of the scores."""
        whole, g = g.copy(), g[self.used]  # in the other columns w = g
        w, beta = np.full(len(g), fmpq()), np.full(len(t), fmpq())
        errors: list[fmpq] = []
        while True:
            beta[0] = -s - sum(beta[1:])
            unbalanced, e = g + product(self.X.T, beta) - w, t - product(self.X, w)
            b, e = e[0], e[1:] - e[0]
            errors.append(max(max(abs(e), default=fmpq()), max(abs(unbalanced)) * self.data.length))
            if errors[-1] <= noise:
                whole[self.used] = w
                return whole, b, beta
            is_stuck = len(errors) > 3 and errors[-1] * 1000 > errors[-4]
            step = None if is_stuck or not noise else self._rounded(unbalanced, e, errors[-1])
            dw, dbeta = step or self._exact(unbalanced, e)
            w, beta[1:] = w + dw, beta[1:] + dbeta

    def _rounded(self, unbalanced: Array, e: Array, error: fmpq) -> tuple[Array, Array] | None:
        """A step of iterative refinement, in float64."""
        unit = fmpq(2) ** (error.p.bit_length() - error.q.bit_length())  # against underflow
        u, r = (unbalanced / unit).astype(float), (e / unit).astype(float)
        try:
            D, Q, R = self._factor
            h = linalg.solve_triangular(R, r - D @ u if Q is None else r, "T", check_finite=False)
            h = h if Q is None else h - u @ Q
            dbeta = linalg.solve_triangular(R, h, check_finite=False)
            return exact(u + (dbeta @ D if Q is None else Q @ h)) * unit, exact(dbeta) * unit
        except (linalg.LinAlgError, ValueError, OverflowError):  # singular, as float64 sees it
            return None

    @cached_property
    def _factor(self) -> tuple[Matrix, Array | None, Array]:
        D = _differences(self.X)
        if sparse.issparse(D):
            return D, None, linalg.cholesky((D @ D.T).toarray().T, overwrite_a=True)
        order = np.argsort(
            -self.data.extent[self.used]
        )  # large columns first keeps small ones' digits
        Q, R = linalg.qr(D.T[order], mode="economic")
        return D, Q[np.argsort(order)], R

    def _exact(self, unbalanced: Array, e: Array) -> tuple[Array, Array]:
        if len(e) == 0:
            return unbalanced, e
        A = _rational(self.X)
        D = fmpq_mat((A[1:] - A[0]).tolist())
        right = fmpq_mat(len(e), 1, list(e)) - D * fmpq_mat(D.ncols(), 1, list(unbalanced))
        dbeta = (D * D.transpose()).solve(right)
        return unbalanced + (D.transpose() * dbeta).entries(), np.array(dbeta.entries(), object)


def independent(data: Data, rows: Array) -> Array:
    """The first of these rows, and as many more as are clearly affinely independent."""
    rows = rows[: 4 * data.d + 4]
    if len(rows) > MAX_FLOAT:
        raise Unchecked(f"more than {MAX_FLOAT:,} rows lie on the margin")
    D = _differences(_block(data, rows)[0])
    if sparse.issparse(D):
        gram = (D @ D.T).toarray().T
        _, order, rank, _ = linalg.lapack.dpstrf(gram, 1e-12 * gram.max(), overwrite_a=True)
        return rows[np.append(0, order[:rank])]
    size = np.abs(D).max(axis=0, initial=0)
    R, order = linalg.qr((D / np.where(size > 0, size, 1)).T, mode="r", pivoting=True)
    return rows[np.append(0, 1 + order[: (np.abs(R.diagonal()) > 1e-12).sum()])]


def dependence(data: Data, rows: Array) -> Array | None:
    """Exact β ≠ 0 on these rows with Σ β x = 0 and Σ β = 0, if there is one."""
    A = _rational(_block(data, rows)[0])
    echelon, rank = fmpq_mat([[1] * len(rows), *A.T.tolist()]).rref()
    if rank == len(rows):
        return None
    j = next((i for i in range(rank) if echelon[i, i] == 0), rank)  # the first dependent row
    return np.array([-echelon[i, j] for i in range(j)] + [fmpq(1)] + [fmpq()] * (len(rows) - j - 1))


def _block(data: Data, rows: Array) -> tuple[Matrix, Array]:
    """These rows without the columns that are zero in all of them, and which columns remain."""
    X = data.X[rows]
    if not sparse.issparse(X):
        return X, np.arange(data.d)
    X = X[:, used := np.union1d(X.indices, [0])]
    is_small = len(rows) < 2 or len(rows) * len(used) <= 2**18
    return X.toarray() if is_small else X, used  # QR, which is safer, needs a dense block


def _differences(X: Matrix) -> Matrix:
    return X[1:] - X[np.zeros(X.shape[0] - 1, int)]


def _rational(X: Matrix) -> Array:
    if X.shape[0] * X.shape[1] > MAX_EXACT:
        raise Unchecked(f"the proof needs exact elimination on {X.shape[0]:,} rows")
    return exact(dense(X).ravel()).reshape(X.shape)
