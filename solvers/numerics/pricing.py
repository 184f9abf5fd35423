"""A short working set of the rows that violate optimality most, or are nearest to it.

A scan stops early while violators are plentiful. So it reads a sample that grows as the solution
improves, and most rows are read only a few times.
"""

from typing import NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array

from .jit import compiled
from .program import Program, row_violation
from .rows import keep_largest

STRETCH = 64  # rows that are scanned in order
ALL = np.zeros(0, np.int64)  # the pool of every row
PRIME = 2654435761  # the stride from one stretch to the next, which mixes sorted classes


class WorkingSet(NamedTuple):
    rows: Array
    keys: Array  # their violations
    listed: Array  # for each row of the data
    used: Array  # one integer: how many `rows` are in use
    place: Array  # one integer: where the last scan stopped


def working_set(n: int, most: int) -> WorkingSet:
    room, one = 2 * most + STRETCH, np.zeros(1, np.int64)
    return WorkingSet(
        np.empty(room, np.int64), np.empty(room), np.zeros(n, np.bool_), one, one.copy()
    )


@compiled
def refill(
    W: WorkingSet,
    P: Program,
    beta: Array,
    w: Array,
    b: float,
    pool: Array,
    size: int,
    quota: int,
    tol: float,
    pinned: int,
) -> float:
    """Keep the `size` worst rows, scanning the pool until `quota` new ones violate by over `tol`.

    The first `pinned` rows stay in their places. Returns the
    worst violation: if that is within `tol`, the whole pool was scanned.
    """
    rows, keys, count = W.rows, W.keys, W.used[0]
    worst, least, found = 0.0, -np.inf, 0
    for p in range(count):
        i = rows[p]
        keys[p] = row_violation(P, i, w, b, beta)
        worst = max(worst, keys[p])
    n = len(pool) if len(pool) else P.X.n
    stretches = (n + STRETCH - 1) // STRETCH
    for left in range(stretches - 1, -1, -1):
        W.place[0] = (W.place[0] + PRIME) % stretches
        for p in range(W.place[0] * STRETCH, min(n, (W.place[0] + 1) * STRETCH)):
            i = pool[p] if len(pool) else p
            key = row_violation(P, i, w, b, beta)
            if key > least and not W.listed[i]:
                rows[count], keys[count], W.listed[i] = i, key, True
                count, found, worst = count + 1, found + (key > tol), max(worst, key)
        is_last = left == 0 or found >= quota
        if count > (size if is_last else 2 * size):
            keep_largest(keys[pinned:count], rows[pinned:count], size - pinned)
            for i in rows[size:count]:
                W.listed[i] = False
            count, least = size, min(keys[size - 1], tol)
        if is_last:
            break
    W.used[0] = count
    return worst
