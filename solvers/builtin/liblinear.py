"""scikit-learn's LinearSVC, which is LIBLINEAR: dual coordinate descent, or a primal Newton method.

It has no free intercept. On the default formulation it penalises b, so it converges to another
problem's optimum, and the error shows what that costs.
"""

from functools import partial
from typing import Any

from sklearn.svm import LinearSVC

from marginbench.datasets import Problem
from marginbench.datasets.errors import unknown
from marginbench.datasets.formulation import LOSSES

from ..answer import Answer
from ..plugins.estimator import MAX_ITER
from ..plugins.function import solver
from ..scaling import standardised
from ..scope import PENALISED, Scope
from ._scikit import NEAREST_B, fit, through_origin

METHODS = {"auto": LOSSES, "dual": LOSSES, "primal": ("squared_hinge",)}  # and their losses
# Coordinate descent slows as C grows. On tall standardised data, Newton's method won past about
NEWTON_C = 1.5


def _declarations(options: dict[str, Any]) -> dict[str, Any]:
    if (method := options.get("method", "auto")) not in METHODS:
        raise unknown("method", str(method), METHODS)
    return {"scope": Scope(METHODS[method], (PENALISED, "none"), weights=True)}


@solver(detects_non_separable=False, redeclare=_declarations, **_declarations({}))
@standardised
def solve(
    problem: Problem, tol: float, intercept_scaling: float = NEAREST_B, method: str = "auto"
) -> Answer:
    is_primal = method == "primal" or (method == "auto" and _suits_newton(problem))
    if problem.intercept == "free":
        return _train(tol, is_primal, intercept_scaling, problem)
    if problem.intercept != "none" and len(problem.labels) == 2:  # it adds the column itself
        return _train(tol, is_primal, problem.intercept, problem)
    return through_origin(partial(_train, tol, is_primal, None), problem)


def _train(tol: float, is_primal: bool, B: Any, problem: Problem) -> Answer:
    model = LinearSVC(
        loss="squared_hinge" if is_primal else problem.loss,
        dual=not is_primal,
        C=problem.finite_C(),
        fit_intercept=B is not None,
        intercept_scaling=1 if B is None else B,
        tol=tol,
        max_iter=MAX_ITER,
        random_state=0,
    )
    return fit(model, problem)


def _suits_newton(problem: Problem) -> bool:
    if not problem.is_squared:
        return False
    return problem.n > 2 * problem.d and problem.costs.mean() > NEWTON_C
