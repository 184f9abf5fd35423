"""Which variants of a problem are solved for one answer.

An optimum depends on its variant alone, and an answer's budget pays for it whether or not it was
known already. So a diagnosis depends neither on the answers before it nor on a clock.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from marginbench.datasets.formulation import LOSSES, Intercept

from .planes import NOISE, Offset, Plane
from .variants import TOL, Solved, Variant, Variants

BUDGET, SOLVES = 5e6, 12  # work for about a second or, if that is more, so many times the first's
# After a solve of this much work, B is left alone and C rises tenfold at most: either can make a
# solve 100 times as dear.
DEAR = BUDGET / 30
FOLLOWED = 3  # formulations, besides the simplest, along whose C it looks
STEPS = 10  # along C or B
LONGEST = 3.0  # decades in a step
INSET = 0.2  # the share of a bracket, at each end, that a step keeps out of
SLACK = 0.25  # the share of a step that is given up for a plainer number
PROMISING = 0.9  # a step must expect to cut the distance to this share
HOPELESS = 2 * NOISE  # a distance that no small change in C or B mends
MOST_DIGITS = 4  # of a C or B

Found = Iterator[tuple[Variant, Solved]]


class Exploration:
    """Iterating solves one variant after another, the likeliest first, while the budget lasts."""

    def __init__(
        self, variants: Variants, reading: Callable[[Plane], Plane], sizes_of_b: set[float]
    ) -> None:
        """`reading` gives the answer with the signs and layout that best fit a hyperplane."""
        self.variants, self.reading, self.sizes_of_b = variants, reading, sizes_of_b
        self.tried = {variants.own: variants.truth}
        self.works: list[float] = []
        self.distances = {variants.own: self._distance(variants.truth)}

    def __iter__(self) -> Found:
        for variant in self._wanted():
            if variant in self.tried:
                continue
            if self.works and sum(self.works) >= max(BUDGET, SOLVES * self.works[0]):
                return
            self.tried[variant] = solved = self.variants.solve(variant)
            self.distances[variant] = self._distance(solved)
            self.works.append(solved.work)
            yield variant, solved

    def _wanted(self) -> Iterator[Variant]:
        """Each is solved before the next is chosen."""
        own, nearness = self.variants.own, self.distances.__getitem__
        yield from (plain := self._formulations(own.C))
        simplest = plain[0]._replace(loss=own.loss, C=own.C or self.variants.truth.hard_C)
        yield from self._along("C", simplest)
        # Another formulation may come with another C, which is then near the best so far.
        C = min((v for v in self.tried if v.C), key=nearness).C
        yield from (moved := self._formulations(C))
        others = sorted((v for v in moved if v != simplest._replace(C=C)), key=nearness)
        penalised = [v for v in plain if not isinstance(v.intercept, str)]
        if penalised and not self._is_dear:
            for variant in dict.fromkeys([penalised[0], min(penalised, key=nearness)]):
                yield from self._along("intercept", variant)
        for variant in others[:FOLLOWED]:
            yield from self._along("C", variant)
        yield own._replace(is_signed=True)

    def _formulations(self, C: float | None) -> list[Variant]:
        """Those that could give the answer's b, with the fewest changes first."""
        own, problem = self.variants.own._replace(C=C), self.variants.problem
        intercepts: list[Intercept] = ["none"]
        if any(self.sizes_of_b):
            intercepts = [own.intercept, 1.0, "free", "none"]
        if min(self.sizes_of_b) > NOISE:
            intercepts = [kind for kind in intercepts if kind != "none"]
        found = product(
            LOSSES if C else [own.loss],
            dict.fromkeys(intercepts),
            [C],
            [True] if problem.sample_weight is None else [True, False],
            [True] if problem.class_weight is None else [True, False],
        )
        variants = [Variant(*fields) for fields in found]
        return sorted(variants, key=lambda v: sum(a != b for a, b in zip(v, own, strict=True)))

    def _along(self, key: str, start: Variant) -> Iterator[Variant]:
        """Move C or B towards the answer."""

        def at(value: float | None) -> Variant:
            return start._replace(**{key: value})  # type: ignore[arg-type]

        usual = list(self.variants.usual_C) if key == "C" else []
        best = value = getattr(start, key)
        planes: dict[float, Plane] = {}
        while len(planes) < STEPS and value not in planes:
            yield at(value)
            if not (plane := self.tried[at(value)].plane):
                break
            planes[value] = plane
            best = min(planes, key=lambda v: self.distances[at(v)])
            answer = self.reading(planes[best])
            path = {math.log10(v): planes[v] for v in sorted(planes)}
            if (power := _next_power(answer, path, key)) is not None:
                power = min(power, max(path) + 1) if self._is_dear or key != "C" else power
                value = _plainest(power, SLACK * min(abs(power - t) for t in path), usual)
        if any(self.tried[at(v)].separates for v in planes) and key == "C":
            yield at(None)._replace(loss=self.variants.own.loss)
        # Noise may leave the value open, and then a plainer one explains as much.
        far = [v for v in planes if self.distances[at(v)] > HOPELESS]
        far += [10 * max(planes)] if planes and self._is_dear else []
        usual.sort(key=lambda v: abs(math.log(v / best)))
        for plain in *usual, *_rounded(best)[:3]:
            if planes and not any(min(best, plain) <= v <= max(best, plain) for v in far):
                yield at(plain)
                far += [plain] * (self.distances[at(plain)] > HOPELESS)

    @property
    def _is_dear(self) -> bool:
        return max(self.works, default=0) > DEAR

    def _distance(self, solved: Solved) -> float:
        plane = solved.plane
        return Offset.between(self.reading(plane), plane).size if plane else math.inf


def _next_power(answer: Plane, path: dict[float, Plane], key: str) -> float | None:
    """The power of ten to try next, given the optima at those so far, in order; None to stop."""
    offsets, b = {t: Offset.between(answer, plane) for t, plane in path.items()}, abs(answer.low)
    # ‖w‖ rises with C, and |b| with B, so one that is off by more than noise rules out a side.
    excess = {
        t: offsets[t].stretch if key == "C" else (abs(plane.low) - b) / max(1, b)
        for t, plane in path.items()
    }
    low = max((t for t in excess if excess[t] < -NOISE), default=-math.inf)
    high = min((t for t in excess if excess[t] > NOISE), default=math.inf)
    if matched := [t for t in excess if low < t < high]:
        return _secant(offsets, min(matched, key=lambda t: offsets[t].size), excess)
    if math.isfinite(high - low):
        share = excess[low] / (excess[low] - excess[high])
        return low + (high - low) * min(max(share, INSET), 1 - INSET)
    if high == math.inf and len(excess) > 1 and np.ptp(list(excess.values())[-2:]) < TOL:
        return None  # a larger value changes nothing
    edge = low if high == math.inf else high
    step = min(max(len(excess), abs(excess[edge]) / math.log(10)), LONGEST)
    return edge - math.copysign(step, excess[edge])


def _secant(offsets: dict[float, Offset], best: float, excess: dict[float, float]) -> float | None:
    """Where the chord from the best point to a neighbour passes nearest to the answer."""
    powers, here, steps = list(excess), offsets[best].vector, []
    place = powers.index(best)
    for other in powers[:place][-1:] + powers[place + 1 :][:1]:
        chord = offsets[other].vector - here
        if (square := chord @ chord) > TOL**2:
            share = -(here @ chord) / square
            if share > 0 or best in (powers[0], powers[-1]):
                steps.append((np.linalg.norm(here + share * chord), share * (other - best)))
    if len(powers) == 1:
        return best - math.copysign(1, excess[best])
    if not steps:  # a hard margin, which only a smaller C leaves
        return best - LONGEST if place == 0 and excess[best] > 0 else None
    left, step = min(steps)
    is_promising = left < PROMISING * offsets[best].size and left < HOPELESS + abs(step)
    return best + min(max(step, -LONGEST), LONGEST) if is_promising else None


def _plainest(power: float, slack: float, usual: list[float]) -> float:
    """A number within `slack` decades of 10^power: a usual one, or else one with few digits."""
    plain = [*usual, *_rounded(10**power)]
    return next((v for v in plain if abs(math.log10(v) - power) <= slack), plain[-1])


def _rounded(value: float) -> list[float]:
    """To a power of ten, and then to more and more digits."""
    short = (float(f"{value:.{digits}g}") for digits in range(1, MOST_DIGITS + 1))
    return [float(f"1e{round(math.log10(value))}"), *short]
