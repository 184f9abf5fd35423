"""A scikit-learn-style estimator as a solver: `fit(X, y)`, then `coef_` and `intercept_`."""

import copy
import hashlib
import inspect
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from marginbench.datasets import InputError
from marginbench.datasets.arrays import dense
from marginbench.datasets.errors import NotSeparable
from marginbench.datasets.problem import HARD_C, Problem

from ..answer import Answer
from ..solver import Solver
from .objective import FOREIGN, OURS, STATING, Objective

# Each library's linear SVMs. Its other estimators are refused.
SVMS = {
    OURS: {"ExactSVC"},
    "sklearn": {"SVC", "LinearSVC", "SGDClassifier"},
    "skglm": {"LinearSVC"},
    "rehline": {
        "plq_Ridge_Classifier",
        "plq_ElasticNet_Classifier",
        "plqERM_Ridge",
        "plqERM_ElasticNet",
    },
}
MAX_ITER = 100_000  # so that `tol` ends a fit; the libraries' 1,000 sweeps stop short of 1e-3


def from_estimator(estimator: Any) -> Solver:
    """The solver for an estimator's class or instance. Its options are its parameters."""
    if _is_pipeline(estimator):
        return _from_pipeline(estimator)
    is_class = isinstance(estimator, type)
    kind = estimator if is_class else type(estimator)
    svm = _library_svm(kind)
    if is_class:
        values = _defaults(kind)
    else:
        values = dict(getattr(estimator, "get_params", partial(vars, estimator))())
    parameters, presets = frozenset(values), _presets(values, is_class, svm)
    if svm:  # a subclass may fix what its base has as a parameter
        with suppress(TypeError):  # it needs arguments
            values |= vars(kind() if is_class else estimator)
    objective = Objective(
        kind.__name__,
        _origin(svm)[0] if svm else "",
        {key: value for key, value in (values | presets).items() if key in STATING | FOREIGN},
        parameters & STATING,
        _takes_sample_weight(kind),
    )
    penalty = next((key for key in ("C", "alpha") if key in parameters), None)
    return Solver(
        partial(_fit, estimator, objective, parameters, presets),
        kind.__name__,
        soft=penalty is not None,
        detects_non_separable=objective.library == OURS,
        uses_tol="tol" in parameters,
        keywords=tuple(sorted(parameters - {penalty, "tol"} | {"hard_C"})),
        redeclare=objective.redeclare,
        **objective.declarations(),
    )


def fitted(model: Any, X: Any, y: Any, **keywords: Any) -> bool:
    """Fit the model. Returns whether it converged: a ConvergenceWarning counts as giving up."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y, **keywords)
    return all(warning.category.__name__ != "ConvergenceWarning" for warning in caught)


def _fit(
    estimator: Any,
    objective: Objective,
    parameters: frozenset[str],
    presets: dict[str, Any],
    problem: Problem,
    tol: float,
    /,
    hard_C: float = HARD_C,
    **options: Any,
) -> Answer:
    C, objective = problem.finite_C(hard_C), objective.pinned(options)
    settings, keywords = objective.arguments(problem)
    settings |= {"tol": tol} | ({"C": C} if "C" in parameters else {"alpha": 1 / (C * problem.n)})
    if objective.library == OURS:  # it has a true hard margin
        settings["C"] = problem.C
    # What the options pinned is among the settings, in the library's own spelling.
    model = _fresh(
        estimator, presets | options | {k: settings[k] for k in parameters & {*settings}}
    )
    try:
        converged = fitted(model, problem.X, problem.y, **keywords)
    except NotSeparable:
        return Answer.non_separable()
    needs_none = "none" in (problem.intercept, objective.scope().own.intercept)
    b = getattr(model, "intercept_", 0.0) if needs_none else model.intercept_
    sign = getattr(model, "classes_", [-1, 1])[-1]  # the class that a positive score predicts
    return Answer(sign * np.ravel(dense(model.coef_)), sign * np.squeeze(b), converged)


def _fresh(estimator: Any, settings: dict[str, Any]) -> Any:
    """A new estimator, so that no call starts from the last one's answer."""
    if isinstance(estimator, type):
        return estimator(**settings)
    if hasattr(estimator, "set_params"):
        from sklearn import clone

        return clone(estimator).set_params(**settings)
    model = copy.deepcopy(estimator)
    vars(model).update(settings)
    return model


def _presets(values: dict[str, Any], is_class: bool, svm: type | None) -> dict[str, Any]:
    """What we choose for the parameters that the user left alone."""
    presets: dict[str, Any] = {"kernel": "linear"} if is_class else {}
    if values.get("loss") is inspect.Parameter.empty:
        presets["loss"] = "hinge"
    if svm and values.get("random_state") is None:
        presets["random_state"] = 0
    # SVC has no limit, and SGDClassifier's is its real stopping rule.
    is_limited = svm and svm.__name__ not in ("SVC", "SGDClassifier")
    if svm and is_limited and values.get("max_iter") == _defaults(svm).get("max_iter"):
        presets["max_iter"] = MAX_ITER
    return {key: value for key, value in presets.items() if key in values}


def _library_svm(kind: type) -> type | None:
    """The library's SVM that this class is or extends. A look-alike has none."""
    for base in kind.__mro__:
        library, name = _origin(base)
        if name in SVMS.get(library, ()):
            return base
        is_for_extending = name.startswith(("Base", "_")) or inspect.isabstract(base)
        if library in SVMS and hasattr(base, "fit") and not is_for_extending:
            raise InputError(
                f"{name} is not a linear SVM with a penalty C and labels y;"
                f" {library} has {', '.join(sorted(SVMS[library]))}"
            )
    return None


def _takes_sample_weight(kind: type) -> bool:
    """A `fit` with `**keywords` is taken to pass them to the one that it overrides."""
    for fit in (base.fit for base in kind.__mro__ if "fit" in vars(base)):  # type: ignore[attr-defined]
        with suppress(ValueError, TypeError):  # compiled functions often have no signature
            found = inspect.signature(fit).parameters
            if "sample_weight" in found or all(p.kind != p.VAR_KEYWORD for p in found.values()):
                return "sample_weight" in found
    return False


def _defaults(kind: type) -> dict[str, Any]:
    return {key: p.default for key, p in inspect.signature(kind).parameters.items()}


def _origin(kind: type) -> tuple[str, str]:
    return kind.__module__.partition(".")[0], kind.__name__


def _from_pipeline(pipeline: Any) -> Solver:
    """The last step is the solver, on the X that the earlier ones make."""
    *earlier, last = _steps(pipeline) or [None]
    if not hasattr(last, "fit"):
        raise InputError("a Pipeline's last step must be a linear SVM, but it has no steps")
    found = replace(from_estimator(last), name=type(pipeline).__name__)
    if not earlier:
        return found
    steps = "+".join(map(_short_name, earlier))
    return replace(found, transform=partial(_transform, earlier), steps=steps)


def _steps(step: Any) -> list[Any]:
    """The steps that do something, with nested pipelines opened."""
    if _is_pipeline(step):
        return [inner for _, outer in step.steps for inner in _steps(outer)]
    return [] if step is None or isinstance(step, str) else [step]  # "passthrough"


def _is_pipeline(estimator: Any) -> bool:
    return ("sklearn", "Pipeline") in map(_origin, type(estimator).__mro__)


def _transform(steps: list[Any], problem: Problem) -> Problem:
    """The problem on the X that the steps make. They are fitted without its held-out rows."""
    from sklearn import clone
    from sklearn.pipeline import make_pipeline

    pipeline = make_pipeline(*clone(steps, safe=False))
    # Copies, as a step may work in place.
    made = problem.replace(X=pipeline.fit_transform(problem.X.copy(), problem.y.copy()))
    if not (test := problem.test):
        return made
    try:
        # The two files may be stored differently, and a step may take only what it was fitted on.
        X = sparse.csr_array(test.X, copy=True) if problem.is_sparse else dense(test.X).copy()
        test = test.replace(X=pipeline.transform(X))
    except Exception as error:  # its message, which a run would store, may quote the rows
        raise InputError(f"they raised {type(error).__name__} on the held-out rows") from None
    if test.d != made.d:
        raise InputError("they make another number of columns of the held-out rows")
    return made.replace(test=test)


def _short_name(step: Any) -> str:
    """Its class, with a hash of any parameters that are set, so that PCA(2) is not PCA(3)."""
    name, shown = type(step).__name__, re.sub(r" at 0x\w+", "", repr(step))
    digest = hashlib.sha256(shown.encode()).hexdigest()
    return name if shown == f"{name}()" else f"{name}-{digest[:6]}"
