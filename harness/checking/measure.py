"""The error of a hyperplane, measured against an enclosure of the optimum.

    max( ‖w − w*‖ / ‖w*‖,  max_i |f(x_i) − f*(x_i)| / max(1, |f*(x_i)|) )

The difference from the optimum is taken in extended precision, so the rounding of what follows is
relative to the error itself. Far from the origin, where terms cancel, products are exact.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq
from scipy.linalg import norm  # unlike NumPy's, it neither overflows nor underflows

from marginbench.datasets.arrays import Array, dense, is_flushing

from ..proof.reduced import Reduced
from ..proof.verify import NORMAL, Data, Enclosure, exact, rational

ZERO = 1e-12  # w* counts as 0 when R‖w*‖ and ‖w*‖ / (R Σα) are both at most this
U = 2.0**-52
BLURRED = 1e-2  # rounding beyond this share of a score or an error is replaced by exact products,
FINE = 1e-12  # unless it is under this
VAGUE = 0.25  # an enclosure this wide, relatively, decides nothing
BLOCK = 2**18  # entries


class Measure(NamedTuple):
    error: float
    uncertainty: float  # the true error is within this of `error`
    w_error: float  # the first of the two terms,
    w_uncertainty: float  # and the same for it
    row: int  # where the second is reached
    score: float  # f* on that row
    drift: float  # f − f* on that row

    @property
    def least(self) -> float:
        return max(self.error - self.uncertainty, self.w_error - self.w_uncertainty)


class Reference:
    """The optimum, with what makes measuring an answer cost one product with X."""

    def __init__(self, reduced: Reduced, enclosure: Enclosure) -> None:
        self.reduced, self.data, self.enclosure = reduced, reduced.data, enclosure
        self.b = (enclosure.b[0] + enclosure.b[1]) / 2
        self.w = enclosure.w.astype(float)
        self.scores, self.noise = _rounded(self.data, self.w, self.b)
        if self.noise > BLURRED:
            self.scores, self.noise = _exact(self.data, enclosure.w, self.b)
        size = float(enclosure.norm)
        self.unit = enclosure.norm  # what ‖w − w*‖ is divided by
        self.is_zero = may_be_zero = False
        # R‖w*‖ is at least half the range of the scores, so R is seldom needed.
        if np.ptp(self.scores) <= 2 * (2 * ZERO + self.noise):
            R = rational(self.R)
            zero = min(1 / R, R * enclosure.total) if R else fmpq(1)
            self.is_zero = enclosure.norm <= rational(ZERO) * zero or not (R or size)
            may_be_zero = enclosure.norm <= rational(2 * ZERO) * zero
            self.unit = zero if self.is_zero else enclosure.norm
        self.doubt = float(min(enclosure.radius / self.unit, fmpq(1))) if self.unit else 1.0
        # A wide enclosure cannot tell which of the two errors is the one to take.
        self.doubt = 1.0 if may_be_zero and self.doubt > ZERO else self.doubt

    @property
    def is_flushed(self) -> bool:
        """Whether this process would now take an error in w that matters for 0."""
        return is_flushing() and 0 < self.unit < rational(NORMAL)

    @cached_property
    def grain(self) -> Array:
        """On each row, twice the most that rounding w* and b* can move its score."""
        return U * (abs(self.data.X) @ np.abs(self.w) + abs(float(self.b)))

    @cached_property
    def tail(self) -> Array:
        """The next 53 bits of w*."""
        return (self.enclosure.w - exact(self.w)).astype(float)

    @cached_property
    def R(self) -> float:
        """The largest distance of a row from the centroid, or from the origin unless b is free."""
        data = self.data
        step = max(1, BLOCK // data.d)
        first = dense(data.X[:1]) * data.is_free  # measured from here, an offset costs nothing
        blocks = range(0, data.n, step)
        centre = sum((data.X[i : i + step] - first).sum(axis=0) for i in blocks) / data.n
        largest = 0.0
        for block in (data.X[i : i + step] - first - centre * data.is_free for i in blocks):
            if unit := float(np.abs(block).max()):  # so that no square underflows
                largest = max(largest, unit * float(np.linalg.norm(block / unit, axis=1).max()))
        return largest

    def measure(self, whole: Array, b: float, spared: Array | None = None) -> Measure:
        """Entries of w past the problem's columns, or in its empty ones, are errors in w alone.

        A row's score may be off by its entry of `spared` at no cost.
        """
        data, w = self.data, whole[self.reduced.columns]
        dw, db = w - self.w - self.tail, rational(b) - self.b
        stray = norm(np.delete(whole, self.reduced.columns))
        w_error = float(
            rational(math.hypot(norm(w if self.is_zero else dw), stray)) / (self.unit or 1)
        )
        drift, noise = _rounded(data, dw, db)
        noise = 2 * noise + data.rounding(self.tail, 0)  # for the two roundings in dw
        found = self._combine(w_error, drift, noise, spared)
        if noise > max(BLURRED * found.error, FINE):
            drift, noise = _exact(data, exact(w) - self.enclosure.w, db)
            return self._combine(w_error, drift, noise, spared)
        return found

    def _combine(self, w_error: float, drift: Array, noise: float, spared: Array | None) -> Measure:
        """Each drift is within `noise` of the true one, besides its last bit."""
        true, scores, blur = self.enclosure, self.scores, self.noise
        if half := float(true.b[1] - self.b):
            shift, doubt = _best_shift(drift, scores, half, spared)
            drift, scores = drift - shift, scores + shift
            noise, blur = noise + doubt + 2 * U * half, blur + U * half
        drift, ratio = _past(drift, spared), np.abs(scores)
        np.abs(np.divide(drift, np.maximum(ratio, 1, out=ratio), out=ratio), out=ratio)
        row = int(ratio.argmax())
        error = max(w_error, float(ratio[row]))
        last_bits = (self.data.d + 8) * U
        proof = self.doubt + 6 * float(min(true.b_radius, fmpq(1))) + U
        relative = blur + 2 * proof + last_bits  # from the denominators
        uncertainty = (proof + noise) * (1 + relative) + error * relative
        w_uncertainty = (self.doubt + U) * 2 + w_error * (2 * self.doubt + last_bits)
        uncertainty = uncertainty if proof < VAGUE else math.inf
        w_uncertainty = w_uncertainty if self.doubt < VAGUE else math.inf
        worst = int(self.reduced.rows[row]), float(scores[row]), float(drift[row])
        return Measure(error, uncertainty, w_error, w_uncertainty, *worst)


def _best_shift(
    drift: Array, scores: Array, half: float, spared: Array | None
) -> tuple[float, float]:
    """The change in b, within ±half, that makes the worst row's error least; and its doubt.

    Below an error of 1, the worst excess falls as b rises and the worst shortfall grows, so the
    best b is where they meet.
    """
    from scipy.optimize import brentq  # slow to import, and seldom needed

    def imbalance(shift: float) -> float:
        ratio = _past(drift - shift, spared) / np.maximum(1, np.abs(scores + shift))
        return float(ratio.max() + ratio.min())

    low, high = np.clip([drift.min(), drift.max()], -half, half)
    if imbalance(low) <= 0 or imbalance(high) >= 0:
        return float(low if imbalance(low) <= 0 else high), 0.0
    shift = brentq(imbalance, low, high, xtol=U * U, disp=False)
    return shift, abs(imbalance(shift))


def _past(drift: Array, spared: Array | None) -> Array:
    return drift if spared is None else drift - drift.clip(-spared, spared)


def _rounded(data: Data, w: Array, b: fmpq) -> tuple[Array, float]:
    """x.w + b on every row, and a bound on its error."""
    values = data.X @ w
    values += float(b)
    return values, data.rounding(w, float(b))


def _exact(data: Data, w: Array, b: fmpq) -> tuple[Array, float]:
    rows = np.arange(data.n)
    return (data.signs(rows) - data.exact_residuals(rows, w, b)).astype(float), 0.0
