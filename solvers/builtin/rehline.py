"""ReHLine's dual coordinate descent. Like LIBLINEAR, it has no free intercept.

It minimises ½‖w‖² + Σ ReLU(u_i w.x_i + v_i) + Σ ReHU(s_i w.x_i + t_i), where a ReHU with no cut
is half a squared ReLU.
"""

from functools import partial
from typing import Any

import numpy as np
from rehline import ReHLine_solver

from marginbench.datasets import Problem
from marginbench.datasets.formulation import LOSSES

from ..answer import Answer
from ..plugins.estimator import MAX_ITER
from ..plugins.function import solver
from ..scaling import standardised
from ..scope import PENALISED, Scope
from ._qp import signed_rows
from ._scikit import through_origin

LEAST_GAP = 1e-15  # rounding keeps it from closing further


@solver(detects_non_separable=False, scope=Scope(LOSSES, (PENALISED, "none"), weights=True))
@standardised
def solve(problem: Problem, tol: float) -> Answer:
    return through_origin(partial(_descend, tol), problem)


def _descend(tol: float, problem: Problem) -> Answer:
    X, y, C = problem.X, problem.y, problem.costs[None, :]
    terms: dict[str, Any] = {"U": None, "V": None}
    if problem.is_hard:  # as the constraints A w + b ≥ 0, which is faster than a large C
        X, terms = X[:1], terms | {"A": signed_rows(problem), "b": np.full(problem.n, -1.0)}
    elif problem.loss == "hinge":
        terms = {"U": -C * y, "V": C}
    else:
        terms |= {"S": -np.sqrt(2 * C) * y, "T": np.sqrt(2 * C), "Tau": np.full_like(C, np.inf)}
    # A soft margin stops on the duality gap, which is about the square of w's error, and which it
    # takes as absolute once the objective is below 1.
    gap = tol if problem.is_hard else max(tol**2, LEAST_GAP) * min(1.0, C.sum())
    found = ReHLine_solver(X, **terms, max_iter=MAX_ITER, tol=gap, verbose=0)
    return Answer(np.array(found.beta), 0.0, found.converged)
