"""One solver on one problem: the calls that `ladder` and `timing` ask for, and then its cells."""

import math
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from marginbench.datasets import Problem

from ..checking.checker import Result, check
from ..checking.optimum import Optimum
from ..isolation.calls import Call
from ..isolation.iterates import Iterate
from ..isolation.process import Failure
from ..isolation.shared import Shared
from ..isolation.worker import Worker
from ..store.records import Cell, Rung
from ..verdicts import IGNORED_TOL, LADDER, Outcome, Verdict
from . import ladder, timing, verdict
from .history import Attempt, Step
from .machine import Calibration
from .task import Settings
from .verdict import Finding


@dataclass
class Subject:
    """A problem with its proof."""

    problem: Problem
    optimum: Optimum
    is_fixed: bool = True  # the user chose its formulation
    shared: Shared | None = None
    hide: Callable[[str], str] = str  # takes from the solver's own words what must not be stored
    calibration: Calibration | None = None  # for cells that may be compared with another run's


class Trial:
    """Call `climb`, then `turn` while it has more to do, then `cell` for each accuracy."""

    def __init__(
        self, subject: Subject, worker: Worker, accuracies: Sequence[float], settings: Settings
    ) -> None:
        self.subject, self.worker, self.settings = subject, worker, settings
        self.accuracies = sorted(accuracies, reverse=True)
        self.steps: list[Step] = []  # from loose to tight
        self.settled: Finding | None = None  # the verdict, if it takes no call
        self._live: Step | None = None  # the rung whose first call the worker's process made
        self._checked: tuple[bytes, Result] | None = None
        try:
            if reason := self._skip_reason():
                self.settled = Finding(Verdict.SKIPPED, reason)
        except Failure as failure:
            self._failed(failure)
            self.settled = Finding(failure.verdict, failure.reason, output=failure.output)

    def climb(self) -> None:
        """Try rungs until each accuracy has its cheapest passing one, or has none."""
        tols = LADDER if self.worker.description.uses_tol else (IGNORED_TOL,)
        for accuracy in self.accuracies:
            while self._is_open(accuracy) and (
                tol := ladder.next_tol(
                    self.steps, tols, accuracy, self.settings.timeout, self._is_spent
                )
            ):
                self._live = Step(tol, self._first(tol))
                self.steps = sorted([*self.steps, self._live], key=lambda step: -step.tol)

    def turn(self) -> bool:
        """Take one more sample of a rung that needs one. False if none does."""
        wanted: dict[Step, int] = {}
        for accuracy in filter(self._is_open, self.accuracies):
            steps = self._steps(accuracy)
            if (step := ladder.chosen(steps, accuracy)) and not step.failure:
                count = verdict.repeats_needed(steps, accuracy, self.settings)
                if not timing.samples(step, count, self.settings.first_calls):
                    wanted[step] = max(count, wanted.get(step, 0))
        if not wanted:
            return False
        step = self._live if self._live in wanted else next(iter(wanted))
        assert step
        self._sample(
            step, self.settings.first_calls or len(timing.repeats_of(step)) >= wanted[step]
        )
        self.climb()  # in case it missed
        return True

    def finding(self, accuracy: float) -> Finding:
        found = self.settled or verdict.decide(self._steps(accuracy), accuracy, self.settings)
        if found.verdict is Verdict.VERIFIED and found.tol == LADDER[-1] and self._is_spent:
            note = "the budget was spent, so a looser tol may pass sooner"
            return found._replace(reason="; ".join(filter(None, [found.reason, note])))
        if found.attempt and found.verdict not in (Verdict.VERIFIED, Verdict.SKIPPED):
            return found._replace(reason=f"{found.reason} {self._mismatch}".strip())
        return found

    def cell(self, accuracy: float) -> Cell:
        found, problem = self.finding(accuracy), self.subject.problem
        name = self.worker.description.name
        cell = Cell(problem.name, "", name, accuracy, found.verdict, found.reason, tol=found.tol)
        cell.output, cell.ladder = self.subject.hide(found.output), self._rungs()
        cell.mismatch = bool(self._mismatch) and not self.settled
        cell.samples = [_rounded(attempt.seconds) for attempt in found.samples]
        cell.first_calls = any(attempt.is_first for attempt in found.samples)
        if found.samples and self.subject.calibration:
            cell.calibration = [_rounded(attempt.calibration) for attempt in found.samples]
        if any(attempt.waited for attempt in found.samples):
            cell.waits = [_rounded(attempt.waited) for attempt in found.samples]
        if (attempt := found.attempt) and (result := attempt.result):
            cell.converged, cell.error, cell.margin = attempt.converged, result.error, result.margin
            step = next(step for step in self.steps if step.tol == found.tol)
            cell.peak_bytes = max(a.peak_bytes for a in (attempt, *step.answered))
            cell.test_accuracy = result.test_accuracy
            if problem.d == 2 and result.w is not None:
                cell.line = [*result.w.tolist(), result.b]
        return cell

    @property
    def _is_spent(self) -> bool:
        return sum(step.opening.seconds for step in self.steps) >= self.settings.budget

    @property
    def _mismatch(self) -> str:
        return self.worker.description.scope.mismatch(self.subject.problem)

    def _skip_reason(self) -> str | None:
        problem, outcome = self.subject.problem, self.subject.optimum.outcome
        if outcome is Outcome.ONE_CLASS:
            return "there is one class, so there is no hyperplane to find"
        self.worker.load(problem, self.subject.shared)
        reason = self.worker.skip_reason(self.subject.is_fixed)
        can_tell = self.worker.description.detects_non_separable or self.settings.traps
        if outcome is Outcome.NON_SEPARABLE and not can_tell:
            return reason or "cannot detect non-separable data"
        return reason

    def _steps(self, accuracy: float) -> list[Step]:
        """Those that bear on this accuracy."""
        return self.steps

    def _is_open(self, accuracy: float) -> bool:
        return not (self.settled or verdict.fault(self._steps(accuracy), self.settings.timeout))

    def _rungs(self) -> list[Rung]:
        return [rung(step.tol, step.opening) for step in self.steps if step.opening.result]

    def _sample(self, step: Step, needs_first: bool) -> None:
        if needs_first or self._live is not step or not self.worker.can_repeat:
            self._live = step
            step.repeats.append(self._first(step.tol, step.opening.seconds))
            return
        try:
            calls = self.worker.again(step.tol, self.settings.timeout, timing.burst(step))
        except Failure as failure:
            step.repeats.append(self._failed(failure))
            return
        *run_up, sample = (self._attempt(call, is_first=False) for call in calls)
        step.repeats += [replace(attempt, is_sample=False) for attempt in run_up]
        step.repeats.append(replace(sample, gain=calls[:2][-1].seconds - sample.seconds))

    def _first(self, tol: float, expected: float = math.inf) -> Attempt:
        try:
            call = self.worker.first(tol, self.settings.timeout, expected)
            return self._attempt(call, is_first=True)
        except Failure as failure:
            return self._failed(failure)

    def _failed(self, failure: Failure) -> Attempt:
        if failure.verdict is Verdict.FAILED:  # the reason quotes an exception
            failure.reason = self.subject.hide(failure.reason)
        return Attempt(failure=failure)

    def _attempt(self, call: Call | Iterate, is_first: bool) -> Attempt:
        calibrate = self.subject.calibration
        calibration = calibrate(self.worker.core) if calibrate else 0.0  # before a long check
        return Attempt(
            self._check(call.answer),
            converged=getattr(call.answer, "converged", True),
            seconds=call.seconds,
            waited=getattr(call, "waited", 0.0),
            paging=call.faults * self.worker.fault_seconds,
            calibration=calibration,
            peak_bytes=call.peak_bytes,
            is_first=is_first,
            iteration=getattr(call, "number", None),
            output=self.worker.output,
        )

    def _check(self, answer: Any) -> Result:
        """Most repeats give the same answer as the call before."""
        if not self._checked or self._checked[0] != pickle.dumps(answer):
            result = check(self.subject.problem, answer, self.subject.optimum)
            self._checked = pickle.dumps(answer), result
        return self._checked[1]


def rung(tol: float, attempt: Attempt) -> Rung:
    assert attempt.result
    seconds, result = _rounded(attempt.seconds), attempt.result
    gap, violation = (value and _rounded(value) for value in result.standing)
    return Rung(tol, seconds, result.error, attempt.converged, gap, violation, attempt.iteration)


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")
