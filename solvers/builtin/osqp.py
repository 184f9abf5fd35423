"""OSQP's ADMM, with polishing."""

import osqp
from scipy.sparse import csc_matrix, triu

from marginbench.datasets import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from . import _qp as qp


@solver(reach=qp.reach(is_dense=False))
@standardised
def solve(problem: Problem, tol: float, form: str = "auto", polishing: bool = True) -> Answer:
    program, engine = qp.build(problem, form), osqp.OSQP(algebra="builtin")
    M, low, high = program.stacked()
    engine.setup(
        *(csc_matrix(triu(program.P)), program.q, csc_matrix(M), low, high),
        eps_abs=tol,
        eps_rel=tol,
        eps_prim_inf=1e-7,  # at the default, narrow margins are called infeasible
        polishing=polishing,
        max_iter=10**6,
        verbose=False,
    )
    found = engine.solve(raise_error=False)
    if found.info.status_val == osqp.SolverStatus.OSQP_PRIMAL_INFEASIBLE:
        return Answer.non_separable()
    return program.answer(found.x, found.info.status_val == osqp.SolverStatus.OSQP_SOLVED)
