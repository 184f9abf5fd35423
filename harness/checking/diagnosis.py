"""Why an answer is off, in a sentence. These are hints for people: no verdict rests on them."""

import math
from contextlib import suppress

import numpy as np
from scipy import sparse

from marginbench.datasets.arrays import Array
from marginbench.datasets.errors import InputError
from marginbench.datasets.problem import Problem
from marginbench.solvers import Answer, get

from .measure import Measure, Reference
from .optimum import Optimum

MAX_ENTRIES = 2_000_000  # past this, causes that take further solves are not looked for


def explain(problem: Problem, optimum: Optimum, w: Array, b: float, measure: Measure) -> str:
    margin = 2 / math.hypot(*w) if w.any() else None
    digits = min(12, 3 + max(0, -math.floor(math.log10(max(measure.error, 1e-16)))))
    found, true = (f"{m:.{digits}g}" if m else "infinite" for m in (margin, optimum.margin))
    sentence = (
        f"The error is {measure.error:.2g}: the margin is {found} against a true {true}, and the"
        f" worst row, {measure.row + 1}, scores {measure.score + measure.drift:.{digits}g}"
        f" instead of {measure.score:.{digits}g}"
    )
    if optimum.reference and measure.error > max(1e-9, 10 * optimum.floor):
        with np.errstate(all="ignore"), suppress(ArithmeticError, InputError):  # on absurd answers
            if cause := _cause(problem, optimum.reference, w, b, measure.error):
                sentence += f"; {cause}"
    return sentence + "."


def _cause(problem: Problem, reference: Reference, w: Array, b: float, error: float) -> str | None:
    """A usual mistake, if allowing for it removes nearly all of the error."""
    small, true_w, true_b = min(0.01, error / 30), reference.w, float(reference.b)

    def fits(w: Array, b: float) -> bool:
        return bool(np.isfinite([*w, b]).all()) and reference.measure(problem, w, b).error <= small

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
    if _distance(problem, w, b, _penalised(problem)) <= small:
        return "it is the optimum with a penalised intercept, ½‖w‖² + ½b²"
    return _other_C(problem, w, b, small)


def _penalised(problem: Problem) -> Answer:
    """Adding each row's mirror image forces b = 0, so that a column of ones plays its part."""
    stack = sparse if problem.is_sparse else np
    X = stack.hstack([problem.X, np.ones((problem.n, 1))])
    mirrored = Problem(
        stack.vstack([X, -X]), [*problem.y, *-problem.y], problem.C and problem.C / 2
    )
    z = get("exact")(mirrored).w
    return Answer.non_separable() if z is None else Answer(z[:-1], z[-1])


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
