"""scikit-learn's SVC, which is LIBSVM, on the rows or on their Gram matrix."""

from sklearn.svm import SVC
from sklearn.utils.extmath import safe_sparse_dot

from marginbench.datasets import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from . import _qp as qp
from ._scikit import fit, train

# One matrix product makes the Gram matrix many times as fast as LIBSVM makes its entries, but
# LIBSVM needs only the columns of rows that were ever support vectors. The product won with up to
GRAM_ROWS = 25  # rows for each column, or under a soft margin
GRAM_MINORITY = 0.1  # with this share of the rows in the smaller class


@solver(detects_non_separable=False, weights=True)
@standardised
def solve(
    problem: Problem,
    tol: float,
    shrinking: bool = True,
    cache_size: int = 1000,
    gram: bool | None = None,
) -> Answer:
    # The linear kernel has no gamma, but the default one costs a pass over X.
    model = SVC(C=problem.finite_C(), tol=tol, shrinking=shrinking, cache_size=cache_size, gamma=1)
    if not (_suits_gram(problem) if gram is None else gram):
        return fit(model.set_params(kernel="linear"), problem)
    X, model.kernel = qp.filled(problem.X), "precomputed"
    converged = train(model, safe_sparse_dot(X, X.T, dense_output=True), problem)
    return Answer(model.dual_coef_[0] @ X[model.support_], model.intercept_[0], converged)


def _suits_gram(problem: Problem) -> bool:
    n, minority = problem.n, (1 - abs(problem.y.mean())) / 2
    has_many_vectors = n <= GRAM_ROWS * problem.d or (problem.C and minority >= GRAM_MINORITY)
    return n**2 <= qp.MAX_DENSE and bool(problem.is_sparse or has_many_vectors)
