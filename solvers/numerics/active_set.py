"""A dual active-set method, from any feasible start.

    minimise ½‖Σ β x‖² − Σ β y   subject to   Σ β = 0,  0 ≤ β y ≤ C

The basis rows lie exactly on the margin. A violating row's β moves, with theirs following, until it
reaches the margin or a bound; a basis row whose β reaches a bound on the way leaves. This is the
method of Goldfarb and Idnani (1983) with upper bounds.
"""

from typing import NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array

from . import qr
from .jit import compiled, leaf
from .pricing import refill, working_set
from .qr import Basis
from .rows import Rows, add, add_row, clip, dot, inner, keep_largest, limit, violation

OPTIMAL, UNBOUNDED, STALLED = range(3)


class State(NamedTuple):
    X: Rows
    y: Array
    C: float
    centre: Array
    radius: float
    beta: Array
    z: Array  # (w, ω)
    g: Array  # Σ β a over the rows outside the basis
    ray: Array  # a direction in which β can grow for ever, once one is found
    B: Basis


@compiled
def optimise(
    X: Rows, y: Array, C: float, centre: Array, radius: float, beta: Array, first: Array
) -> tuple[int, Array, float, Array]:
    """Improve β in place, trying the rows `first` as the basis. Returns status, w, b and a ray."""
    D = X.d + 1
    B = qr.empty(X.n, D)
    S = State(X, y, C, centre, radius, beta, np.zeros(D), np.zeros(D), np.zeros(X.n), B)
    _start(S, first)
    size = min(X.n, 6 * len(B.rows) + 48)
    W, everything = working_set(X.n, size), np.zeros(0, np.int64)
    status, patience = STALLED, 1.0
    for _ in range(200 + 20 * X.n // size):
        _settle(S)
        noise = patience * _noise(S)
        worst = refill(W, X, y, C, beta, S.z, _intercept(S), everything, size, size // 2, noise, 0)
        if not worst > noise:
            status = OPTIMAL if noise < 1e-3 and np.isfinite(inner(S.z, S.z)) else STALLED
            break
        if worst * patience < 1e4 * noise:  # chasing rounding errors must end
            patience *= 2
        if not _work(S, W.rows[: W.used[0]], W.keys[: W.used[0]], noise):
            status = UNBOUNDED
            break
    return status, S.z[:-1], _intercept(S), S.ray


@compiled
def _start(S: State, first: Array) -> None:
    total = 0.0
    for i in range(S.X.n):
        if S.beta[i] != 0:
            add_row(S.beta[i], S.X, i, S.g)
            total += S.beta[i]
    add(-total, S.centre, S.g)
    S.g[-1] = total * S.radius
    for i in first:
        if S.B.size[0] < len(S.B.rows):
            a = _lift(S, i)
            r = a.copy()
            h = qr.split(S.B, r)
            if inner(r, r) > 1e-12 * inner(a, a):
                qr.append(S.B, i, h, r)
                add(-S.beta[i], a, S.g)


@compiled
def _lift(S: State, i: int) -> Array:
    a, extent = np.zeros(len(S.z)), S.B.extent
    add_row(1.0, S.X, i, a)
    add(-1.0, S.centre, a)
    a[-1] = S.radius
    for j in range(len(a)):
        extent[j] = max(extent[j], abs(a[j]))
    return a


@leaf
def _intercept(S: State) -> float:
    return S.z[-1] * S.radius - inner(S.centre, S.z)


@leaf
def _violation(S: State, i: int, b: float) -> float:
    return violation(S.y[i] - b - dot(S.X, i, S.z), S.beta[i], S.y[i], S.C)


@leaf
def _noise(S: State) -> float:
    """The violation that rounding alone explains."""
    b, noise = _intercept(S), 1.0
    for j in range(S.X.d):
        noise += abs(S.z[j]) * (S.B.extent[j] + abs(S.centre[j]))
    noise *= 2e-15
    for i in S.B.rows[: S.B.size[0]]:
        noise = max(noise, 2 * abs(S.y[i] - b - dot(S.X, i, S.z)))
    return noise


@compiled
def _work(S: State, rows: Array, keys: Array, noise: float) -> bool:
    """Optimise over the working set. False if β is unbounded."""
    few = min(len(rows), 2 + len(S.B.rows) // 6)
    first = 0.0
    for _ in range(400):
        b, worst = _intercept(S), 0.0
        for p in range(len(rows)):
            keys[p] = _violation(S, rows[p], b)
            worst = max(worst, keys[p])
        first = max(first, worst)
        if worst <= max(noise, 1e-9 * first):
            break
        keep_largest(keys, rows, few)
        for _ in range(few):  # pricing a few rows again is cheaper than a wasted pivot
            b, best, j = _intercept(S), max(noise, 0.1 * worst), -1
            for i in rows[:few]:
                key = _violation(S, i, b)
                if key > best:
                    best, j = key, i
            if j < 0:
                break
            if not _enter(S, j):
                return False
    return True


@compiled
def _enter(S: State, j: int) -> bool:
    """Move β_j until row j is optimal. False if nothing stops it."""
    B, beta = S.B, S.beta
    for i in B.rows[: B.size[0]]:
        if i == j:
            return True
    a = _lift(S, j)
    while True:
        r = a.copy()
        h = qr.split(B, r)
        e = S.y[j] - inner(a, S.z)
        if B.size[0] == 0:
            S.z[-1] += e / S.radius
            break
        # Raising β_j by 1 moves z by dz, and the basis rows' β by `follow`.
        dz, follow, sign = r.copy(), -h, 1.0 if e > 0 else -1.0
        qr.free_intercept(B, dz, follow)
        qr.solve(B, follow)
        weight = 1.0
        for p in range(len(follow)):
            follow[p], weight = sign * follow[p], weight + abs(follow[p])
        is_dependent = qr.is_noise(B, r, weight)
        if is_dependent:
            dz[:] = 0.0
        to_margin = np.inf if is_dependent else abs(e) / inner(r, dz)
        bound = limit(S.y[j], S.C, e)
        to_bound = abs(bound - beta[j])
        negligible = qr.NOISE * weight * is_dependent
        step, p = _ratio_test(S, follow, min(to_margin, to_bound), negligible)
        if step == np.inf:
            S.ray[j] = sign
            for p in range(len(follow)):
                S.ray[B.rows[p]] = follow[p]
            return False
        add(sign * step, dz, S.z)
        add(sign * step, a, S.g)
        beta[j] = bound if step == to_bound else beta[j] + sign * step
        _move(S, follow, step, p)
        if step == to_bound:
            return True
        if p < 0:
            break
    qr.append(B, j, h, r)
    add(-beta[j], a, S.g)
    return not _has_run_away(S)


@leaf
def _has_run_away(S: State) -> bool:
    """Whether β has grown so large that w = Σ β x is lost in its rounding: then β is the ray."""
    rows, weight = S.B.rows[: S.B.size[0]], 0.0
    for i in rows:
        weight += abs(S.beta[i])
    if S.C < np.inf or weight == 0 or not qr.is_noise(S.B, S.z[:-1], weight):
        return False
    for i in rows:
        S.ray[i] = S.beta[i]
    return True


@compiled
def _settle(S: State) -> None:
    """Put the basis rows on the margin, computing z afresh so that no error accumulates."""
    B = S.B
    while B.size[0]:
        k = B.size[0]
        target = np.empty(k)
        for p in range(k):
            target[p] = S.y[B.rows[p]]
        qr.solve_transposed(B, target)
        z = S.g.copy()
        follow = target - qr.split(B, z)
        add(1.0, np.dot(target, B.Q[:k]), z)
        qr.free_intercept(B, z, follow)
        qr.solve(B, follow)
        for p in range(k):
            follow[p] -= S.beta[B.rows[p]]
        step, p = _ratio_test(S, follow, 1.0, 0.0) if k > 1 else (1.0, -1)
        _move(S, follow, step, p)
        if p < 0:
            S.z[:] = 0.0
            add(1.0, z, S.z)
            return


@leaf
def _ratio_test(S: State, follow: Array, step: float, negligible: float) -> tuple[float, int]:
    """The longest step, up to `step`, that keeps the basis in its box, and who blocks it."""
    blocker = -1
    for p in range(len(follow)):
        i = S.B.rows[p]
        if abs(follow[p]) > negligible:
            room = (limit(S.y[i], S.C, follow[p]) - S.beta[i]) / follow[p]
            if room < step:
                step, blocker = room, p
    return step, blocker


@compiled
def _move(S: State, follow: Array, step: float, blocker: int) -> None:
    for p in range(len(follow)):
        i = S.B.rows[p]
        S.beta[i] = clip(S.beta[i] + step * follow[p], S.y[i], S.C)
    if blocker >= 0:
        i = S.B.rows[blocker]
        S.beta[i] = limit(S.y[i], S.C, follow[blocker])
        if S.beta[i] != 0:
            add(S.beta[i], _lift(S, i), S.g)
        qr.drop(S.B, blocker)
