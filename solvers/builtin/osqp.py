"""OSQP's ADMM, with polishing."""

import osqp
from scipy.sparse import csc_matrix

from marginbench.datasets import Problem

from ..answer import Answer
from . import _qp as qp
from ._qp_solver import qp_solver, too_full


@qp_solver(too_full)
def solve(problem: Problem, tol: float, form: str = "auto", polishing: bool = True) -> Answer:
    program = qp.build(problem, form, prefers_factored=True)  # 1.2 to 8 times as fast
    engine = osqp.OSQP(algebra="builtin")
    M, low, high = program.stacked()
    engine.setup(
        *(program.upper_P, program.q, csc_matrix(M), low, high),
        eps_abs=tol,
        eps_rel=tol,
        eps_prim_inf=1e-7,  # at the default, narrow margins are called infeasible
        eps_dual_inf=1e-7,
        polishing=polishing,
        max_iter=10**6,
        verbose=False,
    )
    found = engine.solve(raise_error=False)
    status = osqp.SolverStatus(found.info.status_val).name
    if "INFEASIBLE" in status:  # x is then filled with a large number
        return program.no_optimum("DUAL" in status, is_sure="INACCURATE" not in status)
    return program.answer(found.x, status == "OSQP_SOLVED")
