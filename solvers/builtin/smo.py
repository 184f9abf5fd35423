"""Ours: sequential minimal optimisation, with a true hard margin."""

from marginbench.datasets import Problem

from ..answer import Answer
from ..numerics.decomposition import decompose
from ..plugins.function import solver
from ..scaling import Scaling


@solver()
def solve(problem: Problem, tol: float, raw: bool = False) -> Answer:
    scaling = Scaling(problem, raw)
    return scaling.restore(decompose(scaling.near_origin(), scaling.radius, tol))
