"""A scikit-learn-style estimator as a solver: `fit(X, y)`, then `coef_` and `intercept_`."""

import copy
import inspect
import warnings
from functools import partial
from typing import Any

import numpy as np

from marginbench.datasets.arrays import dense
from marginbench.datasets.problem import HARD_C, Problem

from ..answer import Answer
from ..solver import Solver


def from_estimator(estimator: Any) -> Solver:
    """The solver for an estimator's class or instance. Its options are its parameters."""
    if isinstance(estimator, type):
        name, parameters = estimator.__name__, set(inspect.signature(estimator).parameters)
    else:
        name = type(estimator).__name__
        parameters = set(getattr(estimator, "get_params", partial(vars, estimator))())
    penalty = next((key for key in ("C", "alpha") if key in parameters), None)
    return Solver(
        partial(_fit, estimator, parameters, penalty),
        name,
        soft=penalty is not None,
        detects_non_separable=False,
        uses_tol="tol" in parameters,
        keywords=tuple(sorted(parameters - {penalty, "tol"} | {"hard_C"})),
    )


def _fit(
    estimator: Any,
    parameters: set[str],
    penalty: str | None,
    problem: Problem,
    tol: float,
    /,
    hard_C: float = HARD_C,
    **options: Any,
) -> Answer:
    C = problem.finite_C(hard_C)
    ours: dict[Any, Any] = {"tol": tol, penalty: C if penalty == "C" else 1 / (C * problem.n)}
    if isinstance(estimator, type):
        ours["kernel"] = "linear"
    model = _fresh(estimator, {k: v for k, v in ours.items() if k in parameters} | options)
    return fitted(model, problem)


def fitted(model: Any, problem: Problem) -> Answer:
    """Fit the model and read its hyperplane. A ConvergenceWarning counts as giving up."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(problem.X, problem.y)
    w = dense(model.coef_)
    sign = getattr(model, "classes_", [-1, 1])[1]  # the class that a positive score predicts
    converged = all(warning.category.__name__ != "ConvergenceWarning" for warning in caught)
    return Answer(sign * np.ravel(w), sign * np.squeeze(model.intercept_), converged)


def _fresh(estimator: Any, settings: dict[str, Any]) -> Any:
    """A new estimator, so that no call starts from the last one's answer."""
    if isinstance(estimator, type):
        return estimator(**settings)
    if hasattr(estimator, "set_params"):
        from sklearn import clone

        return clone(estimator).set_params(**settings)
    model = copy.deepcopy(estimator)
    vars(model).update(settings)
    return model
