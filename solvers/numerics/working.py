"""The rows that the augmented Lagrangian works on, and the scans that choose them."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from marginbench.datasets.arrays import Array

from .jit import compiled, internal, leaf
from .program import Program, at, violation
from .rows import add_row, dot, is_dense

Y, UPPER, STIFFNESS, CENTRE, ALPHA, E, IN_BAND, HELD, DE, CHANGE = range(LINES := 10)


class Working(NamedTuple):
    """`table` has a column for each row, and these lines:

    Y, UPPER, ALPHA   its label, bound and multiplier
    STIFFNESS         its share of σ, in proportion to its C_i
    CENTRE            its multiplier at the end of the last stage
    E, DE             1 − y f(x), and its change in Newton's step
    IN_BAND, HELD     1 if α is strictly inside its bounds; 1 if the row is in the Hessian
    CHANGE            scratch
    """

    rows: Array
    table: Array
    places: Array  # scratch

    @classmethod
    def on(cls, rows: Array) -> "Working":
        return cls(rows, np.empty((LINES, len(rows))), np.empty(len(rows), np.uint32))


@leaf
def changing(W: Working, live: int) -> int:
    """List the places whose CHANGE is not 0, with no branch to mispredict. Returns how many."""
    count, change = np.uint64(0), W.table[CHANGE]
    for p in range(live):
        W.places[count] = p
        count += np.uint64(change[p] != 0)
    return np.int64(count)  # type: ignore[return-value]


@compiled
def fill(W: Working, P: Program, slack: Array, beta: Array, centring: float) -> None:
    """The centres are `centring` times the bound or, if that is negative, the multipliers."""
    T = W.table
    for p, i in enumerate(W.rows):
        upper, diag = at(P.upper, i), at(P.diag, i)
        T[Y, p], T[UPPER, p], T[ALPHA, p] = P.y[i], upper, beta[i] * P.y[i]
        T[STIFFNESS, p] = (
            upper / P.heaviest if upper < np.inf else 1 / (diag * P.heaviest) if diag else 1.0
        )
        T[CENTRE, p] = (
            0.0 if diag else T[ALPHA, p] if centring < 0 else centring * upper if centring else 0.0
        )
        T[E, p] = slack[i]
        T[IN_BAND, p], T[HELD, p] = centring < 0 < T[ALPHA, p] < upper, 0.0


@compiled
def empty_into(W: Working, beta: Array) -> None:
    for p in range(len(W.rows)):
        beta[W.rows[p]] = W.table[ALPHA, p] * W.table[Y, p]


@compiled
def magnitudes(w: Array, beta: Array, scale: Array) -> tuple[float, float, float, float]:
    """What rounding is relative to: ‖w‖, a typical row's Σ |x w|, Σ |β|, and that row's length."""
    length = terms = mass = row = 0.0
    for j in range(len(scale)):
        length, row = length + w[j] * w[j], row + scale[j] * scale[j]
        terms += abs(w[j]) * scale[j]
    for i in range(len(beta)):
        mass += abs(beta[i])
    return np.sqrt(length), terms, mass, np.sqrt(row)


@compiled
def settle(
    start: int,
    stop: int,
    stride: int,
    P: Program,
    z: Array,
    near: float,
    beta: Array,
    chosen: Array,
    slack: Array,
) -> Array:
    """Put each row at the bound that z suggests, and choose those for which that is in doubt.

    Returns Σ β (x, lift).
    """
    total, b, excess = np.zeros(len(z)), z[-1] * P.lift, 0.0
    for i in range(start, stop, stride):
        e, upper = 1 - P.y[i] * (dot(P.X, i, z) + b), at(P.upper, i)
        is_bounded, slack[i] = upper < np.inf, e
        chosen[i] = (e > -near) & ((e < near) | (not is_bounded))
        if is_bounded:  # adding 0 costs less than a branch that no one can predict
            beta[i] = own = upper * P.y[i] * (e > 0)
            add_row(own, P.X, i, total)
            excess += own
        else:
            beta[i] = 0.0
    total[-1] = excess * P.lift
    return total


@compiled
def recruit(
    start: int,
    stop: int,
    P: Program,
    z: Array,
    allowed: float,
    near: float,
    beta: Array,
    chosen: Array,
    slack: Array,
) -> tuple[int, float]:
    """Choose the rows that are near to violating optimality, as well as those already chosen.

    Returns how many violate it by more than is allowed, and those violations' sum. Every row's
    1 − y f(x) goes to `slack`, unless that is empty.
    """
    count, total, b = 0, 0.0, z[-1] * P.lift
    for i in range(max(start, 0), stop):  # known not to be negative, i needs no wrapping round
        e = P.y[i] - b - dot(P.X, i, z)
        wrong = violation(e - at(P.diag, i) * beta[i], beta[i], P.y[i], at(P.upper, i))
        if len(slack):
            slack[i] = e * P.y[i]
        if wrong > -near:
            chosen[i] = True
            count, total = count + (wrong > allowed), total + (wrong if wrong > allowed else 0.0)
    return count, total


@compiled
def precise_pull(P: Program, z: Array, beta: Array) -> Array:
    """Σ β (x, lift) less the penalised part of z, as if in twice the precision."""
    X, high, low = P.X, np.zeros(len(z)), np.zeros(len(z))
    for j in range(len(z) - P.is_free):
        high[j] = -z[j]
    for i in range(X.n):
        if beta[i] != 0:
            _add_product(beta[i], P.lift, high, low, X.d)
            if is_dense(X):
                row = X.values[i * X.d : (i + 1) * X.d]
                for j in range(X.d):
                    _add_product(beta[i], row[j], high, low, j)
            else:
                for k in range(X.starts[i], X.starts[i + 1]):
                    _add_product(beta[i], X.values[k], high, low, np.int64(X.columns[k]))
    for j in range(len(z)):
        high[j] += low[j]
    return high


@partial(internal, fastmath=False, _nrt=False, forceinline=True)
def _add_product(a: float, x: float, high: Array, low: Array, j: Any) -> None:
    """(high + low)[j] += a x, keeping both rounding errors (Ogita, Rump and Oishi, 2005)."""
    product = a * x
    total = high[j] + product
    part = total - high[j]
    low[j] += _fma(a, x, -product) + ((high[j] - (total - part)) + (product - part))
    high[j] = total


def _fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), lambda context, builder, signature, arguments: builder.fma(*arguments)


_fma: Any = intrinsic(_fused)
