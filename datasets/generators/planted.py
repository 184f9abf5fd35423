"""Problems whose optimum is known by construction, so that they test the checker with no solver."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ..arrays import Array
from ..errors import InputError
from ..problem import Problem

__all__ = ["planted"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Planted(Problem):
    """A problem with its optimum: `w` and `b` are the true values, correctly rounded."""

    w: Array
    b: float


def planted(
    rng: Generator,
    n: int = 200,
    d: int = 5,
    margin: float = 0.5,
    support: int = 4,
    C: float | None = None,
) -> Planted:
    """The optimum is known: it has the chosen margin and `support` rows on it."""
    if not 1e-9 <= margin <= 16 or support > n:
        raise InputError("planted: margin must be from 1e-9 to 16, and support at most n")
    # Row i is p_i + y_i s_i u with p_i ⊥ u. Everything lies on a binary grid, and the unit vector
    # u has 4^k entries ±2^-k, so no step rounds and the KKT conditions hold exactly.
    k = int(math.log(d + 0.5, 4))
    u = np.zeros(d)
    u[rng.permutation(d)[: 4**k]] = rng.choice([-1.0, 1.0], 4**k) / 2**k
    h = float(_snap(margin / 2, 44 - k))
    y = np.resize([1.0, -1.0], n)
    p = _snap(rng.standard_normal((n, d)), 16)
    s = h + _snap(h / 16 + rng.exponential(size=n).clip(2**-10, 16), 16)

    # Each class's margin rows have their mean on the axis, so equal multipliers give w ∥ u.
    s[:support] = h
    for rows in (p[0:support:2], p[1:support:2]):
        rows -= _snap(rows.mean(axis=0), 16)
        rows[0] -= rows.sum(axis=0)

    if C is not None:
        # Violators come in pairs with one p, and add C Σ s to ‖w‖ = 1/h. They leave the margin
        # rows the share that puts the largest of those multipliers at C/2, or less.
        total = max(0.0, 1 / (h * C) - h * (support // 2))
        pairs = max((n - support) // 20, math.ceil(total / h))
        if support + 2 * pairs > n:
            raise InputError(f"planted: this margin and C need n ≥ {support + 2 * pairs}")
        first, second = (slice(support + j, support + 2 * pairs, 2) for j in (0, 1))
        mean = total / max(1, 2 * pairs)
        spread = _snap(rng.uniform(0, 0.9, pairs) * (h - mean), 44 - k)
        p[second] = p[first]
        s[first], s[second] = _snap(mean, 44 - k) + spread, _snap(mean, 44 - k) - spread

    shift = float(_snap(rng.uniform(-1, 1), 16))
    X = p - np.outer(p @ u, u) + np.outer(y * s + shift, u)
    order = rng.permutation(n)
    return Planted(X[order], y[order], C, w=u / h, b=-shift / h)


def _snap(x: Array | float, bits: int) -> Array:
    return np.ldexp(np.rint(np.ldexp(x, bits)), -bits)
