"""Dual coordinate descent (Hsieh et al., 2008), whose sweeps cost no more than reading the rows.

A free b is the multiplier of an augmented Lagrangian that keeps Σ β = 0. Rows are centred
implicitly: w = u − s centre, with u = Σ β x and s = Σ β.
"""

from typing import NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array

from .jit import compiled
from .program import Program, at, clip, violation
from .rows import add, add_row, dot, inner, prefetch, shuffle, square

PENALTY = 0.03  # on Σ β, as a share of a row's squared length: more would slow every step
NUDGE = 0.5  # how far a chance imbalance of √n rows at the bound should move b
UNSHRINK = 0.03  # all rows are looked at again once the violation has fallen by this factor
# Overshooting pays only on problems that take many sweeps: it starts after 12, and rises to a cap.
RELAXATION, RELAXING, MOST_RELAXED = 0.4, 0.05, 1.6
DECADE = 10
GRAIN = 2.0**-50  # a smaller share of β is lost in its rounding
REACH = 10.0  # a change in w moves the worst score by about ‖x‖ over this times its length
TRIAL = 0.2  # the share of the next method's cost that it may spend whatever its pace
SETUP = 10  # sweeps that the next method costs at least
AHEAD = 4  # rows that are fetched before their turn


class Rival(NamedTuple):
    """What the next method would cost, in visits, with k rows on the margin: a k² + b k³."""

    square: float
    cube: float
    most: float


class Descended(NamedTuple):
    converged: bool
    w: Array
    b: float
    violation: float
    visits: float  # to rows


def penalty(P: Program) -> float:
    """On (Σ β)². Under a small C it must be larger, for Σ β to move b at all."""
    if not P.is_free:
        return P.lift**2
    return max(PENALTY * P.radius**2, NUDGE / (P.heaviest * P.X.n**0.5))


@compiled
def descend(
    P: Program,
    centre: Array,
    beta: Array,
    b: float,
    rho: float,
    tol: float,
    window: float,
    rival: Rival,
) -> Descended:
    """Improve β in place, starting from the intercept b if that is free.

    After each `window` of visits to rows, it gives up if at that pace the rival is cheaper. It
    has converged once w moved by less than `tol` while the violation fell tenfold, to under `tol`.
    """
    X, y, cc = P.X, P.y, inner(centre, centre)
    xc, curvature, order = np.zeros(X.n), np.zeros(X.n), np.arange(X.n)
    u, marked, state = np.zeros(X.d), np.zeros(X.d), np.ones(1, np.uint64)
    s = 0.0
    for i in range(X.n):
        if beta[i] != 0:
            add_row(beta[i], X, i, u)
            s += beta[i]
    cu = inner(centre, u)
    b = b + cu - s * cc if P.is_free else 0.0
    active, slack, goal, converged, is_still, mark = X.n, np.inf, np.inf, False, False, np.inf
    visits, due, best, before, relaxation = 0.0, window, np.inf, np.inf, RELAXATION
    while not converged:
        shuffle(order[:active], state)
        visits, relaxation = visits + active + 1, relaxation + RELAXING
        is_full, worst, p = active == X.n, 0.0, 0
        while p < active:
            i = order[p]
            prefetch(X, y, order[min(p + AHEAD, active - 1)])
            if curvature[i] == 0:  # on the first visit, while the row is in the cache anyway
                xc[i] = dot(X, i, centre) if cc else 0.0
                curvature[i] = max(0.0, square(X, i) - 2 * xc[i] + cc) + rho + at(P.diag, i)
            e = y[i] - (dot(X, i, u) - cu + s * (cc - xc[i] + rho) + b) - at(P.diag, i) * beta[i]
            wrong = violation(e, beta[i], y[i], at(P.upper, i))
            if wrong < -slack:  # well settled on a bound: set aside until the rest converge
                active -= 1
                order[p], order[active] = order[active], i
                continue
            p += 1
            if wrong > GRAIN * abs(beta[i]) * curvature[i]:
                change = min(max(relaxation, 1), MOST_RELAXED) * e / curvature[i]
                new = clip(beta[i] + change, y[i], at(P.upper, i))
                if abs(new) == np.inf:  # a row of zeros, under a hard margin with no intercept
                    return Descended(False, u, b, np.inf, visits)
                step, beta[i] = new - beta[i], new
                add_row(step, X, i, u)
                s, cu, worst = s + step, cu + step * xc[i], max(worst, wrong)
        if P.is_free:
            b, worst = b + rho * s, max(worst, abs(rho * s))
        slack = worst
        if worst * DECADE <= mark:
            moved = size = 0.0
            for j in range(X.d):
                w = u[j] - s * centre[j]
                change, marked[j] = w - marked[j], w
                moved, size = moved + change * change, size + w * w
            is_still, mark = (
                moved <= tol * tol * min(size, (REACH / P.radius) ** 2) or worst == 0,
                worst,
            )
        if is_full:
            is_still &= worst <= DECADE * mark
            converged, goal = is_still and worst <= tol, UNSHRINK * worst
            mark = max(mark, worst) if not is_still else mark
        elif worst <= goal or (is_still and worst <= tol):
            active = X.n
        best = min(best, worst + tol)
        if visits >= due:
            k = 0.0
            for i in order[:active]:
                k += 0 < abs(beta[i]) < at(P.upper, i)
            cost = min(rival.most, (k * k + 1) * (rival.square + k * rival.cube) + X.n * SETUP)
            is_ahead = np.log(before / best) * cost > np.log(best / tol) * window
            if visits > rival.most or not (is_ahead or visits < TRIAL * cost):
                break
            window = max(window, visits / 4)
            due, best, before = visits + window, np.inf, best
    add(-s, centre, u)
    return Descended(converged, u, b - inner(u, centre) if P.is_free else rho * s, slack, visits)
