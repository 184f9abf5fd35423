"""The change of origin and unit that every built-in solver shares.

Moving the rows moves only b, and dividing them by s multiplies w by s once C becomes C s². So any
centre and scale leave the answer the same, and an estimate from a sample of rows is enough.
"""

import math
from dataclasses import replace

import numpy as np

from marginbench.datasets.arrays import Array
from marginbench.datasets.problem import Problem

from ..answer import Answer
from .jit import compiled
from .rows import Rows, add_row, is_dense, rows_of, sparse_copy

# A sample's size: its least and most rows, and between those the entries that it aims at.
SAMPLE = 32, 512, 2**16
FEW = 8, 32, 2**13  # for the variance of dense rows
FAR = 100  # times its spread: the offset from which a column costs digits
LONG_ROW, MOSTLY_ZERO = 100, 0.25  # columns, and the share filled, where a sparse copy pays
CENTRE, VARIANCE, SIZES, OFFSET = range(LINES := 4)


class Scaling:
    """Where the rows lie: their `centre`, and their root-mean-square distance from it, `spread`.

    `radius` is that too, unless b is not free: the origin is then part of the problem.
    `sizes` are those of each column's entries, and `filled` is the share of them that are not 0.
    """

    def __init__(self, problem: Problem, raw: bool = False) -> None:
        self.problem, self.raw, self.rows = problem, raw, rows_of(problem.X)
        d, self.is_free = problem.d, problem.intercept == "free"
        stride, few = _stride(self.rows, *SAMPLE), _stride(self.rows, *FEW)
        self._columns = np.zeros((LINES, d))
        spread, offset, self.filled, self._is_far = _survey(self.rows, stride, few, self._columns)
        self.centre, self.sizes = self._columns[CENTRE], self._columns[SIZES]
        self.spread = spread or float(max(problem.X.max(), -problem.X.min())) or 1.0
        self._length = math.hypot(self.spread, offset)
        self.radius = self.spread if self.is_free else self._length
        self.shift: Array | None = None
        self.scale = 1.0
        if raw or not self.is_free:
            self.centre, self._is_far = np.zeros(d), False

    def standardised(self) -> Problem:
        """A copy, centred if it is dense and b is free, whose mean square row is 1."""
        if self.raw:
            return self.problem
        X = self.problem.X
        if self.problem.is_sparse or not self.is_free:
            self.scale = self._length
            X = X / self.scale
        else:
            self.shift, self.scale = self.centre, self.radius
            X = X - self.shift
            X /= self.scale
        return self.problem.in_units(X, self.scale)

    def near_origin(self) -> Problem:
        """For solvers that scale implicitly: a copy only if the offset would cost digits.

        Afterwards `rows`, `centre` and `sizes` are those of the returned problem.
        """
        if not self._is_far:
            return self.problem
        X = self.problem.X
        if self.problem.is_sparse:  # only a column with no zeros moves without filling in
            is_full = np.bincount(X.indices, minlength=self.problem.d) == self.problem.n
            self.shift, X = self._columns[OFFSET] * is_full, X.copy()
            X.data -= self.shift[X.indices]
        else:
            self.shift = self.centre
            X = X - self.shift
        self.rows, self.centre, self.filled = rows_of(X), self.centre - self.shift, 1.0
        self.sizes = np.sqrt(self._columns[VARIANCE] + self.centre**2)
        return self.problem.in_units(X)

    def compact(self) -> Problem:
        """Near the origin, and sparse if its rows are long and mostly zeros."""
        problem = self.near_origin()
        if problem.is_sparse or problem.d < LONG_ROW or self.filled >= MOSTLY_ZERO:
            return problem
        self.rows = rows_of(X := sparse_copy(problem.X))
        return problem.in_units(X)

    def restore(self, answer: Answer) -> Answer:
        """The same hyperplane in the original coordinates."""
        if not answer.separable or (self.scale == 1 and self.shift is None):
            return answer
        w = np.asarray(answer.w, float) / self.scale
        # Far from the origin this sum cancels, and b should lose only its own last bit.
        moved = 0.0 if self.shift is None else w.astype(np.longdouble) @ self.shift
        return replace(answer, w=w, b=float(answer.b - moved))


def _stride(X: Rows, least: int, most: int, entries: int) -> int:
    """It is odd, so that alternating labels are both seen."""
    return X.n // max(least, min(most, entries * X.n // (len(X.values) + 1))) | 1


@compiled
def _survey(X: Rows, stride: int, few: int, columns: Array) -> tuple[float, float, float, bool]:
    """Fill in each column's lines; its OFFSET is its centre if that is far, and else 0.

    Returns the radius, the centre's length, the share of entries not 0, and whether any is far.
    """
    centre, variance, sizes = columns[CENTRE], columns[VARIANCE], columns[SIZES]
    count, filled = (X.n - 1) // stride + 1, 0
    for i in range(0, X.n, stride):
        add_row(1.0, X, i, centre)
    for j in range(X.d):
        centre[j] /= count
    if is_dense(X):
        count = (X.n - 1) // few + 1
        for i in range(0, X.n, few):
            row = X.values[i * X.d : (i + 1) * X.d]
            for j in range(X.d):
                variance[j] += (row[j] - centre[j]) * (row[j] - centre[j])
                filled += row[j] != 0
    else:  # `sizes` counts each column's stored entries meanwhile
        for i in range(0, X.n, stride):
            for k in range(X.starts[i], X.starts[i + 1]):
                j, entry = X.columns[k], X.values[k] - centre[X.columns[k]]
                variance[j] += entry * entry
                sizes[j], filled = sizes[j] + 1, filled + 1
        for j in range(X.d):
            variance[j] += (count - sizes[j]) * centre[j] * centre[j]
    spread, offset, far = 0.0, 0.0, 0
    for j in range(X.d):
        variance[j] /= count
        sizes[j] = np.sqrt(variance[j] + centre[j] * centre[j])
        spread, offset = spread + variance[j], offset + centre[j] * centre[j]
    for j in range(X.d):
        is_far = centre[j] * centre[j] > FAR * FAR * (variance[j] if variance[j] else spread)
        columns[OFFSET, j], far = centre[j] * is_far, far + is_far
    return np.sqrt(spread), np.sqrt(offset), filled / (count * X.d), far > 0
