"""Ours: SAGA on the primal, averaged; `textbook` is plain averaged subgradient steps."""

from marginbench.datasets import Problem

from ..answer import Answer
from ..numerics.program import program_of
from ..numerics.subgradient import descend
from ..numerics.survey import Scaling
from ..plugins.function import solver
from ..scope import EVERYTHING
from ._steps import steps_for

SOFT_RATE, HARD_RATE = 1.2, 0.5  # a hard margin's weak penalty forgives less


@solver(scope=EVERYTHING, detects_non_separable=False)
def solve(
    problem: Problem,
    tol: float,
    raw: bool = False,
    seed: int = 0,
    rate: float = 1,
    textbook: bool = False,
) -> Answer:
    scaling = Scaling(problem.counted(), raw)
    P = program_of(scaling.near_origin(), scaling)
    rate *= HARD_RATE if problem.is_hard else SOFT_RATE
    w, b = descend(P, scaling.centre, steps_for(tol), seed, rate, not textbook)
    return scaling.restore(Answer(w, b))
