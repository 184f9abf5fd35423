"""Whether a solver reaches one accuracy on one problem: for tests and for the shrinker."""

from dataclasses import dataclass, replace

from marginbench.datasets import Problem

from .checker import Result, check
from .optimum import Optimum
from .verdicts import Outcome, Verdict
from .worker import Failure, Worker

TOLS = [10.0**-k for k in range(1, 13)]


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    cause: str = ""  # why there is no answer, or no better one
    tol: float | None = None  # of the call that is judged
    result: Result | None = None  # the best answer's
    seconds: float = 0.0
    output: str = ""  # the end of what the solver printed

    @property
    def is_fault(self) -> bool:
        return self.verdict not in (Verdict.VERIFIED, Verdict.SKIPPED)

    def __str__(self) -> str:
        parts = [self.cause and self.cause.rstrip(".") + ".", self.result and self.result.reason]
        where = f" at tol={self.tol:g}" if self.tol else ""
        return f"{self.verdict}{where}: {' '.join(filter(None, parts))}"


def trial(
    worker: Worker, problem: Problem, optimum: Optimum, accuracy: float, timeout: float
) -> Finding:
    """Climb the ladder of tolerances until an answer passes."""
    if problem.is_one_class:
        return Finding(Verdict.SKIPPED, "the problem has one class")
    best = tol = None
    try:
        declared = worker.load(problem)
        if declared.skip_reason:
            return Finding(Verdict.SKIPPED, f"it {declared.skip_reason}")
        if optimum.outcome is Outcome.NON_SEPARABLE and not declared.detects_non_separable:
            return Finding(Verdict.SKIPPED, "it does not detect non-separable data")
        for tol in TOLS if declared.uses_tol else [1e-6]:
            call = worker.call(tol, timeout)
            result = check(problem, call.answer, optimum)
            found = Finding(result.verdict(accuracy), "", tol, result, call.seconds, worker.output)
            if not found.is_fault:
                return found
            if best is None or _error(found) <= _error(best):
                best = found
            if not getattr(call.answer, "converged", True):
                return replace(best, cause="It gave up")
    except Failure as failure:
        result = best.result if best else None
        return Finding(failure.verdict, failure.reason, tol, result, output=failure.output)
    assert best
    return best


def _error(found: Finding) -> float:
    return found.result.error if found.result and found.result.error is not None else float("inf")
