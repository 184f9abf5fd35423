"""float64 steps for `margin_system.py`: from residuals u and r, the (dw, dβ) with

    dw = u + Σ dβ x,    x.dw + db + diag dβ = r,    Σ dβ = 0  if b is free, else db = 0

Nothing here is trusted.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from marginbench.datasets.arrays import Array, Matrix, dense
from marginbench.solvers.numerics.rows import rows_of
from marginbench.solvers.numerics.seidel import relax

from .verify import Data

Correction = Callable[[Array, Array], tuple[Array, Array]]

SMALL = 2**18  # entries up to which sparse rows are made dense, as QR is the safest
MAX_ORDER = 4000  # of a dense factor (128 MB)
CHEAP_ORDER = 1200  # up to which one beats conjugate gradients
ITERATED, CG_STEPS = 1e-13, 3000  # the residual that an iteration aims for, and its patience
LIFT = 0.03  # of a row's squared length, for the constant column that stands in for a free b
NEW = 1e-12  # the share of a row, in scaled columns, that makes it independent of others
CANDIDATES = 4  # rows that are looked at for each place in a basis
ROWS_AT_A_TIME = 4096


def block(data: Data, rows: Array) -> tuple[Matrix, Array]:
    """These rows without the columns that are zero in all of them, and which columns remain."""
    X = data.X[rows]
    if not sparse.issparse(X):
        return X, np.arange(data.d)
    is_used = np.zeros(data.d, bool)
    is_used[X.indices] = is_used[0] = True
    used, place = np.flatnonzero(is_used), np.cumsum(is_used, dtype=np.int32) - 1
    parts = X.data, place[X.indices], X.indptr.astype(np.int32)
    X = sparse.csr_array(parts, (len(rows), len(used)))
    return X.toarray() if len(rows) < 2 or len(rows) * len(used) <= SMALL else X, used


def choose(
    X: Matrix,
    diag: Array | None,
    is_free: bool,
    extent: Array,
    is_basis: bool,
    tick: Callable[[], None],
) -> Correction:
    m, d = X.shape
    if diag is not None and d < m and d <= (CHEAP_ORDER if sparse.issparse(X) else MAX_ORDER):
        return _by_columns(X, diag, is_free)
    if not sparse.issparse(X):
        return _by_qr(X, diag, is_free, extent)
    is_factored = is_basis or (diag is not None and m <= CHEAP_ORDER)
    return _by_rows(X, diag, is_free, is_factored, tick)


def _by_qr(X: Array, diag: Array | None, is_free: bool, extent: Array) -> Correction:
    """The diagonal is a column for each row. Measuring from the first row removes a free b."""
    d = X.shape[1]
    if diag is not None:
        X, extent = np.c_[X, np.diag(np.sqrt(diag))], np.append(extent, np.sqrt(diag))
    order = np.argsort(-extent)  # large columns first keeps small ones' digits
    Q, R = linalg.qr((X[1:] - X[0] if is_free else X).T[order], mode="economic")
    Q = Q[np.argsort(order)[:d]]

    def correction(u: Array, r: Array) -> tuple[Array, Array]:
        h = linalg.solve_triangular(R, r[is_free:], "T", check_finite=False) - u @ Q
        dbeta = linalg.solve_triangular(R, h, check_finite=False)
        return u + Q @ h, np.append(-dbeta.sum(), dbeta) if is_free else dbeta

    return correction


def _by_columns(X: Matrix, diag: Array, is_free: bool) -> Correction:
    """The Hessian I + Σ x xᵀ / diag, over rows that a free b lets us centre."""
    weight, d = 1 / diag, X.shape[1]
    share, H = weight / weight.sum() * is_free, np.eye(d)
    first = dense(X[:1])[0] * (is_free and not sparse.issparse(X))
    spans = [slice(i, i + ROWS_AT_A_TIME) for i in range(0, len(diag), ROWS_AT_A_TIME)]

    def moved(span: slice) -> Matrix:
        return X[span] if sparse.issparse(X) else X[span] - first

    centre = sum(share[span] @ moved(span) for span in spans)
    for span in spans:
        A = (moved(span) if sparse.issparse(X) else moved(span) - centre) * np.sqrt(
            weight[span, None]
        )
        H += dense(A.T @ A)
    if sparse.issparse(X):
        H -= weight.sum() * np.outer(centre, centre)
    factor = linalg.cho_factor(H, overwrite_a=True)

    def correction(u: Array, r: Array) -> tuple[Array, Array]:
        pull = weight * (r - share @ r)
        dw = linalg.cho_solve(factor, u + sum(pull[span] @ moved(span) for span in spans))
        left = r - np.concatenate([moved(span) @ dw for span in spans])
        return dw, weight * (left - share @ left)

    return correction


def _by_rows(
    X: Matrix, diag: Array | None, is_free: bool, is_factored: bool, tick: Callable[[], None]
) -> Correction:
    """Sparse rows' Gram matrix: factored, or iterated on if it is large or may be singular."""
    m, softness = X.shape[0], np.zeros(X.shape[0]) if diag is None else diag
    sizes = (X * X).sum(axis=1)
    lift2 = is_free * LIFT * (sizes.mean() or 1)  # which Σ dβ = 0 does not feel
    sizes = np.maximum(sizes + softness + lift2, np.finfo(float).tiny)
    if is_factored:
        K = (X @ X.T).toarray()
        K += lift2
        K[np.diag_indices(m)] += softness
        factor = linalg.cho_factor(K.T, overwrite_a=True)

    def times(v: Array) -> Array:
        tick()
        return X @ (v @ X) + lift2 * v.sum() + softness * v

    def inverse(v: Array) -> Array:
        if is_factored:
            return linalg.cho_solve(factor, v, check_finite=False)
        found, is_done = relax(rows_of(X), lift2, softness, sizes, v, ITERATED)
        if is_done:
            return found
        gram, jacobi = LinearOperator((m, m), times, dtype=float), sparse.diags_array(1 / sizes)
        return cg(gram, v, found, rtol=ITERATED, maxiter=CG_STEPS, M=jacobi)[0]

    along = inverse(np.ones(m)) if is_free else np.zeros(m)  # what b's change does to dβ

    def correction(u: Array, r: Array) -> tuple[Array, Array]:
        dbeta = inverse(r - X @ u)
        dbeta -= along * (dbeta.sum() / (along.sum() or 1))
        return u + dbeta @ X, dbeta

    return correction


def is_iterative(data: Data, rows: Array) -> bool:
    """Whether these rows are better solved as they are than thinned to a basis first."""
    return sparse.issparse(data.X) and min(len(rows), data.d) > CHEAP_ORDER / 2


def independent(data: Data, rows: Array) -> Array:
    """As many of the rows as are clearly independent, the earlier ones by preference."""
    if len(rows) <= data.is_free:
        return rows
    first, rows = rows[: int(data.is_free)], rows[int(data.is_free) :]
    X = block(data, np.append(first, rows))[0]
    if sparse.issparse(X) and X.shape[1] > CHEAP_ORDER:
        if len(rows) > MAX_ORDER:
            raise MemoryError(f"{len(rows):,} rows on the margin would have to be factored")
        D = X[1:] - X[np.zeros(len(rows), int)] if data.is_free else X
        gram = (D @ D.T).toarray().T
        _, order, rank, _ = linalg.lapack.dpstrf(gram, NEW * gram.max(), overwrite_a=True)
        return np.append(first, rows[order[:rank] - 1])
    origin = dense(X[:1])[0] * data.is_free
    size = np.maximum(dense(X.max(axis=0)).ravel() - origin, origin - dense(X.min(axis=0)).ravel())
    X, size = X[len(first) :], np.where(size > 0, size, 1)
    chosen, across = first, None  # `across` spans what the chosen rows do not
    waiting = np.arange(len(rows))
    while len(waiting):
        count = CANDIDATES * (X.shape[1] if across is None else across.shape[1])
        few, waiting = waiting[:count], waiting[count:]
        A = (dense(X[few]) - origin) / size
        A = (A if across is None else A @ across).T
        *Q, R, order = linalg.qr(A, mode="full" if len(waiting) else "r", pivoting=True)
        rank = int((np.abs(R.diagonal()) > NEW).sum())
        chosen = np.append(chosen, rows[few[order[:rank]]])
        if not len(waiting) or rank == len(A):
            break
        across = Q[0][:, rank:] if across is None else across @ Q[0][:, rank:]
        probe = across @ np.cos(np.arange(across.shape[1])) / size
        is_new = np.abs(X[waiting] @ probe - origin @ probe) > 100 * NEW
        waiting = waiting[is_new]
    return chosen
