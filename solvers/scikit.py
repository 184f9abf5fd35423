"""What the built-in solvers from scikit-learn share."""

import warnings
from typing import Any

from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from marginbench.datasets import Problem

from .answer import Answer
from .qp import dense

# Stands for the hard margin. Multipliers are at most 2/margin², so on standardised rows this
# serves margins down to 1.4e-5 of the data's radius.
LARGE_C = 1e10


def fit(model: Any, problem: Problem) -> Answer:
    with (
        warnings.catch_warnings(record=True) as caught,
        config_context(assume_finite=True),
    ):
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(problem.X, problem.y)
    gave_up = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    return Answer(dense(model.coef_).ravel(), model.intercept_[0], not gave_up)
