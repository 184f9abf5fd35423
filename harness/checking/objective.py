"""An answer's figures in plain float64, for people to read. No verdict rests on them."""

import numpy as np

from marginbench.datasets import Problem
from marginbench.datasets.arrays import Array


def standing(problem: Problem, w: Array, b: float) -> tuple[float, float | None]:
    """Its objective and, under a hard margin, the largest violation of a constraint."""
    slack = np.maximum(0, 1 - problem.y * (problem.X @ w + b)) * (problem.weights > 0)
    penalty = 0.0 if isinstance(problem.intercept, str) else b / problem.intercept
    size = float(w @ w + penalty * penalty) / 2
    if problem.is_hard:
        return size, float(slack.max())
    return size + float(problem.costs @ (slack if problem.loss == "hinge" else slack**2)), None


def held_out_accuracy(problem: Problem, w: Array | None, b: float | None) -> float | None:
    """The share of the problem's test rows on their own side. A score of 0 is a miss."""
    if problem.test is None or w is None or b is None:
        return None
    return float(np.mean(problem.test.y * (problem.test.X @ w + b) > 0))
