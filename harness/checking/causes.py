"""The mistakes that a diagnosis knows, each with its words and its price.

A price is the log of the odds against a mistake, which its evidence has to pay.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array
from marginbench.solvers import scope

from .exploration import MOST_DIGITS
from .optimum import Optimum
from .planes import NOISE, Plane
from .variants import TOL, Solved, Variant, Variants

LIKELY, PLAUSIBLE, RARE = 1.0, 2.0, 3.0
FURTHER = 1.5  # for each mistake after the first, since one can be fitted to another's noise
DIGIT = math.log(10)  # the price of each digit of a C or B
SHOWN = 1e-3  # what a cause leaves over is mentioned from this up

SIGNS = (
    (1, 1, "", 0.0),
    (-1, -1, "the sign is flipped (the larger label is +1)", LIKELY),
    (1, -1, "b has the wrong sign", PLAUSIBLE),
    (-1, 1, "w has the wrong sign", RARE),
)
LATE, EARLY = (f"w is shifted by a column: each entry is one place {s}" for s in ("late", "early"))


class Guess(NamedTuple):
    """Half of a cause: a reading of the answer, or a model, the hyperplane that it may be."""

    plane: Plane
    words: str
    mistakes: dict[str, float]  # each kind that it assumes, with its price
    fitted: int = 0  # numbers in it that were chosen to fit
    # A solver that stops early has too small a w or b, as under a smaller C or B. So with this much
    # left over, the cause may be that instead.
    doubted_from: float = math.inf


def readings(optimum: Optimum, variants: Variants, w: Array, b: float) -> Iterator[Guess]:
    """The answer under each layout and pair of signs. First comes the answer as it stands."""
    assert optimum.w is not None
    true, d = optimum.w, optimum.problem.d
    for of_w, of_b, sign, of_sign in SIGNS:
        v, layouts = of_w * w, []
        if len(w) >= d:
            fits = len(w) == d or optimum.problem.is_sparse
            layouts.append((v, b, "" if fits else "w's last entry is one too many", 0.0, 0))
        if len(w) > d:
            for rest, inner, place in (v[:-1], w[-1], "last"), (v[1:], w[0], "first"):
                if inner and (not b or math.isclose(b, inner, rel_tol=NOISE)):
                    layouts.append((rest, inner, f"b seems to be w's {place} entry", LIKELY, 0))
            layouts.append((np.roll(v, -1), b, LATE, LIKELY, 0))
        elif len(w) < d:  # an entry that is lost is taken from the optimum
            layouts.append((np.r_[v, true[-1]], b, "w seems to lack its last entry", 0.0, 1))
            layouts.append((np.r_[true[0], v], b, EARLY, 0.0, 1))
        elif d > 1:
            layouts.append((np.r_[v[1:], true[-1]], b, LATE, PLAUSIBLE, 1))
            layouts.append((np.r_[true[0], v[:-1]], b, EARLY, PLAUSIBLE, 1))
        for entries, intercept, layout, of_layout, fitted in layouts:
            plane = variants.answer(entries, of_b * intercept)
            mistakes = {k: v for k, v in ((layout, of_layout), (sign, of_sign)) if k}
            yield Guess(plane, joined(*mistakes), mistakes, fitted)


def slips(variants: Variants, answer: Plane) -> Iterator[Guess]:
    """The models that take no solve: the optimum itself, or with one thing done to it."""
    truth, b = variants.truth.plane, answer.low
    assert truth
    yield Guess(truth, "", {})
    found, true = apart(b, truth.nearest_b(b), 6)
    any_b = truth._replace(low=-math.inf, high=math.inf)
    yield Guess(any_b, f"w is right, but b is {found} and should be {true}", {"b": LIKELY}, 1)
    if truth.length > variants.shortest and 0 < (k := answer.length / truth.length) < math.inf:
        factor, _ = apart(k, 1, 3)
        scaled = Plane(truth.direction, answer.length, k * truth.low, k * truth.high)
        words = f"the hyperplane is right, but its boundaries are at ±{factor}, not ±1"
        yield Guess(scaled, words, {"scale": LIKELY}, 1)
        words = f"b is right, but w is {factor} times what it should be"
        yield Guess(truth._replace(length=answer.length), words, {"length": RARE}, 1)
    words = "y is applied twice: w is Σ α x, not Σ α y x"
    with_true_b = variants.unsigned._replace(low=truth.low, high=truth.high)
    yield Guess(with_true_b, words, {"y twice": LIKELY})
    yield Guess(variants.unsigned, words, {"y twice": LIKELY}, 1)


def other_problem(variants: Variants, variant: Variant, solved: Solved, has_b: bool) -> Guess:
    """The model for a variant's optimum. `has_b` says that the answer's b is not exactly 0."""
    assert solved.plane
    if variant.is_signed:
        words = "y is applied twice: it is the optimum for the rows y x"
        return Guess(solved.plane, words, {"y twice": RARE})
    own, C, kind = variants.own, variant.C, variant.intercept
    if C and C != own.C and variant.loss == "hinge" and solved.hard_C < C * (1 - TOL):
        C = None  # no multiplier is at its bound
    having, prices, doubted_from = [], {}, math.inf
    if C and variant.loss != (own.loss if own.C else "hinge"):
        having.append(scope.LOSS_NAMES[variant.loss])
        prices["loss"] = LIKELY
    if kind != own.intercept:
        having.append(scope.describe(kind))
        if isinstance(kind, str):
            prices[kind] = LIKELY + RARE * (has_b and kind == "none")
        else:
            prices["B"] = LIKELY + (kind != 1) * _price(kind)
            doubted_from = 0.0 if kind < 1 else math.inf
    for name, is_kept in ("sample", variant.has_sample_weight), ("class", variant.has_class_weight):
        if not is_kept:
            having.append(f"the {name} weights ignored")
            prices[name] = LIKELY
    parts = [f"with {' and '.join(having)}"] if having else []
    if C and C != own.C:
        usual = variants.usual_C.get(C)
        parts.append(f"for C = {C:.{MOST_DIGITS}g}" + (f" ({usual})" if usual else ""))
        prices["C"] = RARE if usual else _price(C)
        doubted_from = min(doubted_from, SHOWN) if C < (own.C or math.inf) else doubted_from
    elif own.C and not C:
        same = f" (or any C from {solved.hard_C:.2g} up)" if own.loss == "hinge" else ""
        parts.append(f"for a hard margin{same}")
        prices["C"] = PLAUSIBLE
    words = f"it is the optimum {', '.join(parts)}" if parts else ""
    return Guess(solved.plane, words, prices, 0, doubted_from)


def price(mistakes: dict[str, float]) -> float:
    return sum(mistakes.values()) + FURTHER * max(0, len(mistakes) - 1)


def joined(*words: str) -> str:
    return ", and ".join(filter(None, words))


def apart(a: float, b: float, digits: int) -> tuple[str, str]:
    """Both, with at least these digits, and enough to show two of their difference."""
    if 0 < (gap := abs(a - b)) < (size := max(abs(a), abs(b))):
        places = math.floor(math.log10(size)) - math.floor(math.log10(gap))
        digits = min(17, max(digits, places + 2))
    return f"{a + 0.0:.{digits}g}", f"{b + 0.0:.{digits}g}"


def _price(value: float) -> float:
    """A power of ten is cheapest."""
    digits = f"{value:.{MOST_DIGITS}e}".partition("e")[0].replace(".", "").rstrip("0")
    return RARE + (0.5 if digits == "1" else DIGIT * len(digits))
