"""How far apart two hyperplanes are, for a diagnosis.

The error that a verdict rests on is that of the worst row, which a little noise in w can make
large. This distance is between the coefficients, so 2% of noise is about 0.02 on any data.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import norm

from marginbench.datasets.arrays import Array

NOISE = 0.07  # a distance that a solver's noise may account for


class Plane(NamedTuple):
    """w = direction × length, with any b from `low` to `high`."""

    direction: Array
    length: float
    low: float
    high: float

    @classmethod
    def of(cls, w: Array, low: float, high: float, shortest: float) -> "Plane":
        """A w under `shortest` counts as nearly 0, and its direction fades with it."""
        length = max(float(norm(w, check_finite=False)), shortest)
        return cls(w / length, length, low, high)

    def nearest_b(self, b: float) -> float:
        return min(max(b, self.low), self.high)


class Offset(NamedTuple):
    """From an answer to another hyperplane. Each part is relative."""

    turn: Array
    stretch: float  # the log of the ratio of their lengths
    move: float  # of b

    @classmethod
    def between(cls, answer: Plane, other: Plane) -> "Offset":
        b = answer.low
        move = (other.nearest_b(b) - b) / max(1, abs(b))
        stretch = math.log(other.length) - math.log(answer.length)
        return cls(other.direction - answer.direction, stretch, move)

    @property
    def in_w(self) -> float:
        return math.hypot(math.sqrt(self.turn @ self.turn), self.stretch)

    @property
    def size(self) -> float:
        return math.hypot(self.in_w, self.move)

    @property
    def vector(self) -> Array:
        return np.append(self.turn, [self.stretch, self.move])
