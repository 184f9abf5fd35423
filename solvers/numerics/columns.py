"""Newton's system for many rows: the Hessian I + σ Σ a aᵀ over the band, for a = (x, lift)."""

from typing import NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array

from . import cholesky, spaces
from .jit import loop
from .program import Program
from .rows import Rows, add, add_row, clear, copy, dot, inner, is_dense
from .spaces import RIDGES, UPDATES, Step, method
from .working import CHANGE, DE, HELD, IN_BAND, STIFFNESS, E, Working, Y, changing

BLOCK = 256  # rows gathered for one product
DWARFED = 100  # a sum is started afresh once it has held this many times the rows that it now has
SIGMA, PEAK = range(2)  # in `state`: the σ of the factor, and the most rows that the sum has held


class Columns(NamedTuple):
    X: Rows
    lift: float
    is_free: bool
    radius: float
    z: Array
    pull: Array
    dz: Array
    gram: Array  # Σ stiffness a aᵀ over the rows that are held
    R: Array  # the factor of the Hessian over σ
    block: Array
    state: Array
    room: tuple[Array, Array]


def columns(P: Program, radius: float, z: Array, pull: Array) -> Columns:
    """It changes z and the pull in place."""
    D = len(z)
    arrays = np.empty(D), np.empty((D, D)), np.empty((D, D)), np.empty((min(BLOCK, P.X.n), D))
    shared = P.X, P.lift, P.is_free, radius, z, pull
    return Columns(*shared, *arrays, np.zeros(2), cholesky.scratch())


@method(Columns, spaces.shift, forceinline=True)
def shift(S: Columns, i: int, change: float) -> None:
    add_row(change, S.X, i, S.pull)
    S.pull[-1] += change * S.lift


@method(Columns, spaces.direction)
def direction(S: Columns, W: Working, live: int, sigma: float) -> Step:
    T, D = W.table, len(S.z)
    band = moved = held = 0.0
    for p in range(live):
        band, held = band + T[IN_BAND, p], held + T[HELD, p]
        moved += abs(T[IN_BAND, p] - T[HELD, p])
    is_factored = S.state[SIGMA] == sigma and moved * UPDATES <= D and band > 0 and held > 0
    if moved >= band or S.state[PEAK] > DWARFED * band:
        clear(S.gram.reshape(-1))
        clear(T[HELD])
        S.state[PEAK], is_factored = 0, False
    for p in range(live):
        T[CHANGE, p], T[HELD, p] = T[IN_BAND, p] - T[HELD, p], T[IN_BAND, p]
    places = W.places[: changing(W, live)]
    for sign in (1.0, -1.0):  # adding first keeps the factor definite
        is_factored = _move(S, W, places, sign, is_factored)
    S.state[SIGMA], S.state[PEAK] = sigma, max(S.state[PEAK], band)
    if not (is_factored or _factor(S, sigma, band)):
        return np.nan, np.nan, np.nan, np.nan

    copy(1 / sigma, S.pull, S.dz)
    cholesky.forward(S.R, S.dz)
    cholesky.backward(S.R, S.dz)
    dw2, w2 = inner(S.dz[:-1], S.dz), inner(S.z[:-1], S.z)
    curvature = dw2 if S.is_free else dw2 + S.dz[-1] * S.dz[-1]
    return spaces.step(-inner(S.pull, S.dz), curvature, dw2, w2, S.radius)


@method(Columns, spaces.measure)
def measure(S: Columns, W: Working, start: int, stop: int, is_stale: bool) -> None:
    T, b, db = W.table, S.z[-1] * S.lift, S.dz[-1] * S.lift
    for p in range(np.uint64(start), np.uint64(stop)):
        T[DE, p] = -T[Y, p] * (dot(S.X, W.rows[p], S.dz) + db)
        if is_stale:
            T[E, p] = 1 - T[Y, p] * (dot(S.X, W.rows[p], S.z) + b)


@method(Columns, spaces.advance)
def advance(S: Columns, length: float) -> None:
    add(length, S.dz, S.z)
    add(-length, S.dz[: len(S.dz) - S.is_free], S.pull)


@loop
def _move(S: Columns, W: Working, places: Array, sign: float, is_factored: bool) -> bool:
    """Add the rows that have entered the band to the sum, or take away those that have left.

    Returns whether the factor has followed.
    """
    X, T, filled = S.X, W.table, 0
    for k, p in enumerate(places):
        if T[CHANGE, p] == sign:
            i, root = W.rows[p], np.sqrt(T[STIFFNESS, p])
            if is_factored:
                clear(S.dz)
                add_row(root, X, i, S.dz)
                S.dz[-1] = root * S.lift
                is_factored = cholesky.update(S.R, S.dz, sign)
            if is_dense(X):
                copy(root, X.values[i * X.d : (i + 1) * X.d], S.block[filled])
                S.block[filled, -1], filled = root * S.lift, filled + 1
            else:
                _add_sparse(S, i, sign * T[STIFFNESS, p])
        if filled == len(S.block) or (filled and k == len(places) - 1):
            cholesky.add_products(sign, S.block, filled, S.gram, S.room)
            filled = 0
    return is_factored


@loop
def _add_sparse(S: Columns, i: int, weight: float) -> None:
    X = S.X
    S.gram[-1, -1] += weight * S.lift * S.lift
    for u in range(X.starts[i], X.starts[i + 1]):
        line, value = S.gram[X.columns[u]], weight * X.values[u]
        line[-1] += value * S.lift
        for v in range(u, X.starts[i + 1]):
            line[X.columns[v]] += value * X.values[v]


@loop
def _factor(S: Columns, sigma: float, band: float) -> bool:
    for ridge in RIDGES:
        for j in range(len(S.z)):
            copy(1.0, S.gram[j, j:], S.R[j, j:])
            S.R[j, j] = max(S.R[j, j], 0.0) * (1 + ridge) + 1 / sigma
        if S.is_free:  # an empty band says nothing of b
            S.R[-1, -1] = S.gram[-1, -1] * (1 + ridge) if band else S.lift * S.lift
        if cholesky.factor(S.R, len(S.z), S.room):
            return True
    return False
