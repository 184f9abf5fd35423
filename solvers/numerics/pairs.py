"""SMO on one block of rows, whose Gram matrix K is known.

    minimise ½ βᵀKβ − Σ β y   subject to   Σ β fixed,  0 ≤ β y ≤ C

Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005). Each pair's direction is made
conjugate to the last one, as by Torres-Barrán, Alaíz and Dorronsoro (2021), until a bound is met.
"""

import numpy as np

from marginbench.datasets.problem import Array

from .rows import clip, compiled, leaf, limit

INDEX = 2**12 - 1  # a block has at most this many rows


@compiled
def optimise_block(
    K: Array, y: Array, C: float, beta: Array, e: Array, tol: float, patience: int
) -> tuple[int, float]:
    """Improve β, and the residuals e = y − w.x with it. Returns the steps taken, and b."""
    q = len(y)
    diagonal, floor = np.empty(q), 1e-300
    rise, fall = np.empty(q), np.empty(q)  # 0 where β can move that way, else far off
    for k in range(q):
        diagonal[k] = K[k, k]
        floor = max(floor, 1e-15 * K[k, k])
        _mark(k, y, C, beta, rise, fall)
    # The direction p is nonzero on `moving[:count]`, and has pᵀKp = curvature.
    p, Kp, moving, count, curvature = np.zeros(q), np.zeros(q), np.empty(q, np.int64), 0, 1.0
    is_moving, is_open = np.zeros(q, np.bool_), False
    i, steps = _advance(e, Kp, 0.0, rise), 0
    while steps < patience:
        top = e[i] + rise[i]
        j = _partner(K[i], diagonal, e, fall, top, diagonal[i], floor, tol)
        if not top - e[j] - fall[j] > tol:
            break
        steps += 1
        plain = max(diagonal[i] + diagonal[j] - 2 * K[i, j], floor)
        gamma = (Kp[j] - Kp[i]) / curvature if is_open else 0.0
        curvature = plain - gamma * gamma * curvature
        if curvature < 1e-9 * plain:  # rounding is all that is left of the new direction
            gamma, curvature = 0.0, plain
        if gamma == 0:
            for k in moving[:count]:
                p[k], is_moving[k] = 0.0, False
            count = 0
        for k in moving[:count]:
            p[k] *= gamma
        for k, sign in (i, 1.0), (j, -1.0):
            p[k] += sign
            if not is_moving[k]:
                moving[count], is_moving[k], count = k, True, count + 1
        Ki, Kj = K[i], K[j]
        for k in range(q):
            Kp[k] = gamma * Kp[k] + Ki[k] - Kj[k]

        step, blocker = (e[i] - e[j]) / curvature, -1
        for k in moving[:count]:
            alpha = (beta[k] + step * p[k]) * y[k]
            if (alpha < 0 or alpha > C) and p[k] != 0:
                step, blocker = (limit(y[k], C, p[k]) - beta[k]) / p[k], k
        for k in moving[:count]:
            beta[k] = clip(beta[k] + step * p[k], y[k], C)
        _mark(i, y, C, beta, rise, fall)
        _mark(j, y, C, beta, rise, fall)
        is_open = blocker < 0
        if not is_open:  # the next direction starts afresh
            beta[blocker] = limit(y[blocker], C, p[blocker])
            for k in moving[:count]:
                _mark(k, y, C, beta, rise, fall)
        i = _advance(e, Kp, step, rise)
    return steps, _intercept(e, rise, fall)


@leaf
def _mark(k: int, y: Array, C: float, beta: Array, rise: Array, fall: Array) -> None:
    rise[k] = 0.0 if beta[k] < limit(y[k], C, 1.0) else -1e300
    fall[k] = 0.0 if beta[k] > limit(y[k], C, -1.0) else 1e300


@leaf
def _rank(value: float, k: int) -> int:
    """An integer that sorts as the value does, with k in its last bits: its maximum vectorises."""
    bits = np.float64(value).view(np.int64)
    return ((bits if bits >= 0 else bits ^ (2**63 - 1)) & ~INDEX) | k  # type: ignore[return-value]


@leaf
def _advance(e: Array, Kp: Array, step: float, rise: Array) -> int:
    """Take the step, and return the row that most wants β to rise."""
    best = -(2**63)
    for k in range(len(e)):
        e[k] -= step * Kp[k]
        best = max(best, _rank(e[k] + rise[k], k))
    return best & INDEX


@leaf
def _partner(
    Ki: Array,
    diagonal: Array,
    e: Array,
    fall: Array,
    top: float,
    Kii: float,
    floor: float,
    tol: float,
) -> int:
    """Of the rows that violate with row i by over tol, the one that lowers the objective most."""
    best = 0
    for k in range(len(e)):
        slope = top - e[k] - fall[k]
        gain = (slope * slope if slope > tol else 0.0) / max(Kii + diagonal[k] - 2 * Ki[k], floor)
        best = max(best, (np.float64(gain).view(np.int64) & ~INDEX) | k)
    return best & INDEX


@leaf
def _intercept(e: Array, rise: Array, fall: Array) -> float:
    low, high = -np.inf, np.inf
    for k in range(len(e)):
        low, high = max(low, e[k] + rise[k]), min(high, e[k] + fall[k])
    return high if low < -1e299 else low if high > 1e299 else (low + high) / 2
