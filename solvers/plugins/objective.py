"""Which objective an estimator's parameters state, and the parameters that state another.

The names are scikit-learn's. Where a library departs from them, as its source shows:

- `intercept_scaling` marks a penalised intercept, a constant column of that size.
- skglm's LinearSVC takes `fit_intercept` and ignores it.
- ReHLine's loss is a dictionary, and its `plqERM` estimators have no intercept.
- Our own ExactSVC has one `intercept`, which is the problem's.
- "balanced" counts the sample weights in LinearSVC, but not in SVC or SGDClassifier.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from marginbench.datasets import InputError, Problem, formulation
from marginbench.datasets.formulation import LOSSES, Formulation, Intercept

from ..scope import EVERYTHING, PENALISED, Scope

# What bears on the objective. The rest of an estimator's parameters only steer its method.
STATING = {"loss", "dual", "intercept", "fit_intercept", "intercept_scaling", "class_weight"}
FOREIGN = {"kernel", "penalty", "l1_ratio", "multi_class", "constraint", "A"}
OURS = "marginbench"
REHLINE_LOSSES = dict.fromkeys(["hinge", "svm", "SVM"], "hinge") | dict.fromkeys(
    ["squared hinge", "squared svm", "squared SVM"], "squared_hinge"
)


@dataclass(frozen=True)
class Objective:
    name: str
    library: str  # the one whose SVM it is or extends; empty for a look-alike
    values: dict[str, Any]  # of those among STATING and FOREIGN that it has
    settable: frozenset[str]
    takes_sample_weight: bool

    def pinned(self, options: Mapping[str, Any]) -> Self:
        """With these parameters given by the user, so that no problem changes them."""
        given = {key: options[key] for key in options.keys() & (STATING | FOREIGN)}
        return replace(self, values=self.values | given, settable=self.settable - given.keys())

    def declarations(self) -> dict[str, Any]:
        """What it solves, as fields of a Solver. Anything but a linear SVM has a refusal."""
        for key, value in self.values.items():
            if self._is_foreign(key, value):
                return {
                    "refusal": f"{self.name} has {key}={value!r}, so it is not a linear SVM with"
                    " the penalty ½‖w‖² and the hinge or the squared hinge loss"
                }
        try:
            return {"scope": self.scope(), "reach": self.reach, "refusal": ""}
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def redeclare(self, options: dict[str, Any]) -> dict[str, Any]:
        return self.pinned(options).declarations() if options.keys() & (STATING | FOREIGN) else {}

    def scope(self) -> Scope:
        losses, intercepts = self._losses(), self._intercepts()
        own = Formulation(losses[0], intercepts[0], self.values.get("class_weight"))
        return Scope(losses, intercepts, self.takes_sample_weight or self._weighs_classes, own)

    def reach(self, problem: Problem) -> str | None:
        """The weights that it cannot take, which a Scope does not tell apart."""
        if problem.sample_weight is not None and not self.takes_sample_weight:
            return "its fit takes no sample_weight"
        own = self.scope().own
        if not own.class_weight or "class_weight" in self.settable:
            return None
        fixed = own.options["class_weight"]
        by_sign = dict(zip((-1, 1), problem.class_weights, strict=True))
        is_same = fixed == problem.formulation.options.get("class_weight") or (
            isinstance(own.class_weight, dict) and {-1: 1, 1: 1} | own.class_weight == by_sign
        )
        return None if is_same else f"its class_weight is fixed at {fixed}, unlike the problem's"

    def arguments(self, problem: Problem) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its parameters, and the keywords of its `fit`, for the nearest problem that it solves."""
        found, weights = self.scope().nearest(problem), problem.sample_weight
        settings: dict[str, Any] = {}
        if self.library == "rehline":
            settings["loss"] = {"name": found.loss.replace("_", " ")}
        elif self._loss() in LOSSES:
            settings["loss"] = found.loss
        if self.library == OURS:
            settings["intercept"] = found.intercept
        settings["fit_intercept"] = found.intercept != "none"
        if not isinstance(found.intercept, str):
            settings["intercept_scaling"] = found.intercept
        if not (self._weighs_classes and problem.class_weight):
            settings["class_weight"] = None
            weights = problem.weights if problem.is_weighted else None
        elif problem.class_weight == "balanced" and weights is None:
            settings["class_weight"] = "balanced"  # so that its own way of balancing is tested
        else:
            minus, plus = map(float, problem.class_weights)
            settings["class_weight"] = {-1: minus, 1: plus}
        return settings, {} if weights is None else {"sample_weight": np.array(weights)}

    @property
    def _weighs_classes(self) -> bool:
        return "class_weight" in self.settable or bool(self.values.get("class_weight"))

    def _loss(self) -> Any:
        loss = self.values.get("loss")
        if self.library == "rehline" and isinstance(loss, dict):
            return REHLINE_LOSSES.get(loss.get("name", ""), loss)
        return loss if self.library or isinstance(loss, str) else None

    def _losses(self) -> tuple[str, ...]:
        """Its own comes first."""
        if (own := self._loss()) not in LOSSES:
            return ("hinge",)
        # LIBLINEAR has no primal method for the hinge.
        is_primal = self.library == "sklearn" and not self.values.get("dual", True)
        others = () if is_primal or "loss" not in self.settable else LOSSES
        return tuple(dict.fromkeys([own, *others]))

    def _intercepts(self) -> tuple[Intercept, ...]:
        """Its own comes first."""
        values = self.values
        if self.library == OURS:
            others = EVERYTHING.intercepts if "intercept" in self.settable else ()
            return tuple(dict.fromkeys([formulation.intercept(values["intercept"]), *others]))
        if self.library == "skglm" or (self.library == "rehline" and "fit_intercept" not in values):
            return ("none",)
        kinds = [values.get("intercept_scaling", "free")]
        kinds += [PENALISED] * ("intercept_scaling" in self.settable)
        has_one = values.get("fit_intercept", True)
        if "fit_intercept" not in self.settable:
            return tuple(kinds) if has_one else ("none",)
        return (*kinds, "none") if has_one else ("none", *kinds)

    def _is_foreign(self, key: str, value: Any) -> bool:
        if not self.library and not isinstance(value, str):
            return False  # a look-alike may mean anything by a number or a function
        match key:
            case "loss":
                return self._loss() not in LOSSES
            case "kernel":
                return value != "linear"
            case "penalty":
                return str(value).lower() != "l2"
            case "l1_ratio":  # beside `penalty`, it counts only under the elastic net
                return "penalty" not in self.values and value != 0
            case "multi_class":  # on two classes, this one doubles C
                return value == "crammer_singer"
            case "constraint" | "A":
                return self.library == "rehline" and value is not None and np.size(value) > 0
        return False
