"""Dual coordinate descent, for wide or sparse data whose Newton system would be too large.

The method of Hsieh et al. (2008), with Σ β = 0 kept by an augmented Lagrangian whose multiplier is
b, so that b is not penalised. Rows are centred implicitly: w = u − s centre, with u = Σ β x and
s = Σ β.
"""

import numpy as np

from marginbench.datasets.arrays import Array

from .jit import compiled
from .rows import Rows, add, add_row, clip, dot, inner, shuffle, square, violation


@compiled
def descend(
    X: Rows,
    y: Array,
    C: float,
    centre: Array,
    radius: float,
    tol: float,
    window: float,
    horizon: float,
) -> tuple[bool, Array, float, Array]:
    """Whether it converged, then w, b and β.

    After each `window` of visits to rows, it gives up if at that pace it needs `horizon` more.
    """
    rho, cc = 0.03 * radius**2, inner(centre, centre)
    xc, curvature = np.empty(X.n), np.zeros(X.n)
    beta, u, order, state = np.zeros(X.n), np.zeros(X.d), np.arange(X.n), np.ones(1, np.uint64)
    s = cu = b = 0.0
    active, slack, goal, converged = X.n, np.inf, tol, False
    visits, best, before, relaxation = window, np.inf, np.inf, 0.4
    while not converged:
        shuffle(order[:active], state)
        visits -= active + 1
        relaxation += 0.05  # overshooting pays only on problems that take many sweeps
        is_full, worst, p = active == X.n, 0.0, 0
        while p < active:
            i = order[p]
            if curvature[i] == 0:  # on the first visit, while the row is in the cache anyway
                xc[i] = dot(X, i, centre)
                curvature[i] = max(0.0, square(X, i) - 2 * xc[i] + cc) + rho
            e = y[i] - (dot(X, i, u) - cu + s * (cc - xc[i] + rho) + b)
            wrong = violation(e, beta[i], y[i], C)
            if wrong < -slack:  # well settled on a bound: set aside until the rest converge
                active -= 1
                order[p], order[active] = order[active], i
                continue
            p += 1
            if wrong > 0:
                new = clip(beta[i] + min(max(relaxation, 1), 1.6) * e / curvature[i], y[i], C)
                step, beta[i] = new - beta[i], new
                add_row(step, X, i, u)
                s, cu, worst = s + step, cu + step * xc[i], max(worst, wrong)
        b += rho * s
        slack = worst = max(worst, abs(rho * s))
        if is_full:
            converged, goal = worst <= tol, max(tol, 0.03 * worst)
        elif worst <= goal:
            active = X.n
        best = min(best, worst + tol)
        if visits <= 0:
            if not np.log(before / best) * horizon > np.log(best / tol):
                break
            visits, best, before = window, np.inf, best
    add(-s, centre, u)
    return converged, u, b - inner(u, centre), beta
