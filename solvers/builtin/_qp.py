"""The quadratic program that every general QP solver is given.

    minimise ½ zᵀPz + qᵀz   subject to   A z ≥ 1 (primal) or A z = 0 (dual),  lower ≤ z ≤ upper

In the primal, z is (w, b) followed by any slacks. In the dual, the smaller for wide data, z is α.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf

from marginbench.datasets.arrays import Array, Matrix, dense
from marginbench.datasets.errors import unknown
from marginbench.datasets.problem import Problem

from ..answer import Answer

MAX_DENSE = 10**8  # entries in one dense matrix (0.8 GB); solvers hold a few
MAX_STORED = 3 * 10**7  # entries in one sparse matrix, of which solvers hold many copies


@dataclass(frozen=True)
class QP:
    problem: Problem
    is_dual: bool
    P: Matrix
    q: Array
    A: Matrix
    lower: Array
    upper: Array

    @property
    def row_bounds(self) -> tuple[Array, Array]:
        if self.is_dual:
            return np.zeros(1), np.zeros(1)
        return np.ones(self.problem.n), np.full(self.problem.n, np.inf)

    def stacked(self) -> tuple[Matrix, Array, Array]:
        """low ≤ M z ≤ high, with the bounded variables as further rows under A."""
        bounded = np.isfinite(self.lower)
        M = sparse.vstack([sparse.csr_array(self.A), _identity(len(self.q))[bounded]], format="csr")
        low, high = self.row_bounds
        return M, np.append(low, self.lower[bounded]), np.append(high, self.upper[bounded])

    def one_sided(self) -> tuple[Matrix, Array]:
        """G z ≥ h. In the dual, the first row is an equality."""
        if not self.is_dual and self.problem.C is None:
            return self.A, self.row_bounds[0]
        M, low, high = self.stacked()
        capped = np.isfinite(high) & (low < high)
        return sparse.vstack([M, -M[capped]], format="csr"), np.append(low, -high[capped])

    def answer(self, z: Array, converged: bool = True) -> Answer:
        X, y, z = self.problem.X, self.problem.y, np.array(z, float).ravel()
        if not self.is_dual:
            return Answer(z[: self.problem.d], z[self.problem.d], converged)
        w, p = (z * y) @ X, int((y > 0).sum())
        return Answer(w, np.sort(y - X @ w)[p - 1 : p + 1].mean(), converged)  # the best b for w


def build(problem: Problem, form: str = "auto") -> QP:
    if form not in (forms := ("auto", "primal", "dual")):
        raise unknown("form", form, forms)
    if form == "dual" or (form == "auto" and is_wide(problem)):
        dual = _dual(problem)
        # With dependent rows the hard-margin dual may be unbounded, which few solvers can tell.
        if form == "dual" or problem.C or _is_definite(dual.P):
            return dual
    return primal(problem)


def primal(problem: Problem) -> QP:
    n, d, slacks = problem.n, problem.d, problem.n if problem.C else 0
    A = signed_rows(problem)
    if slacks:
        A = sparse.hstack([sparse.csr_array(A), _identity(n)], format="csr")
    P = sparse.diags_array(np.repeat([1.0, 0.0], [d, 1 + slacks]))
    q, lower = (np.repeat(ends, [d + 1, slacks]) for ends in ([0, problem.C or 0.0], [-np.inf, 0]))
    return QP(problem, False, P, q, A, lower, np.full(len(q), np.inf))


def signed_rows(problem: Problem) -> Matrix:
    """y (x, 1) for each row."""
    y = problem.y[:, None]
    if problem.is_sparse:
        return sparse.hstack([problem.X * y, y], format="csr")
    Z = np.empty((problem.n, problem.d + 1))
    np.multiply(problem.X, y, out=Z[:, :-1])
    Z[:, -1:] = y
    return Z


def reach(*, is_dense: bool) -> Callable[[Problem], str | None]:
    """Skip a problem whose matrices would be hopeless, before they are allocated."""

    def reason(problem: Problem) -> str | None:
        n, width = problem.n, problem.d + 1 + (problem.n if problem.C else 0)
        if is_wide(problem):
            return None
        if is_dense and max(n, width) * width > MAX_DENSE:
            return f"needs a dense {max(n, width):,} × {width:,} matrix"
        if not is_dense and problem.X.size > MAX_STORED:
            return f"needs a sparse matrix of {problem.X.size:,} entries"
        return None

    return reason


def is_wide(problem: Problem) -> bool:
    """Whether the dual is the smaller QP. Slacks make the primal larger."""
    return problem.n <= problem.d * (2 if problem.C else 1) and problem.n**2 <= MAX_STORED


def _dual(problem: Problem) -> QP:
    X, y, n = problem.X, problem.y, problem.n
    P = dense(X @ X.T)
    P += P.trace() / n**2  # adds a multiple of (Σ α y)² = 0, which undoes centring's loss of rank
    P *= np.outer(y, y)
    upper = np.full(n, problem.C or np.inf)
    return QP(problem, True, P, -np.ones(n), y[None, :].copy(), np.zeros(n), upper)


def _is_definite(P: Array) -> bool:
    factor, failed = dpotrf(P.T)
    return not failed and factor.diagonal().min() ** 2 > 1e-10 * P.diagonal().max()


def _identity(n: int) -> Matrix:
    return sparse.eye_array(n, format="csr")
