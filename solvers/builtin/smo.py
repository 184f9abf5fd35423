"""Ours: sequential minimal optimisation, with a true hard margin."""

from marginbench.datasets import Problem

from ..answer import Answer
from ..frame import Frame
from ..numerics.decomposition import decompose
from ..solver import solver


@solver()
def solve(problem: Problem, tol: float, raw: bool = False) -> Answer:
    frame = Frame(problem, raw)
    return frame.restore(decompose(frame.near_origin(), frame.radius, tol))
