"""SAGA on the primal, or with no memory plain stochastic subgradient descent; both averaged.

    minimise λ/2 ‖w‖² + mean c_i loss(1 − y f(x)),   c_i = C_i / C,  λ = 1 / (n C),  C = mean C_i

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
from .program import Program, at
from .rows import Rows, add, add_row, below, dot, inner, is_dense, prefetch, square

LEAST_LIFT = 0.02  # b moves like the weight of a column with at least this share of the variance
RUN, RUN_COST = 32, 4  # rows in a run: at least these, and so many times the cost of a full vector
LEAST_RUNS = 8
STRONG = 4  # the step is at most this over λ t
AVERAGED = 0.4  # the share of the steps after which the iterates count, ever more
AHEAD = 4  # rows that are fetched before their turn


@compiled
def descend(
    P: Program, centre: Array, steps: int, seed: int, rate: float, is_saga: bool
) -> tuple[Array, float]:
    """w and b. `centre` is subtracted from dense rows only."""
    X, y, n, radius, state = P.X, P.y, P.X.n, P.radius, np.full(1, seed, np.uint64)
    centre = centre if is_dense(X) else centre[:0]
    is_squared, C = P.diag[0] > 0, 0.0
    for i in range(max(len(P.upper), len(P.diag))):
        C += _cost(P, i) / max(len(P.upper), len(P.diag))
    # z is w, then f(centre). `memory` is Σ pull y (x − centre, lift), from each row's last visit.
    z, memory, mean = np.zeros(X.d + 1), np.zeros(X.d + 1), np.zeros(X.d + 1)
    pulls = np.zeros(n if is_saga else 1, np.float32)
    lift = radius**2 * max(1 / X.d, LEAST_LIFT) if P.lift else 0.0
    stiffness = lift / P.lift**2 if P.lift and not P.is_free else 0.0  # of b's penalty, beside w's
    run = max(RUN, RUN_COST * X.d * n // max(1, len(X.values)))
    steps = max(steps, LEAST_RUNS * run)
    t, i, stride, noise, weights = 0, 0, 1, 0.0, 0.0
    while t < steps:
        if t % n == 0:  # a stride prime to n visits every row once, and needs no shuffle
            i, stride = below(state, n), 0
            while gcd(stride, n) != 1:
                stride = n // 8 + below(state, n - n // 4)  # clear of both ends
        count, progress = min(run, n - t % n), t / steps
        size = max(inner(z[:-1], z[:-1]), 1 / radius**2)
        # Under a hard margin no multiplier exceeds ‖w‖²/2, so C = ‖w‖² is as good as infinity.
        lam = 1 / (n * (C if C < np.inf else size))
        # Halfway between ‖w‖ and its usual size: with ‖w‖ alone, long steps feed on themselves.
        distance = np.sqrt(np.sqrt(size * X.d) / radius)
        eta = rate * distance / (radius * np.sqrt(noise + run))
        eta = min(eta, STRONG / (lam * (t + run))) * (1 - progress) ** 2
        b, ahead = z[-1] - inner(centre, z), (i + AHEAD * stride) % n
        for _ in range(count):
            i, ahead = _wrap(i + stride, n), _wrap(ahead + stride, n)
            prefetch(X, y, ahead)
            slack, last = 1 - y[i] * (dot(X, i, z) + b), at(pulls, i)
            if slack > 0 or last:
                pull = (_cost(P, i) / C if C < np.inf else 1.0) if slack > 0 else 0.0
                if is_squared:  # implicitly, so that a long or heavy row cannot overshoot
                    reach = 2 * eta * pull * (square(X, i) + lift)
                    pull = (2 * pull * slack + reach * last) / (1 + reach)
                change = y[i] * (np.float32(pull) - last)
                if change:
                    _add_lifted(eta * change, X, i, centre, lift, z)
                    b, noise = z[-1] - inner(centre, z), noise + change * change
                if change and is_saga:
                    _add_lifted(change, X, i, centre, lift, memory)
                    pulls[i] = pull
        if t >= n:
            add(eta * count / n, memory, z)
        shrink, weight = 1 / (1 + eta * lam * count), max(0.0, progress - AVERAGED) * count
        for j in range(X.d):
            z[j] *= shrink
        z[-1] /= 1 + eta * lam * count * stiffness
        add(weight, z, mean)
        t, weights = t + count, weights + weight
    return mean[:-1] / weights, (mean[-1] - inner(centre, mean)) / weights


@leaf
def _cost(P: Program, i: int) -> float:
    return 1 / (2 * at(P.diag, i)) if P.diag[0] else at(P.upper, i)


@leaf
def _add_lifted(a: float, X: Rows, i: int, centre: Array, lift: float, z: Array) -> None:
    add_row(a, X, i, z)
    add(-a, centre, z)
    z[-1] += a * lift


@leaf
def _wrap(i: int, n: int) -> int:
    return i - n if i >= n else i
