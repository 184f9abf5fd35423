"""Newton's system for many columns, on the Gram matrix K of the working rows.

Every vector is a combination of those rows, which are numbered from 0 here. The step is the pull
plus δ on the band, where (K + 1 / σ) δ + db = −K pull there, and Σ δ = −Σ β if b is free.
"""

from typing import NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array

from . import cholesky, spaces
from .jit import loop
from .rows import add, clear, copy, inner
from .spaces import RIDGES, UPDATES, Step, method
from .working import DE, HELD, IN_BAND, STIFFNESS, E, Working, Y

# The lines of `vectors`: three combinations of the rows, x.w and x.dw on each, and two solutions.
PULL, STEP, MOVED, SCORES, CHANGE, DELTA, ALONG = range(LINES := 7)
# In `state`: the factor's σ and order, Σ β, ‖w‖², and a free b's step and value.
SIGMA, ORDER, EXCESS, SIZE, DB, B = range(6)
GONE = -1  # a member that has left, whose line of the factor stays as one of the identity


class Kernel(NamedTuple):
    K: Array  # with lift² added, unless b is free
    is_free: bool
    radius: float
    vectors: Array
    R: Array
    members: Array  # the rows in the factor
    state: Array
    room: tuple[Array, Array]


def kernel(K: Array, is_free: bool, radius: float) -> Kernel:
    m = len(K)
    arrays = np.zeros((LINES, m)), np.empty((m, m)), np.empty(m, np.int64), np.zeros(6)
    return Kernel(K, is_free, radius, *arrays, cholesky.scratch())


@method(Kernel, spaces.shift, forceinline=True)
def shift(S: Kernel, i: int, change: float) -> None:
    S.vectors[PULL, i] += change
    S.state[EXCESS] += change


@method(Kernel, spaces.direction)
def direction(S: Kernel, W: Working, live: int, sigma: float) -> Step:
    if not ((S.state[SIGMA] == sigma and _follow(S, W, live, sigma)) or _factor(S, W, live, sigma)):
        return np.nan, np.nan, np.nan, np.nan
    V, k, excess = S.vectors, int(S.state[ORDER]), S.state[EXCESS] * S.is_free
    delta, along, step, change = V[DELTA, :k], V[ALONG, :k], V[STEP], V[CHANGE]
    for c in range(k):
        i = S.members[c]
        delta[c], along[c] = (-inner(S.K[i], V[PULL]), 1.0) if i != GONE else (0.0, 0.0)
    cholesky.forward(S.R, delta)
    db = 0.0
    if S.is_free:
        cholesky.forward(S.R, along)
        ease = inner(along, along)  # an empty band says nothing of b
        db = (inner(along, delta) + excess) / (ease or sigma)
        add(-db, along, delta)
    cholesky.backward(S.R, delta)
    copy(1.0, V[PULL], step)
    for c in range(k):
        step[S.members[c]] += delta[c]
    clear(change)
    for i in range(len(step)):
        if step[i] != 0:
            add(step[i], S.K[i], change)
    S.state[DB], dw2 = db, inner(step, change)
    return spaces.step(-inner(V[PULL], change) - excess * db, dw2, dw2, S.state[SIZE], S.radius)


@method(Kernel, spaces.measure)
def measure(S: Kernel, W: Working, start: int, stop: int, is_stale: bool) -> None:
    T, V = W.table, S.vectors
    for p in range(start, stop):
        T[DE, p] = -T[Y, p] * (V[CHANGE, W.rows[p]] + S.state[DB])
        if is_stale:
            T[E, p] = 1 - T[Y, p] * (V[SCORES, W.rows[p]] + S.state[B])


@method(Kernel, spaces.advance)
def advance(S: Kernel, length: float) -> None:
    V = S.vectors
    S.state[SIZE] += length * (2 * inner(V[STEP], V[SCORES]) + length * inner(V[STEP], V[CHANGE]))
    S.state[B] += length * S.state[DB]
    add(length, V[CHANGE], V[SCORES])
    add(length, V[STEP], V[MOVED])
    add(-length, V[STEP], V[PULL])


@loop
def _follow(S: Kernel, W: Working, live: int, sigma: float) -> bool:
    """Update the factor for the rows that have entered or left the band, if they are few."""
    T, R, k, moved = W.table, S.R, int(S.state[ORDER]), 0.0
    for p in range(live):
        moved += abs(T[IN_BAND, p] - T[HELD, p])
    if moved * UPDATES > k or k + moved > len(R):
        return False
    for p in range(live):
        i, a = W.rows[p], S.vectors[DELTA, :k]
        if T[IN_BAND, p] > T[HELD, p]:
            for c in range(k):
                a[c] = S.K[i, S.members[c]] if S.members[c] != GONE else 0.0
            cholesky.forward(R, a)
            diagonal = S.K[i, i] * (1 + RIDGES[0]) + 1 / (sigma * T[STIFFNESS, p])
            left = diagonal - inner(a, a)
            if not left > RIDGES[1] * diagonal:
                return False
            for c in range(k):
                R[c, k] = a[c]
            R[k, k], S.members[k], k = np.sqrt(left), i, k + 1
        elif T[IN_BAND, p] < T[HELD, p]:  # the later lines take over what its own held
            place = 0
            while S.members[place] != i:
                place += 1
            for c in range(k):
                a[c] = R[place, c] if c > place else 0.0
                R[min(c, place), max(c, place)] = c == place
            S.members[place] = GONE
            cholesky.update(R, a, 1.0)
        T[HELD, p], S.state[ORDER] = T[IN_BAND, p], k
    return True


@loop
def _factor(S: Kernel, W: Working, live: int, sigma: float) -> bool:
    T, k, softness = W.table, 0, S.vectors[DELTA]
    for p in range(live):
        T[HELD, p] = T[IN_BAND, p]
        if T[HELD, p]:
            S.members[k], softness[k], k = W.rows[p], 1 / (sigma * T[STIFFNESS, p]), k + 1
    S.state[SIGMA], S.state[ORDER] = sigma, k
    for ridge in RIDGES:
        for c in range(k):
            source, line = S.K[S.members[c]], S.R[c]
            for other in range(c, k):
                line[other] = source[np.uint64(S.members[other])]
            line[c] += ridge * line[c] + softness[c]
        if cholesky.factor(S.R, k, S.room):
            return True
    return False
