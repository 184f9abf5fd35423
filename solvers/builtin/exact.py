"""Ours: an active-set method, with a warm start chosen by the data's shape."""

from marginbench.datasets import Problem

from ..answer import Answer
from ..numerics.strategy import optimise
from ..plugins.function import solver


@solver()
def solve(problem: Problem, tol: float, raw: bool = False) -> Answer:
    return optimise(problem, tol, raw).answer
