"""The directions of earlier SMO steps, kept so that new steps do not undo them.

Plain SMO zigzags when the free rows' Gram matrix is ill-conditioned, as it is whenever they are
about as many as the columns. Conjugate SMO (Torres-Barrán, Alaíz and Dorronsoro, 2021) makes each
pair's direction conjugate to the last one. Here it is made conjugate to all that still hold.
"""

from typing import NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array

from .jit import leaf
from .rows import add, inner

ALONE = -1  # in place of a partner


class Memory(NamedTuple):
    P: Array  # a direction in each row, with P K Pᵀ = I
    members: Array  # for each column of P, its row of the block
    sizes: Array  # two integers: the rows and the columns of P that are in use


def memory(room: int) -> Memory:
    """With no room, every step is plain SMO."""
    return Memory(np.empty((room, room)), np.empty(room + 2, np.int64), np.zeros(2, np.int64))


@leaf
def conjugate(M: Memory, K: Array, i: int, j: int, p: Array, work: Array) -> int:
    """Write to p the direction of (i, j), or of i alone, on `members`. Returns its length."""
    kept, count = M.sizes
    partner = 0.0 if j == ALONE else 1.0
    for c in range(count):
        p[c], work[c] = 0.0, K[i, M.members[c]] - partner * K[j, M.members[c]]
    for r in range(kept):
        add(-inner(M.P[r, :count], work), M.P[r, :count], p)
    for k, sign in (i, 1.0), (i if j == ALONE else j, -partner):
        c = 0
        while c < count and M.members[c] != k:
            c += 1
        if c == count:  # a member only once the direction is remembered
            M.members[c], p[c], count = k, 0.0, count + 1
        p[c] += sign
    return count


@leaf
def remember(M: Memory, p: Array, curvature: float) -> None:
    kept, count = M.sizes
    if max(kept + 1, len(p)) > len(M.P):
        M.sizes[:] = 0
        return
    M.P[:kept, count : len(p)] = 0.0
    M.P[kept, : len(p)] = 0.0
    add(1 / np.sqrt(curvature), p, M.P[kept])
    M.sizes[0], M.sizes[1] = kept + 1, len(p)


@leaf
def release(M: Memory, c: int, v: Array, work: Array) -> None:
    """Member c has met a bound. Reflect the directions so that one alone moves it; drop that."""
    kept, count = M.sizes
    for r in range(kept):
        v[r] = M.P[r, c]
        M.P[r, c] = M.P[r, count - 1]
    count -= 1
    M.members[c], M.sizes[1] = M.members[count], count
    length = np.sqrt(inner(v[:kept], v))
    if length > 0:
        v[kept - 1] += length if v[kept - 1] > 0 else -length
        work[:count] = 0.0
        for r in range(kept):
            add(v[r], M.P[r, :count], work)
        scale = -2 / inner(v[:kept], v)
        for r in range(kept - 1):
            add(scale * v[r], work[:count], M.P[r])
        M.sizes[0] = kept - 1
