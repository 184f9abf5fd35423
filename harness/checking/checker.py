"""The verdict on an answer. No solver's status is believed."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import norm

from marginbench.datasets import InputError, Problem
from marginbench.datasets.arrays import Array, dense
from marginbench.solvers.answer import Answer

from ..verdicts import ACCURACY, Outcome, Verdict
from .certify import certify
from .diagnosis import cause, describe, misshapen
from .measure import Measure
from .objective import held_out_accuracy, standing
from .optimum import EXCUSED, FLUSHED, Optimum


@dataclass(frozen=True, eq=False)
class Result:
    """Either a `measure` of the hyperplane (w, b), or a verdict that no accuracy changes."""

    problem: Problem = field(repr=False)
    optimum: Optimum = field(repr=False)
    settled: tuple[Verdict, str] = (Verdict.UNCHECKED, "")
    measure: Measure | None = None
    whole: Array | None = field(default=None, repr=False)  # w, with any entries past the columns
    b: float = field(default=math.nan, repr=False)

    @property
    def w(self) -> Array | None:
        return None if self.whole is None else self.whole[: self.problem.d]

    @property
    def error(self) -> float | None:
        return self.measure.error if self.measure else None

    @property
    def margin(self) -> float | None:
        """The answer's own 2/‖w‖, if that is finite."""
        length = 0.0 if self.whole is None else float(norm(self.whole))
        return 2 / length if length > 1e-300 else None

    @property
    def test_accuracy(self) -> float | None:
        return held_out_accuracy(self.problem, self.w, self.b)

    @cached_property
    def standing(self) -> tuple[float | None, float | None]:
        """Its objective over the proved one, less 1; and a hard margin's worst violation."""
        if self.w is None or not self.optimum.objective or self.optimum.is_loose:
            return None, None
        with np.errstate(all="ignore"):
            objective, violation = standing(self.problem, self.w, self.b)
        gap = objective / self.optimum.objective - 1
        return (gap, violation) if math.isfinite(gap) else (None, None)

    def passes(self, accuracy: float = ACCURACY) -> bool:
        if self.measure:
            return self.measure.error + self.measure.uncertainty <= accuracy
        return self.settled[0] is Verdict.VERIFIED

    def meets(self, accuracy: float) -> bool:
        """Whether it passes, or comes as near as float64 can be asked to."""
        return self.verdict(accuracy) in (Verdict.VERIFIED, Verdict.SKIPPED)

    def verdict(self, accuracy: float = ACCURACY) -> Verdict:
        if (measure := self.measure) is None:
            return self.settled[0]
        # Rounding costs w only its last bit, so it can excuse the scores alone.
        is_w_right = measure.w_error + measure.w_uncertainty <= accuracy
        if (
            self.optimum.beyond_float64(accuracy)
            and is_w_right
            and self.passes(EXCUSED * self.optimum.floor)
            and self._unexcused <= accuracy
        ):
            return Verdict.SKIPPED
        if self.passes(accuracy):
            return Verdict.VERIFIED
        is_open = self.optimum.is_loose and not measure.least > accuracy
        return Verdict.UNCHECKED if is_open else Verdict.INACCURATE

    @cached_property
    def _unexcused(self) -> float:
        """The error past each row's own rounding: one far row excuses no other."""
        reference = self.optimum.reference
        assert reference
        assert self.whole is not None
        rest = reference.measure(self.whole, self.b, EXCUSED * reference.grain)
        return rest.error + rest.uncertainty

    @property
    def reason(self) -> str:
        """What was found, in a sentence. Looking for a usual cause can take a few solves."""
        return self._explained(with_scores=True)

    def summary(self, accuracy: float) -> str:
        """The same without any row's score, so that it can be stored and passed around."""
        if self.verdict(accuracy) is Verdict.UNCHECKED:
            return "The optimum is not proved tightly enough to judge this answer at this accuracy."
        return self._explained(with_scores=False)

    def _explained(self, with_scores: bool) -> str:
        if self.measure is None:
            return self.settled[1]
        found = describe(self.optimum, self.margin, self.measure, with_scores)
        return f"{found}; {self._cause}." if self._cause else f"{found}."

    @cached_property
    def _cause(self) -> str | None:
        assert self.measure
        assert self.whole is not None
        return cause(self.optimum, self.whole, self.b, self.measure.error)


def check(problem: Problem, answer: Answer, optimum: Optimum | None = None) -> Result:
    """Judge an answer. Pass `certify(problem)` as `optimum` to judge many cheaply."""
    optimum = optimum or certify(problem)
    if optimum.problem is not problem and optimum.problem.digest != problem.digest:
        raise InputError(f"the optimum is that of {optimum.problem!r}, not of {problem!r}")

    def settled(verdict: Verdict, reason: str) -> Result:
        return Result(problem, optimum, (verdict, reason))

    if not isinstance(answer, Answer):
        return settled(Verdict.WRONG, f"Returned {type(answer).__name__}, not an Answer.")
    if optimum.reference is None:
        truth = (
            "0 is in the hull of the y x"
            if problem.intercept == "none"
            else "the classes' hulls meet"
        )
        truth = "there is only one class" if optimum.outcome is Outcome.ONE_CLASS else truth
        if not answer.separable:
            return settled(Verdict.VERIFIED, f"Rightly says that there is no solution: {truth}.")
        if not answer.converged:
            return settled(Verdict.FAILED, f"Gave up, without finding that {truth}.")
        return settled(Verdict.WRONG, f"Claims a hyperplane, but none exists: {truth}.")
    if not answer.separable:
        truth = "a soft margin always has one" if problem.C else "there is one"
        truth = (
            f"the margin is {optimum.margin:.6g}" if problem.is_hard and optimum.margin else truth
        )
        return settled(Verdict.WRONG, f"Says that there is no solution, but {truth}.")
    if optimum.reference.is_flushed:
        return settled(Verdict.UNCHECKED, f"It cannot be measured: {FLUSHED}.")
    try:
        w, b = _hyperplane(answer)
        # A sparse file does not record columns after its last entry, where w* is 0.
        if len(w) < problem.d or (len(w) > problem.d and not problem.is_sparse):
            shape = f"w has {len(w)} entries, but the data has {problem.d} columns"
            raise ValueError("; ".join(filter(None, [shape, misshapen(optimum, w, b)])) + ".")
        with np.errstate(over="raise", invalid="raise"):
            measure = optimum.reference.measure(w, b)
    except ValueError as fault:
        return settled(Verdict.WRONG, str(fault))
    except ArithmeticError:
        return settled(Verdict.WRONG, "The answer is so large that its error overflows.")
    return Result(problem, optimum, measure=measure, whole=w, b=b)


def _hyperplane(answer: Answer) -> tuple[Array, float]:
    try:
        w, b = (np.asarray(dense(v)) for v in (answer.w, answer.b))
        if {w.dtype.kind, b.dtype.kind} - set("fiuO"):
            raise TypeError
        w, b = w.astype(float), b.astype(float)
    except (TypeError, ValueError):
        raise ValueError("w and b must be real numbers.") from None
    if w.shape not in ((w.size,), (1, w.size), (w.size, 1)):
        raise ValueError(f"w has shape {w.shape}, but must be a vector.")
    if b.size != 1:
        raise ValueError(f"b has shape {b.shape}, but must be one number.")
    if not (np.isfinite(w).all() and np.isfinite(b).all()):
        raise ValueError("The answer holds a NaN or an infinity.")
    return w.ravel(), b.item()
