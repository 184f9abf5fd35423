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
    problem: Problem, tol: float, raw: bool = False, seed: int = 0, rate: float = 1
) -> Answer:
    frame = Frame(problem, raw)
    X, C = rows_of(frame.near_origin().X), problem.C or np.inf
    step = rate * (1.2 if problem.C else 0.5)  # a hard margin's weak penalty forgives less
    w, b = descend(X, problem.y, C, frame.centre, frame.radius, steps_for(tol), seed, step)
    return frame.restore(Answer(w, b))
