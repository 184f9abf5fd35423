"""`exact` as a scikit-learn classifier."""

import warnings
import zlib
from collections.abc import Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from marginbench.datasets import InputError, Problem, arrays, formulation
from marginbench.datasets.arrays import Array, Matrix
from marginbench.datasets.errors import NotSeparable
from marginbench.datasets.formulation import ClassWeight, Intercept

from .answer import Answer
from .numerics.strategy import Solution, optimise


class ExactSVC(ClassifierMixin, BaseEstimator):
    """A linear SVM, solved to its optimum. More than two classes are each set against the rest.

    `C` is a number, or "hard" for a hard margin. `loss` is "hinge" or "squared_hinge". `intercept`
    is "free", "none", or a number B for the penalty ½(b/B)². `class_weight` is "balanced" or a
    weight for each label. With `warm_start`, a fit starts from the last one if only C or `tol` has
    changed. See docs/classifier.md.
    """

    classes_: Array
    coef_: Array  # a row for each class, or one for two classes
    intercept_: Array
    support_: Array  # the rows with α > 0 for any class
    dual_coef_: Array  # α y on those, so that coef_ = dual_coef_ @ X[support_]

    def __init__(
        self,
        C: float | str | None = 1.0,
        *,
        loss: str = "hinge",
        intercept: Intercept = "free",
        class_weight: ClassWeight = None,
        tol: float = 1e-9,
        warm_start: bool = False,
    ) -> None:
        self.C, self.loss, self.intercept = C, loss, intercept
        self.class_weight, self.tol, self.warm_start = class_weight, tol, warm_start

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Raises `NotSeparable` if there is no hard margin, and `InputError` for bad parameters."""
        if not (isinstance(self.tol, Real) and 0 < self.tol < 1):
            raise InputError(f"tol must be a number between 0 and 1, not {self.tol!r}")
        # It is `Problem` that reads the entries of X.
        X, y = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite=False)
        classes, sizes = _classes(y)
        if sample_weight is not None:
            sample_weight = arrays.row_weights(sample_weight, len(y))
            sizes = np.bincount(classes.searchsorted(y), sample_weight)
        starts, solutions = getattr(self, "_starts", {}), {}
        answers, rows, betas = [], [], []
        for label, problem in self._problems(X, y, sample_weight, classes, sizes):
            if problem.is_one_class:  # the class has no weight, so any b ≤ −1 is optimal
                answer, beta = Answer(np.zeros(problem.d), -1.0), np.zeros(problem.n)
            elif self.warm_start:
                key = _fingerprint(problem)
                answer, beta, *_ = solutions[key] = self._solve(problem, label, starts.get(key))
            else:
                answer, beta, *_ = self._solve(problem, label, None)
            answers.append(answer)
            rows.append(support := np.flatnonzero(beta != 0))
            betas.append(beta[support])

        self.classes_, self._starts = classes, solutions
        self.coef_ = np.array([answer.w for answer in answers])
        self.intercept_ = np.array([answer.b for answer in answers])
        self.support_, self.dual_coef_ = _side_by_side(rows, betas, len(y))
        return self

    def decision_function(self, X: Any) -> Array:
        """w.x + b for each row: for the last class if there are two, and else for each class."""
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        scores = X @ self.coef_.T + self.intercept_
        return scores.ravel() if len(self.coef_) == 1 else scores

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(axis=1) if scores.ndim == 2 else -1 * (scores > 0)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _problems(
        self, X: Matrix, y: Array, sample_weight: Array | None, classes: Array, sizes: Array
    ) -> Iterator[tuple[Any, Problem]]:
        """The class that is +1 in each, and the problem. They share one X, which is read once."""
        labels, problem = classes.tolist(), None
        weights = _class_weights(self.class_weight, labels, sizes)
        if not (counted := np.count_nonzero(sizes * weights)):
            raise InputError("the weight of every row is zero, which leaves nothing to fit")
        if counted == 1 and self.intercept == "free":
            raise InputError("the rows that count have one class, but a free intercept needs two")
        objective: dict[str, Any] = {"C": self.C, "loss": self.loss, "intercept": self.intercept}
        for k in range(len(labels)) if len(labels) > 2 else [-1]:
            own: dict[str, Any] = {"y": y == classes[k], "sample_weight": sample_weight}
            # As in LIBLINEAR, the rest have no class weight unless they are one class.
            if (sides := (weights[k], weights[0] if k == -1 else 1)) != (1, 1):
                rows = 1 if sample_weight is None else sample_weight
                own["sample_weight"] = np.where(own["y"], *sides) * rows
            problem = problem.replace(**own) if problem else Problem(X, **own, **objective)
            yield labels[k], problem

    def _solve(self, problem: Problem, label: Any, start: Solution | None) -> Solution:
        solution = optimise(problem, self.tol, start)
        if not solution.answer.separable:
            through = " through the origin" * (problem.intercept == "none")
            raise NotSeparable(
                f"no hyperplane{through} separates the class {label!r} from the rest, so there is"
                " no hard margin; give C a number, such as 1"
            )
        if not solution.answer.converged:
            warnings.warn(
                f"the fit for the class {label!r} did not converge to tol={self.tol:g};"
                " scale the columns, or use a smaller C",
                ConvergenceWarning,
                stacklevel=3,
            )
        return solution


def _classes(y: Array) -> tuple[Array, Array]:
    """The labels and their counts."""
    try:
        classes, counts = arrays.distinct(y)
    except TypeError:
        raise InputError("y must hold labels of one kind, with none missing") from None
    if len(classes) > 2:  # the check is slow, and any two values can be classes
        check_classification_targets(y)
    return classes, counts


def _class_weights(given: ClassWeight, labels: list[Any], sizes: Array) -> Array:
    """A weight for each class. `sizes` are the sums of their rows' weights."""
    given = formulation.class_weight(given)
    if given == "balanced":
        share = sizes.sum() / max(2, np.count_nonzero(sizes))
        return np.divide(share, sizes, out=np.ones(len(sizes)), where=sizes > 0)
    weights = given if isinstance(given, dict) else {}
    # A fold of the data may lack a class, so a spare weight is a slip only if a class has none.
    if (spare := weights.keys() - labels) and labels - weights.keys():
        raise InputError(
            f"there is a class weight for {min(spare, key=str)!r}, which is no label in y"
        )
    return np.array([weights.get(label, 1.0) for label in labels])


def _side_by_side(rows: list[Array], values: list[Array], n: int) -> tuple[Array, Array]:
    """The rows that any problem has, and each problem's values on those."""
    is_used = np.zeros(n, bool)
    is_used[np.concatenate(rows)] = True
    used = np.flatnonzero(is_used)
    table = np.zeros((len(rows), len(used)))
    for line, own, value in zip(table, rows, values, strict=True):
        line[slice(None) if len(own) == len(used) else used.searchsorted(own)] = value
    return used, table


def _fingerprint(problem: Problem) -> tuple[Any, ...]:
    """Equal for problems that differ in C alone. `Problem.digest` can take longer than a fit."""
    X = problem.X
    parts = [X.data, X.indices, X.indptr] if problem.is_sparse else [X]
    sums = [zlib.crc32(part.data) for part in (*parts, problem.y, problem.weights)]
    return X.shape, problem.loss, problem.intercept, *sums
