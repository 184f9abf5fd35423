"""quadprog's dual active-set method (Goldfarb and Idnani).

It needs a definite Hessian, so b and the slacks get a ridge. A ridge moves the optimum; solving
again with the ridge centred on the last solution takes that back.
"""

import numpy as np
import quadprog

from marginbench.datasets.arrays import dense
from marginbench.datasets.problem import Problem

from ..answer import Answer
from . import _qp as qp
from ._qp_solver import qp_solver, too_dense

RIDGE = 1e-8
TALL_RIDGE = 1e-6  # in a dual with dependent rows, rounding under RIDGE left errors of 1e-6
SOLVES = 6  # at most; two or three are usual


@qp_solver(too_dense)
def solve(problem: Problem, tol: float, form: str = "auto") -> Answer:
    program = qp.build(problem, form)
    P, (G, h) = program.dense_P, program.one_sided()
    size = TALL_RIDGE if program.is_dual and problem.n > problem.d else RIDGE
    if program.is_dual:  # under a hard margin, `auto` gives the dual only if it is definite
        is_singular = form != "auto" if problem.is_hard else qp.has_hinge(problem)
        ridge = np.full(len(P), size * is_singular)
    else:
        ridge = np.where(P.diagonal() > 0, 0, size * np.maximum(program.q, qp.unit(problem)))
    P[np.diag_indices_from(P)] += ridge
    z, columns = np.zeros(len(P)), dense(G).T
    for _ in range(SOLVES):
        try:
            last, z = (
                z,
                quadprog.solve_qp(P, ridge * z - program.q, columns, h, program.equalities)[0],
            )
        except ValueError as error:
            if "constraints are inconsistent" in str(error):
                return program.no_optimum()
            raise
        if size * np.abs(z - last)[ridge > 0].max(initial=0) <= tol:
            return program.answer(z)
    return program.answer(z, converged=False)
