"""What the built-in solvers from the scikit-learn world share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context

from marginbench.datasets import Problem
from marginbench.datasets.arrays import Matrix, dense

from ..answer import Answer
from ..plugins.estimator import fitted

NEAREST_B = 1.0  # stands for a free intercept on centred rows whose mean square is 1


def fit(model: Any, problem: Problem) -> Answer:
    converged = train(model, problem.X, problem)
    return Answer(np.ravel(dense(model.coef_)), np.squeeze(model.intercept_), converged)


def train(model: Any, X: Matrix, problem: Problem) -> bool:
    """Fit the model to X, with the problem's labels and weights. Returns whether it converged."""
    weights = {"sample_weight": problem.weights} if problem.is_weighted else {}
    with config_context(assume_finite=True):  # Problem has seen to that
        return fitted(model, X, problem.y, **weights)


def through_origin(solve: Callable[[Problem], Answer], problem: Problem) -> Answer:
    """Solve with a library that has no intercept, by making a penalised one a column."""
    if problem.intercept == "free":
        problem = problem.replace(intercept=NEAREST_B)
    answer = solve(_with_two_classes(problem.extended()))
    if problem.intercept == "none":
        return answer
    return replace(answer, w=answer.w[:-1], b=problem.intercept * answer.w[-1])


def _with_two_classes(problem: Problem) -> Problem:
    """Estimators insist on two. With no intercept, (−x, −y) is the same row as (x, y)."""
    if len(problem.labels) == 2:
        return problem
    X, y = problem.X, problem.y
    return problem.replace(
        X=sparse.vstack([X, -X]) if problem.is_sparse else np.vstack([X, -X]),
        y=np.append(y, -y),
        C=problem.C and problem.C / 2,
        sample_weight=np.tile(problem.weights, 2) if problem.is_weighted else None,
    )
