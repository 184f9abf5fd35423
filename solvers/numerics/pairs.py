"""SMO on one block of rows, whose Gram matrix K is known.

    minimise ½ βᵀKβ − Σ β y   subject to   0 ≤ β y ≤ upper, and Σ β fixed if b is free

Each step picks a pair by the second-order rule of Fan, Chen and Lin (2005), or without the equality
the one coordinate that gains most, and minimises along its direction, made conjugate to any that
are remembered.
"""

import numpy as np

from marginbench.datasets.arrays import Array

from .conjugate import ALONE, Memory, conjugate, release, remember
from .jit import internal, leaf
from .program import clip, limit
from .rows import add, copy

INDEX = 2**12 - 1  # a block has at most this many rows
PATIENCE = 10  # steps for each of them
FAR = 1e300  # added to the residual of a row that cannot move that way
ROUNDING = 1e-16  # of a curvature, relative to the largest
FLAT = 100  # a direction whose curvature is within this many times its rounding


@internal
def optimise_block(
    K: Array, y: Array, upper: Array, is_free: bool, beta: Array, e: Array, M: Memory, tol: float
) -> tuple[int, float]:
    """Improve β, and the residuals e = y − f(x) with it. Returns the steps, and b's change."""
    q = len(y)
    diagonal, floor = np.empty(q), 1 / FAR  # a curvature under the floor is rounding
    rise, fall = np.empty(q), np.empty(q)  # 0 where β can move that way, else far off
    for k in range(q):
        diagonal[k], floor = K[k, k], max(floor, ROUNDING * K[k, k])
        _mark(k, y, upper, beta, rise, fall)
    p, Kp, work = np.empty(q), np.zeros(q), np.empty(q)
    i, steps = _advance(e, Kp, 0.0, rise), 0
    while steps < PATIENCE * q:
        if is_free:
            top = e[i] + rise[i]
            j = _partner(K[i], diagonal, e, fall, top, diagonal[i], floor, tol)
            wrong = top - e[j] - fall[j]
        else:
            i, j = _coordinate(diagonal, e, rise, fall, floor, tol), ALONE
            wrong = max(e[i] + rise[i], -e[i] - fall[i])
        if not wrong > tol:
            break
        steps += 1
        count = conjugate(M, K, i, j, p, work)
        if not is_free and e[i] < 0:
            copy(-1.0, p[:count], p)
        slope = curvature = noise = 0.0
        Kp[:] = 0.0
        for c in range(count):
            add(p[c], K[M.members[c]], Kp)
        for c in range(count):
            k = M.members[c]
            slope, curvature = slope + p[c] * e[k], curvature + p[c] * Kp[k]
            noise += floor * p[c] ** 2
        if slope < wrong / 2:  # they would be equal, had rounding not spoiled the memory
            M.sizes[:] = 0
            continue

        step, blocker = slope / max(curvature, noise), -1
        for c in range(count):
            k = M.members[c]
            room = abs(limit(y[k], upper[k], p[c]) - beta[k])
            if room < step * abs(p[c]):
                step, blocker = room / abs(p[c]), c
        for c in range(count):
            k = M.members[c]
            moved = limit(y[k], upper[k], p[c]) if c == blocker else beta[k] + step * p[c]
            beta[k] = clip(moved, y[k], upper[k])
            _mark(k, y, upper, beta, rise, fall)
        i = _advance(e, Kp, step, rise)
        if blocker < 0 and curvature < FLAT * noise:  # a flat direction with no end in sight
            break
        if blocker < 0:
            remember(M, p[:count], curvature)
        elif blocker < M.sizes[1]:
            release(M, blocker, p, work)
    return steps, _intercept(e, rise, fall) if is_free else 0.0


@leaf
def _mark(k: int, y: Array, upper: Array, beta: Array, rise: Array, fall: Array) -> None:
    rise[k] = 0.0 if beta[k] < limit(y[k], upper[k], 1.0) else -FAR
    fall[k] = 0.0 if beta[k] > limit(y[k], upper[k], -1.0) else FAR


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
        best = max(best, (int(np.float64(gain).view(np.int64)) & ~INDEX) | k)
    return best & INDEX


@leaf
def _coordinate(
    diagonal: Array, e: Array, rise: Array, fall: Array, floor: float, tol: float
) -> int:
    """Of the rows that violate by over tol, the one that lowers the objective most."""
    best = 0
    for k in range(len(e)):
        slope = max(e[k] + rise[k], -e[k] - fall[k])
        best = max(
            best, _rank((slope * slope if slope > tol else 0.0) / max(diagonal[k], floor), k)
        )
    return best & INDEX


@leaf
def _intercept(e: Array, rise: Array, fall: Array) -> float:
    low, high = -np.inf, np.inf
    for k in range(len(e)):
        low, high = max(low, e[k] + rise[k]), min(high, e[k] + fall[k])
    return high if low < -FAR / 2 else low if high > FAR / 2 else (low + high) / 2
