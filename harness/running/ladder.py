"""One solver on one problem: climb the ladder of tolerances, then time the cheapest passing rungs.

`tol` means something different in each library, so only the checker says which rungs pass.
"""

import math
import pickle
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from marginbench.datasets import Problem

from ..checking.checker import Result, check
from ..checking.optimum import Optimum
from ..isolation.shared import Shared
from ..isolation.worker import Call, ChangedInput, Failure, Worker
from ..store.records import Cell, ProblemRecord, Rung
from ..verdicts import IGNORED_TOL, LADDER, Outcome, Verdict
from .task import Entry, Settings

NEAR = 5  # a repeat that misses by less than this factor is chance, and the ladder goes on


@dataclass(eq=False)
class Step:
    """A rung that gave an answer."""

    tol: float
    seconds: float
    answer: Any
    result: Result  # the worst, once there are repeats
    peak_bytes: int
    samples: list[float] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)
    is_spoiled: bool = False  # a repeat gave no answer
    is_late: bool = False  # a repeat timed out

    @property
    def converged(self) -> bool:
        return getattr(self.answer, "converged", True)

    @property
    def error(self) -> float:
        return math.inf if self.result.error is None else self.result.error

    def passes(self, accuracy: float) -> bool:
        return not self.is_spoiled and self.result.passes(accuracy)


@dataclass
class Subject:
    """A problem, with its proof and its record."""

    problem: Problem
    optimum: Optimum
    record: ProblemRecord


class Trial:
    """Call `enter`, `climb`, then `repeat` while `is_open`. Each yields cells it decides."""

    def __init__(self, subject: Subject, entry: Entry, worker: Worker, settings: Settings) -> None:
        self.subject, self.entry, self.worker, self.settings = subject, entry, worker, settings
        self.tols = list(LADDER)
        self.open = list(entry.accuracies)
        self.chosen: dict[float, Step] = {}
        self.steps: list[Step] = []
        self.ladder: list[Rung] = []
        self.spent = 0.0
        self.failure: Failure | None = None  # the latest call that gave no answer
        self.cut: Failure | None = None  # what ended the ladder early
        self.fault: Failure | None = None  # what outweighs any answer that it gave

    @property
    def is_open(self) -> bool:
        return bool(self.open)

    def enter(self, shared: Shared | None = None) -> Iterator[Cell]:
        """Hand the solver the problem, and decide the cells that take no call."""
        optimum, verdict, output = self.subject.optimum, Verdict.SKIPPED, ""
        try:
            reason = self._load(shared)
        except Failure as failure:
            verdict, reason, output = failure.verdict, failure.reason, failure.output
        beyond = f"beyond float64: the optimum itself, rounded, is off by {optimum.floor:.0e}"
        for accuracy in list(self.open):
            if reason or optimum.beyond_float64(accuracy):
                self.open.remove(accuracy)
                yield self._cell(accuracy, verdict, None, reason=reason or beyond, output=output)

    def _load(self, shared: Shared | None) -> str | None:
        """Why the solver is skipped, if it is."""
        outcome = self.subject.optimum.outcome
        if outcome is Outcome.ONE_CLASS:
            return "there is one class, so there is no hyperplane to find"
        reason, uses_tol, detects = self.worker.load(self.subject.problem, shared)
        if not uses_tol:
            self.tols = [IGNORED_TOL]
        if outcome is Outcome.NON_SEPARABLE and not (detects or self.settings.traps):
            return reason or "cannot detect non-separable data"
        return reason

    def climb(self) -> Iterator[Cell]:
        while self.tols and not (self.cut or self.fault) and not all(map(self._passing, self.open)):
            if self.spent < self.settings.budget:
                self._try(self.tols.pop(0))
            else:
                reason = f"the budget of {self.settings.budget:g} s was spent"
                self.cut = Failure(Verdict.TIMEOUT, f"{reason} before tol = {self.tols[0]:g}")
        for accuracy in list(self.open):
            passing = self._passing(accuracy)
            if not passing:
                self.open.remove(accuracy)
                yield self._unreached(accuracy)
            elif self.chosen.get(accuracy) not in passing:
                self.chosen[accuracy] = self._cheapest(passing)

    def repeat(self) -> Iterator[Cell]:
        """One more sample of each chosen rung."""
        for step in dict.fromkeys(self.chosen[accuracy] for accuracy in self.open):
            if not self._is_timed(step) and not step.is_spoiled:
                self._sample(step)
        yield from self.climb()
        for accuracy in list(self.open):
            if self._is_timed(step := self.chosen[accuracy]) and step.passes(accuracy):
                self.open.remove(accuracy)
                late = "a repeat timed out, so there are fewer samples" if step.is_late else ""
                samples = step.samples or [step.seconds]
                yield self._cell(accuracy, Verdict.VERIFIED, step, reason=late, samples=samples)

    def _is_timed(self, step: Step) -> bool:
        return step.is_late or len(step.samples) >= self.settings.repeats

    def _passing(self, accuracy: float) -> list[Step]:
        return [step for step in self.steps if step.passes(accuracy)]

    def _cheapest(self, passing: list[Step]) -> Step:
        loosest = passing[0]
        if not loosest.samples and any(step.seconds < loosest.seconds for step in passing):
            # The first call on a problem is often slow by chance, so let it have a second go.
            self._sample(loosest)
            loosest.seconds = min([loosest.seconds, *loosest.samples])
        return min(passing, key=lambda step: step.seconds)

    def _call(self, tol: float) -> Call:
        try:
            return self.worker.call(tol, self.settings.timeout)
        except ChangedInput as failure:
            self.fault = failure
            for step in self.steps:
                step.is_spoiled = True
            raise

    def _check(self, answer: Any, like: Step | None) -> Result:
        if like and pickle.dumps(answer) == pickle.dumps(like.answer):
            return like.result
        return check(self.subject.problem, answer, self.subject.optimum)

    def _try(self, tol: float) -> None:
        start = math.inf
        try:
            self.worker.ready()  # a warm-up is not charged to the budget
            start = time.perf_counter()
            answer, seconds, peak, _ = self._call(tol)
        except Failure as failure:
            self.spent += max(0, time.perf_counter() - start)
            self.failure = Failure(
                failure.verdict, f"{failure.reason} (tol = {tol:g})", failure.output
            )
            if failure.verdict is not Verdict.FAILED:  # an exception may not recur on another rung
                self.cut = self.failure
            return
        self.spent += seconds
        result = self._check(answer, self.steps[-1] if self.steps else None)
        self.steps.append(step := Step(tol, seconds, answer, result, peak))
        self.ladder.append(Rung(tol, _rounded(seconds), result.error, step.converged))
        if not step.converged:
            self.tols.clear()

    def _sample(self, step: Step) -> None:
        try:
            answer, seconds, peak, waited = self._call(step.tol)
        except Failure as failure:
            if failure.verdict is Verdict.TIMEOUT:  # which never takes away a pass
                step.is_late = True
            else:
                step.is_spoiled = True
                reason = f"on a repeat, {failure.reason}"
                self.fault = Failure(failure.verdict, reason, failure.output)
            return
        result = self._check(answer, step)
        step.samples.append(seconds)
        step.waits.append(waited)
        step.peak_bytes = max(step.peak_bytes, peak)
        lost = [a for a in self.open if step.passes(a) and not result.passes(a)]
        if lost and (result.error is None or not result.error < NEAR * min(lost)):
            reason = f"on a repeat, {result.reason}"
            self.fault = Failure(result.verdict(min(lost)), reason, self.worker.output)
        step.is_spoiled |= bool(lost) and result.error is None
        if lost or (result.error or 0) > (step.result.error or 0):
            step.answer, step.result = answer, result

    def _unreached(self, accuracy: float) -> Cell:
        """The cell of an accuracy that no rung passes."""
        best = min(reversed(self.steps), key=lambda step: step.error, default=None)
        if best and best.error == math.inf:  # a false claim says more than giving up
            wrong = (s for s in self.steps if s.result.verdict(accuracy) is Verdict.WRONG)
            best = next(wrong, best)
        if self.fault or not best:
            cause = self.fault or self.failure or self.cut
            assert cause
            step = None if best and best.result.passes(accuracy) else best
            return self._cell(
                accuracy, cause.verdict, step, reason=cause.reason, output=cause.output
            )
        verdict, reason = best.result.verdict(accuracy), best.result.reason
        if stop := self.cut or self.failure:
            reason = f"{reason.rstrip('.')}; then {stop.reason}"
            if stop.verdict is Verdict.TIMEOUT and verdict is Verdict.INACCURATE:
                verdict = Verdict.TIMEOUT
        output = stop.output if stop else self.worker.output
        return self._cell(accuracy, verdict, best, reason=reason, output=output)

    def _cell(self, accuracy: float, verdict: Verdict, step: Step | None, **more: Any) -> Cell:
        cell = self.entry.cell(
            self.subject.record, accuracy, verdict, ladder=list(self.ladder), **more
        )
        cell.samples = [_rounded(seconds) for seconds in cell.samples]
        if step and cell.samples and any(step.waits):
            cell.waits = [_rounded(seconds) for seconds in step.waits]
        if step:
            cell.tol, cell.converged, cell.peak_bytes = step.tol, step.converged, step.peak_bytes
            cell.error, cell.margin = step.result.error, step.result.margin
            if self.subject.problem.d == 2:
                cell.line = _line(step.answer)
        return cell


def _line(answer: Any) -> list[float] | None:
    try:
        line = np.append(answer.w, answer.b).astype(float, casting="same_kind")
    except (AttributeError, TypeError, ValueError):
        return None
    return line.tolist() if line.size == 3 and np.isfinite(line).all() else None


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.5g}")
