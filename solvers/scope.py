"""The formulations that a solver solves, and which problems it therefore meets."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

from marginbench.datasets import InputError, Problem, formulation, names
from marginbench.datasets.formulation import LOSSES, Formulation, Intercept

PENALISED = "penalised"  # among the intercepts: any B


@dataclass(frozen=True)
class Scope:
    losses: tuple[str, ...] = ("hinge",)
    intercepts: tuple[Intercept, ...] = ("free",)
    weights: bool = False
    own: Formulation = field(default_factory=Formulation)  # where nothing else is asked for

    def declaring(self, **declared: Any) -> Self:
        """With `loss`, `intercept` or `weights` declared. Of several, the first is its own."""
        scope = self
        if "loss" in declared:
            losses = tuple(map(formulation.loss, _several(declared["loss"])))
            scope = replace(scope, losses=losses, own=replace(scope.own, loss=losses[0]))
        if "intercept" in declared:
            given = _several(declared["intercept"])
            kinds = tuple(k if k == PENALISED else formulation.intercept(k) for k in given)
            own = replace(scope.own, intercept=1 if kinds[0] == PENALISED else kinds[0])
            scope = replace(scope, intercepts=kinds, own=own)
        if not isinstance(weights := declared.get("weights", self.weights), bool):
            raise InputError(f"weights must be true or false, not {weights!r}")
        return replace(scope, weights=weights)

    def solves(self, problem: Problem) -> bool:
        return not any(self._differences(problem))

    def admits(self, problem: Problem, is_fixed: bool) -> bool:
        """Whether it runs. On the default it may run all the same, to show what its own costs."""
        is_default = not (problem.formulation.options or problem.is_weighted)
        return self.solves(problem) or (is_default and (is_fixed or not self.own.options))

    def refusal(self, problem: Problem) -> str:
        what, options = zip(*self._differences(problem), strict=True)
        return (
            f"does not declare {' or '.join(what)}; if it solves that, declare"
            f" {','.join(options)} in its spec's brackets or in @solver"
        )

    def nearest(self, problem: Problem) -> Formulation:
        """The problem's loss and intercept where it has them, and else the closest it has."""
        loss = problem.loss if problem.loss in self.losses else self.losses[0]
        if self._has(problem.intercept):
            return Formulation(loss, problem.intercept)
        # A penalised intercept is closer to a free one than none is.
        kind = next((kind for kind in self.intercepts if kind != "none"), "none")
        return Formulation(loss, 1 if kind == PENALISED else kind)

    def mismatch(self, problem: Problem) -> str:
        """How what it solves differs from a problem that it ran on all the same; else nothing."""
        if self.solves(problem):
            return ""
        solved = self.nearest(problem)
        own = self.own if self.own.options else solved
        differences = [LOSS_NAMES[solved.loss]] * (not self._has_loss(problem))
        differences += [describe(solved.intercept)] * (not self._has(problem.intercept))
        words = [(f"--{key.replace('_', '-')}", names.word(v)) for key, v in own.options.items()]
        return (
            f"It solves another problem, with {' and '.join(differences)};"
            f" {' '.join(map(shlex.join, words))} selects its own."
        )

    def _differences(self, problem: Problem) -> Iterator[tuple[str, str]]:
        """What the problem has that is not declared, each with the option that declares it."""
        if not self._has_loss(problem):
            yield LOSS_NAMES[problem.loss], f"loss={problem.loss}"
        if not self._has(problem.intercept):
            yield describe(problem.intercept), f"intercept={names.word(problem.intercept)}"
        if problem.is_weighted and not self.weights:
            yield "weights", "weights=true"

    def _has_loss(self, problem: Problem) -> bool:
        return problem.is_hard or problem.loss in self.losses  # a hard margin has no loss

    def _has(self, intercept: Intercept) -> bool:
        is_penalised = not isinstance(intercept, str) and PENALISED in self.intercepts
        return is_penalised or intercept in self.intercepts


EVERYTHING = Scope(LOSSES, ("free", "none", PENALISED), weights=True)
LOSS_NAMES = {"hinge": "the hinge loss", "squared_hinge": "the squared hinge"}


def describe(intercept: Intercept) -> str:
    if isinstance(intercept, str):
        return {"free": "a free intercept", "none": "no intercept"}[intercept]
    return f"a penalised intercept (B = {intercept:g})"


def _several(given: Any) -> list[Any]:
    """One value, a list, or text such as `free+none`."""
    if isinstance(given, str):
        return given.split("+")
    if isinstance(given, list | tuple) and not given:
        raise InputError("a declaration of the loss or the intercept is an empty list")
    return list(given) if isinstance(given, list | tuple) else [given]
