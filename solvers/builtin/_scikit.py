"""What the built-in solvers from scikit-learn share."""

from typing import Any

from sklearn import config_context

from marginbench.datasets import Problem

from ..answer import Answer
from ..plugins.estimator import fitted


def fit(model: Any, problem: Problem) -> Answer:
    with config_context(assume_finite=True):  # Problem has seen to that
        return fitted(model, problem)
