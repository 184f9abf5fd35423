"""All the code that a verdict on the optimum has to trust. docs/proof.md gives the argument.

A certificate may come from anywhere. Everything here is exact rational arithmetic, except for one
float64 product that only rules rows out, and whose rounding is bounded.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from math import lcm
from typing import Any

import numpy as np
from flint import fmpq
from scipy import sparse
from scipy.linalg import norm  # unlike NumPy's, it neither overflows nor underflows

from marginbench.datasets import Problem
from marginbench.datasets.arrays import Array, Matrix, has_tiny, is_flushing

BLOCK = 2**15  # entries handled at a time, so that temporaries stay in the cache
LARGE_BLOCK = 2**22  # at most, so that they stay small beside the data
TIE = fmpq(1, 10**15)  # sums of weights this near are equal: 0.1 and 0.2 tie with 0.3
UNDERFLOW = 1e-230  # bounds its effect on a score, even under flush-to-zero, as |x| ≤ 1e60
NORMAL = 2.0**-900  # no piece that `product` cuts from an entry this large is subnormal

NIL: Any = fmpq()  # NumPy takes it as a scalar, which its types do not say


class Refused(ValueError):
    """The certificate does not prove what it claims."""


@dataclass(frozen=True)
class Multipliers:
    """α is C_i on the rows `bound`, `values` on the rows `rows`, and 0 on the rest."""

    rows: Array
    values: Array  # of fmpq, like every exact vector
    bound: Array


@dataclass(frozen=True)
class Enclosure:
    w: Array
    stretch: fmpq  # w is the certificate's times this
    norm: fmpq  # ‖w‖, rounded up
    radius: fmpq  # ‖w − w*‖ is at most this
    b: tuple[fmpq, fmpq]  # the ends of the interval of optimal b
    b_radius: fmpq  # bounds the error of each end, and that of x.w on any row
    objective: tuple[fmpq, fmpq]  # a lower and an upper bound
    alpha: Multipliers
    total: fmpq  # Σ α


class Data:
    """A problem with no row of weight 0, and each column's size, which bounds any rounding."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.X, self.y = problem, problem.X, problem.y
        self.n, self.d, self.is_hard = problem.n, problem.d, problem.is_hard
        self.is_squared = problem.is_squared
        self.is_free = problem.intercept == "free"
        self.B = fmpq() if isinstance(problem.intercept, str) else rational(problem.intercept)
        # C_i is the row's own weight times one of these, for y = −1 and y = +1.
        C = rational(problem.C or 1)
        self.C = [C * fmpq(*weight.as_integer_ratio()) for weight in problem.class_weights]
        self.terms = int(np.diff(self.X.indptr).max()) if problem.is_sparse else self.d
        self.extent = np.zeros(self.d)
        if problem.is_sparse:
            np.maximum.at(self.extent, self.X.indices, np.abs(self.X.data))
        else:
            step = max(1, BLOCK // self.d)
            largest = np.zeros((min(step, self.n), self.d))
            for block in (self.X[start : start + step] for start in range(0, self.n, step)):
                np.maximum(largest[: len(block)], np.abs(block), out=largest[: len(block)])
            self.extent = largest.max(axis=0)
        length = norm(self.extent)
        if problem.is_sparse:  # where that is far too much
            length = min(length, np.sqrt((self.X * self.X).sum(axis=1).max() + UNDERFLOW))
        self.length = rational(length * (1 + 2**-16) + NORMAL)  # ≥ every ‖x‖
        if is_flushing() and has_tiny(self.X.data if problem.is_sparse else self.X, NORMAL):
            raise Refused("this process flushes tiny numbers to zero, and the data has some")

    def own_weights(self, rows: Array) -> Array:
        given = self.problem.sample_weight
        return np.ones(len(rows), int) if given is None else exact(given[rows])

    def costs(self, rows: Array) -> Array:
        """C_i, exactly."""
        shared = np.array(self.C, object)[(self.y[rows] > 0).astype(int)]
        return shared if self.problem.sample_weight is None else shared * self.own_weights(rows)

    def rounding(self, w: Array, b: float) -> float:
        """Bounds the error of x.w + b in float64, summed in any order, with w and b rounded.

        That error is under (terms + 4) 2⁻⁵³ (|x|.|w| + |b|), plus underflow. Twice that covers the
        rounding of this formula.
        """
        return (self.terms + 4) * 2.0**-52 * float(self.extent @ np.abs(w) + abs(b)) + UNDERFLOW

    def residuals(self, w: Array, b: fmpq) -> tuple[Array, float]:
        """y − x.w − b for every row, in float64, and a bound on its error."""
        near = w.astype(float)
        noise = self.rounding(near, abs(float(b)) + 1)
        if not noise < 1e290:
            raise OverflowError
        return self.y - (self.X @ near + float(b)), noise

    def exact_residuals(self, rows: Array, w: Array, b: fmpq) -> Array:
        whole, unit = integers(w)
        products = [product(block, whole, unit) for _, block in self._blocks(rows)]
        return np.array([-1 - b, 1 - b])[(self.y[rows] > 0).astype(int)] - np.concatenate(
            [exact([]), *products]
        )

    def combination(self, rows: Array, weights: Array) -> Array:
        """Σ weight x over the rows, exactly. The weights are fmpq or integers."""
        parts = (product(block.T, *integers(weights[span])) for span, block in self._blocks(rows))
        return sum(parts, next(parts, np.full(self.d, fmpq())))

    def at_bound(self, rows: Array) -> tuple[Array, fmpq, fmpq]:
        """Σ α y x, Σ α y and Σ α over these rows, with α = C_i."""
        v, excess, total = np.full(self.d, fmpq()), fmpq(), fmpq()
        for sign, C in zip((-1, 1), self.C, strict=True):
            if len(own := rows[self.y[rows] == sign]):
                weights = self.own_weights(own)
                size = C * weights.sum(keepdims=True).item()
                v += self.combination(own, weights) * (sign * C)
                excess, total = excess + sign * size, total + size
        return v, excess, total

    def signs(self, rows: Array) -> Array:
        return self.y[rows].astype(int)

    def _blocks(self, rows: Array) -> Iterator[tuple[slice, Matrix]]:
        stored = max(1, self.X.size // self.n)
        step = max(1, min(max(1024, BLOCK // stored, 4 * self.d), LARGE_BLOCK // stored))
        for start in range(0, len(rows), step):
            yield slice(start, start + step), self.X[rows[start : start + step]]


def enclose(data: Data, w: Array, b: fmpq, alpha: Multipliers) -> Enclosure:
    """Bound the optimum by the duality gap of any (w, b) and any feasible α.

    Under the squared hinge α is not looked at: it is taken to be 2 C_i ξ_i.
    """
    if len(w) != data.d or (b and not (data.is_free or data.B)):
        raise Refused("its hyperplane does not fit the data's columns, or its intercept")
    alpha = Multipliers(np.zeros(0, int), exact([]), np.zeros(0, int)) if data.is_squared else alpha
    _check_rows(data, alpha)
    rows, slack, weights = unsettled(data, w, b, alpha)
    stretch, gap, loss = fmpq(1), fmpq(), fmpq()
    if data.is_squared:
        xi = slack[inside := slack > 0]
        alpha = Multipliers(rows[inside], 2 * data.costs(rows[inside]) * xi, alpha.bound)
        loss = sum(alpha.values * xi, fmpq()) / 2  # which is Σ α² / (4 C_i) too
    elif data.is_hard:
        # Stretch (w, b) until every constraint holds. Rows that were clear stay clear.
        if (least := 1 - max(slack, default=fmpq())) <= 0:
            raise Refused("the hyperplane does not separate the classes")
        if least < 1:
            stretch, w, b, slack = 1 / least, w / least, b / least, 1 - (1 - slack) / least
        gap = -sum(weights * slack, fmpq())
    else:
        inside = slack > 0
        gap = sum(data.costs(rows[inside]) * slack[inside], fmpq()) - sum(weights * slack)
    v, excess, total = _sums(data, alpha)
    if data.is_free and excess:
        raise Refused("the multipliers of the two classes do not have the same sum")
    # A penalised intercept is the weight b / B of a constant column B.
    gap += (_square(w - v) + ((b / data.B - data.B * excess) ** 2 if data.B else 0)) / 2
    dual, radius = total - loss - (_square(v) + (data.B * excess) ** 2) / 2, root(2 * gap)
    # Under the squared hinge, Σ α y = 0 has shown that b is the best for w.
    ends = _intercepts(data, w, b, rows, slack) if data.is_free and not data.is_squared else (b, b)
    b_radius, objective = radius * (data.length + data.B), (dual, dual + gap)
    return Enclosure(w, stretch, root(_square(w)), radius, ends, b_radius, objective, alpha, total)


def common_point(data: Data, alpha: Multipliers) -> None:
    """Refuse unless α weighs one point of both hulls or, with no intercept, Σ α y x = 0."""
    if not data.is_hard:
        raise Refused("a soft margin always has an optimum")
    _check_rows(data, alpha)
    v, excess, total = _sums(data, alpha)
    if total == 0 or any(v) or (excess and (data.is_free or data.B)):
        raise Refused("the weights do not give a point that is in both hulls")


def unsettled(data: Data, w: Array, b: fmpq, alpha: Multipliers) -> tuple[Array, Array, Array]:
    """The rows that may add to the gap, with their exact 1 − y f(x) and their α."""
    e, noise = data.residuals(w, b)
    e *= data.y
    doubtful = e >= -noise  # a row with α = 0 adds nothing if it is surely outside the margin,
    doubtful[alpha.bound] = e[alpha.bound] <= noise  # nor one with α = C_i that is surely inside
    doubtful[alpha.rows] = True
    rows, bound = np.flatnonzero(doubtful), alpha.bound[doubtful[alpha.bound]]
    weights = np.full(len(rows), fmpq())
    weights[np.searchsorted(rows, bound)] = data.costs(bound)
    weights[np.searchsorted(rows, alpha.rows)] = alpha.values
    return rows, data.exact_residuals(rows, w, b) * data.signs(rows), weights


def _check_rows(data: Data, alpha: Multipliers) -> None:
    named = np.concatenate([alpha.rows, alpha.bound])
    if not ((named >= 0) & (named < data.n)).all() or np.bincount(named, minlength=1).max() > 1:
        raise Refused("a row is named twice, or is not in the data")
    if len(alpha.values) != len(alpha.rows) or (data.is_hard and len(alpha.bound)):
        raise Refused("the multipliers do not match their rows")
    if (alpha.values < 0).any() or not (
        data.is_hard or all(alpha.values <= data.costs(alpha.rows))
    ):
        raise Refused("a multiplier is outside [0, C]")


def _sums(data: Data, alpha: Multipliers) -> tuple[Array, fmpq, fmpq]:
    """Σ α y x, Σ α y and Σ α."""
    beta, (v, excess, total) = alpha.values * data.signs(alpha.rows), data.at_bound(alpha.bound)
    return v + data.combination(alpha.rows, beta), sum(beta, excess), sum(alpha.values, total)


def _intercepts(data: Data, w: Array, b: fmpq, rows: Array, slack: Array) -> tuple[fmpq, fmpq]:
    """The ends of the b that minimise the hinge loss for w. Some rows' slacks are known already.

    Each end is a weighted quantile of the kinks y − x.w, and so moves no more than they do.
    """
    t, noise = data.residuals(w, b)
    order, own = np.argsort(t), integers(data.own_weights(np.arange(data.n)))[0]
    known = np.zeros(data.n, bool)
    kinks = np.empty(data.n, object)
    known[rows], kinks[rows] = True, slack * data.signs(rows)
    ends = []
    for side in -1, 1:
        # The true kinks are within `noise` of these, so a row further than twice that keeps its
        # side.
        guess = t[order[_quantile(data, order, own, side)]]
        first, last = np.searchsorted(t[order], [guess - 3 * noise, guess + 3 * noise], "right")
        new = (near := order[first:last])[~known[near]]
        known[new], kinks[new] = True, data.exact_residuals(new, w, b)
        ranked = sorted(near[np.argsort(kinks[near].astype(float))], key=kinks.__getitem__)
        true_order = np.concatenate([order[:first], ranked, order[last:]])
        ends.append(b + kinks[true_order[_quantile(data, true_order, own, side)]])
    return ends[0], ends[1]


def _quantile(data: Data, order: Array, own: Array, side: int) -> int:
    """The first kink past which the slope N − P is ≥ −TIE (N + P), or for side 1 > TIE (N + P)."""
    minus, plus = (np.cumsum(own[order] * (data.y[order] == sign)) for sign in (-1, 1))

    def is_past(k: int) -> bool:
        N, P = data.C[0] * int(minus[k]), data.C[1] * int(plus[-1] - plus[k])
        return N - P > TIE * (N + P) if side > 0 else N - P >= -TIE * (N + P)

    return bisect_left(range(data.n), True, key=is_past)


def _square(v: Array) -> fmpq:
    return sum(v * v, fmpq())


def integers(z: Array) -> tuple[Array, fmpq]:
    """A vector of fmpq or integers, as integers and their unit."""
    if z.dtype != object:
        return z, fmpq(1)
    below = [int(q.q) for q in z]
    common = lcm(*set(below))
    return np.array(
        [int(q.p) * (common // d) for q, d in zip(z, below, strict=True)], object
    ), fmpq(1, common)


def product(A: Matrix, z: Array, unit: fmpq) -> Array:
    """A @ z × unit exactly, for a float64 matrix and a vector of integers."""
    total, place = whole_product(A, z)
    return total * (fmpq(2) ** place * unit)


def whole_product(A: Matrix, z: Array) -> tuple[Array, int]:
    """A @ z as integers, and the power of 2 that is their unit.

    Both are cut into integers so short that every partial sum of their products is under 2⁵³.
    Then float64 multiplies them with no rounding, in whatever order it likes.
    """
    room, size = 52 - len(z).bit_length(), int(abs(z).max()).bit_length()
    width = max(1, min(size, room // 2))
    depth = room - width if size <= width else width  # if alike, many products share their unit
    shifts = range(0, max(1, size), width)
    signs: Array = np.sign(z)
    sizes: Array = z * signs
    limbs = np.array([signs * ((sizes >> s) & (2**width - 1)) for s in shifts]).astype(float).T

    is_sparse = sparse.issparse(A)
    piece = A.copy() if is_sparse else np.empty_like(A)
    rest, top = (A.data.copy(), piece.data) if is_sparse else (A.copy("K"), piece)
    sums: dict[int, Array] = {}  # by unit; each takes one term from a piece, so int64 holds it
    while largest := max(rest.max(initial=0), -rest.min(initial=0)):
        finer = int(np.frexp(largest)[1]) - depth
        finer = max(finer + (min(sums, default=finer) - finer) % depth, -1074)
        magic = np.ldexp(1.5, finer + 52)  # adding it rounds to a multiple of 2^finer
        np.subtract(np.add(rest, magic, out=top), magic, out=top)
        rest -= top
        for s, digits in zip(shifts, np.ldexp(piece @ limbs, -finer).T, strict=True):
            sums[finer + s] = sums.get(finer + s, 0) + digits.astype(np.int64)
    total, place = np.zeros(A.shape[0], object), max(sums, default=0)
    for finer in sorted(sums, reverse=True):
        total, place = (total << place - finer) + sums[finer].astype(object), finer
    return total, place


def rational(x: float) -> fmpq:
    return fmpq(*float(x).as_integer_ratio())


_rationals = np.frompyfunc(rational, 1, 1)


def exact(values: Array | list[float]) -> Array:
    return _rationals(np.asarray(values, float))


def root(q: fmpq) -> fmpq:
    """An upper bound on √q, within a factor 1 + 2⁻⁶⁰."""
    k = fmpq(2) ** (64 - (q.p.bit_length() - q.q.bit_length()) // 2)
    return ((q * k * k).floor().isqrt() + 1) / k if q else q
