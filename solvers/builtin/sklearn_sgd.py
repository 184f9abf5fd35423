"""scikit-learn's SGDClassifier, averaged, with a step size chosen for the problem.

Its default schedule, 1/(λt), is far worse than 1/√t unless the penalty is strong. It runs whole
epochs, as many as hold the steps that `tol` buys our own `sgd`.
"""

import math

from sklearn.linear_model import SGDClassifier

from marginbench.datasets import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from ._scikit import fit
from ._steps import steps_for


@solver(detects_non_separable=False)
@standardised
def solve(problem: Problem, tol: float, rate: float = 1.0) -> Answer:
    epochs = math.ceil(steps_for(tol) / problem.n)
    eta0 = rate * math.sqrt(min(problem.d, 2500))  # ‖w‖ is about √d on standardised rows
    # For a hard margin, the weakest penalty that these steps still feel: it vanishes as they grow.
    alpha = 1 / (problem.n * problem.C if problem.C else eta0 * math.sqrt(epochs * problem.n) / 4)
    is_strong = problem.C and alpha * eta0 * math.sqrt(epochs * problem.n) > 0.2
    # On sparse data it gives b a hundredth of the step. Few columns cannot stand in for b.
    is_strong = is_strong and not (problem.is_sparse and problem.d < 100)
    model = SGDClassifier(
        alpha=alpha,
        learning_rate="optimal" if is_strong else "invscaling",
        eta0=min(eta0, 0.5 / alpha),
        average=max(2, epochs * problem.n // 2),  # over the second half
        max_iter=epochs,
        tol=None,
        random_state=0,
    )
    return fit(model, problem)
