"""Ours: the averaged stochastic subgradient method on the primal."""

import numpy as np

from marginbench.datasets import Problem

from ..answer import Answer
from ..frame import Frame
from ..numerics.rows import rows_of
from ..numerics.subgradient import descend
from ..solver import solver
from ..steps import steps_for


@solver(detects_non_separable=False)
def solve(
    problem: Problem, tol: float, raw: bool = False, seed: int = 0, rate: float = 1.0
) -> Answer:
    frame = Frame(problem, raw)
    X = rows_of(frame.near_origin().X)
    w, b = descend(
        X,
        problem.y,
        problem.C or np.inf,
        frame.centre,
        frame.radius,
        steps_for(tol),
        seed,
        float(rate),
    )
    return frame.restore(Answer(w, b))
