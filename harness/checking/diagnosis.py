"""Why an answer is off, in a sentence. These are hints for people: no verdict rests on them."""

import math
from contextlib import suppress

import numpy as np

from marginbench.datasets.arrays import Array
from marginbench.datasets.errors import InputError
from marginbench.datasets.problem import Problem
from marginbench.solvers import Answer, get

from .measure import Measure
from .optimum import Optimum

MAX_ENTRIES = 2_000_000  # past this, causes that take further solves are not looked for


def describe(optimum: Optimum, margin: float | None, measure: Measure, with_scores: bool) -> str:
    digits = min(12, 3 + max(0, -math.floor(math.log10(max(measure.error, 1e-16)))))
    found, true = (f"{m:.{digits}g}" if m else "infinite" for m in (margin, optimum.margin))
    worst = f"is off by {abs(measure.drift):.2g}"
    if with_scores:
        worst = f"scores {measure.score + measure.drift:.{digits}g}"
        worst += f" instead of {measure.score:.{digits}g}"
    return (
        f"The error is {measure.error:.2g}: the margin is {found} against a true {true}, and the"
        f" worst row, {measure.row + 1}, {worst}"
    )


def cause(optimum: Optimum, w: Array, b: float, error: float) -> str | None:
    if (
        len(w) == optimum.problem.d
        and not optimum.is_loose
        and error > max(1e-9, 10 * optimum.floor)
    ):
        with np.errstate(all="ignore"), suppress(ArithmeticError, InputError):  # on absurd answers
            return _cause(optimum, w, b, error)
    return None


def misshapen(optimum: Optimum, w: Array, b: float) -> str | None:
    return None


def _cause(optimum: Optimum, w: Array, b: float, error: float) -> str | None:
    """A usual mistake, if allowing for it removes nearly all of the error."""
    problem, reference = optimum.problem, optimum.reference
    assert reference
    small, true_w, true_b = (
        min(0.01, error / 30),
        reference.reduced.widened(reference.w),
        float(reference.b),
    )

    def fits(w: Array, b: float) -> bool:
        return bool(np.isfinite([*w, b]).all()) and reference.measure(w, b).error <= small

    if not reference.is_zero:
        if not w.any():
            return "w is zero"
        if (k := w @ true_w / (true_w @ true_w)) and fits(w / k, b / k):
            flipped = "the sign is flipped (the larger label is +1)"
            scaled = f"the hyperplane is right, but its boundaries are at ±{abs(k):.6g}, not ±1"
            return scaled if k > 0 else flipped if abs(k + 1) < 0.01 else f"{flipped} and {scaled}"
    if fits(w, true_b - float(np.mean(problem.X @ (w - true_w)))):
        digits = 6 if abs(b - true_b) > 1e-4 * abs(b) else 16
        return f"w is right, but b is {b:.{digits}g} and should be {true_b:.{digits}g}"
    if problem.X.size > MAX_ENTRIES or error < 1e-4:
        return None
    if _distance(problem, w, b, get("exact")(problem.replace(intercept=1))) <= small:
        return "it is the optimum with a penalised intercept, ½‖w‖² + ½b²"
    return _other_C(problem, w, b, small)


def _other_C(problem: Problem, w: Array, b: float, small: float) -> str | None:
    """‖w*‖ rises with C, so one search finds the only C that can fit."""
    from scipy.optimize import brentq

    def at(C: float | None) -> Answer:
        return get("exact")(problem.replace(C=C), 1e-6)

    def excess(power: float) -> float:
        return float(np.linalg.norm(at(10**power).w) - np.linalg.norm(w))

    if problem.C and _distance(problem, w, b, at(None)) <= small:
        return "it is the optimum for a hard margin"
    # At an optimum ‖w‖² ≤ Σ α ≤ n C, and each violating row has α = C.
    if not (square := float(w @ w)):
        return None
    low, high = math.log10(square / problem.n), math.log10(square) + 3
    if not excess(low) <= 0 <= excess(high):
        return None
    C = 10 ** brentq(excess, low, high, xtol=1e-4, maxiter=25, disp=False)
    for short in 10.0 ** round(math.log10(C)), *(float(f"{C:.{k}g}") for k in (1, 2, 4)):
        if _distance(problem, w, b, at(short)) <= small:
            return f"it is the optimum for C = {short:g}"
    return None


def _distance(problem: Problem, w: Array, b: float, other: Answer) -> float:
    """Roughly the error of (w, b), were `other` the optimum. Any b passes that costs no more."""
    if not other.separable or not other.w.any():
        return math.inf
    hinge, least = (
        np.maximum(0, 1 - problem.y * (problem.X @ other.w + c)).sum() for c in (b, other.b)
    )
    b_error = 0.0 if hinge <= least * (1 + 1e-9) else abs(b - other.b) / max(1, abs(other.b))
    return max(float(np.linalg.norm(w - other.w) / np.linalg.norm(other.w)), b_error)
