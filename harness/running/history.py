"""The calls that one solver has made on one problem. All that follows is a function of these."""

import math
from dataclasses import dataclass, field

from ..checking.checker import Result
from ..isolation.process import Failure
from ..verdicts import Verdict

NEAR_LIMIT = 0.5  # a call that took this share of the timeout may well overrun it the next time


@dataclass(frozen=True, eq=False)
class Attempt:
    """One call, with either its checked answer or its failure."""

    result: Result | None = None
    failure: Failure | None = None
    converged: bool = True
    seconds: float = 0.0
    waited: float = 0.0  # for a core
    paging: float = 0.0  # the seconds that went on touching pages for the first time, estimated
    gain: float = 0.0  # the seconds by which it beat its burst's second call, as the core warmed
    calibration: float = 0.0  # the seconds of a fixed workload, just after it and on its core
    peak_bytes: int = 0
    is_first: bool = True  # on this problem, in its process
    is_sample: bool = True  # not just a run-up to the next call
    iteration: int | None = None  # of a solver that yields
    output: str = ""

    @property
    def error(self) -> float:
        return math.inf if not self.result or self.result.error is None else self.result.error

    @property
    def work(self) -> float:
        """Its seconds, less what it only paid for being in a new process or on a busy machine."""
        return max(self.seconds - self.waited - self.paging, self.seconds / 10)

    def meets(self, accuracy: float) -> bool:
        return bool(self.result and self.result.meets(accuracy))


@dataclass(eq=False)
class Step:
    """A rung of the ladder: its opening call, and then its repeats."""

    tol: float
    opening: Attempt
    repeats: list[Attempt] = field(default_factory=list)
    best: Attempt | None = None  # the best iterate of a pass that then failed

    @property
    def answered(self) -> list[Attempt]:
        return [attempt for attempt in (self.opening, *self.repeats) if attempt.result]

    @property
    def is_barrier(self) -> bool:
        """Whether no tighter rung is worth a try. An exception may not recur on another rung."""
        failure = self.opening.failure
        return failure.verdict is not Verdict.FAILED if failure else not self.opening.converged

    @property
    def failure(self) -> Failure | None:
        """Of the first repeat that gave no answer."""
        return next((attempt.failure for attempt in self.repeats if attempt.failure), None)

    def is_late(self, timeout: float) -> bool:
        """Whether a repeat overran, as may happen to a call that is near its limit."""
        is_near = max((a.seconds for a in self.answered), default=0) > NEAR_LIMIT * timeout
        return is_near and bool(self.failure and self.failure.verdict is Verdict.TIMEOUT)

    def miss(self, accuracy: float) -> Attempt | None:
        """The repeat that missed an accuracy which the opening call met."""
        missed = (a for a in self.answered if not a.meets(accuracy))
        return next(missed, None) if self.opening.meets(accuracy) else None
