"""Ours: an augmented Lagrangian with Newton steps, with coordinate descent and an active set."""

from marginbench.datasets import Problem

from ..answer import Answer
from ..numerics.strategy import optimise
from ..plugins.function import solver
from ..scope import EVERYTHING


@solver(scope=EVERYTHING)
def solve(problem: Problem, tol: float, raw: bool = False) -> Answer:
    return optimise(problem, tol, raw=raw).answer
