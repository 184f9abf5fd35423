"""HiGHS's active-set method for QPs."""

import highspy
import numpy as np
from scipy.sparse import csc_array

from marginbench.datasets import Problem

from ..answer import Answer
from . import _qp as qp
from ._qp_solver import qp_solver, too_full

FACTORED_ROWS = 10  # for each column; up to about this many, that form was the faster


@qp_solver(too_full)
def solve(problem: Problem, tol: float, form: str = "auto") -> Answer:
    is_short = qp.has_hinge(problem) and problem.n <= FACTORED_ROWS * problem.d
    program = qp.build(problem, form, prefers_factored=is_short)
    highspy.Highs.resetGlobalScheduler(True)  # else it refuses a new number of threads
    engine = highspy.Highs()
    options = {
        "output_flag": False,
        "threads": 1,  # its QP method is serial, but it would start a thread for every two cores
        "qp_regularization_value": 0.0,  # the default ridge on b moves the optimum
        "primal_feasibility_tolerance": max(tol, 1e-10),  # it refuses less
        "dual_feasibility_tolerance": max(tol, 1e-10),
        "small_matrix_value": 1e-12,  # entries below this are dropped
    }
    for name, value in options.items():
        _expect(engine.setOptionValue(name, value), f"the option {name}")
    A, P = csc_array(program.A), csc_array(program.upper_P.T)
    row_bounds = program.row_bounds
    if not A.shape[0]:  # its method for a QP with no rows fails on a singular P, so add an idle one
        A, row_bounds = csc_array(np.ones((1, problem.n))), (np.array([-1.0]), np.array([np.inf]))
    status = engine.passModel(  # type: ignore[call-overload]
        *(A.shape[1], A.shape[0], A.nnz, P.nnz),
        *(int(highspy.MatrixFormat.kColwise), int(highspy.HessianFormat.kTriangular)),
        *(int(highspy.ObjSense.kMinimize), 0.0, program.q),
        *(program.lower, program.upper, *row_bounds),
        *(A.indptr, A.indices, A.data, P.indptr, P.indices, P.data),
        np.zeros(A.shape[1], np.int32),  # no variable is an integer
    )
    _expect(status, "the model")
    engine.run()
    outcome = engine.getModelStatus()
    if outcome.name in ("kInfeasible", "kUnbounded"):
        return program.no_optimum(outcome.name == "kUnbounded")
    if not engine.getSolution().value_valid:
        raise RuntimeError(f"HiGHS ended with {engine.modelStatusToString(outcome)!r}")
    is_solved = outcome == highspy.HighsModelStatus.kOptimal
    return program.answer(np.array(engine.getSolution().col_value), is_solved)


def _expect(status: highspy.HighsStatus, what: str) -> None:
    if status == highspy.HighsStatus.kError:  # HiGHS never raises
        raise RuntimeError(f"HiGHS refused {what}")
