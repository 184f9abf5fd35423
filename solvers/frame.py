"""The change of origin and unit that every built-in solver shares.

Moving the rows moves only b, and dividing them by s multiplies w by s once C becomes C s². So any
centre and scale leave the answer the same, and an estimate from a sample of rows is enough.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import wraps
from inspect import Parameter, signature
from typing import Any

import numpy as np

from marginbench.datasets.problem import Problem

from .answer import Answer


class Frame:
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
            few = sample[:: len(sample) // 32 | 1] - self.centre
            self.variance = np.einsum("ij,ij->j", few, few) / len(few)
        self.radius = float(np.sqrt(self.variance.sum())) or _largest(problem) or 1.0
        self.raw = raw
        self.shift = np.zeros(problem.d)
        self.scale = 1.0
        if raw:
            self.centre = self.shift

    def standardised(self) -> Problem:
        """A copy, centred unless it is sparse, with a root-mean-square row of length 1."""
        if self.raw:
            return self.problem
        moved = copy(self.problem)
        self.scale = self.radius
        if moved.is_sparse:
            self.scale = float(np.hypot(self.radius, np.linalg.norm(self.centre)))
            moved.X = moved.X / self.scale
        else:
            self.shift = self.centre
            moved.X = moved.X - self.shift
            moved.X /= self.scale
        moved.C = moved.C and moved.C * self.scale**2
        return moved

    def near_origin(self) -> Problem:
        """For solvers that apply the frame implicitly: a copy only if the offset would cost digits.

        Afterwards `centre` is that of the returned rows.
        """
        spread = np.where(self.variance > 0, np.sqrt(self.variance), self.radius)
        far = np.abs(self.centre) > 100 * spread
        if not far.any():
            return self.problem
        moved = copy(self.problem)
        if moved.is_sparse:  # only a column with no zeros moves without filling in
            far &= np.bincount(moved.X.indices, minlength=moved.d) == moved.n
            self.shift = self.centre * far
            moved.X = moved.X.copy()
            moved.X.data -= self.shift[moved.X.indices]
        else:
            self.shift = self.centre
            moved.X = moved.X - self.shift
        self.centre = self.centre - self.shift
        return moved

    def restore(self, answer: Answer) -> Answer:
        """The same hyperplane in the original coordinates."""
        if not answer.separable:
            return answer
        w = np.asarray(answer.w, float) / self.scale
        # Far from the origin this sum cancels, and b should lose only its own last bit.
        return replace(answer, w=w, b=float(answer.b - w.astype(np.longdouble) @ self.shift))


def standardised(solve: Callable[..., Answer]) -> Callable[..., Answer]:
    """Hand `solve` standardised data, unless its new option `raw` is set."""

    @wraps(solve)
    def framed(problem: Problem, tol: float, raw: bool = False, **options: Any) -> Answer:
        frame = Frame(problem, raw)
        return frame.restore(solve(frame.standardised(), tol, **options))

    problem, tol, *options = signature(solve).parameters.values()
    raw = Parameter("raw", Parameter.POSITIONAL_OR_KEYWORD, default=False)
    framed.__signature__ = signature(solve).replace(parameters=[problem, tol, raw, *options])  # type: ignore[attr-defined]
    return framed


def _largest(problem: Problem) -> float:
    return float(max(problem.X.max(), -problem.X.min()))
