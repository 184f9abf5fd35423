"""Why an answer is off, in a sentence. These are hints for people: no verdict rests on them.

A cause is a reading of the answer (its signs, or where b is) and a model that the reading is near
(the optimum rescaled, say, or that of another problem). If it shrinks the distance by a factor k in
m dimensions, chance would do as well about once in k^m. So its evidence is m log k, less a price
for each thing that it assumes. The cause with most is named, if that is enough and no rival
has as much.
"""

import math
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from marginbench.datasets.arrays import Array

from . import causes
from .causes import SHOWN, Guess
from .exploration import Exploration
from .measure import Measure
from .optimum import EXCUSED, Optimum
from .planes import NOISE, Offset, Plane
from .variants import Variants

SLIGHTEST = 1e-9  # an error under this is rounding
SOLVABLE = 1e-4  # a distance under this is too near the variants' own tolerance
EXACT = 1e-5  # a cause that leaves this share of the distance explains all of it
TILTED = 0.1  # the share of the distance from which a tilt is mentioned
FAR = 2.0  # the distance of a flipped sign, or of a wrong shape; more is no more evidence

# Set by trial on generated problems, with other seeds than those of `make diagnoses`.
WEIGHED = 4 * NOISE  # a cause that leaves more is no rival to one that could be named
LEAST_GAIN = 2.5  # the factor by which a cause must shrink the distance
ENOUGH = 3.5  # evidence, for a cause to be named
CLEAR = 0.5  # its lead over any other cause, but for those that include it
MOST_DIMENSIONS = 10  # a solver's errors are not spread evenly over more
MINOR = 0.2  # an entry under this share of the largest counts as part of a dimension
RANGE = 0.3  # of a number that is fitted, at least

_shared: WeakKeyDictionary[Optimum, Variants] = WeakKeyDictionary()


class Cause(NamedTuple):
    evidence: float
    reading: Guess
    model: Guess
    offset: Offset
    kinds: frozenset[str]


def describe(optimum: Optimum, margin: float | None, measure: Measure, with_scores: bool) -> str:
    digits = min(15, 3 + max(0, -math.floor(math.log10(max(measure.error, 1e-16)))))
    found, true = (f"{m:.{digits}g}" if m else "infinite" for m in (margin, optimum.margin))
    margins = f"{found} against a true {true}" if found != true else f"{true}, as it should be"
    found, true = (f"{s:.{digits}g}" for s in (measure.score + measure.drift, measure.score))
    worst = f"scores {found} instead of {true}"
    worst = worst if with_scores else f"is off by {abs(measure.drift):.2g}"
    rows = f"the worst row, {measure.row + 1}, {worst}" if found != true else "the scores agree"
    return f"The error is {measure.error:.2g}: the margin is {margins}, and {rows}"


def cause(optimum: Optimum, w: Array, b: float, error: float) -> str | None:
    """The mistake that explains an answer's error or, failing that, its tilt."""
    if optimum.is_loose or error <= max(SLIGHTEST, EXCUSED * optimum.floor):
        return None
    if optimum.margin and not w.any():
        return "w is zero"
    return _explained(optimum, w, b)


def misshapen(optimum: Optimum, w: Array, b: float) -> str | None:
    """What a w of the wrong length seems to hold."""
    if optimum.is_loose or abs(len(w) - optimum.problem.d) > 1 or not len(w):
        return None
    return _explained(optimum, w, b)


def _explained(optimum: Optimum, w: Array, b: float) -> str | None:
    with np.errstate(all="ignore"), suppress(ArithmeticError):  # on absurd answers
        return Diagnosis(optimum, w, b).words()
    return None


class Diagnosis:
    """The search for one answer's cause. `distance` is what there is to explain."""

    def __init__(self, optimum: Optimum, w: Array, b: float) -> None:
        if optimum not in _shared:
            _shared[optimum] = Variants(optimum)
        self.optimum, self.variants = optimum, _shared[optimum]
        self.readings = list(causes.readings(optimum, self.variants, w, b))
        given, truth = self.readings[0], self.variants.truth.plane
        assert truth
        self.truth = truth
        self.offset = None if given.words else Offset.between(given.plane, truth)
        self.distance = min(self.offset.size, FAR) if self.offset else FAR
        self.best: Cause | None = None
        self.fact: str | None = None
        self.evidence: dict[frozenset[str], float] = {}  # the most for each set of mistakes

    def words(self) -> str | None:
        self._search()
        if not (self.best and self._is_convincing(self.best)):
            return self.fact or self._tilt()
        _, reading, model, offset, _ = self.best
        words, left = causes.joined(reading.words, model.words), f"{100 * offset.in_w:.2g}%"
        if offset.in_w >= SHOWN:
            words += f", to within {left}" if model.words else f", although w is also {left} off"
        if offset.size >= model.doubted_from:
            words += ", but a solver that stops early can look the same"
        return words

    def _search(self) -> None:
        for reading in self.readings:
            for model in causes.slips(self.variants, reading.plane):
                is_exact = self._weigh(reading, model).size <= EXACT * self.distance
                # Such a slip is true, even with too few dimensions to count as evidence.
                if is_exact and self.offset and reading is self.readings[0]:
                    self.fact = self.fact or model.words
        # A reading with an entry from the optimum can be no other problem's.
        whole = [reading for reading in self.readings if not reading.fitted]
        if self._is_settled or self.distance < SOLVABLE or not whole:
            return

        def nearest(plane: Plane) -> Plane:
            def distance(reading: Guess) -> float:
                odds = 1 + causes.price(reading.mistakes)
                return odds * Offset.between(reading.plane, plane).size

            return min(whole, key=distance).plane

        sizes_of_b = {abs(reading.plane.low) for reading in whole}
        for variant, solved in Exploration(self.variants, nearest, sizes_of_b):
            if solved.plane:
                model = causes.other_problem(self.variants, variant, solved, all(sizes_of_b))
                for reading in whole:
                    self._weigh(reading, model)
            if self._is_settled:
                return

    def _is_convincing(self, best: Cause) -> bool:
        """Asked of the best cause alone: were it a filter, noise would let far-fetched ones win."""
        rivals = (found for kinds, found in self.evidence.items() if not kinds >= best.kinds)
        if not self._is_settled and max(rivals, default=-math.inf) > best.evidence - CLEAR:
            return False
        offset = best.offset
        is_noise = offset.in_w <= NOISE and abs(offset.move) <= 2 * NOISE  # one number strays more
        return is_noise and offset.size <= self.distance / LEAST_GAIN

    @property
    def _is_settled(self) -> bool:
        return bool(self.best and self.best.offset.size <= EXACT * self.distance)

    def _weigh(self, reading: Guess, model: Guess) -> Offset:
        offset = Offset.between(reading.plane, model.plane)
        mistakes = reading.mistakes | model.mistakes
        if not (mistakes and offset.size < min(self.distance, WEIGHED)):
            return offset
        m = _dimensions(reading.plane, self.truth)
        before = min(_spread(self.offset, m), FAR) if self.offset else FAR
        left = max(_spread(offset, m), EXACT * before)
        evidence = m * math.log(before / left) - causes.price(mistakes)
        evidence -= (reading.fitted + model.fitted) * math.log(max(before, RANGE) / left)
        kinds = frozenset(mistakes)
        self.evidence[kinds] = max(evidence, self.evidence.get(kinds, -math.inf))
        if evidence > (self.best.evidence if self.best else ENOUGH):
            self.best = Cause(evidence, reading, model, offset, kinds)
        return offset

    def _tilt(self) -> str | None:
        if not (self.offset and self.optimum.margin):
            return None
        chord = float(np.linalg.norm(self.offset.turn))
        if chord < max(TILTED * self.distance, SOLVABLE):
            return None
        degrees = math.degrees(2 * math.asin(min(1, chord / 2)))
        return f"w is tilted by {degrees:.{2 if degrees < 10 else 3}g}°"


def _dimensions(answer: Plane, truth: Plane) -> float:
    """How many of its numbers are large enough to count. Where w* = 0, any entry of w is."""
    in_w = np.abs(answer.direction) if truth.direction.any() else np.ones(len(truth.direction) - 1)
    sizes = np.append(in_w, min(1, max(abs(answer.low), abs(truth.nearest_b(answer.low)))))
    return min(MOST_DIMENSIONS, float(np.minimum(1, sizes / (MINOR * sizes.max())).sum()))


def _spread(offset: Offset, dimensions: float) -> float:
    """Its size, were it noise. That is as large in b, or in ‖w‖, as in all of w's direction."""
    return math.sqrt(offset.turn @ offset.turn + (offset.stretch**2 + offset.move**2) / dimensions)
