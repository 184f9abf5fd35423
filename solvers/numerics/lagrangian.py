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

from .jit import compiled, leaf, loop
from .rows import add, copy, inner
from .spaces import advance, direction, measure, shift
from .working import (
    ALPHA,
    CENTRE,
    CHANGE,
    DE,
    HELD,
    IN_BAND,
    STIFFNESS,
    UPPER,
    E,
    Working,
    Y,
    changing,
)

CONVERGED, ROUGH, STRAYED, STALLED = range(4)
MAX_STAGES, MAX_STEPS, MAX_TOTAL = 80, 60, 1000  # steps in a stage, and in all
MAX_SEARCH = 40  # evaluations in a line search,
SEARCHED = 0.03  # which ends once the step changes by less than this share,
NARROWING = 3  # and after so many goes over only the rows with a kink in its bracket
# A stage ends at a step that was LONG, as a share of Newton's, and in which few rows changed zone:
# a LOOSE share of those that the band can spare, a TIGHT share of the others, and the ODD few.
LONG, LOOSE, TIGHT, ODD = 0.7, 0.3, 0.03, 3

GAIN = 30.0  # σ stays while a stage lowers the violation by this factor
LEAP, STABLE = 30.0, 0.05  # it leaps after a stage in which at most this share of the band changed,
STRIDE = 0.3  # but not so far that the next would move an α by this share of the largest
QUICK, SLOW = 3, 8  # otherwise, after at most so many steps or more,
GROWTH, CAUTIOUS, CREEP = 2.5, 1.7, 1.2  # it grows by these factors
LABOURED, RETREAT = 20, 10.0  # a stage that takes more steps is tried again with σ so much lower
WIDEST = 1.5  # upper / σ; rows do not reach the bound in a wider band, so a stays 0 till then,
WIDE_GROWTH = 4.0  # and σ grows so much faster,
AMPLE, FEW = 3.0, 2  # unless the bound is this far off, with so few rows in the band for each rank

FALL = 0.5  # what does not fall to this share has stopped falling
MET = 1e-3  # of tol: the violation allowed, as w may be that much more sensitive
DRIFT = 1e-11  # a violation under this that no longer falls is rounding
HOPELESS = 4  # stages in a row that gain nothing although σ leaps, under a hard margin
THIN = 3  # rows in the band for each rank, at which a sample has told what it can

AWAKE = 100  # rows, and two for each rank, that cost less to follow than to set aside
CLEARANCE = 1.5  # rows rest beyond this many times the last stage's largest change in e,
OUTLYING = 4.0  # not counting changes of over so many times the usual


class Goal(NamedTuple):
    tol: float  # of w, relative to its size
    noise: float  # in e
    rough: float  # it stops, as ROUGH, at this violation or at a thin band
    top: float  # the σ of the squared hinge, or 0
    leash: float  # it stops, as STRAYED, once its steps have moved a typical row this far
    rank: int  # the most rows that can be independent


@compiled
def iterate(
    space: Any, W: Working, sigma: float, keeps_band: bool, goal: Goal
) -> tuple[int, float, int]:
    """Improve the space's hyperplane and the rows' α in place. Returns a status, σ and the steps.

    Rows that are far from the band rest: they are looked at again when the others have moved by
    that distance, when the work since would pay for it, and at the end.
    """
    T, m, awake = W.table, len(W.rows), AWAKE + 2 * goal.rank
    live, clearance, work, total, widest = m, np.inf, 0, 0, _largest(T[UPPER], m)
    last, last_size, idle, leash = np.inf, np.inf, 0, goal.leash
    is_wide, heaviest = widest < np.inf and not keeps_band, _largest(T[ALPHA], m)
    for _ in range(MAX_STAGES):
        if total > MAX_TOTAL:
            break
        # After a ← α the band's rows are bound for e = 0, so the first step keeps them in it.
        changed, band = _evaluate(space, W, live, sigma, keeps_band)
        steps, moved, size, spread, largest = 0, 0.0, np.inf, 1.0, np.inf
        is_ended, is_bounded = False, keeps_band and AMPLE * heaviest >= widest
        while not is_ended and steps < (LABOURED if is_bounded else MAX_STEPS):
            slope, curvature, size, spread = direction(space, W, live, sigma)
            if not np.isfinite(slope + curvature):
                return STALLED, sigma, total
            measure(space, W, 0 * live, live, False)
            length, usual, largest = _line_search(W, live, sigma, slope, curvature)
            if length * min(largest, OUTLYING * usual) > clearance:
                measure(space, W, live, m, True)
                live, clearance, work = m, np.inf, 0
                length, usual, largest = _line_search(W, m, sigma, slope, curvature)
            has_strayed = length * usual > leash
            length = leash / usual if has_strayed else length
            advance(space, length)
            add(length, T[DE, :live], T[E])
            changed, band = _evaluate(space, W, live, sigma, np.bool_(False))  # type: ignore[arg-type]
            steps, total, work = steps + 1, total + 1, work + live
            if has_strayed:
                return STRAYED, sigma, total
            reach = length * min(largest, OUTLYING * usual)
            moved, clearance, leash = moved + reach, clearance - reach, leash - length * usual
            needed = min(band, goal.rank) * is_bounded
            is_quiet = changed <= LOOSE * (band - needed) + TIGHT * needed + ODD * is_bounded
            is_ended = is_quiet and (length > LONG or size <= goal.tol)
        if is_bounded and not is_ended:
            sigma, keeps_band = sigma / RETREAT, False
            continue

        violation = _violation(T, live, sigma)
        allowed = max(goal.noise, MET * goal.tol * min(1.0, spread))
        is_met = (
            sigma == goal.top and not keeps_band  # a kept band leaves out the rows that are new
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
            sigma == goal.top if goal.top else violation <= goal.rough or band < THIN * goal.rank
        ):
            return ROUGH, sigma, total

        heaviest = _largest(T[ALPHA], live)
        is_ample = band < FEW * goal.rank and AMPLE * heaviest < widest
        if is_ample or WIDEST * sigma * (1 + DRIFT) >= widest:
            is_wide = False
        keeps_band = not (is_wide or goal.top)
        is_bounded = keeps_band and AMPLE * heaviest >= widest
        is_stable = steps == 1 and changed <= (0 if is_bounded else STABLE * band)
        growth = GROWTH if steps <= QUICK else CAUTIOUS if steps <= SLOW else CREEP
        if is_stable:
            room = STRIDE * heaviest / (sigma * violation) if is_bounded and violation else LEAP
            growth = max(growth, min(LEAP, room))
        if keeps_band:
            copy(1.0, T[ALPHA], T[CENTRE])
            idle = idle + 1 if is_stable and violation > FALL * last else 0
            if widest == np.inf and idle == HOPELESS:
                break
            if violation > allowed:
                sigma *= 1.0 if violation < last / GAIN < np.inf else growth
            elif size > max(goal.tol, FALL * last_size):  # rounding in σ Σ a aᵀ hides the penalty
                sigma /= LEAP
            last, last_size = violation, size
        else:
            sigma = min(sigma * growth * WIDE_GROWTH, goal.top or widest / WIDEST)
        distance = CLEARANCE * moved + (0 if goal.top else violation)
        if live > awake and not is_wide and distance < clearance:
            live, clearance = _rest(W, live, distance, awake), distance
    return STALLED, sigma, total


@loop
def _largest(values: Array, count: int) -> float:
    """In size. Such floats sort as their bits do, and a maximum of integers vectorises."""
    largest = 0
    for p in range(count):
        largest = max(largest, int(np.float64(abs(values[p])).view(np.int64)))
    return np.int64(largest).view(np.float64)


@loop
def _violation(T: Array, live: int, sigma: float) -> float:
    """Of optimality, in units of e: how far the multipliers moved in this stage."""
    alpha, a, stiffness, moved = T[ALPHA], T[CENTRE], T[STIFFNESS], T[CHANGE]
    for p in range(live):
        moved[p] = (alpha[p] - a[p]) / stiffness[p]
    return _largest(moved, live) / sigma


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
    a, alpha, e, in_band, upper = T[CENTRE], T[ALPHA], T[E], T[IN_BAND], T[UPPER]
    y, stiffness, change = T[Y], T[STIFFNESS], T[CHANGE]
    for p in range(live):
        free, old, was_inside = a[p] + sigma * stiffness[p] * e[p], alpha[p], in_band[p] > 0
        is_inside, new = (free > 0) & (free < upper[p]), min(max(free, 0.0), upper[p])
        if keeps_band:
            is_inside, new = was_inside, free if was_inside else old
        band += is_inside
        changed += (is_inside != was_inside) | ((new != old) & ~is_inside)
        alpha[p], in_band[p], change[p] = new, is_inside, (new - old) * y[p]
    for p in W.places[: changing(W, live)]:
        shift(space, W.rows[p], change[p])
    return changed, band


@loop
def _line_search(
    W: Working, live: int, sigma: float, slope: float, curvature: float
) -> tuple[float, float, float]:
    """Newton's method, kept in a bracket, on the piecewise linear derivative.

    Returns the step's length, and the usual and the largest change in e at a length of 1.
    """
    T, low, high, t, kinked = W.table, 0.0, np.inf, 1.0, -1
    for count in range(MAX_SEARCH):
        if kinked < 0 and count >= NARROWING and high < np.inf:
            for p in range(live):
                (left, rate), (right, other) = _terms(T, p, sigma, low), _terms(T, p, sigma, high)
                is_straight = (rate == other) & ((rate > 0) | (left == right))
                slope += left - low * rate if is_straight else 0.0
                curvature += rate if is_straight else 0.0
                T[CHANGE, p] = not is_straight
            kinked = changing(W, live)
        first, second = slope + t * curvature, curvature
        for p in range(live if kinked < 0 else 0):
            value, rate = _terms(T, p, sigma, t)
            first, second = first + value, second + rate
        for k in range(kinked):
            value, rate = _terms(T, np.int64(W.places[k]), sigma, t)  # type: ignore[arg-type]
            first, second = first + value, second + rate
        if first == 0:
            break
        low, high = (t, high) if first < 0 else (low, t)
        guess = t - first / second
        if abs(guess - t) <= SEARCHED * t:
            t = guess
            break
        t = guess if low < guess < high else min(2 * t, low + (high - low) / 3)
    return t, np.sqrt(inner(T[DE, :live], T[DE]) / live), _largest(T[DE], live)


@leaf
def _terms(T: Array, p: int, sigma: float, t: float) -> tuple[float, float]:
    """A row's part in the first and second derivatives, at a step of length t."""
    stiffness, de = sigma * T[STIFFNESS, p], T[DE, p]
    free = T[CENTRE, p] + stiffness * (T[E, p] + t * de)
    clipped = min(max(free, 0.0), T[UPPER, p])
    return (clipped - T[ALPHA, p]) * de, stiffness * de * de if clipped == free else 0.0


@loop
def _rest(W: Working, live: int, distance: float, least: int) -> int:
    """Move rows that lie this far from the band to the end. Returns how many are left."""
    T, count = W.table, 0
    for p in range(live):
        gap = T[E, p] if T[ALPHA, p] else -T[E, p]
        is_awake = (T[IN_BAND, p] + T[HELD, p] > 0) | (not gap >= distance)
        T[CHANGE, p], count = is_awake, count + is_awake
    count, p = max(count, least), 0
    for q in W.places[: changing(W, live)]:
        if q >= count:
            while T[CHANGE, p]:
                p += 1
            W.rows[q], W.rows[p] = W.rows[p], W.rows[q]
            for line in range(HELD + 1):
                T[line, q], T[line, p] = T[line, p], T[line, q]
            p += 1
    return count
