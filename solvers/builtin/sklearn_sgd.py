"""scikit-learn's SGDClassifier, averaged, with a step size chosen for the problem.

Its default schedule, 1/(λt), is far worse than 1/√t unless the penalty is strong. It runs whole
epochs, as many as hold the steps that `tol` buys our own `sgd`.
"""

import math
from functools import partial

import numpy as np
from sklearn.linear_model import SGDClassifier
from sklearn.utils.extmath import row_norms

from marginbench.datasets import Problem

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from ..scope import EVERYTHING
from ._scikit import fit, through_origin
from ._steps import steps_for

# The first step is this times √d, the usual ‖w‖ on standardised rows, over the gradients' noise.
STEP = 0.45
HARD_STEP = 2.0  # on separable rows the noise dies out, and w has further to go
MAX_D = 2500  # wider rows are sparse or few, and ‖w‖ grows no more
STRONG = 0.2  # the share of w that the penalty takes over the run, past which 1/(λt) is better
OVERSHOOT = 32  # the squared hinge diverges once a step is about this many times an exact one


@solver(detects_non_separable=False, scope=EVERYTHING)
@standardised
def solve(problem: Problem, tol: float, rate: float = 1.0) -> Answer:
    descend = partial(_descend, math.ceil(steps_for(tol) / problem.n), rate)
    return descend(problem) if problem.intercept == "free" else through_origin(descend, problem)


def _descend(epochs: int, rate: float, problem: Problem) -> Answer:
    n, steps, is_free = problem.n, epochs * problem.n, problem.intercept == "free"
    weights, loss = problem.weights, "hinge" if problem.is_hard else problem.loss
    squares = row_norms(problem.X, squared=True)
    size = math.sqrt(min(problem.d, MAX_D)) / weights.mean()
    # Heavy tails add noise. A small class takes it away, as few rows then have a gradient.
    share = np.clip(np.average(problem.y > 0, weights=weights), 1 / (n + 1), n / (n + 1))
    tails = math.sqrt(np.average(squares**2, weights=weights)) or 1.0
    noise = math.sqrt(4 * share * (1 - share) * tails)
    eta0 = rate * size * (HARD_STEP if problem.is_hard else STEP) / noise
    # For a hard margin, the weakest penalty that these steps still feel: it vanishes as they grow.
    alpha = 4 / (eta0 * math.sqrt(steps)) if problem.is_hard else 1 / (n * problem.C)
    is_strong = not problem.is_hard and alpha * rate * size * math.sqrt(steps) > STRONG
    # On sparse data it gives b a hundredth of the step. Few columns cannot stand in for b.
    is_strong &= not (is_free and problem.is_sparse and problem.d < 100)
    if loss == "squared_hinge":
        curvature = (weights * (squares + is_free)).max() or 1.0
        eta0, is_strong = min(eta0, OVERSHOOT / curvature), False
    model = SGDClassifier(
        loss,
        alpha=alpha,
        fit_intercept=is_free,
        learning_rate="optimal" if is_strong else "invscaling",
        eta0=min(eta0, 0.5 / alpha),
        average=max(2, steps // 2),  # over the second half
        max_iter=epochs,
        tol=None,
        random_state=0,
    )
    return fit(model, problem)
