"""DAQP's dual active-set method, with its own proximal steps for a singular Hessian.

In the primal, its soft constraints stand for the slacks: a violation ξ costs w ξ + ξ² / (2 ρ).
"""

import daqp
import numpy as np

from marginbench.datasets.arrays import dense
from marginbench.datasets.problem import Problem

from ..answer import Answer
from . import _qp as qp
from ._qp_solver import qp_solver, too_dense

SOLVED = 1, 2  # the second with soft constraints violated
INFEASIBLE, UNBOUNDED, ITERATION_LIMIT = -1, -3, -4
EQUALITY, SOFT = 5, 8
# The weight of its proximal steps on b; negative means "only where needed". At its default,
# -1e-6, b swamps the other columns, and soft margins took up to 50 times as long.
PROXIMAL = -0.1


@qp_solver(too_dense)
def solve(problem: Problem, tol: float, form: str = "auto") -> Answer:
    is_soft = not problem.is_hard and qp.form_for(problem, form) == "primal"
    program = qp.build(problem.replace(C=None), "primal") if is_soft else qp.build(problem, form)
    low, high = program.row_bounds
    if program.is_dual:  # extra leading entries bound the variables
        low, high = np.append(program.lower, low), np.append(program.upper, high)
    sense = np.where(low == high, EQUALITY, SOFT * is_soft).astype(np.intc)
    model = daqp.Model()
    model.settings = {"primal_tol": tol, "eta_prox": tol, "iter_limit": 10**6}
    if not program.is_dual:  # these are absolute, and a small C shrinks what they are held against
        usual = {key: model.settings[key] for key in ("progress_tol", "dual_tol")}
        usual["eps_prox"] = PROXIMAL
        model.settings = {key: value * qp.unit(problem) for key, value in usual.items()}
    flag, _ = model.setup(program.dense_P, program.q, dense(program.A), high, low, sense)
    if flag >= 0:
        if is_soft and qp.has_hinge(problem):  # ρ must be finite, so its term shrinks with tol
            model.soft_weights(w_l=problem.costs, rho_l=1 / (tol * problem.costs))
        elif is_soft:
            model.soft_weights(rho_l=0.5 / problem.costs)
        z, _, flag, _ = model.solve()
    if flag in (INFEASIBLE, UNBOUNDED):
        return program.no_optimum(flag == UNBOUNDED)
    if flag < 0 and flag != ITERATION_LIMIT:
        raise RuntimeError(f"DAQP ended with exit flag {flag}")
    return program.answer(z, flag in SOLVED)
