"""The quadratic program that every general QP solver is given.

    minimise ½ zᵀPz + qᵀz   subject to   A z ≥ 1 (primal) or A z = 0 (dual),  lower ≤ z ≤ upper

    form       z                     A                         the squared hinge
    primal     w, any b, any slacks  a row for each margin     slacks cost C_i ξ², with no bound
    dual       α                     Σ α y, if b is free       α has no cap, and costs α² / (4 C_i)
    factored   α, w                  that, and w − Σ α y x     the same

The factored form is the dual without its n × n Gram matrix.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf

from marginbench.datasets.arrays import Array, Matrix, dense
from marginbench.datasets.problem import Problem

from ..answer import Answer

MAX_DENSE = 10**8  # entries in one dense matrix (0.8 GB); solvers hold a few
MAX_STORED = 3 * 10**7  # entries in one sparse matrix, of which solvers hold many copies
SPARSE = 0.05  # with a larger share of entries stored, BLAS beats a sparse product
FACTORED_C = 1e5  # past this the squared hinge's dual is so flat that it passes for unbounded
DEFINITE = 1e-10  # a Cholesky pivot below this share of the diagonal marks dependent rows


@dataclass(frozen=True)
class QP:
    problem: Problem
    is_dual: bool
    P: Array  # in full, or only its diagonal if the rest is 0
    q: Array
    A: Matrix
    lower: Array
    upper: Array

    @property
    def dense_P(self) -> Array:
        return np.diag(self.P) if self.P.ndim == 1 else self.P

    @property
    def upper_P(self) -> Matrix:
        """P's upper triangle, by columns."""
        return sparse.csc_matrix(sparse.diags(self.P) if self.P.ndim == 1 else np.triu(self.P))

    @property
    def equalities(self) -> int:
        return self.A.shape[0] * self.is_dual

    @property
    def row_bounds(self) -> tuple[Array, Array]:
        if self.is_dual:
            return np.zeros(self.equalities), np.zeros(self.equalities)
        return np.ones(self.problem.n), np.full(self.problem.n, np.inf)

    def stacked(self) -> tuple[Matrix, Array, Array]:
        """low ≤ M z ≤ high, with the bounded variables as further rows under A."""
        bounded = np.isfinite(self.lower)
        M = sparse.vstack([sparse.csr_array(self.A), _identity(len(self.q))[bounded]], format="csr")
        low, high = self.row_bounds
        return M, np.append(low, self.lower[bounded]), np.append(high, self.upper[bounded])

    def one_sided(self) -> tuple[Matrix, Array]:
        """G z ≥ h, with any equalities first."""
        if not np.isfinite(self.lower).any():
            return self.A, self.row_bounds[0]
        M, low, high = self.stacked()
        capped = np.isfinite(high) & (low < high)
        return sparse.vstack([M, -M[capped]], format="csr"), np.append(low, -high[capped])

    def answer(self, z: Any, converged: bool = True) -> Answer:
        problem, z = self.problem, np.array(z, float).ravel()
        if not self.is_dual:
            return hyperplane(problem, z, converged)
        alpha, w = np.split(z, [problem.n])
        w = w if w.size else (alpha * problem.y) @ problem.X
        if problem.intercept == "free":
            return Answer(w[: problem.d], _free_intercept(problem, w, alpha), converged)
        B = _constant(problem)
        b = B * w[-1] if len(w) > problem.d else B**2 * (alpha @ problem.y)
        return Answer(w[: problem.d], b, converged)

    def no_optimum(self, is_unbounded: bool = False, is_sure: bool = True) -> Answer:
        """For a library that says infeasible or unbounded. Each can hold of only one form."""
        if is_unbounded != self.is_dual or (is_unbounded and not self.problem.is_hard):
            status = "unbounded" if is_unbounded else "infeasible"
            raise RuntimeError(f"the library calls the QP {status}, which it cannot be")
        return Answer(None, None, converged=is_sure, separable=False)


def form_for(problem: Problem, form: str, prefers_factored: bool = False) -> str:
    """The form that `auto` stands for: the dual if it is the smaller QP, as slacks help it to be.

    Otherwise a soft margin gets the factored form if the library does better on that.
    """
    if form != "auto":
        return form
    if problem.n <= problem.d * (1 if problem.is_hard else 2) and problem.n**2 <= MAX_STORED:
        return "dual"
    suits = prefers_factored and (has_hinge(problem) or problem.costs.mean() <= FACTORED_C)
    return "factored" if suits else "primal"


def build(problem: Problem, form: str, prefers_factored: bool = False) -> QP:
    builders = {"primal": _primal, "dual": _dual, "factored": _factored}
    program = builders[form_for(problem, form, prefers_factored)](problem)
    # With dependent rows the hard-margin dual may be unbounded, which few solvers can tell.
    if form == "auto" and problem.is_hard and program.is_dual and not _is_definite(program.P):
        return _primal(problem)
    return program


def signed_rows(problem: Problem) -> Matrix:
    """y (x, c) for each row, where c is b's column. With no intercept, y x."""
    y = problem.y[:, None]
    if problem.intercept == "none":
        return sparse.csr_array(problem.X * y) if problem.is_sparse else problem.X * y
    if problem.is_sparse:
        return sparse.hstack([problem.X * y, y * _column(problem)], format="csr")
    Z = np.empty((problem.n, problem.d + 1))
    np.multiply(problem.X, y, out=Z[:, :-1])
    Z[:, -1:] = y * _column(problem)
    return Z


def penalties(problem: Problem) -> Array:
    """P's diagonal for the columns of `signed_rows`."""
    if problem.intercept == "none":
        return np.ones(problem.d)
    B = _constant(problem) or np.inf
    return np.append(np.ones(problem.d), (_column(problem) / B) ** 2)


def hyperplane(problem: Problem, z: Array, converged: bool) -> Answer:
    """The answer in a z that starts with the weights of the columns of `signed_rows`."""
    b = 0.0 if problem.intercept == "none" else _column(problem) * z[problem.d]
    return Answer(z[: problem.d], b, converged)


def filled(M: Matrix) -> Matrix:
    """M for a product with itself: dense, unless it is large or has few entries stored."""
    return dense(M) if math.prod(M.shape) <= min(M.size / SPARSE, MAX_DENSE) else M


def unit(problem: Problem) -> float:
    """What an absolute tolerance on the objective is multiplied by, as a small C shrinks it."""
    return min(1.0, float(problem.costs.mean()))


def has_hinge(problem: Problem) -> bool:
    return not problem.is_hard and problem.loss == "hinge"


def _primal(problem: Problem) -> QP:
    A, diagonal = signed_rows(problem), penalties(problem)
    q, lower = np.zeros(len(diagonal)), np.full(len(diagonal), -np.inf)
    if not problem.is_hard:
        C, is_hinge = problem.costs, has_hinge(problem)
        # A squared slack is measured in the unit that makes its entry of P 1, as w's are.
        slacks = _identity(problem.n) if is_hinge else sparse.diags_array((2 * C) ** -0.5)
        A = sparse.hstack([sparse.csr_array(A), slacks], format="csr")
        diagonal = np.append(diagonal, np.full(problem.n, not is_hinge))
        q = np.append(q, C * is_hinge)
        lower = np.append(lower, np.full(problem.n, 0 if is_hinge else -np.inf))
    return QP(problem, False, diagonal, q, A, lower, np.full(len(q), np.inf))


def _dual(problem: Problem) -> QP:
    X, y, n = filled(problem.X), problem.y, problem.n
    P, is_free = dense(X @ X.T), problem.intercept == "free"
    # Under a free b this adds a multiple of (Σ α y)² = 0, which undoes centring's loss of rank.
    P += P.trace() / n**2 if is_free else _constant(problem) ** 2
    P *= np.outer(y, y)
    ridge, upper = _dual_loss(problem)
    P[np.diag_indices(n)] += ridge
    return QP(problem, True, P, -np.ones(n), np.tile(y, (int(is_free), 1)), np.zeros(n), upper)


def _factored(problem: Problem) -> QP:
    """The weight of b's column is among the variables only if it is penalised."""
    columns = sparse.csr_array(signed_rows(problem)).T
    n, size = problem.n, problem.d + (not isinstance(problem.intercept, str))
    scale = np.append(np.ones(problem.d), _column(problem) / (_constant(problem) or 1))[:size]
    A = sparse.hstack([columns, -sparse.diags_array(scale, shape=(columns.shape[0], size))], "csr")
    ridge, upper = _dual_loss(problem)
    P, q = np.append(ridge, np.ones(size)), np.repeat([-1.0, 0.0], [n, size])
    lower = np.repeat([0.0, -np.inf], [n, size])
    return QP(problem, True, P, q, A, lower, np.append(upper, np.full(size, np.inf)))


def _dual_loss(problem: Problem) -> tuple[Array, Array]:
    """What the loss adds to the dual's diagonal, and the cap that it puts on α."""
    if has_hinge(problem):
        return np.zeros(problem.n), problem.costs
    return 0.5 / problem.costs, np.full(problem.n, np.inf)


def _free_intercept(problem: Problem, w: Array, alpha: Array) -> float:
    """The best b for w. Each row's loss has its kink at b = y − w.x."""
    y, kinks = problem.y, problem.y - problem.X @ w
    if not (problem.is_hard or has_hinge(problem)):  # a row's slack is α / (2 C_i)
        support = np.maximum(alpha, np.finfo(float).tiny)
        return float(np.average(kinks - y * alpha / (2 * problem.costs), weights=support))
    order = np.argsort(kinks)
    weights = np.ones(problem.n) if problem.is_hard else problem.weights[order]
    # Just past each kink, the slope in b is the weight of the negative rows up to it, less that
    # of the positive rows beyond it.
    negative, positive = weights * (y[order] < 0), weights * (y[order] > 0)
    slope = np.cumsum(negative) - np.append(np.cumsum(positive[:0:-1])[::-1], 0)
    return float(kinks[order[[np.argmax(slope >= 0), np.argmax(slope > 0)]]].mean())


def _constant(problem: Problem) -> float:
    """B, or 0 if the intercept is not penalised."""
    return 0.0 if isinstance(problem.intercept, str) else problem.intercept


def _column(problem: Problem) -> float:
    """b's column in the primal. A large B goes into P instead, where it does no harm."""
    return min(_constant(problem) or 1.0, 1.0)


def _is_definite(P: Array) -> bool:
    factor, failed = dpotrf(P.T)
    return not failed and factor.diagonal().min() ** 2 > DEFINITE * P.diagonal().max()


def _identity(n: int) -> Matrix:
    return sparse.eye_array(n, format="csr")
