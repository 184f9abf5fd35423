"""The change of origin and unit that every built-in solver shares.

Moving the rows moves only b, and dividing them by s multiplies w by s once C becomes C s². So any
centre and scale leave the answer the same, and an estimate from a sample of rows is enough.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

import numpy as np

from marginbench.datasets.problem import Problem

from .answer import Answer

FULL = 2 / 3  # with this share of its entries stored, a sparse matrix is no smaller than an array
FEW, FEWEST, FEW_ENTRIES = 32, 8, 2**14  # rows for the variance: fewer, where they are long


class Scaling:
    """Where the rows lie: their `centre`, and their root-mean-square distance from it."""

    def __init__(self, problem: Problem, raw: bool = False) -> None:
        self.problem = problem
        # Odd strides, so that alternating labels are both seen.
        sample = problem.X[:: problem.n // 512 | 1] if problem.n >= 1024 else problem.X
        self.centre = np.ones(sample.shape[0]) @ sample / sample.shape[0]
        if problem.is_sparse:
            size, columns = sample.shape[0], sample.indices
            stored = np.bincount(columns, minlength=problem.d)
            squares = np.bincount(columns, (sample.data - self.centre[columns]) ** 2, problem.d)
            self.variance = (squares + (size - stored) * self.centre**2) / size
        else:
            count = max(FEWEST, min(FEW, FEW_ENTRIES // problem.d))
            few = sample[:: len(sample) // count | 1] - self.centre
            self.variance = np.einsum("ij,ij->j", few, few) / len(few)
        self.radius = float(np.sqrt(self.variance.sum())) or _largest(problem) or 1.0
        self.sizes = np.sqrt(self.variance + self.centre**2)  # of each column's entries
        self.raw = raw
        self.shift = np.zeros(problem.d)
        self.scale = 1.0
        self.is_free = problem.intercept == "free"
        if not self.is_free:  # the origin is then part of the problem
            self.radius = float(np.hypot(self.radius, np.linalg.norm(self.centre)))
        if raw or not self.is_free:
            self.centre = self.shift

    def standardised(self) -> Problem:
        """A copy, centred if it is dense and b is free, whose mean square row is 1."""
        if self.raw:
            return self.problem
        X, self.scale = self.problem.X, self.radius
        if self.problem.is_sparse or not self.is_free:
            self.scale = float(np.hypot(self.radius, np.linalg.norm(self.centre)))
            X = X / self.scale
        else:
            self.shift = self.centre
            X = X - self.shift
            X /= self.scale
        return self.problem.in_units(X, self.scale)

    def near_origin(self) -> Problem:
        """For solvers that scale implicitly: a copy only if the offset would cost digits.

        Afterwards `centre` is that of the returned rows.
        """
        spread = np.where(self.variance > 0, np.sqrt(self.variance), self.radius)
        far = np.abs(self.centre) > 100 * spread
        if not far.any():
            return self.problem
        X = self.problem.X
        if self.problem.is_sparse:  # only a column with no zeros moves without filling in
            far &= np.bincount(X.indices, minlength=self.problem.d) == self.problem.n
            self.shift, X = self.centre * far, X.copy()
            X.data -= self.shift[X.indices]
        else:
            self.shift = self.centre
            X = X - self.shift
        self.centre = self.centre - self.shift
        self.sizes = np.sqrt(self.variance + self.centre**2)
        return self.problem.in_units(X)

    def restore(self, answer: Answer) -> Answer:
        """The same hyperplane in the original coordinates."""
        if not answer.separable or (self.scale == 1 and not np.count_nonzero(self.shift)):
            return answer
        w = np.asarray(answer.w, float) / self.scale
        # Far from the origin this sum cancels, and b should lose only its own last bit.
        return replace(answer, w=w, b=float(answer.b - w.astype(np.longdouble) @ self.shift))


def standardised(solve: Callable[..., Answer]) -> Callable[..., Answer]:
    """Hand `solve` the rows that count, standardised unless its new option `raw` is set."""

    @wraps(solve)
    def scaled(problem: Problem, tol: float, raw: bool = False, **options: Any) -> Answer:
        if not raw and problem.is_sparse and problem.X.nnz >= FULL * problem.n * problem.d:
            problem = problem.in_units(problem.X.toarray())
        scaling = Scaling(plainly_weighted(problem), raw)
        return scaling.restore(solve(scaling.standardised(), tol, **options))

    return with_switch(scaled, "raw")


def with_switch(wrapper: Callable[..., Answer], name: str) -> Callable[..., Answer]:
    """Show a wrapper's one new option in the signature that `wraps` gave it."""
    problem, tol, *options = signature(wrapper).parameters.values()
    switch = Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=False)
    wrapper.__signature__ = Signature([problem, tol, switch, *options])  # type: ignore[attr-defined]
    return wrapper


def plainly_weighted(problem: Problem) -> Problem:
    """The rows that count, with one weight each, or none under a hard margin.

    Libraries treat a weight of 0 oddly: LIBSVM renumbers the rows, and a dual divides by it.
    """
    if not problem.is_weighted:
        return problem
    problem = problem.counted()
    weights = None if problem.is_hard else problem.weights
    return problem.replace(sample_weight=weights, class_weight=None)


def _largest(problem: Problem) -> float:
    return float(max(problem.X.max(), -problem.X.min()))
