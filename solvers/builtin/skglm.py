"""skglm's LinearSVC: dual coordinate descent on working sets, with Anderson acceleration.

It has no intercept, no squared hinge and no weights. numba compiles it anew in each process.
"""

from dataclasses import replace
from functools import partial

from skglm import LinearSVC

from marginbench.datasets import Problem

from ..answer import Answer
from ..plugins.estimator import MAX_ITER
from ..plugins.function import solver
from ..scaling import standardised
from ..scope import PENALISED, Scope
from ._scikit import fit, through_origin

FIRST_ROWS = 100  # in its working set; from its default of 10, soft margins took up to 5x as long


@solver(detects_non_separable=False, scope=Scope(intercepts=(PENALISED, "none")))
@standardised
def solve(problem: Problem, tol: float) -> Answer:
    return through_origin(partial(_descend, tol), problem)


def _descend(tol: float, problem: Problem) -> Answer:
    model = LinearSVC(C=problem.finite_C(), tol=tol, max_iter=MAX_ITER, p0=FIRST_ROWS)
    answer = fit(model, problem)
    return replace(answer, converged=bool(model.stop_crit_ <= tol))  # it gives no warning
