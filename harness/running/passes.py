"""The trial of a solver that yields its iterates: one pass times it to every accuracy.

Each accuracy is a step of its own, whose calls are the passes up to their first iterate within it.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..isolation.process import Failure
from ..isolation.worker import ChangedInput, Worker
from ..store.records import Cell, Rung
from ..verdicts import Verdict
from . import ladder, timing
from .history import Attempt, Step
from .task import Settings
from .trial import Subject, Trial, rung

MAX_POINTS = 60  # of a pass that are stored, for the plots


def trial_for(
    subject: Subject, worker: Worker, accuracies: Sequence[float], settings: Settings
) -> Trial:
    return (Passes if worker.description.yields else Trial)(subject, worker, accuracies, settings)


class Passes(Trial):
    trace: Sequence[Rung] = ()  # of the first pass that made no needless pause

    def climb(self) -> None:
        if not (self.steps or self.settled):
            ends = self._pass(self.accuracies, is_first=True, quiet=0)
            self.steps = [Step(a, end, best=best) for a, (end, best) in ends.items()]

    def cell(self, accuracy: float) -> Cell:
        cell = super().cell(accuracy)
        cell.tol = None
        return cell

    @property
    def _is_spent(self) -> bool:
        return False

    def _steps(self, accuracy: float) -> list[Step]:
        return [step for step in self.steps if step.tol == accuracy]

    def _rungs(self) -> list[Rung]:
        stride = -(-len(self.trace) // MAX_POINTS) or 1
        return list(self.trace[::-stride][::-1])

    def _sample(self, step: Step, needs_first: bool) -> None:
        steps = [s for s in self.steps if ladder.passing([s], s.tol) and not s.failure]
        is_first = needs_first or not self.worker.can_repeat
        quiet = max(step.opening.iteration or 0 for step in steps)
        count = 1 if is_first else min(2, timing.burst(steps[-1]))
        for is_sample in [False] * (count - 1) + [True]:
            ends = self._pass([step.tol for step in steps], is_first, quiet)
            for each, (end, _) in zip(steps, ends.values(), strict=True):
                each.repeats.append(replace(end, is_sample=is_sample))
            if not self.worker.can_repeat:
                return

    def _pass(
        self, accuracies: Sequence[float], is_first: bool, quiet: int
    ) -> dict[float, tuple[Attempt, Attempt | None]]:
        """For each accuracy, the iterate that met it or else how the pass ended; and its best."""
        met: dict[float, Attempt] = {}
        best, trace = None, []
        end = Attempt(failure=Failure(Verdict.FAILED, "it yielded no answer"), iteration=0)
        try:
            for iterate in self.worker.iterates(is_first, quiet, self.settings.timeout):
                attempt = self._attempt(iterate, is_first)
                end = best = best if best and best.error < attempt.error else attempt
                trace.append(rung(0.0, attempt))
                met = {a: attempt for a in accuracies if attempt.meets(a)} | met
                if len(met) == len(accuracies):
                    break
            self.worker.end_pass()
        except Failure as failure:
            end = replace(self._failed(failure), iteration=0)
            met = {} if isinstance(failure, ChangedInput) else met
        if not self.trace or (quiet and len(met) == len(self.accuracies)):
            self.trace = trace
        return {a: (met.get(a, end), None if a in met else best) for a in accuracies}
