"""quadprog's dual active-set method (Goldfarb and Idnani).

It needs a definite Hessian, so b and the slacks get a ridge. A ridge moves the optimum; solving
again with the ridge centred on the last solution takes that back.
"""

import numpy as np
import quadprog

from marginbench.datasets.arrays import dense
from marginbench.datasets.problem import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from . import _qp as qp

RIDGE = 1e-8


@solver(reach=qp.reach(is_dense=True))
@standardised
def solve(problem: Problem, tol: float, form: str = "auto") -> Answer:
    program = qp.build(problem, form)
    P, (G, h) = dense(program.P), program.one_sided()
    if program.is_dual:
        ridge = np.full(len(P), RIDGE * bool(problem.C))
    else:
        ridge = np.where(P.diagonal() > 0, 0, RIDGE * np.maximum(program.q, min(1, problem.C or 1)))
    P[np.diag_indices_from(P)] += ridge
    z, columns = np.zeros(len(P)), dense(G).T
    for _ in range(6):
        try:
            last, z = z, quadprog.solve_qp(P, ridge * z - program.q, columns, h, program.is_dual)[0]
        except ValueError as error:
            if "constraints are inconsistent" in str(error):
                return Answer.non_separable()
            raise
        if RIDGE * np.abs(z - last)[ridge > 0].max(initial=0) <= tol:
            return program.answer(z)
    return program.answer(z, converged=False)
