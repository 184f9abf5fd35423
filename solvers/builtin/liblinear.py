"""scikit-learn's LinearSVC, which is LIBLINEAR, with the hinge loss.

It penalises b, so it converges to another problem's optimum. The error shows what that costs.
"""

from sklearn.svm import LinearSVC

from marginbench.datasets import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from ._scikit import fit


@solver(detects_non_separable=False)
@standardised
def solve(problem: Problem, tol: float, intercept_scaling: float = 1.0) -> Answer:
    model = LinearSVC(loss="hinge", dual=True, C=problem.finite_C(), tol=tol, random_state=0)
    return fit(model.set_params(max_iter=100_000, intercept_scaling=intercept_scaling), problem)
