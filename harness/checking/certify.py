"""Finding a proof: a solver proposes, the search refines, and `prove` has the last word."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from marginbench.datasets import InputError, Problem
from marginbench.solvers import Answer
from marginbench.solvers.numerics.strategy import Solution, optimise

from ..proof.certificate import Certificate
from ..proof.hints import TOL
from ..proof.reduced import Reduced
from ..proof.search import Search, conflicts
from ..proof.verify import Data, Refused
from ..verdicts import Unchecked
from .optimum import Loose, Optimum, prove

PATIENCE = 300.0  # seconds of searching
TINY = 1e-150  # under a hard margin ½‖w‖² is at least 1 / (2 ‖x‖²), which must not overflow


class OutOfRange(InputError, Unchecked):
    def __init__(self, *_: object) -> None:
        super().__init__(
            f"the optimum is past float64's range: the margin must be at least about {TINY:g};"
            " use a larger unit for the data"
        )


class Certifier:
    """It starts each problem from the last one's solution, if only C has changed."""

    def __init__(self) -> None:
        self._last: tuple[str, Solution] | None = None

    def __call__(
        self,
        problem: Problem,
        loose: bool = False,
        patience: float = PATIENCE,
        progress: Callable[[str], None] | None = None,
        key: str = "",
    ) -> Optimum:
        """`key` is the same for problems that differ in C alone, or empty."""
        self._deadline, self._progress = time.monotonic() + patience, progress or (lambda _: None)
        self._patience, self._key = patience, key
        if problem.is_one_class:
            return prove(problem, Certificate())
        best: Optimum | None = None
        why: Exception = Unchecked("the search broke down")
        try:
            reduced = Reduced(problem)
        except Refused as refusal:
            raise Unchecked(f"the problem could not be certified: {refusal}") from None
        with np.errstate(all="ignore"):
            for certificate in self._candidates(reduced.data, loose):
                if isinstance(certificate, Exception):
                    why = certificate
                    continue
                self._progress("verifying the proof")
                try:
                    return prove(problem, reduced.lifted(certificate), reduced)
                except Loose as refusal:
                    why, best = refusal if not best else why, _tighter(best, refusal.optimum)
                except (Refused, OverflowError) as refusal:
                    why = refusal
        if isinstance(why, OverflowError):
            raise OutOfRange
        if best and loose:
            return best
        raise Unchecked(f"the problem could not be certified: {why}")

    def _candidates(self, given: Data, loose: bool) -> Iterator[Certificate | Exception]:
        """Certificates for the data, and what ended the search. Last comes wherever it stood."""
        problem = given.problem
        if problem.is_hard and 0 < given.extent.max() < TINY and not given.B:
            raise OutOfRange
        self._progress("solving")
        start = self._last[1] if self._last and self._key and self._last[0] == self._key else None
        answer, beta, ray = Answer(np.zeros(problem.d), 0.0), np.zeros(problem.n), None
        with suppress(ArithmeticError):  # on data too small to square; the search needs no help
            answer, beta, ray, *_ = solution = optimise(problem, TOL, start)
            self._last = self._key, solution
        data = Data(problem.extended()) if given.B else given
        w, b = (answer.w, answer.b) if answer.separable else (np.zeros(problem.d), 0.0)
        w = np.append(w, b / float(given.B)) if given.B else w

        def unfolded(proof: Certificate) -> Certificate:
            if proof.w is None or not given.B:
                return proof
            return replace(proof, w=proof.w[:-1], b=proof.w[-1] * given.B)

        self._progress("refining")
        searches = []
        try:
            yield from conflicts(data, ray) if ray is not None else ()
            searches.append(Search(data, beta, w, b, self._tick))
            yield from map(unfolded, searches[0].certificates())
        except (Unchecked, MemoryError, OverflowError) as error:
            yield error
        self._deadline = np.inf
        if loose and answer.separable:
            for search in chain(searches, [Search(data, beta, w, b, self._tick)]):
                with suppress(ArithmeticError):
                    yield unfolded(search.certificate())

    def _tick(self) -> None:
        if time.monotonic() > self._deadline:
            raise Unchecked(f"no proof was found in {self._patience:g} s")


def certify(
    problem: Problem,
    *,
    loose: bool = False,
    patience: float = PATIENCE,
    progress: Callable[[str], None] | None = None,
) -> Optimum:
    """Find and prove the problem's outcome. Raises `Unchecked` if no proof is found in time.

    With `loose`, the best enclosure that was reached is returned instead, marked `is_loose`.
    `progress` is told each stage as it begins.
    """
    return Certifier()(problem, loose, patience, progress)


def _tighter(best: Optimum | None, other: Optimum) -> Optimum:
    assert other.reference
    radius = other.reference.enclosure.radius
    return best if best and best.reference and best.reference.enclosure.radius < radius else other
