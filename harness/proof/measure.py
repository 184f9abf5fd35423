"""The error of a hyperplane, measured against an enclosure of the optimum.

    max( ‖w − w*‖ / ‖w*‖,  max_i |f(x_i) − f*(x_i)| / max(1, |f*(x_i)|) )

Differences from the optimum are taken exactly and only then rounded, so the rounding of what
follows is relative to the error itself.
"""

from copy import copy
from typing import NamedTuple

import numpy as np
from flint import fmpq
from scipy.linalg import norm  # unlike NumPy's, it neither overflows nor underflows

from marginbench.datasets.problem import Array, Problem

from .verify import Data, Enclosure, exact, rational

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
        self.data.X = self.data.y = None  # type: ignore[assignment]  # so that it travels light
        self.b = sum(enclosure.b) / 2
        self.scores, self.noise = _affine(data, enclosure.w, self.b, 1.0)
        w = enclosure.w.astype(float)
        self.unit = float(norm(w))  # what ‖w − w*‖ is divided by
        # R‖w*‖ is at least half the range of the scores, so R is seldom needed.
        if np.ptp(self.scores) <= 2 * (ZERO + self.noise):
            R = _radius(data)
            if R * self.unit <= ZERO:
                self.unit = 1 / R if R else 1.0

    def measure(self, problem: Problem, w: Array, b: float) -> Measure:
        data, true = copy(self.data), self.enclosure
        data.X, data.y = problem.X, problem.y
        dw, db = exact(w) - true.w, rational(b) - self.b
        w_error = float(norm(dw.astype(float))) / self.unit
        drift, noise = _affine(data, dw, db, w_error)
        # The mean drift is the drift at the centroid. The optimal b that is nearest absorbs it.
        shift, half, scores = 0.0, float(true.b[1] - self.b), self.scores
        if half > float(true.b_radius):
            shift = float(np.clip(drift.mean(), -half, half))
            noise = 2 * noise + 64 * U * (abs(shift) + float(np.abs(drift).max()))
            drift, scores = drift - shift, scores + shift
        ratio = np.abs(scores)
        np.abs(np.divide(drift, np.maximum(ratio, 1, out=ratio), out=ratio), out=ratio)
        row = int(ratio.argmax())
        error = max(w_error, float(ratio[row]))
        proof = float(true.radius) / self.unit + 6 * float(true.b_radius)
        relative = 2 * (self.noise + proof + noise * (shift != 0)) + (data.d + 8) * U
        uncertainty = proof + 2 * noise + error * relative
        return Measure(error, uncertainty, w_error, row, float(scores[row]), float(drift[row]))


def _affine(data: Data, w: Array, b: fmpq, size: float) -> tuple[Array, float]:
    """x.w + b on every row, and a bound on its error that is small beside it, or beside `size`."""
    near = w.astype(float)
    values = data.X @ near
    values += float(b)
    noise = data.rounding(near, float(b))
    if (
        noise <= 1e-3 * size
        or (size != 1 and noise <= 1e-3 * np.abs(values).max())
        or noise < 1e-12
    ):
        return values, noise
    # Far from the origin, the terms cancel.
    rows = np.arange(data.n)
    return (data.signs(rows) - data.exact_residuals(rows, w, b)).astype(float), U


def _radius(data: Data) -> float:
    """R, the largest distance of a row from the centroid."""
    step = max(1, 2**18 // data.d)
    first = data.X[:1] if isinstance(data.X, np.ndarray) else data.X[:1].toarray()
    blocks = range(0, data.n, step)  # measured from the first row, so that an offset costs nothing
    centre = sum((data.X[i : i + step] - first).sum(axis=0) for i in blocks) / data.n
    return max(float(norm(data.X[i : i + step] - first - centre, axis=1).max()) for i in blocks)
