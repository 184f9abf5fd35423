"""A problem's proved outcome: what a certificate shows, rounded to float64."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from flint import fmpq

from marginbench.datasets import Problem
from marginbench.datasets.arrays import Array

from ..proof import verify
from ..proof.certificate import Certificate
from ..proof.reduced import Reduced
from ..proof.verify import NIL, Enclosure, Multipliers, Refused, rational
from ..verdicts import Outcome
from .measure import Reference
from .objective import held_out_accuracy

TIGHT = fmpq(1, 10**13)  # the relative width that an enclosure may have
FLUSHED = "this process flushes tiny numbers to zero, and the optimal w is tiny"
EXCUSED = 10  # times the floor: an accuracy that float64 cannot be asked for


class Loose(Refused):
    """The certificate is sound, but does not fix the optimum to all its digits."""

    def __init__(self, optimum: "Optimum") -> None:
        super().__init__("its duality gap is too large to fix the optimum")
        self.optimum = optimum


@dataclass(frozen=True, eq=False)
class Optimum:
    """The numbers are None unless the outcome is optimal."""

    outcome: Outcome
    problem: Problem = field(repr=False)
    certificate: Certificate = field(repr=False)
    support: Array = field(repr=False)  # rows with α > 0, or the rows that conflict
    weights: Array = field(repr=False)  # their α, or their weights in the hulls' common point
    w: Array | None = None
    b: float | None = None  # the middle of the interval
    b_interval: tuple[float, float] | None = None
    margin: float | None = None  # None too when w = 0
    objective: float | None = None
    is_loose: bool = False  # then the numbers are only as good as `reference.enclosure` says
    reference: Reference | None = field(default=None, repr=False)

    @cached_property
    def floor(self) -> float:
        """The error of `w` and `b` themselves, which is due to their rounding."""
        if not self.reference or self.w is None or self.b is None or self.is_loose:
            return 0.0
        return self.reference.measure(self.w, self.b).error

    @cached_property
    def on_margin(self) -> Array:
        """The rows with y f(x) = 1 at every optimum. Unlike the support, they are unique."""
        if not self.reference or not self.b_interval or self.b_interval[0] < self.b_interval[1]:
            return np.zeros(0, int)
        reduced, true, b = self.reference.reduced, self.reference.enclosure, self.reference.b
        e, noise = reduced.data.residuals(true.w, b)
        rows = np.flatnonzero(np.abs(e) <= noise + 3 * float(true.b_radius))
        is_on = abs(reduced.data.exact_residuals(rows, true.w, b)) <= NIL + 3 * true.b_radius
        return reduced.rows[rows[is_on]]

    @property
    def test_accuracy(self) -> float | None:
        return None if self.is_loose else held_out_accuracy(self.problem, self.w, self.b)

    def beyond_float64(self, accuracy: float) -> bool:
        return accuracy < EXCUSED * self.floor


def prove(problem: Problem, certificate: Certificate, reduced: Reduced | None = None) -> Optimum:
    """What a certificate proves. Raises `Refused` unless that is the outcome, tightly."""
    if (certificate.alpha is None) != problem.is_one_class:
        raise Refused(
            f"the data has {'one class' if problem.is_one_class else 'a hyperplane to find'}"
        )
    if certificate.alpha is None:
        return Optimum(Outcome.ONE_CLASS, problem, certificate, np.zeros(0, int), np.zeros(0))
    reduced = reduced or Reduced(problem)
    proof = reduced.lowered(certificate)
    assert proof.alpha
    if proof.w is not None:
        enclosure = verify.enclose(reduced.data, proof.w, proof.b, proof.alpha)
        return _optimal(reduced, certificate, enclosure)
    verify.common_point(reduced.data, proof.alpha)
    # Each hull's weights sum to 1. With no intercept there is one hull, that of the y x.
    share = (1 if problem.intercept == "none" else 2) / sum(proof.alpha.values)
    weights = Multipliers(proof.alpha.rows, proof.alpha.values * share, proof.alpha.bound)
    return Optimum(Outcome.NON_SEPARABLE, problem, certificate, *_support(reduced, weights))


def _optimal(reduced: Reduced, certificate: Certificate, enclosure: Enclosure) -> Optimum:
    norm, radius, (lower, upper) = enclosure.norm, enclosure.radius, enclosure.objective
    reference, is_zero = Reference(reduced, enclosure), norm <= radius  # as far as it can tell
    if reference.is_flushed:
        raise Refused(FLUSHED)
    if is_zero:  # it must then be small beside the data, and not by a small unit or a small C
        size = rational(reference.R) * enclosure.total or fmpq(1)
    is_tight = (
        radius <= TIGHT * (size if is_zero else norm)
        and enclosure.stretch - 1 <= TIGHT
        and enclosure.b_radius <= TIGHT
        and upper - lower <= TIGHT * lower
    )
    low, high = enclosure.b
    if high - low <= 2 * enclosure.b_radius:
        low = high = (low + high) / 2
    # What the proof cannot tell from 0 is shown as 0.
    w, is_small = reference.w.copy(), np.abs(reference.w) <= float(radius)
    if math.hypot(*w[is_small]) <= 2 * float(radius):  # the radius is for all of them at once
        w[is_small] = 0.0
    b, *ends = (0.0 if abs(q) <= enclosure.b_radius else float(q) for q in (reference.b, low, high))
    optimum = Optimum(
        *(Outcome.OPTIMAL, reduced.problem, certificate, *_support(reduced, enclosure.alpha)),
        w=reduced.widened(w if is_tight else reference.w),
        b=b if is_tight else float(reference.b),
        b_interval=(ends[0], ends[1]),
        margin=None if is_zero else float(2 / norm),
        objective=float(lower),
        is_loose=not is_tight,
        reference=reference,
    )
    if not is_tight:
        raise Loose(optimum)
    return optimum


def _support(reduced: Reduced, alpha: Multipliers) -> tuple[Array, Array]:
    weights = np.zeros(reduced.data.n)
    weights[alpha.rows], weights[alpha.bound] = (
        alpha.values,
        reduced.data.problem.costs[alpha.bound],
    )
    rows = np.flatnonzero(weights)
    return reduced.rows[rows], weights[rows]
