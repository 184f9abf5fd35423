"""Clarabel's interior-point method."""

import clarabel
from scipy.sparse import csc_matrix, triu

from marginbench.datasets import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from . import _qp as qp


@solver(reach=qp.reach(is_dense=False))
@standardised
def solve(problem: Problem, tol: float, form: str = "auto") -> Answer:
    program = qp.build(problem, form)
    (G, h), equalities = program.one_sided(), int(program.is_dual)
    cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(h) - equalities)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = tol * min(1, problem.C or 1)
    settings.tol_feas = max(tol, 1e-10)
    P = triu(program.P, format="csc")
    found = clarabel.DefaultSolver(P, program.q, -csc_matrix(G), -h, cones, settings).solve()
    if found.status == clarabel.SolverStatus.PrimalInfeasible:
        return Answer.non_separable()
    return program.answer(found.x, found.status == clarabel.SolverStatus.Solved)
