"""Solvers in order: first by how many problems they verified, then by their mean time.

The mean is the shifted geometric one, exp(mean(log(t + shift))) − shift, with every unverified
problem charged the time limit. So a failure can only lower the count and raise the mean.
"""

from dataclasses import dataclass
from math import exp, log
from statistics import fmean, quantiles

SHIFT = 1e-3  # seconds; below it, differences are mostly the overhead of a call
NOISE = 0.05  # no time is taken to be known better than this, however its repeats agree


@dataclass
class Standing:
    solver: str
    verified: int
    mean: float  # seconds
    low: float  # the same mean of each time's lower quartile ...
    high: float  # ... and of its upper one
    rank: int | None = None  # None: it verified nothing
    tied: bool = False


def rank(samples: dict[str, list[list[float]]], penalty: float) -> list[Standing]:
    """`samples[solver][problem]` holds the timed repeats, and is empty unless verified."""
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


def _standing(solver: str, samples: list[list[float]], penalty: float) -> Standing:
    def band(repeats: list[float]) -> tuple[float, float, float]:
        if not repeats:
            return penalty, penalty, penalty
        low, middle, high = quartiles(repeats)
        return middle, min(low, middle * (1 - NOISE)), max(high, middle * (1 + NOISE))

    mean, low, high = (
        exp(fmean(log(t + SHIFT) for t in times)) - SHIFT
        for times in zip(*map(band, samples), strict=True)
    )
    return Standing(solver, sum(map(bool, samples)), mean, low, high)
