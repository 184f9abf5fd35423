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
from ..plugins.function import solver
from ..scaling import standardised
from . import _qp as qp


def _reach(problem: Problem) -> str | None:
    order = min(problem.n, problem.d)
    return f"needs a dense {order:,} × {order:,} matrix" if order**2 > qp.MAX_DENSE else None


@solver(detects_non_separable=False, reach=_reach)
@standardised
def solve(problem: Problem, tol: float) -> Answer:
    # Either gap test suffices, and an absolute one means nothing without a unit.
    options = {"abstol": 0.0, "reltol": tol, "feastol": max(tol, 1e-9), "show_progress": False}
    return (_dual if problem.n <= problem.d or qp.is_wide(problem) else _primal)(problem, options)


def _dual(problem: Problem, options: dict[str, Any]) -> Answer:
    dual = qp.build(problem, "dual")
    G, h = dual.one_sided()
    G = G[1:].tocoo()
    G, h = spmatrix(-G.data, G.row.tolist(), G.col.tolist(), G.shape), matrix(-h[1:])

    def kktsolver(W: dict[str, Any]) -> Callable[..., None]:
        scale = _view(W["di"])
        H = dual.P + np.diag((scale**2).reshape(-1, problem.n).sum(axis=0))
        factor = _cholesky(H)
        along = linalg.cho_solve(factor, problem.y, check_finite=False)

        def backsolve(x: matrix, b: matrix, z: matrix) -> None:
            right = _view(x + G.T * matrix(scale**2 * _view(z)))
            step = linalg.cho_solve(factor, right, check_finite=False)
            b[0] = (problem.y @ step - b[0]) / (problem.y @ along)
            _view(x)[:] = step - b[0] * along
            _view(z)[:] = scale * _view(G * x - z)

        return backsolve

    P, q, A = matrix(dual.P), matrix(dual.q), matrix(dual.A)
    found = solvers.coneqp(P, q, G, h, None, A, matrix(0.0), kktsolver=kktsolver, options=options)
    return dual.answer(found["x"], found["status"] == "optimal")


def _primal(problem: Problem, options: dict[str, Any]) -> Answer:
    """The constraints are −Z v − ξ ≤ −1 and −ξ ≤ 0, for v = (w, b). A hard margin has no ξ."""
    n, D, slacks = problem.n, problem.d + 1, problem.n if problem.C else 0
    Z = qp.signed_rows(problem)
    # BLAS on a dense copy beats a sparse product unless few entries are stored.
    full = dense(Z) if n * D <= min(20 * Z.size, qp.MAX_DENSE) else Z

    def times_P(x: matrix, out: matrix, alpha: float = 1.0, beta: float = 0.0) -> None:
        _view(out)[:] *= beta
        _view(out)[: D - 1] += alpha * _view(x)[: D - 1]

    def times_G(
        x: matrix, out: matrix, alpha: float = 1.0, beta: float = 0.0, trans: str = "N"
    ) -> None:
        u, result = _view(x), _view(out)
        result *= beta
        if trans == "N":
            result[:n] -= alpha * (Z @ u[:D])
            result[:slacks] -= alpha * u[D:]
            result[n:] -= alpha * u[D:]
        else:
            result[:D] -= alpha * (u[:n] @ Z)
            result[D:] -= alpha * (u[:slacks] + u[n:])

    def kktsolver(W: dict[str, Any]) -> Callable[..., None]:
        scale = _view(W["di"])
        d1, d2 = scale[:n] ** 2, scale[n:] ** 2
        weight = np.sqrt(d1 * d2 / (d1 + d2) if slacks else d1)[:, None]
        H = np.diag(np.append(np.ones(D - 1), 0.0))
        step = n if sparse.issparse(full) else max(1024, 4 * D)  # scale a block while it is cached
        for start in range(0, n, step):
            block = full[start : start + step] * weight[start : start + step]
            H += dense(block.T @ block)
        factor = _cholesky(H)

        def backsolve(x: matrix, _: matrix, z: matrix) -> None:
            u, s = _view(x), _view(z)
            pull = d1 * s[:n]
            if slacks:
                xi = (u[D:] - pull - d2 * s[n:]) / (d1 + d2)
                pull += d1 * xi
            u[:D] = linalg.cho_solve(factor, u[:D] - pull @ Z, check_finite=False)
            margins = Z @ u[:D]
            if slacks:
                u[D:] = xi - d1 * margins / (d1 + d2)
                margins += u[D:]
            s[:] = -scale * (np.append(margins, u[D:]) + s)

        return backsolve

    q = matrix(np.repeat([0, problem.C or 0.0], [D, slacks]))
    h = matrix(np.repeat([-1.0, 0.0], [n, slacks]))
    start = None
    if problem.C:  # feasible and central, which saves a third of the iterations
        x, s = np.repeat([0.0, 2.0], [D, n]), np.repeat([1.0, 2.0], n)
        start = {"x": matrix(x), "s": matrix(s), "z": matrix(problem.C / 2, (2 * n, 1))}
    found = solvers.coneqp(
        times_P, q, times_G, h, initvals=start, kktsolver=kktsolver, options=options
    )
    v = _view(found["x"])
    return Answer(v[: D - 1], v[D - 1], found["status"] == "optimal")


def _cholesky(H: Array) -> tuple[Array, bool]:
    try:
        return linalg.cho_factor(H.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise ArithmeticError from None  # CVXOPT then stops, with its last iterate


def _view(column: matrix) -> Array:
    return np.asarray(column).ravel()
