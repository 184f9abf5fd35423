"""Ours: the averaged stochastic subgradient method on the primal."""

import numpy as np

from marginbench.datasets import Problem

from ..answer import Answer
from ..numerics.rows import rows_of
from ..numerics.subgradient import descend
from ..plugins.function import solver
from ..scaling import Scaling
from ._steps import steps_for


@solver(detects_non_separable=False)
def solve(
    problem: Problem, tol: float, raw: bool = False, seed: int = 0, rate: float = 1
) -> Answer:
    scaling = Scaling(problem, raw)
    X, C = rows_of(scaling.near_origin().X), problem.C or np.inf
    step = rate * (1.2 if problem.C else 0.5)  # a hard margin's weak penalty forgives less
    w, b = descend(X, problem.y, C, scaling.centre, scaling.radius, steps_for(tol), seed, step)
    return scaling.restore(Answer(w, b))
