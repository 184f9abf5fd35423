"""Clarabel's interior-point method."""

import os

import clarabel
from scipy.sparse import csc_matrix

from marginbench.datasets import Problem

from ..answer import Answer
from . import _qp as qp
from ._qp_solver import qp_solver, too_full

REFINED_C = 1e-4  # refining its steps takes a third of the time, and only a smaller C needed it


@qp_solver(too_full)
def solve(problem: Problem, tol: float, form: str = "auto") -> Answer:
    program = qp.build(problem, form)
    (G, h), equalities = program.one_sided(), program.equalities
    cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(h) - equalities)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = tol * qp.unit(problem)
    settings.tol_feas = max(tol, 1e-10)
    settings.max_threads = int(os.environ.get("RAYON_NUM_THREADS") or 0)  # at 1 it starts none
    settings.iterative_refinement_enable = qp.unit(problem) < REFINED_C
    P = program.upper_P
    found = clarabel.DefaultSolver(P, program.q, -csc_matrix(G), -h, cones, settings).solve()
    status = str(found.status)
    if status.endswith("Infeasible"):  # x is then no answer, but a ray
        return program.no_optimum("Dual" in status, is_sure="Almost" not in status)
    return program.answer(found.x, status == "Solved")
