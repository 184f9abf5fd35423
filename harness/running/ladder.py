"""Which rung of the ladder of tolerances to try next, and which to time.

`tol` means something different in each library, so only the checker says which rungs pass. The
search takes it that a tighter rung is as a rule more accurate and slower. It skips ahead by the
trends of both, and then looks back for the cheapest rung that passes.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from .history import Step

NEAR = 5  # to miss an accuracy by less than this factor may be chance
MAX_MISSES = 3  # rungs whose repeats missed by chance, after which it is no longer believed
MAX_SKIP = 4  # rungs in one stride
FLAT = 0.05  # decades of error for each rung, under which there is no trend
GROWTH = 3.0  # of the time from one rung to the next, until that has been seen
ROOM = 1.25  # how far a predicted time may be off
SAME_COST = 1.1  # times within this factor are not worth a call to tell apart


def missed(steps: Sequence[Step], accuracy: float) -> list[Step]:
    return [step for step in steps if step.miss(accuracy)]


def is_discredited(steps: Sequence[Step], accuracy: float) -> bool:
    """Whether its repeats have missed by too much, or too often, for chance."""
    misses = [miss for step in steps if (miss := step.miss(accuracy))]
    return len(misses) >= MAX_MISSES or any(miss.error >= NEAR * accuracy for miss in misses)


def passing(steps: Sequence[Step], accuracy: float) -> list[Step]:
    """The rungs that have always passed, and are tighter than any that missed on a repeat."""
    if is_discredited(steps, accuracy):
        return []
    loosest = min((step.tol for step in missed(steps, accuracy)), default=math.inf)
    return [step for step in steps if step.tol < loosest and step.opening.meets(accuracy)]


def chosen(steps: Sequence[Step], accuracy: float) -> Step | None:
    """The rung to time: the loosest that passes, unless a tighter one is clearly cheaper."""
    found = passing(steps, accuracy)
    least = min((step.opening.work for step in found), default=0)
    return next((step for step in found if step.opening.work <= ROOM * least), None)


def next_tol(
    steps: Sequence[Step], tols: Sequence[float], accuracy: float, timeout: float, is_spent: bool
) -> float | None:
    """The rung to try for this accuracy, if any. Both lists run from loose to tight."""
    if is_discredited(steps, accuracy):
        return None
    found = passing(steps, accuracy)[:1]
    top = next((step for step in steps if step in found or step.is_barrier), None)
    below = [step for step in steps if not top or step.tol > top.tol]
    low, high = (below[-1].tol if below else math.inf), (top.tol if top else 0)
    gap = [tol for tol in tols if high < tol < low]
    middle = gap[len(gap) // 2] if gap else None
    if not gap:
        return None if found or is_spent else _overlooked(steps, tols, accuracy, high)
    if not steps:
        return gap[0]
    if found:
        is_as_cheap = bool(below) and found[0].opening.work < SAME_COST * below[-1].opening.work
        return None if is_spent or (is_as_cheap and below[-1].opening.result) else middle
    if is_spent and not top:
        return gap[-1]
    answered = [step for step in below if step.opening.result]
    if not answered or answered[-1] is not below[-1] or below[-1].miss(accuracy):
        return gap[0]  # an exception or a miss shows no trend
    needed, affordable = _strides(answered, accuracy, timeout)
    if top and top.opening.failure and affordable < 1 and len(answered) > 1:
        return None  # a tighter rung has overrun, and so would the very next
    stride = max(1, min(needed, affordable, len(gap) // 2 + 1 if top else len(gap)))
    return gap[stride - 1]


def _strides(answered: list[Step], accuracy: float, timeout: float) -> tuple[int, int]:
    """How many rungs on the accuracy should be met, and how many on a call should still fit."""
    last, slope, growth = answered[-1].opening, 1.0, GROWTH
    if len(answered) > 1:
        before, rungs = answered[-2].opening, math.log10(answered[-2].tol / answered[-1].tol)
        slope = (_decades(before.error) - _decades(last.error)) / rungs
        growth = max((last.work / before.work) ** (1 / rungs), SAME_COST)
    distance = _decades(last.error) - _decades(accuracy)
    needed = MAX_SKIP if slope < FLAT else min(MAX_SKIP, round(distance / slope))
    fitting = math.log(timeout / last.seconds, growth)
    affordable = math.floor(fitting - math.log(ROOM, growth))
    return needed, max(affordable, fitting + math.log(ROOM, growth) >= 1)


def _overlooked(
    steps: Sequence[Step], tols: Sequence[float], accuracy: float, barrier: float
) -> float | None:
    """A skipped rung beside one that came near: at its floor, an error may dip on any rung."""
    floor = min((step.tol for step in missed(steps, accuracy)), default=math.inf)
    for loose, tight in pairwise(steps):
        errors = loose.opening.error, tight.opening.error
        if min(errors) < NEAR * accuracy and errors[0] != errors[1]:
            for tol in tols:
                if max(tight.tol, barrier) < tol < min(loose.tol, floor):
                    return tol
    return None


def _decades(error: float) -> float:
    return math.log10(min(max(error, 1e-300), 1e300))
