"""PIQP's proximal interior-point method: its dense back end where no slacks make the QP sparse."""

import numpy as np
import piqp
from scipy.sparse import csc_matrix

from marginbench.datasets.arrays import dense
from marginbench.datasets.problem import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from . import _qp as qp


@solver(reach=qp.reach(is_dense=False))
@standardised
def solve(problem: Problem, tol: float, form: str = "auto") -> Answer:
    program = qp.build(problem, form)
    if program.is_dual or isinstance(program.A, np.ndarray):
        engine, P, A = piqp.DenseSolver(), dense(program.P).T, np.asfortranarray(program.A)
    else:
        engine, P, A = piqp.SparseSolver(), csc_matrix(program.P), csc_matrix(program.A)
    settings = engine.settings
    settings.eps_abs = settings.eps_rel = settings.eps_duality_gap_rel = tol
    settings.eps_duality_gap_abs = tol * min(1, problem.C or 1)
    low, high = program.row_bounds
    rows = {"A": A, "b": low} if program.is_dual else {"G": A, "h_l": low, "h_u": high}
    engine.setup(P, program.q, x_l=program.lower, x_u=program.upper, **rows)
    status = engine.solve()
    if status == piqp.PIQP_PRIMAL_INFEASIBLE:
        return Answer.non_separable()
    return program.answer(engine.result.x, status == piqp.PIQP_SOLVED)
