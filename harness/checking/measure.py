"""The error of a hyperplane, measured against an enclosure of the optimum.

    max( ‖w − w*‖ / ‖w*‖,  max_i |f(x_i) − f*(x_i)| / max(1, |f*(x_i)|) )

The difference from the optimum is taken in extended precision, so the rounding of what follows is
relative to the error itself. Far from the origin, where terms cancel, products are exact.
"""

from copy import copy
from typing import NamedTuple

import numpy as np
from flint import fmpq
from scipy.linalg import norm  # unlike NumPy's, it neither overflows nor underflows

from marginbench.datasets.arrays import Array, dense
from marginbench.datasets.problem import Problem

from ..proof.verify import Data, Enclosure, exact, rational

ZERO = 1e-12  # w* counts as 0 when R‖w*‖ is at most this
U = 2.0**-52


class Measure(NamedTuple):
    error: float
    uncertainty: float  # the true error is within this of `error`
    w_error: float  # the first of the two terms
    row: int  # where the second is reached
    score: float  # f* on that row
    drift: float  # f − f* on that row


class Reference:
    """The optimum, with what makes measuring an answer cost one product with X."""

    def __init__(self, data: Data, enclosure: Enclosure) -> None:
        self.enclosure, self.data = enclosure, copy(data)
        self.data.X = self.data.y = None  # so that it travels light
        self.b = (enclosure.b[0] + enclosure.b[1]) / 2
        self.w = enclosure.w.astype(float)
        self.tail = (enclosure.w - exact(self.w)).astype(float)  # the next 53 bits
        self.scores, self.noise = _rounded(data, self.w, self.b)
        if self.noise > 1e-2:
            self.scores, self.noise = _exact(data, enclosure.w, self.b)
        self.unit = float(norm(self.w))  # what ‖w − w*‖ is divided by
        self.is_zero = False
        # R‖w*‖ is at least half the range of the scores, so R is seldom needed.
        if np.ptp(self.scores) <= 2 * (ZERO + self.noise):
            R = _radius(data)
            if R * self.unit <= ZERO:
                self.is_zero, self.unit = True, 1 / R if R else 1.0

    def measure(self, problem: Problem, w: Array, b: float) -> Measure:
        data = copy(self.data)
        data.X, data.y = problem.X, problem.y
        dw, db = w - self.w - self.tail, rational(b) - self.b
        w_error = float(norm(w if self.is_zero else dw)) / self.unit
        drift, noise = _rounded(data, dw, db)
        noise = 2 * noise + data.rounding(self.tail, 0)  # for the two roundings in dw
        found = self._combine(w_error, drift, noise)
        if noise > max(1e-2 * found.error, 1e-12):
            return self._combine(w_error, *_exact(data, exact(w) - self.enclosure.w, db))
        return found

    def _combine(self, w_error: float, drift: Array, noise: float) -> Measure:
        """Each drift is within `noise` of the true one, besides its last bit."""
        true, scores, blur = self.enclosure, self.scores, self.noise
        if half := float(true.b[1] - self.b):
            # The mean drift is the drift at the centroid; the nearest optimal b absorbs it.
            mean, doubt = drift.mean(), noise + 64 * U * np.abs(drift).mean()  # a pairwise sum
            shift = float(np.clip(mean, -half, half))
            doubt = float(doubt if abs(mean) <= half + doubt else 0) + U * half
            drift, scores, noise, blur = drift - shift, scores + shift, noise + doubt, blur + doubt
        ratio = np.abs(scores)
        np.abs(np.divide(drift, np.maximum(ratio, 1, out=ratio), out=ratio), out=ratio)
        row = int(ratio.argmax())
        error = max(w_error, float(ratio[row]))
        proof = float(true.radius) / self.unit + 6 * float(true.b_radius) + U
        relative = blur + 2 * proof + (self.data.d + 8) * U  # from the denominators
        uncertainty = (proof + noise) * (1 + relative) + error * relative
        return Measure(error, uncertainty, w_error, row, float(scores[row]), float(drift[row]))


def _rounded(data: Data, w: Array, b: fmpq) -> tuple[Array, float]:
    """x.w + b on every row, and a bound on its error."""
    values = data.X @ w
    values += float(b)
    return values, data.rounding(w, float(b))


def _exact(data: Data, w: Array, b: fmpq) -> tuple[Array, float]:
    rows = np.arange(data.n)
    return (data.signs(rows) - data.exact_residuals(rows, w, b)).astype(float), 0.0


def _radius(data: Data) -> float:
    """R, the largest distance of a row from the centroid."""
    step = max(1, 2**18 // data.d)
    first = dense(data.X[:1])
    blocks = range(0, data.n, step)  # measured from the first row, so that an offset costs nothing
    centre = sum((data.X[i : i + step] - first).sum(axis=0) for i in blocks) / data.n
    return max(float(norm(data.X[i : i + step] - first - centre, axis=1).max()) for i in blocks)
