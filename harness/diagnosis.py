"""Why an answer is off, in a sentence. These are hints for people: no verdict rests on them."""

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from marginbench.datasets.problem import Array, InputError, Problem
from marginbench.solvers import Answer, get

if TYPE_CHECKING:
    from .checker import Result

MAX_ENTRIES = 2_000_000  # past this, causes that take further solves are not looked for


def explain(result: "Result") -> str:
    measure, optimum = result.measure, result.optimum
    assert measure is not None
    digits = min(12, 3 + max(0, -math.floor(math.log10(max(measure.error, 1e-16)))))
    found, true = (f"{m:.{digits}g}" if m else "infinite" for m in (result.margin, optimum.margin))
    sentence = (
        f"The error is {measure.error:.2g}: the margin is {found} against a true {true}, and the"
        f" worst row, {measure.row + 1}, scores {measure.score + measure.drift:.{digits}g}"
        f" instead of {measure.score:.{digits}g}"
    )
    if measure.error > max(1e-9, 10 * optimum.floor) and (cause := _cause(result)):
        sentence += f"; {cause}"
    return sentence + "."


def _cause(result: "Result") -> str | None:
    """A usual mistake, if allowing for it removes nearly all of the error."""
    problem, optimum, measure, w, b = (
        result.problem, result.optimum, result.measure, result.w, result.b,
    )  # fmt: skip
    assert measure and optimum.reference and w is not None and optimum.w is not None
    assert b is not None
    small = min(0.01, measure.error / 30)
    if optimum.margin and not w.any():
        return "w is zero"
    if optimum.margin and (k := w @ optimum.w * (optimum.margin / 2) ** 2):
        if np.isfinite([*(w / k), b / k]).all() and (
            optimum.reference.measure(problem, w / k, b / k).error <= small
        ):
            flipped = "the sign is flipped (the larger label is +1)"
            scaled = f"the hyperplane is right, but its boundaries are at ±{abs(k):.6g}, not ±1"
            return scaled if k > 0 else flipped if abs(k + 1) < 0.01 else f"{flipped} and {scaled}"
    mended = optimum.b - float(np.mean(problem.X @ (w - optimum.w)))
    if optimum.reference.measure(problem, w, mended).error <= small:
        return f"w is right, but b is {b:.10g} and should be {optimum.b:.10g}"
    if problem.X.size > MAX_ENTRIES or measure.error < 1e-4:
        return None
    try:
        if _distance(problem, w, b, _penalised(problem)) <= small:
            return "it is the optimum with a penalised intercept, ½‖w‖² + ½b²"
        return _other_C(problem, w, b, small)
    except InputError:  # the search for C left the range that a problem may have
        return None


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
        return get("exact")(problem.with_C(C), 1e-6)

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
