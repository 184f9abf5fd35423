"""DAQP's dual active-set method, with its own proximal steps for a singular Hessian."""

import daqp
import numpy as np

from marginbench.datasets.arrays import dense
from marginbench.datasets.problem import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from . import _qp as qp

SOLVED, INFEASIBLE, ITERATION_LIMIT = 1, -1, -4
EQUALITY = 5


@solver(reach=qp.reach(is_dense=True))
@standardised
def solve(problem: Problem, tol: float, form: str = "auto") -> Answer:
    program = qp.build(problem, form)
    low, high = program.row_bounds
    if program.is_dual or problem.C:  # extra leading entries bound the variables
        low, high = np.append(program.lower, low), np.append(program.upper, high)
    sense = np.where(low == high, EQUALITY, 0).astype(np.intc)
    z, _, flag, _ = daqp.solve(
        *(dense(program.P), program.q, dense(program.A), high, low, sense),
        primal_tol=tol,
        eta_prox=tol,
        iter_limit=10**6,
    )
    if flag == INFEASIBLE:
        return Answer.non_separable()
    if flag not in (SOLVED, ITERATION_LIMIT):
        raise RuntimeError(f"DAQP ended with exit flag {flag}")
    return program.answer(z, flag == SOLVED)
