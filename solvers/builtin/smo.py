"""Ours: SMO with conjugate directions, which move many multipliers; `textbook` is pairs only."""

from marginbench.datasets import Problem

from ..answer import Answer
from ..numerics.decomposition import decompose
from ..numerics.survey import Scaling
from ..plugins.function import solver
from ..scope import EVERYTHING


@solver(scope=EVERYTHING)
def solve(problem: Problem, tol: float, raw: bool = False, textbook: bool = False) -> Answer:
    scaling = Scaling(problem.counted(), raw)
    return scaling.restore(decompose(scaling.compact(), scaling, tol, not textbook))
