"""HiGHS's active-set method for QPs."""

import highspy
import numpy as np
from scipy.sparse import csc_array, tril

from marginbench.datasets import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from . import _qp as qp


@solver(reach=qp.reach(is_dense=False))
@standardised
def solve(problem: Problem, tol: float, form: str = "auto") -> Answer:
    program, engine = qp.build(problem, form), highspy.Highs()
    options = {
        "output_flag": False,
        "qp_regularization_value": 0.0,  # the default ridge on b moves the optimum
        "primal_feasibility_tolerance": max(tol, 1e-10),  # it refuses less
        "dual_feasibility_tolerance": max(tol, 1e-10),
        "small_matrix_value": 1e-12,  # entries below this are dropped
    }
    for name, value in options.items():
        _expect(engine.setOptionValue(name, value), f"the option {name}")
    A, P = csc_array(program.A), csc_array(tril(program.P))
    status = engine.passModel(  # type: ignore[call-overload]
        *(A.shape[1], A.shape[0], A.nnz, P.nnz),
        *(int(highspy.MatrixFormat.kColwise), int(highspy.HessianFormat.kTriangular)),
        *(int(highspy.ObjSense.kMinimize), 0.0, program.q),
        *(program.lower, program.upper, *program.row_bounds),
        *(A.indptr, A.indices, A.data, P.indptr, P.indices, P.data),
        np.zeros(A.shape[1], np.int32),  # no variable is an integer
    )
    _expect(status, "the model")
    engine.run()
    outcome = engine.getModelStatus()
    if outcome == highspy.HighsModelStatus.kInfeasible:
        return Answer.non_separable()
    if not engine.getSolution().value_valid:
        raise RuntimeError(f"HiGHS ended with {engine.modelStatusToString(outcome)!r}")
    is_solved = outcome == highspy.HighsModelStatus.kOptimal
    return program.answer(np.array(engine.getSolution().col_value), is_solved)


def _expect(status: highspy.HighsStatus, what: str) -> None:
    if status == highspy.HighsStatus.kError:  # HiGHS never raises
        raise RuntimeError(f"HiGHS refused {what}")
