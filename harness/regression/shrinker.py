"""Shrink a problem while a fault remains: delta debugging (Zeller and Hildebrandt, 2002).

Each move proposes simpler problems. The first that keeps the fault is taken, and the moves go round
until none helps. Both classes, C and the formulation are always kept.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from marginbench.datasets import InputError, Problem
from marginbench.datasets.arrays import Array

FEW = 200  # entries that are worth rounding one by one
DENSE = 10**6  # entries that are worth holding densely


class Shrinker:
    """`best` is the simplest problem so far, also when `has_fault` raises to end the search."""

    def __init__(self, problem: Problem, has_fault: Callable[[Problem], bool]) -> None:
        self.best, self.has_fault = problem, has_fault
        self.seen = {(problem.digest, problem.is_sparse)}
        self.rng = np.random.default_rng(0)

    def run(self) -> Problem:
        before = None
        while before is not self.best:
            before = self.best
            self.sample_rows()
            self.remove(axis=0)
            self.keep(np.flatnonzero(abs(self.best.X).sum(axis=0)), axis=1)
            self.remove(axis=1)
            if self.best.is_sparse and self.best.n * self.best.d <= DENSE:
                self.offer(X=self.best.X.toarray())
            self.remove_pairs()
            self.round_all()
            self.round_each()
            self.round_weights()
        return self.best

    def offer(self, rows: Array | slice = slice(None), **changes: Any) -> bool:
        """Take the problem on these rows, so changed, if it is new and has the fault."""
        with suppress(InputError):  # nothing is left, or a number was rounded out of range
            problem = self.best.take(rows).replace(**changes)
            key = problem.digest, problem.is_sparse
            if len(problem.labels) == len(self.best.labels) and key not in self.seen:
                self.seen.add(key)
                if self.has_fault(problem):
                    self.best = problem
                    return True
        return False

    def keep(self, kept: Array, axis: int = 0) -> bool:
        return self.offer(X=self.best.X[:, kept]) if axis else self.offer(kept)

    def round_weights(self) -> None:
        for row in range(self.best.n) if self.best.n <= FEW and self.best.is_weighted else ():
            for value in _simpler(float(self.best.weights[row])):
                weights = self.best.weights.copy()
                weights[row] = value
                if self.offer(sample_weight=weights, class_weight=None):
                    break

    def sample_rows(self) -> None:
        """Most faults show on a few random rows, which saves all the large solves."""
        for size in 2, 3, 4, 5, 6, 12, 50, 200:
            for _ in range(8 if size < self.best.n - 1 else 0):
                order = self.rng.permutation(self.best.n)
                one_of_each = np.unique(self.best.y[order], return_index=True)[1]
                rows = np.r_[order[one_of_each], np.delete(order, one_of_each)][:size]
                if self.keep(np.sort(rows)):
                    return

    def remove(self, axis: int) -> None:
        """Remove runs of rows or of columns, halving their length down to one."""
        length = self.best.X.shape[axis]
        while length > 1:
            length, start = (length + 1) // 2, 0
            while start < (size := self.best.X.shape[axis]):
                if not self.keep(np.r_[:start, start + length : size], axis):
                    start += length

    def remove_pairs(self) -> None:
        """Σ α y = 0 ties rows together, so two may go where neither can alone."""
        rows = range(self.best.n)
        for pair in combinations(rows, 2) if len(rows) <= 12 else ():
            if self.keep(np.delete(rows, pair)):
                return

    def round_all(self) -> None:
        """Round every entry at one place, the coarsest that keeps the fault."""
        X = self.best.X
        if not self.best.is_sparse and X.any():
            top = int(np.log10(np.abs(X).max()) // 1)
            for place in range(top, top - 15, -1):
                rounded = np.round(X, -place) + 0.0
                if (rounded == X).all() or self.offer(X=rounded):
                    return

    def round_each(self) -> None:
        if self.best.is_sparse or self.best.X.size > FEW:
            return
        for where in np.ndindex(self.best.X.shape):
            for value in _simpler(float(self.best.X[where])):
                X = self.best.X.copy()
                X[where] = value
                if self.offer(X=X):
                    break


def _simpler(x: float) -> Iterator[float]:
    """Simpler numbers than x, the simplest first: 0, 1, -1, then x to ever more digits."""
    for value in 0.0, 1.0, -1.0, *(float(f"{x:.{digits}g}") for digits in range(1, 18)):
        if value == x:
            return
        yield value
