"""scikit-learn's SVC, which is LIBSVM, with the linear kernel."""

from sklearn.svm import SVC

from marginbench.datasets import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from ._scikit import fit


@solver(detects_non_separable=False)
@standardised
def solve(problem: Problem, tol: float, shrinking: bool = True, cache_size: int = 1000) -> Answer:
    C = problem.finite_C()
    return fit(
        SVC(kernel="linear", C=C, tol=tol, shrinking=shrinking, cache_size=cache_size), problem
    )
