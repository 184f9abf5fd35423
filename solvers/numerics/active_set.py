"""A dual active-set method, from any feasible start, for the hinge or a hard margin.

The basis rows lie exactly on the margin. A violating row's β moves, with theirs following, until it
reaches the margin or a bound; a basis row whose β reaches a bound on the way leaves. This is the
method of Goldfarb and Idnani (1983) with upper bounds.
"""

from typing import NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array

from . import qr
from .cholesky import backward, forward
from .jit import compiled, leaf, loop
from .pricing import WorkingSet, refill, working_set
from .program import Program, at, clip, limit, residual, row_violation
from .qr import Basis
from .rows import add, add_row, clear, copy, inner, keep_largest

OPTIMAL, UNBOUNDED, STALLED = range(3)
PRICED, SPARE = 6, 48  # rows in the working set: so many for each in a full basis, and these
ROUNDS, SWEEPS = 200, 20  # refills of the working set: these, and enough for so many sweeps
MAX_PRICINGS = 400  # of one working set, which is left once its violation has fallen by
WORKED = 1e-9
SHORTLIST = 6  # one in so many of a full basis's count of rows is priced again after each pivot,
WORTHWHILE = 0.1  # and enters while it violates by this share of the worst
INDEPENDENT = 1e-12  # the share of a row's squared length that must be new, to start in the basis
ROUNDING = 2e-15  # of a score, relative to its terms
CHASING = 1e4  # a violation within this factor of the noise makes it settle for twice as much
TOO_NOISY = 1e-3  # scores this uncertain prove nothing
Z, G, A, R, DZ, H, FOLLOW = range(LINES := 7)


class State(NamedTuple):
    """The lines of `vectors` are z = (w, ω), Σ β a over the rows outside the basis, and scratch."""

    P: Program
    centre: Array
    beta: Array
    vectors: Array
    ray: Array  # a direction in which β can grow for ever, once one is found
    B: Basis


class Pivoted(NamedTuple):
    status: int
    w: Array
    b: float
    ray: Array
    pivots: int
    rank: int  # of the basis
    noise: float  # the violation that rounding explains


def pivot(P: Program, centre: Array, beta: Array, first: Array, pool: Array) -> Pivoted:
    """Improve β in place on the pool's rows, or on all if it is empty. There must be no diagonal.

    The rows `first` are tried as the basis.
    """
    n, D = P.X.n, P.X.d + 1
    S = State(P, centre, beta, np.zeros((LINES, D)), np.zeros(n), qr.empty(n, D))
    size = min(n, PRICED * min(n, D) + SPARE)
    status, b, noise, pivots = _optimise(S, working_set(n, size), size, first, pool)
    return Pivoted(
        status, S.vectors[Z, :-1], b, S.ray, pivots, int(S.B.size[0]) + (not P.lift), noise
    )


@compiled
def _optimise(
    S: State, W: WorkingSet, size: int, first: Array, pool: Array
) -> tuple[int, float, float, int]:
    _start(S, first)
    z, patience, pivots = S.vectors[Z], 1.0, 0
    for _ in range(ROUNDS + SWEEPS * S.P.X.n // size):
        _settle(S)
        noise, b = patience * _noise(S), _intercept(S)
        worst = refill(W, S.P, S.beta, z, b, pool, size, size // 2, noise, 0 * size)
        if not worst > noise:
            return (
                OPTIMAL if noise < TOO_NOISY and np.isfinite(inner(z, z)) else STALLED,
                b,
                noise,
                pivots,
            )
        if worst * patience < CHASING * noise:  # chasing rounding errors must end
            patience *= 2
        count = _work(S, W.rows[: W.used[0]], W.keys[: W.used[0]], noise)
        if count < 0:
            return UNBOUNDED, b, noise, pivots
        pivots += count
    return STALLED, _intercept(S), np.inf, pivots


@loop
def _start(S: State, first: Array) -> None:
    g, total = S.vectors[G], 0.0
    for i in range(S.P.X.n):
        if S.beta[i] != 0:
            add_row(S.beta[i], S.P.X, i, g)
            total += S.beta[i]
    add(-total, S.centre, g)
    g[-1] = total * S.P.lift
    for i in first:
        if S.B.size[0] < len(S.B.rows):
            a, r, h = S.vectors[A], S.vectors[R], S.vectors[H, : S.B.size[0]]
            _split(S, _lift(S, i, a))
            if inner(r, r) > INDEPENDENT * inner(a, a):
                qr.append(S.B, i, h, r)
                add(-S.beta[i], a, g)


@loop
def _lift(S: State, i: int, a: Array) -> Array:
    clear(a)
    add_row(1.0, S.P.X, i, a)
    add(-1.0, S.centre, a)
    a[-1] = S.P.lift
    for j in range(len(a)):
        S.B.extent[j] = max(S.B.extent[j], abs(a[j]))
    return a


@loop
def _split(S: State, a: Array) -> None:
    """Write its part across the basis rows to R, and its coordinates along them to H."""
    copy(1.0, a, S.vectors[R])
    qr.split(S.B, S.vectors[R], S.vectors[H, : S.B.size[0]])


@leaf
def _intercept(S: State) -> float:
    return S.vectors[Z, -1] * S.P.lift - inner(S.centre, S.vectors[Z])


@loop
def _noise(S: State) -> float:
    """The violation that rounding alone explains."""
    z, b, noise = S.vectors[Z], _intercept(S), 1.0
    for j in range(S.P.X.d):
        noise += abs(z[j]) * (S.B.extent[j] + abs(S.centre[j]))
    noise *= ROUNDING
    for i in S.B.rows[: S.B.size[0]]:
        noise = max(noise, 2 * abs(residual(S.P, i, z, b, S.beta)))
    return noise


@loop
def _work(S: State, rows: Array, keys: Array, noise: float) -> int:
    """Optimise over the working set. Returns the pivots, or −1 if β is unbounded."""
    few = min(len(rows), 2 + len(S.B.rows) // SHORTLIST)
    z, first, pivots = S.vectors[Z], 0.0, 0
    for _ in range(MAX_PRICINGS):
        b, worst = _intercept(S), 0.0
        for p in range(len(rows)):
            keys[p] = row_violation(S.P, rows[p], z, b, S.beta)
            worst = max(worst, keys[p])
        first = max(first, worst)
        if worst <= max(noise, WORKED * first):
            break
        keep_largest(keys, rows, few)
        for _ in range(few):  # pricing a few rows again is cheaper than a wasted pivot
            b, best, j = _intercept(S), max(noise, WORTHWHILE * worst), np.int64(-1)
            for i in rows[:few]:
                key = row_violation(S.P, i, z, b, S.beta)
                if key > best:
                    best, j = key, i
            if j < 0:
                break
            if not _enter(S, j):  # type: ignore[arg-type]
                return -1
            pivots += 1
    return pivots


@loop
def _enter(S: State, j: int) -> bool:
    """Move β_j until row j is optimal. False if nothing stops it."""
    P, B, beta, z, g = S.P, S.B, S.beta, S.vectors[Z], S.vectors[G]
    for i in B.rows[: B.size[0]]:
        if i == j:
            return True
    while True:
        a, r, h = S.vectors[A], S.vectors[R], S.vectors[H, : B.size[0]]
        _split(S, _lift(S, j, a))
        e = P.y[j] - inner(a, z)
        if B.size[0] == 0 and P.is_free:
            z[-1] += e / P.lift
            break
        # Raising β_j by 1 moves z by dz, and the basis rows' β by `follow`.
        dz, follow, sign = S.vectors[DZ], S.vectors[FOLLOW, : len(h)], 1.0 if e > 0 else -1.0
        copy(1.0, r, dz)
        copy(-1.0, h, follow)
        if P.is_free:
            qr.free_intercept(B, dz, follow)
        backward(B.R, follow)
        weight = 1.0
        for p in range(len(follow)):
            follow[p], weight = sign * follow[p], weight + abs(follow[p])
        is_dependent = qr.is_noise(B, r, weight)
        if is_dependent:
            clear(dz)
        to_margin = np.inf if is_dependent else abs(e) / inner(r, dz)
        bound = limit(P.y[j], at(P.upper, j), e)
        to_bound = abs(bound - beta[j])
        negligible = qr.NOISE * weight * is_dependent
        step, p = _ratio_test(S, follow, min(to_margin, to_bound), negligible)
        if step == np.inf:
            S.ray[j] = sign
            for p in range(len(follow)):
                S.ray[B.rows[p]] = follow[p]
            return False
        add(sign * step, dz, z)
        add(sign * step, a, g)
        beta[j] = bound if step == to_bound else beta[j] + sign * step
        _move(S, follow, step, p)
        if step == to_bound:
            return True
        if p < 0:
            break
    qr.append(B, j, h, r)
    add(-beta[j], a, g)
    return not _has_run_away(S)


@loop
def _has_run_away(S: State) -> bool:
    """Whether β has grown so large that w = Σ β x is lost in its rounding: then β is the ray."""
    rows, weight = S.B.rows[: S.B.size[0]], 0.0
    for i in rows:
        weight += abs(S.beta[i])
    z = S.vectors[Z, : S.P.X.d + (not S.P.is_free)]
    if S.P.upper[0] < np.inf or weight == 0 or not qr.is_noise(S.B, z, weight):
        return False
    for i in rows:
        S.ray[i] = S.beta[i]
    return True


@loop
def _settle(S: State) -> None:
    """Put the basis rows on the margin, computing z afresh so that no error accumulates."""
    B = S.B
    while B.size[0] or not S.P.is_free:
        k = B.size[0]
        follow = S.vectors[FOLLOW, :k]
        for p in range(k):
            follow[p] = S.P.y[B.rows[p]]
        forward(B.R, follow)
        z, h = S.vectors[R], S.vectors[H]
        _split(S, S.vectors[G])
        for p in range(k):
            add(follow[p], B.Q[p], z)
            follow[p] -= h[p]
        if S.P.is_free:
            qr.free_intercept(B, z, follow)
        backward(B.R, follow)
        for p in range(k):
            follow[p] -= S.beta[B.rows[p]]
        step, p = _ratio_test(S, follow, 1.0, 0.0) if k > S.P.is_free else (1.0, -1)
        _move(S, follow, step, p)
        if p < 0:
            copy(1.0, z, S.vectors[Z])
            return


@loop
def _ratio_test(S: State, follow: Array, step: float, negligible: float) -> tuple[float, int]:
    """The longest step, up to `step`, that keeps the basis in its box, and who blocks it."""
    blocker = -1
    for p in range(len(follow)):
        i = S.B.rows[p]
        if abs(follow[p]) > negligible:
            room = (limit(S.P.y[i], at(S.P.upper, i), follow[p]) - S.beta[i]) / follow[p]
            if room < step:
                step, blocker = room, p
    return step, blocker


@loop
def _move(S: State, follow: Array, step: float, blocker: int) -> None:
    for p in range(len(follow)):
        i = S.B.rows[p]
        y, upper = S.P.y[i], at(S.P.upper, i)
        moved = limit(y, upper, follow[p]) if p == blocker else S.beta[i] + step * follow[p]
        S.beta[i] = clip(moved, y, upper)
    if blocker >= 0:
        i = S.B.rows[blocker]
        add(S.beta[i], _lift(S, i, S.vectors[DZ]), S.vectors[G])
        qr.drop(S.B, blocker)
