"""A cell's verdict and reason, as a pure function of the calls that were made."""

from collections.abc import Sequence
from typing import NamedTuple

from ..isolation.process import Failure
from ..isolation.worker import ChangedInput
from ..verdicts import Verdict
from . import ladder, timing
from .history import Attempt, Step
from .task import Settings


class Finding(NamedTuple):
    verdict: Verdict
    reason: str = ""
    tol: float | None = None
    attempt: Attempt | None = None  # the answer that the cell's figures and its reason speak of
    samples: Sequence[Attempt] = ()
    output: str = ""


def fault(steps: Sequence[Step], timeout: float) -> Failure | None:
    """What outweighs any answer that it gave: it changed its input, or could not repeat a call."""
    for step in steps:
        if isinstance(step.opening.failure, ChangedInput):
            return step.opening.failure
        if (failure := step.failure) and not step.is_late(timeout):
            reason = f"on a repeat, {failure.reason}{_at(step)}"
            return Failure(failure.verdict, reason, failure.output)
    return None


def repeats_needed(steps: Sequence[Step], accuracy: float, settings: Settings) -> int:
    """Twice as many after each miss, so that trying again adds little to a lucky solver's odds."""
    return settings.repeats * 2 ** len(ladder.missed(steps, accuracy))


def decide(steps: Sequence[Step], accuracy: float, settings: Settings) -> Finding:
    if failure := fault(steps, settings.timeout):
        return Finding(failure.verdict, failure.reason, output=failure.output)
    if step := ladder.chosen(steps, accuracy):
        return _passed(steps, step, accuracy, settings)
    for step in ladder.missed(steps, accuracy)[-1:]:
        miss = step.miss(accuracy)
        assert miss
        assert miss.result
        reason = f"on a repeat, {_lowered(miss.result.summary(accuracy))}"
        return Finding(miss.result.verdict(accuracy), reason, step.tol, miss, (), miss.output)
    return _unreached(steps, accuracy)


def _passed(steps: Sequence[Step], step: Step, accuracy: float, settings: Settings) -> Finding:
    worst = max(step.answered, key=lambda attempt: attempt.error)
    assert worst.result
    if (verdict := worst.result.verdict(accuracy)) is not Verdict.VERIFIED:
        floor = worst.result.optimum.floor
        reason = (
            f"beyond float64: the optimum's own scores, once it is rounded, are off by {floor:.0e}"
        )
        return Finding(verdict, reason, step.tol, worst)
    samples = timing.samples(step, repeats_needed(steps, accuracy, settings), settings.first_calls)
    notes = [f"a repeat{_at(s)} missed the accuracy" for s in ladder.missed(steps, accuracy)]
    if not samples:
        notes.append("it is near the timeout and a repeat overran, so there are fewer samples")
    return Finding(verdict, "; ".join(notes), step.tol, worst, samples or timing.so_far(step))


def _unreached(steps: Sequence[Step], accuracy: float) -> Finding:
    answers = [(step, best) for step in steps if (best := step.best or step.opening).result]
    stops = [step for step in steps if step.opening.failure]
    # What ended the ladder says more than an exception on the way.
    stop = next((step for step in stops if step.is_barrier), stops[-1] if stops else None)
    failure = stop and stop.opening.failure
    if not answers:
        assert stop
        assert failure
        return Finding(failure.verdict, failure.reason + _at(stop), output=failure.output)
    # With no hyperplane to measure, a false claim says more than giving up.
    step, best = min(reversed(answers), key=lambda a: (a[1].error, not a[1].converged))
    assert best.result
    verdict, reason = best.result.verdict(accuracy), best.result.summary(accuracy)
    if not (stop and failure):
        return Finding(verdict, reason, step.tol, best, (), best.output)
    if failure.verdict is Verdict.TIMEOUT and verdict is Verdict.INACCURATE:
        verdict = Verdict.TIMEOUT
    reason = f"{reason.rstrip('.')}; {'then' if stop.tol <= step.tol else 'before that,'}"
    reason += f" {failure.reason}{_at(stop)}"
    return Finding(verdict, reason, step.tol, best, (), failure.output)


def _at(step: Step) -> str:
    return "" if step.opening.iteration is not None else f" (tol = {step.tol:g})"


def _lowered(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]
