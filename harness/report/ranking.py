"""Solvers in order: first by how many problems they verified, then by their mean time.

The mean is the shifted geometric one, exp(mean(log(t + shift))) − shift, with every unverified
problem charged the time limit. A problem with replicates counts as the share of them that were
verified, and its time is their median, after the same charge. So a failure can only lower the
count and raise the mean.
"""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from math import exp, log
from statistics import fmean, median, quantiles

SHIFT = 1e-3  # seconds; below it, differences are mostly the overhead of a call
NOISE = 0.05  # no time is taken to be known better than this, however its repeats agree

Replicates = list[list[float]]  # the timed repeats of each, which are none unless it is verified


@dataclass
class Standing:
    solver: str
    verified: Fraction
    mean: float  # seconds
    low: float  # the same mean of each time's lower quartile ...
    high: float  # ... and of its upper one
    rank: int | None = None  # None: it verified nothing
    tied: bool = False


def rank(samples: dict[str, list[Replicates]], penalty: float) -> list[Standing]:
    """`samples[solver][problem]` holds the times of that entry."""
    standings = [_standing(solver, times, penalty) for solver, times in samples.items()]
    standings.sort(key=lambda s: (-s.verified, s.mean))
    leader = None
    for place, s in enumerate(standings, 1):
        # A tie is with the first of its group, so that small steps cannot chain into a large one.
        if leader and s.verified == leader.verified and s.low <= leader.high:
            s.rank, s.tied, leader.tied = leader.rank, True, True
        elif s.verified:
            s.rank, leader = place, s
    return standings


def quartiles(samples: list[float]) -> list[float]:
    return quantiles(samples, method="inclusive") if len(samples) > 1 else samples * 3


def _standing(solver: str, samples: list[Replicates], penalty: float) -> Standing:
    def band(repeats: list[float]) -> tuple[float, ...]:
        if not repeats:
            return penalty, penalty, penalty
        low, middle, high = quartiles(repeats)
        return middle, min(low, middle * (1 - NOISE)), max(high, middle * (1 + NOISE))

    def folded(replicates: Replicates) -> tuple[float, ...]:
        return tuple(map(median, zip(*map(band, replicates), strict=True)))

    mean, low, high = (
        exp(fmean(log(t + SHIFT) for t in times)) - SHIFT
        for times in zip(*map(folded, samples), strict=True)
    )
    shares = Counter((sum(map(bool, replicates)), len(replicates)) for replicates in samples)
    verified = sum((n * Fraction(*share) for share, n in shares.items()), Fraction())
    return Standing(solver, verified, mean, low, high)
