"""The augmented Lagrangian method, with semismooth Newton steps (Li, Sun and Toh, 2018).

With e = 1 − y f(x) and multipliers a from the last stage, a stage minimises the smooth function
whose gradient is w − Σ α y x, for

    α = clip(a + σ e, 0, upper).

Rows with α strictly inside form the band, and only they enter the Hessian. Then a ← α, and σ rises
if the stage gained little. It ends at the exact optimum for a finite σ, however many rows tie on
the margin. The squared hinge is the case a = 0 and σ = 1 / diag, which it reaches in stages too.

The linear algebra is a `space`'s: see `spaces.py`.
"""

from typing import Any, NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array

from .jit import compiled, loop
from .rows import add, copy, inner
from .spaces import advance, direction, measure, shift
from .working import ALPHA, CENTRE, DE, HELD, IN_BAND, STIFFNESS, UPPER, E, Working, Y

CONVERGED, ROUGH, STRAYED, STALLED = range(4)
MAX_STAGES, MAX_STEPS, MAX_TOTAL = 80, 60, 1000  # steps in a stage, and in all
MAX_SEARCH = 40  # evaluations in a line search,
SEARCHED = 0.01  # which ends once the step changes by less than this share
LOOSE = 0.3  # a stage ends when at most this share of the band changed in a step
LONG = 0.7  # that was at least this much of Newton's
GAIN = 30.0  # σ stays while a stage lowers the violation by this factor
STABLE = 0.05  # the share of the band that may change in a stage, for σ to leap
LEAP, GROWTH, CAUTIOUS, CREEP = 30.0, 2.5, 1.7, 1.2  # of σ after a stage:
QUICK, SLOW = 3, 8  # the last three after so many steps, at most so many, and more
LABOURED, RETREAT = 30, 5.0  # after more steps than this, σ has leapt too far, and falls so much
WIDE_GROWTH = 4.0  # and this too, while the band is wide
FALL = 0.5  # what does not fall to this share has stopped falling
WIDEST = 1.5  # upper / σ; rows do not reach the bound in a wider band, so a stays 0 till then
MET = 1e-3  # of tol: the violation allowed, as w may be that much more sensitive
DRIFT = 1e-11  # a violation under this that no longer falls is rounding
HOPELESS = 4  # stages in a row that gain nothing although σ leaps, under a hard margin
CLEARANCE = 2.0  # rows rest beyond this many times the last stage's largest change in e


class Goal(NamedTuple):
    tol: float  # of w, relative to its size
    noise: float  # in e
    rough: float  # it stops, as ROUGH, at this violation
    thin: int  # or at a band of fewer rows
    top: float  # the σ of the squared hinge, or 0
    leash: float  # it stops, as STRAYED, before its steps have moved a typical row this far
    awake: int  # rows that are not worth resting


@compiled
def iterate(
    space: Any, W: Working, sigma: float, keeps_band: bool, goal: Goal
) -> tuple[int, float, int]:
    """Improve the space's hyperplane and the rows' α in place. Returns a status, σ and the steps.

    Rows that are far from the band rest: they are looked at again when the others have moved by
    that distance, when the work since would pay for it, and at the end.
    """
    T, m = W.table, len(W.rows)
    live, clearance, work, total, widest = m, np.inf, 0, 0, _largest(T[UPPER], m)
    last, last_size, idle, leash = np.inf, np.inf, 0, goal.leash
    for _ in range(MAX_STAGES):
        if total > MAX_TOTAL:
            break
        # After a ← α the band's rows are bound for e = 0, so the first step keeps them in it.
        changed, band = _evaluate(space, W, live, sigma, keeps_band)
        steps, moved, length, size, spread, largest = 0, 0.0, 0.0, np.inf, 1.0, np.inf
        while steps < MAX_STEPS:
            slope, curvature, size, spread = direction(space, W, live, sigma)
            if not np.isfinite(slope + curvature):
                return STALLED, sigma, total
            measure(space, W, 0 * live, live, False)
            length, largest = _line_search(T, live, sigma, slope, curvature), _largest(T[DE], live)
            if length * largest > clearance:
                measure(space, W, live, m, True)
                live, clearance, work = m, np.inf, 0
                length, largest = _line_search(T, m, sigma, slope, curvature), _largest(T[DE], m)
            leash -= length * np.sqrt(inner(T[DE, :live], T[DE]) / live)
            if leash < 0:
                return STRAYED, sigma, total
            advance(space, length)
            add(length, T[DE, :live], T[E])
            changed, band = _evaluate(space, W, live, sigma, False)
            steps, total, work = steps + 1, total + 1, work + live
            moved, clearance = moved + length * largest, clearance - length * largest
            if changed <= LOOSE * band and (length > LONG or size <= goal.tol):
                break

        violation = _violation(T, live, sigma)
        allowed = max(goal.noise, MET * goal.tol * min(1.0, spread))
        is_met = (
            sigma == goal.top
            if goal.top
            else violation <= allowed or FALL * last < violation < DRIFT
        )
        is_done = is_met and size <= goal.tol and largest <= max(goal.tol, goal.noise)
        if live < m and (is_done or work > m):
            measure(space, W, live, m, True)
            is_done &= _violation_at_rest(T, live, m) <= allowed
            live, clearance, work = m, np.inf, 0
        if is_done:
            return CONVERGED, sigma, total
        if goal.rough and (
            sigma == goal.top if goal.top else violation <= goal.rough or band < goal.thin
        ):
            return ROUGH, sigma, total

        is_wide = goal.top > 0 or WIDEST * sigma * (1 + DRIFT) < widest < np.inf
        is_stable = steps == 1 and changed <= (STABLE * band if is_wide or widest == np.inf else 0)
        growth = (
            LEAP
            if is_stable
            else GROWTH
            if steps <= QUICK
            else CAUTIOUS
            if steps <= SLOW
            else CREEP
        )
        keeps_band = not is_wide
        if steps > LABOURED and widest < np.inf and not is_wide:
            growth = 1 / RETREAT
        if is_wide:
            sigma = min(sigma * growth * WIDE_GROWTH, goal.top or widest / WIDEST)
        else:
            copy(1.0, T[ALPHA], T[CENTRE])
            idle = idle + 1 if is_stable and violation > FALL * last else 0
            if widest == np.inf and idle == HOPELESS:
                break
            if violation > allowed:
                sigma *= 1.0 if violation < last / GAIN < np.inf else growth
            elif size > max(goal.tol, FALL * last_size):  # rounding in σ Σ a aᵀ hides the penalty
                sigma /= LEAP
            last, last_size = violation, size
        if live > goal.awake and (keeps_band or goal.top):
            distance = CLEARANCE * moved + (0 if goal.top else violation)
            if distance < clearance:
                live, clearance = _rest(W, live, distance, goal.awake), distance
    return STALLED, sigma, total


@loop
def _largest(values: Array, count: int) -> float:
    largest = 0.0
    for p in range(count):
        largest = max(largest, abs(values[p]))
    return largest


@loop
def _violation(T: Array, live: int, sigma: float) -> float:
    """Of optimality, in units of e: how far the multipliers moved in this stage."""
    largest = 0.0
    for p in range(live):
        largest = max(largest, abs(T[ALPHA, p] - T[CENTRE, p]) / T[STIFFNESS, p])
    return largest / sigma


@loop
def _violation_at_rest(T: Array, live: int, m: int) -> float:
    largest = 0.0
    for p in range(live, m):
        largest = max(largest, -T[E, p] if T[ALPHA, p] else T[E, p])
    return largest


@loop
def _evaluate(space: Any, W: Working, live: int, sigma: float, keeps_band: bool) -> tuple[int, int]:
    """Bring α and the band up to date. Returns how many rows changed zone, and the band's size."""
    T, changed, band = W.table, 0, 0
    for p in range(live):
        free = T[CENTRE, p] + sigma * T[STIFFNESS, p] * T[E, p]
        was_inside, alpha = T[IN_BAND, p] > 0, min(max(free, 0.0), T[UPPER, p])
        is_inside = 0 < free < T[UPPER, p]
        if keeps_band:
            is_inside, alpha = was_inside, free if was_inside else T[ALPHA, p]
        band += is_inside
        if alpha != T[ALPHA, p] or is_inside != was_inside:
            shift(space, W.rows[p], (alpha - T[ALPHA, p]) * T[Y, p])
            changed += not (is_inside and was_inside)
            T[ALPHA, p], T[IN_BAND, p] = alpha, is_inside
    return changed, band


@loop
def _line_search(T: Array, live: int, sigma: float, slope: float, curvature: float) -> float:
    """Newton's method, kept in a bracket, on the piecewise linear derivative."""
    a, alpha, e, de, upper, stiffness = T[CENTRE], T[ALPHA], T[E], T[DE], T[UPPER], T[STIFFNESS]
    low, high, t = 0.0, np.inf, 1.0
    for _ in range(MAX_SEARCH):
        first, second = slope + t * curvature, curvature
        for p in range(live):
            free = a[p] + sigma * stiffness[p] * (e[p] + t * de[p])
            clipped = min(max(free, 0.0), upper[p])
            first += (clipped - alpha[p]) * de[p]
            second += sigma * stiffness[p] * de[p] ** 2 if clipped == free else 0.0
        if first == 0:
            break
        low, high = (t, high) if first < 0 else (low, t)
        guess = t - first / second
        if abs(guess - t) <= SEARCHED * t:
            t = guess
            break
        t = guess if low < guess < high else min(2 * t, low + (high - low) / 3)
    return t


@loop
def _rest(W: Working, live: int, distance: float, least: int) -> int:
    """Move rows that lie this far from the band to the end. Returns how many are left."""
    T, p = W.table, 0
    while p < live and live > least:
        if T[IN_BAND, p] or T[HELD, p] or (-T[E, p] if T[ALPHA, p] else T[E, p]) > -distance:
            p += 1
        else:
            live -= 1
            W.rows[live], W.rows[p] = W.rows[p], W.rows[live]
            for line in range(HELD + 1):
                T[line, live], T[line, p] = T[line, p], T[line, live]
    return live
