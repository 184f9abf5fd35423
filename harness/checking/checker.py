"""The verdict on an answer. No solver's status is believed."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from marginbench.datasets.arrays import Array, dense
from marginbench.datasets.problem import Problem
from marginbench.solvers.answer import Answer

from ..verdicts import Outcome, Verdict
from .diagnosis import explain
from .measure import Measure
from .optimum import Optimum, certify


@dataclass(frozen=True, eq=False)
class Result:
    """Either a `measure` of the hyperplane (w, b), or a verdict that no accuracy changes."""

    problem: Problem = field(repr=False)
    optimum: Optimum = field(repr=False)
    settled: tuple[Verdict, str] = (Verdict.UNCHECKED, "")
    measure: Measure | None = None
    w: Array | None = field(default=None, repr=False)
    b: float = field(default=math.nan, repr=False)

    @property
    def error(self) -> float | None:
        return self.measure.error if self.measure else None

    @property
    def margin(self) -> float | None:
        """The answer's own 2/‖w‖, if that is finite."""
        length = 0.0 if self.w is None else math.hypot(*self.w)
        return 2 / length if length > 1e-300 else None

    def passes(self, accuracy: float = 1e-6) -> bool:
        if self.measure:
            return self.measure.error + self.measure.uncertainty <= accuracy
        return self.verdict(accuracy) is Verdict.VERIFIED

    def verdict(self, accuracy: float = 1e-6) -> Verdict:
        if self.measure is None:
            return self.settled[0]
        if self.optimum.beyond_float64(accuracy) and self.passes(10 * self.optimum.floor):
            return Verdict.SKIPPED  # as near as float64 can be asked to come
        return Verdict.VERIFIED if self.passes(accuracy) else Verdict.INACCURATE

    @cached_property
    def reason(self) -> str:
        """What was found, in a sentence. Looking for a usual cause can take a few solves."""
        if self.measure is None or self.w is None:
            return self.settled[1]
        return explain(self.problem, self.optimum, self.w, self.b, self.measure)


def check(problem: Problem, answer: Answer, optimum: Optimum | None = None) -> Result:
    """Judge an answer. Pass `certify(problem)` as `optimum` to judge many cheaply."""
    optimum = optimum or certify(problem)

    def settled(verdict: Verdict, reason: str) -> Result:
        return Result(problem, optimum, (verdict, reason))

    if not isinstance(answer, Answer):
        return settled(Verdict.WRONG, f"Returned {type(answer).__name__}, not an Answer.")
    if optimum.reference is None:
        is_one_class = optimum.outcome is Outcome.ONE_CLASS
        truth = "there is only one class" if is_one_class else "the classes' hulls meet"
        if not answer.separable:
            return settled(Verdict.VERIFIED, f"Rightly says that there is no solution: {truth}.")
        if not answer.converged:
            return settled(Verdict.FAILED, f"Gave up, without finding that {truth}.")
        return settled(Verdict.WRONG, f"Claims a hyperplane, but none exists: {truth}.")
    if not answer.separable:
        truth = (
            "a soft margin always has one" if problem.C else f"the margin is {optimum.margin:.6g}"
        )
        return settled(Verdict.WRONG, f"Says that there is no solution, but {truth}.")
    try:
        w, b = _hyperplane(answer, problem.d)
        with np.errstate(over="raise", invalid="raise"):
            measure = optimum.reference.measure(problem, w, b)
    except ValueError as fault:
        return settled(Verdict.WRONG, str(fault))
    except ArithmeticError:
        return settled(Verdict.WRONG, "The answer is so large that its error overflows.")
    return Result(problem, optimum, measure=measure, w=w, b=b)


def _hyperplane(answer: Answer, d: int) -> tuple[Array, float]:
    try:
        w, b = (np.asarray(dense(v)) for v in (answer.w, answer.b))
        if {w.dtype.kind, b.dtype.kind} - set("fiuO"):
            raise TypeError
        w, b = w.astype(float), b.astype(float)
    except (TypeError, ValueError):
        raise ValueError("w and b must be real numbers.") from None
    if w.shape not in ((d,), (1, d), (d, 1)):
        raise ValueError(f"w has shape {w.shape}, but the data has {d} columns.")
    if b.size != 1:
        raise ValueError(f"b has shape {b.shape}, but must be one number.")
    if not (np.isfinite(w).all() and np.isfinite(b).all()):
        raise ValueError("The answer holds a NaN or an infinity.")
    return w.ravel(), b.item()
