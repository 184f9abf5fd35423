"""Averaged stochastic subgradient descent on the primal.

    minimise λ/2 ‖w‖² + mean max(0, 1 − y f(x)),   λ = 1 / (n C)

Rows are visited in a new order each epoch. The step is sized by the distance travelled, as in
Ivgi, Hinder and Carmon's DoG (2023), so no unit needs tuning, and it falls to 0 at the end. The
penalty and the average, which touch every column, are applied once for each short run of rows.
"""

from math import gcd

import numpy as np

from marginbench.datasets.problem import Array

from .rows import Rows, add, add_row, below, compiled, dot, inner, is_dense, prefetch


@compiled
def descend(
    X: Rows, y: Array, C: float, centre: Array, radius: float, steps: int, seed: int, rate: float
) -> tuple[Array, float]:
    n, state = X.n, np.full(1, seed, np.uint64)
    w, mean, b, mean_b, weights = np.zeros(X.d), np.zeros(X.d), 0.0, 0.0, 0.0
    run = max(32, 4 * X.d * n // max(1, len(X.values)))
    steps = max(steps, 8 * run)
    steps -= steps % n if steps > n else 0  # whole epochs weigh all rows alike
    lift = radius**2 * max(1 / X.d, 0.02)  # b moves like the weight of a column of this variance
    cc = inner(centre, centre)
    i, stride, hits, left = 0, 1, 1, 0
    for t in range(0, steps, run):
        size, progress = max(inner(w, w), 1 / radius**2), t / steps
        # Under a hard margin no multiplier exceeds ‖w‖²/2, so that C is as good as infinity.
        lam = 1 / (n * (C if np.inf > C else size))
        eta = rate * np.sqrt(size / (hits + run)) / radius
        eta = min(eta, 4 / (lam * (t + run))) * (1 - progress)
        count = min(run, steps - t)
        for _ in range(count):
            while left == 0:  # a stride prime to n visits every row once, and needs no shuffle
                stride = n // 8 + below(state, n - n // 4)
                left = n if gcd(stride, n) == 1 else 0
                i = below(state, n)
            i = i + stride - (n if i + stride >= n else 0)
            left -= 1
            prefetch(X, y, (i + 4 * stride) % n)
            if y[i] * (dot(X, i, w) + b) < 1:
                step, hits = eta * y[i], hits + 1
                add_row(step, X, i, w)
                b += step * lift
                if is_dense(X):  # as if the row were centred
                    b -= step * (dot(X, i, centre) - cc)
                    add(-step, centre, w)
        shrink = np.exp(-eta * lam * count)
        if is_dense(X):
            b += (1 - shrink) * inner(w, centre)
        w *= shrink
        weight = max(0.0, progress - 0.3) * count
        add(weight, w, mean)
        mean_b, weights = mean_b + weight * b, weights + weight
    return mean / weights, mean_b / weights
