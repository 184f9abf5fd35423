"""Averaged stochastic subgradient descent on the primal.

    minimise λ/2 ‖w‖² + mean max(0, 1 − y f(x)),   λ = 1 / (n C)

Each step follows one row's subgradient. After the first epoch, the row's previous subgradient is a
control variate, as in SAGA (Defazio, Bach and Lacoste-Julien, 2014): only rows that cross the
margin add noise. The step is sized by the distance travelled, as in DoG (Ivgi, Hinder and Carmon,
2023), so no unit needs tuning, and it falls to 0 at the end. Terms that touch every column are
applied once for each short run of rows.
"""

from math import gcd

import numpy as np

from marginbench.datasets.arrays import Array

from .jit import compiled, leaf
from .rows import Rows, add, add_row, below, dot, inner, is_dense, prefetch


@compiled
def descend(
    X: Rows, y: Array, C: float, centre: Array, radius: float, steps: int, seed: int, rate: float
) -> tuple[Array, float]:
    """w and b. `centre` is subtracted from dense rows only."""
    n, state = X.n, np.full(1, seed, np.uint64)
    centre = centre if is_dense(X) else centre[:0]
    # z is w, then f(centre). `memory` is Σ y (x − centre, lift) over the rows marked `inside`.
    z, memory, mean = np.zeros(X.d + 1), np.zeros(X.d + 1), np.zeros(X.d + 1)
    inside = np.zeros(n, np.bool_)
    lift = radius**2 * max(1 / X.d, 0.02)  # b moves like the weight of a column of this variance
    run = max(32, 4 * X.d * n // max(1, len(X.values)))
    steps = max(steps, 8 * run)
    t, i, stride, crossings, weights = 0, 0, 1, 0, 0.0
    while t < steps:
        if t % n == 0:  # a stride prime to n visits every row once, and needs no shuffle
            i, stride = below(state, n), 0
            while gcd(stride, n) != 1:
                stride = n // 8 + below(state, n - n // 4)
        count, progress = min(run, n - t % n), t / steps
        size = max(inner(z[:-1], z[:-1]), 1 / radius**2)
        # Under a hard margin no multiplier exceeds ‖w‖²/2, so C = ‖w‖² is as good as infinity.
        lam = 1 / (n * (C if C < np.inf else size))
        # Halfway between ‖w‖ and its usual size: with ‖w‖ alone, long steps feed on themselves.
        distance = np.sqrt(np.sqrt(size * X.d) / radius)
        eta = rate * distance / (radius * np.sqrt(crossings + run))
        eta = min(eta, 4 / (lam * (t + run))) * (1 - progress) ** 2
        b, ahead = z[-1] - inner(centre, z), (i + 4 * stride) % n
        for _ in range(count):
            i, ahead = _wrap(i + stride, n), _wrap(ahead + stride, n)
            prefetch(X, y, ahead)
            is_inside = y[i] * (dot(X, i, z) + b) < 1
            if is_inside != inside[i]:
                sign, inside[i] = y[i] if is_inside else -y[i], is_inside
                _add_lifted(eta * sign, X, i, centre, lift, z)
                _add_lifted(sign, X, i, centre, lift, memory)
                b, crossings = z[-1] - inner(centre, z), crossings + 1
        if t >= n:
            add(eta * count / n, memory, z)
        shrink, weight = 1 / (1 + eta * lam * count), max(0.0, progress - 0.4) * count
        for j in range(X.d):
            z[j] *= shrink
        add(weight, z, mean)
        t, weights = t + count, weights + weight
    return mean[:-1] / weights, (mean[-1] - inner(centre, mean)) / weights


@leaf
def _add_lifted(a: float, X: Rows, i: int, centre: Array, lift: float, z: Array) -> None:
    add_row(a, X, i, z)
    add(-a, centre, z)
    z[-1] += a * lift


@leaf
def _wrap(i: int, n: int) -> int:
    return i - n if i >= n else i
