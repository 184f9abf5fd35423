"""CVXOPT's interior-point method, with a KKT solver that eliminates the slacks.

It has no status for an infeasible QP: on non-separable data it raises or gives up.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from cvxopt import matrix, solvers, spmatrix
from scipy import linalg, sparse

from marginbench.datasets.arrays import Array, dense
from marginbench.datasets.problem import Problem

from ..answer import Answer
from . import _qp as qp
from ._qp_solver import dense_limit, qp_solver


def _too_large(problem: Problem, _: str) -> str | None:
    order = min(problem.n, problem.d)
    return dense_limit(order, order)


@qp_solver(_too_large, detects_non_separable=False)
def solve(problem: Problem, tol: float) -> Answer:
    # Either gap test suffices, and an absolute one means nothing without a unit.
    options = {"abstol": 0.0, "reltol": tol, "feastol": max(tol, 1e-9), "show_progress": False}
    is_wide = problem.n <= problem.d or qp.form_for(problem, "auto") == "dual"
    return (_dual if is_wide else _primal)(problem, options)


def _dual(problem: Problem, options: dict[str, Any]) -> Answer:
    dual = qp.build(problem, "dual")
    G, h = dual.one_sided()
    G = G[dual.equalities :].tocoo()
    G, h = spmatrix(-G.data, G.row.tolist(), G.col.tolist(), G.shape), matrix(-h[dual.equalities :])

    def kktsolver(W: dict[str, Any]) -> Callable[..., None]:
        scale = _view(W["di"])
        H = dual.P + np.diag((scale**2).reshape(-1, problem.n).sum(axis=0))
        factor = _cholesky(H)
        along = linalg.cho_solve(factor, problem.y, check_finite=False)

        def backsolve(x: matrix, b: matrix, z: matrix) -> None:
            right = _view(x + G.T * matrix(scale**2 * _view(z)))
            step = linalg.cho_solve(factor, right, check_finite=False)
            if dual.equalities:
                b[0] = (problem.y @ step - b[0]) / (problem.y @ along)
                step -= b[0] * along
            _view(x)[:] = step
            _view(z)[:] = scale * _view(G * x - z)

        return backsolve

    P, q = matrix(dual.P), matrix(dual.q)
    equality = {"A": matrix(dual.A), "b": matrix(0.0)} if dual.equalities else {}
    found = solvers.coneqp(P, q, G, h, kktsolver=kktsolver, options=options, **equality)
    return dual.answer(found["x"], found["status"] == "optimal")


def _primal(problem: Problem, options: dict[str, Any]) -> Answer:
    """The constraints are −Z v − ξ ≤ −1, for v = (w, b), and under the hinge −ξ ≤ 0.

    A hard margin has no ξ.
    """
    Z, penalties, is_hinge = qp.signed_rows(problem), qp.penalties(problem), qp.has_hinge(problem)
    n, D = Z.shape
    slacks, bounds = n * (not problem.is_hard), n * is_hinge
    C = problem.costs[:slacks]
    curved = penalties if is_hinge else np.append(penalties, 2 * C)  # the rest of P is 0
    full = qp.filled(Z)

    def times_P(x: matrix, out: matrix, alpha: float = 1.0, beta: float = 0.0) -> None:
        _view(out)[:] *= beta
        _view(out)[: len(curved)] += alpha * curved * _view(x)[: len(curved)]

    def times_G(
        x: matrix, out: matrix, alpha: float = 1.0, beta: float = 0.0, trans: str = "N"
    ) -> None:
        u, result = _view(x), _view(out)
        result *= beta
        if trans == "N":
            result[:n] -= alpha * (Z @ u[:D])
            result[:slacks] -= alpha * u[D:]
            result[n:] -= alpha * u[D : D + bounds]
        else:
            result[:D] -= alpha * (u[:n] @ Z)
            result[D:] -= alpha * (u[:n] + u[n:] if is_hinge else u[:slacks])

    def kktsolver(W: dict[str, Any]) -> Callable[..., None]:
        scale = _view(W["di"])
        d1, d2 = scale[:n] ** 2, scale[n:] ** 2 if is_hinge else 2 * C
        total = d1 + d2 if slacks else d1
        weight = np.sqrt(d1 * d2 / total if slacks else d1)[:, None]
        H = np.diag(penalties)
        step = n if sparse.issparse(full) else max(1024, 4 * D)  # scale a block while it is cached
        for start in range(0, n, step):
            block = full[start : start + step] * weight[start : start + step]
            H += dense(block.T @ block)
        factor = _cholesky(H)

        def backsolve(x: matrix, _: matrix, z: matrix) -> None:
            u, s = _view(x), _view(z)
            s1, s2, rest = s[:n], s[n:], u[D:]
            # One of d1 and d2 grows without bound, so each sum is arranged not to cancel.
            r = rest - d2 * s2 if is_hinge else rest
            pull = d1 * (d2 * s1 + r) / total if slacks else d1 * s1
            u[:D] = linalg.cho_solve(factor, u[:D] - pull @ Z, check_finite=False)
            margins = Z @ u[:D] + s1
            if is_hinge:
                s2[:] = (rest + d1 * (s2 - margins)) / total
            s1[:] = (r + d2 * margins) / total if slacks else margins
            if slacks:
                rest[:] = (r - d1 * margins) / total
            s *= -scale

        return backsolve

    q = matrix(np.append(np.zeros(D), C * is_hinge))
    h = matrix(np.repeat([-1.0, 0.0], [n, bounds]))
    start = None
    if slacks:  # feasible and central, which saves a third of the iterations
        x, s = np.repeat([0.0, 2.0], [D, n]), np.repeat([1.0, 2.0], [n, bounds])
        z = np.tile(C / 2, 2) if is_hinge else C
        start = {"x": matrix(x), "s": matrix(s), "z": matrix(z)}
    found = solvers.coneqp(
        times_P, q, times_G, h, initvals=start, kktsolver=kktsolver, options=options
    )
    return qp.hyperplane(problem, _view(found["x"]), found["status"] == "optimal")


def _cholesky(H: Array) -> tuple[Array, bool]:
    try:
        return linalg.cho_factor(H.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise ArithmeticError from None  # CVXOPT then stops, with its last iterate


def _view(column: matrix) -> Array:
    return np.asarray(column).ravel()
