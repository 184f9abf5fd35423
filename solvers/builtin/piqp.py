"""PIQP's proximal interior-point method: its dense back end where no slacks make the QP sparse."""

import numpy as np
import piqp
from scipy.sparse import csc_matrix

from marginbench.datasets.problem import Problem

from ..answer import Answer
from . import _qp as qp
from ._qp_solver import qp_solver, too_full


@qp_solver(too_full)
def solve(problem: Problem, tol: float, form: str = "auto") -> Answer:
    program = qp.build(problem, form, prefers_factored=not problem.is_sparse)  # twice as fast
    if isinstance(program.A, np.ndarray):
        engine, P, A = piqp.DenseSolver(), program.dense_P.T, np.asfortranarray(program.A)
    else:
        engine, P, A = piqp.SparseSolver(), program.upper_P, csc_matrix(program.A)
    settings = engine.settings
    settings.eps_abs = settings.eps_rel = settings.eps_duality_gap_rel = tol
    settings.eps_duality_gap_abs = tol * qp.unit(problem)
    low, high = program.row_bounds
    rows = {"A": A, "b": low} if program.is_dual else {"G": A, "h_l": low, "h_u": high}
    engine.setup(P, program.q, x_l=program.lower, x_u=program.upper, **rows)
    status = engine.solve()
    if status in (piqp.PIQP_PRIMAL_INFEASIBLE, piqp.PIQP_DUAL_INFEASIBLE):
        return program.no_optimum(status == piqp.PIQP_DUAL_INFEASIBLE)
    return program.answer(engine.result.x, status == piqp.PIQP_SOLVED)
