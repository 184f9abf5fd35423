"""Which calls count as a rung's time.

A time is what a first call on the problem takes, in a process that was warmed on other data. A new
process for each would cost more than a small solve, and read high. So repeats in one process stand
in for first calls, but only while they agree with one: a solver that keeps anything from a call is
faster on the next, and is then timed on first calls alone.
"""

import math
from statistics import median

from ..isolation.calls import BRIEF, WARMING
from .history import Attempt, Step

AGREEMENT = 1.05  # how much faster than a first call the repeats may be,
COLD = 150e-6  # after these seconds for its cold caches and branches,
COLDEST = 600e-6  # or up to these, by as much as a burst gains after its second call,
MOST = 3  # but never by more than this factor


def burst(step: Step) -> int:
    """How many calls to make in a turn, of which the last is the sample."""
    seconds = max(min(attempt.seconds for attempt in step.answered), 1e-9)
    return 1 if seconds > BRIEF else 1 + min(WARMING.calls, math.ceil(WARMING.seconds / seconds))


def samples(step: Step, count: int, first_calls: bool) -> list[Attempt] | None:
    """`count` calls that can be trusted, once there are that many."""
    repeats, firsts = repeats_of(step), [a for a in step.repeats if a.result and a.is_first]
    if len(repeats) < count and not first_calls:
        return None
    if repeats and agree(repeats, [step.opening, *firsts]):
        return repeats
    return firsts[-count:] if len(firsts) >= count else None


def so_far(step: Step) -> list[Attempt]:
    """The calls that can be trusted, where no more can be made."""
    repeats, firsts = repeats_of(step), [a for a in step.answered if a.is_first]
    return repeats if repeats and agree(repeats, firsts) else firsts


def repeats_of(step: Step) -> list[Attempt]:
    return [a for a in step.repeats if a.result and a.is_sample and not a.is_first]


def agree(repeats: list[Attempt], firsts: list[Attempt]) -> bool:
    keys = "seconds", "paging", "gain"
    seconds, paging, gain = (median(getattr(a, key) for a in repeats) for key in keys)
    cold = min(COLD + max(gain, 0), COLDEST)
    return any(least_repeat(a.seconds, a.work + paging - cold) <= seconds for a in firsts)


def least_repeat(seconds: float, warm: float) -> float:
    """The fastest that repeats may be to agree with a first call, which if warm would take less."""
    return max(warm, seconds / MOST) / AGREEMENT
