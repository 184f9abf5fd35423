"""A problem's proved outcome."""

from dataclasses import dataclass, field

import numpy as np
from flint import fmpq

from marginbench.datasets.arrays import Array
from marginbench.datasets.problem import Problem

from ..proof import verify
from ..proof.certificate import Certificate
from ..proof.verify import Data, Enclosure, Refused
from ..verdicts import Outcome, Unchecked
from .measure import Reference

TIGHT = fmpq(1, 10**13)  # the relative width that an enclosure may have


@dataclass(frozen=True, eq=False)
class Optimum:
    """What was proved, rounded to float64. The numbers are None unless the outcome is optimal."""

    outcome: Outcome
    certificate: Certificate = field(repr=False)
    support: Array = field(repr=False)  # rows with α > 0, or the rows that conflict
    weights: Array = field(repr=False)  # their α, or their weights in the hulls' common point
    w: Array | None = None
    b: float | None = None  # the middle of the interval
    b_interval: tuple[float, float] | None = None
    margin: float | None = None  # None too when w = 0
    objective: float | None = None
    floor: float = 0.0  # the error of `w` and `b` themselves, which is due to their rounding
    reference: Reference | None = field(default=None, repr=False)

    def beyond_float64(self, accuracy: float) -> bool:
        return accuracy < 10 * self.floor


def certify(problem: Problem) -> Optimum:
    """Find and prove the problem's outcome. Raises `Unchecked` if no proof is found."""
    # Imported here, so that verifying a stored certificate involves no solver.
    from marginbench.solvers.numerics.strategy import optimise

    from ..proof.hints import TOL
    from ..proof.search import certificates

    if problem.is_one_class:
        return prove(problem, Certificate())
    data, why = Data(problem), "the search broke down"
    with np.errstate(all="ignore"):
        _, beta, ray = optimise(problem, TOL)
        for certificate in certificates(data, beta, ray):
            try:
                return prove(problem, certificate, data)
            except Refused as refusal:
                why = str(refusal)
    raise Unchecked(f"the problem could not be certified: {why}")


def prove(problem: Problem, certificate: Certificate, data: Data | None = None) -> Optimum:
    """What a certificate proves. Raises `Refused` unless that is the outcome, tightly."""
    alpha = certificate.alpha
    if (alpha is None) != problem.is_one_class:
        raise Refused(f"the data has {'one class' if problem.is_one_class else 'two classes'}")
    if alpha is None:
        return Optimum(Outcome.ONE_CLASS, certificate, np.zeros(0, int), np.zeros(0))
    data = data or Data(problem)
    try:
        if certificate.w is None:
            verify.common_point(data, alpha)
            return Optimum(Outcome.NON_SEPARABLE, certificate, *_support(problem, alpha))
        enclosure = verify.enclose(data, certificate.w, certificate.b, alpha)
        return _optimal(problem, data, certificate, enclosure, _support(problem, alpha))
    except OverflowError:
        raise Refused("its numbers overflow float64") from None


def _optimal(
    problem: Problem,
    data: Data,
    certificate: Certificate,
    enclosure: Enclosure,
    support: tuple[Array, Array],
) -> Optimum:
    norm, (lower, upper) = enclosure.norm, enclosure.objective
    is_zero = norm <= enclosure.radius  # as far as the proof can tell
    if not (
        (is_zero or enclosure.radius <= TIGHT * norm)
        and enclosure.b_radius <= TIGHT
        and upper - lower <= TIGHT * lower
    ):
        raise Refused("its duality gap is too large to fix the optimum")
    low, high = enclosure.b
    if high - low <= 2 * enclosure.b_radius:
        low = high = (low + high) / 2
    w = np.array([_shown(q, enclosure.radius) for q in enclosure.w])
    b, *ends = (_shown(q, enclosure.b_radius) for q in ((low + high) / 2, low, high))
    reference = Reference(data, enclosure)
    return Optimum(
        Outcome.OPTIMAL,
        certificate,
        *support,
        w=w,
        b=b,
        b_interval=(ends[0], ends[1]),
        margin=None if is_zero else float(2 / norm),
        objective=float(lower),
        floor=reference.measure(problem, w, b).error,
        reference=reference,
    )


def _shown(q: fmpq, radius: fmpq) -> float:
    """What the proof cannot tell from 0 is shown as 0."""
    return 0.0 if abs(q) <= radius else float(q)


def _support(problem: Problem, alpha: verify.Multipliers) -> tuple[Array, Array]:
    weights = np.zeros(problem.n)
    weights[alpha.rows], weights[alpha.bound] = alpha.values, problem.C or 0
    rows = np.flatnonzero(weights)
    return rows, weights[rows]
