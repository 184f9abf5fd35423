"""One pass of a solver that yields its iterates. The clock runs only while the solver does."""

import resource
import time
from typing import Any, NamedTuple

from marginbench.datasets import Problem
from marginbench.solvers import Solver

from .portable import portable

SPACING = 1.04  # an iterate may go unchecked if one that is checked comes within this factor of it
QUIET_TIME = 0.05  # seconds of solving after which a pause costs nothing that shows
QUIET_ENTRIES = 10**7  # of the iterates that may wait to be checked


class Iterate(NamedTuple):
    answer: Any
    seconds: float  # since the start
    number: int  # from 1
    faults: int
    is_last: bool = False
    peak_bytes: int = 0


class Pass:
    def __init__(self, solver: Solver, problem: Problem) -> None:
        self.d, self.number, self.seconds = problem.d, 0, 0.0
        self.faults, self.earlier_faults = 0, _faults()
        self.iterates = solver.function(problem, **solver.options)
        self.latest: Iterate | None = None
        self.unchecked = 0.0  # when the first iterate since the last checked one came; 0 if none

    def advance(self, quiet: int, timeout: float) -> list[Iterate]:
        """The next iterates to check. Until iterate number `quiet` it gathers many.

        A pause leaves the caches cold, so a timed pass makes none before the iterate that an
        earlier one needed. The list is empty only if the solver yields nothing at all.
        """
        kept: list[Iterate] = []
        pause = self.seconds + QUIET_TIME
        while True:
            start = time.perf_counter()
            answer = next(self.iterates, self)
            self.seconds += (step := time.perf_counter() - start)
            if answer is self:
                return kept + ([self.latest._replace(is_last=True)] if self.latest else [])
            if self.latest and 0 < SPACING * self.unchecked < self.seconds:
                kept.append(self.latest)  # the new one is too late to stand in for it
                self.unchecked = 0.0
            self.number += 1
            if not self.unchecked:  # often enough
                self.faults = _faults() - self.earlier_faults
            self.latest = Iterate(portable(answer, self.d), self.seconds, self.number, self.faults)
            is_slow = step > (SPACING - 1) * self.seconds  # so the next would be too late as well
            if is_slow or self.number == quiet or self.seconds > timeout:
                kept.append(self.latest)
                self.unchecked = 0.0
            else:
                self.unchecked = self.unchecked or self.seconds
            is_full = self.seconds > min(pause, timeout) or len(kept) * self.d > QUIET_ENTRIES
            if kept and (self.number >= quiet or is_full):
                return kept


def _faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
