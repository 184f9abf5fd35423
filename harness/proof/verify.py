"""All the code that a verdict on the optimum has to trust. docs/proof.md gives the argument.

A certificate may come from anywhere. Everything here is exact rational arithmetic, except for one
float64 product that only rules rows out, and whose rounding is bounded.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import lcm

import numpy as np
from flint import fmpq
from scipy import sparse

from marginbench.datasets.arrays import Array, Matrix
from marginbench.datasets.problem import Problem

BLOCK = 2**15  # entries handled at a time, so that temporaries stay in the cache


class Refused(ValueError):
    """The certificate does not prove what it claims."""


@dataclass(frozen=True)
class Multipliers:
    """α is C on the rows `bound`, `values` on the rows `rows`, and 0 on the rest."""

    rows: Array
    values: Array  # of fmpq, like every exact vector
    bound: Array


@dataclass(frozen=True)
class Enclosure:
    w: Array
    norm: fmpq  # ‖w‖, rounded up
    radius: fmpq  # ‖w − w*‖ is at most this
    b: tuple[fmpq, fmpq]  # the ends of the interval of optimal b
    b_radius: fmpq  # bounds the error of each end, and that of x.w on any row
    objective: tuple[fmpq, fmpq]  # a lower and an upper bound


class Data:
    """A problem's rows, with the size of each column, which bounds the rounding of a product."""

    def __init__(self, problem: Problem) -> None:
        self.X, self.y, self.n, self.d = problem.X, problem.y, problem.n, problem.d
        self.C = None if problem.C is None else rational(problem.C)
        self.extent = np.zeros(self.d)
        if problem.is_sparse:
            np.maximum.at(self.extent, self.X.indices, np.abs(self.X.data))
        else:
            step = max(1, BLOCK // self.d)
            largest = np.zeros((min(step, self.n), self.d))
            for block in (self.X[start : start + step] for start in range(0, self.n, step)):
                np.maximum(largest[: len(block)], np.abs(block), out=largest[: len(block)])
            self.extent = largest.max(axis=0)
        self.length = root(sum(exact(self.extent[self.extent > 0]) ** 2, fmpq()))  # ≥ every ‖x‖

    def rounding(self, w: Array, b: float) -> float:
        """Bounds the error of x.w + b ± 1 in float64, summed in any order, with w and b rounded.

        That error is under (d + 4) 2⁻⁵³ (|x|.|w| + |b| + 1), plus underflow. Twice that covers the
        rounding of this formula, and the 1 covers underflow since |x| ≤ 1e60.
        """
        return (self.d + 4) * 2.0**-52 * float(self.extent @ np.abs(w) + abs(b) + 1)

    def residuals(self, w: Array, b: fmpq) -> tuple[Array, float]:
        """y − x.w − b for every row, in float64, and a bound on its error."""
        near = w.astype(float)
        noise = self.rounding(near, float(b))
        if not noise < 1e290:
            raise Refused("the scores overflow float64")
        return self.y - (self.X @ near + float(b)), noise

    def exact_residuals(self, rows: Array, w: Array, b: fmpq) -> Array:
        products = [product(block, w) for _, block in self._blocks(rows)]
        return self.signs(rows) - np.concatenate([exact([]), *products]) - b

    def combination(self, rows: Array, weights: Array) -> Array:
        """Σ weight x over the rows, exactly. The weights are fmpq or integers."""
        parts = (product(block.T, weights[span]) for span, block in self._blocks(rows))
        return sum(parts, np.full(self.d, fmpq()))

    def signs(self, rows: Array) -> Array:
        return self.y[rows].astype(int)

    def _blocks(self, rows: Array) -> Iterator[tuple[slice, Matrix]]:
        step = max(1024, BLOCK * self.n // max(1, self.X.size), 4 * self.d)
        for start in range(0, len(rows), step):
            yield slice(start, start + step), self.X[rows[start : start + step]]


def enclose(data: Data, w: Array, b: fmpq, alpha: Multipliers) -> Enclosure:
    """Bound the optimum by the duality gap of any (w, b) and any feasible α."""
    v, total = _feasible(data, alpha)
    if len(w) != data.d:
        raise Refused(f"w has {len(w)} entries, and the data has {data.d} columns")
    _, slack, weights = unsettled(data, w, b, alpha)
    if data.C is None:
        # Stretch (w, b) until every constraint holds. Rows that were clear stay clear.
        least = 1 - max(slack, default=0)
        if least <= 0:
            raise Refused("the hyperplane does not separate the classes")
        if least < 1:
            w, b, slack = w / least, b / least, 1 - (1 - slack) / least
    gap = (w - v) @ (w - v) / 2
    gap += sum(-a * s if s <= 0 else (data.C - a) * s for a, s in zip(weights, slack, strict=True))
    dual, radius = total - v @ v / 2, root(2 * gap)
    norm, ends = root(sum(w * w, fmpq())), _intercepts(data, w)
    return Enclosure(w, norm, radius, ends, radius * data.length, (dual, dual + gap))


def common_point(data: Data, alpha: Multipliers) -> None:
    """Refuse unless α, scaled to sum to 1 in each class, gives one point of both hulls."""
    if data.C is not None:
        raise Refused("a soft margin always has an optimum")
    v, total = _feasible(data, alpha)
    if total == 0 or any(v):
        raise Refused("the weights do not give a point that is in both hulls")


def unsettled(data: Data, w: Array, b: fmpq, alpha: Multipliers) -> tuple[Array, Array, Array]:
    """The rows that may add to the gap, with their exact 1 − y f(x) and their α."""
    e, noise = data.residuals(w, b)
    e *= data.y
    doubtful = e >= -noise  # a row with α = 0 adds nothing if it is surely outside the margin,
    doubtful[alpha.bound] = e[alpha.bound] <= noise  # nor one with α = C that is surely inside
    doubtful[alpha.rows] = True
    rows = np.flatnonzero(doubtful)
    weights = np.full(len(rows), fmpq())
    weights[np.searchsorted(rows, alpha.bound[doubtful[alpha.bound]])] = data.C
    weights[np.searchsorted(rows, alpha.rows)] = alpha.values
    return rows, data.exact_residuals(rows, w, b) * data.signs(rows), weights


def _feasible(data: Data, alpha: Multipliers) -> tuple[Array, fmpq]:
    """Σ α y x and Σ α, once α is seen to be feasible for the dual."""
    named = np.concatenate([alpha.rows, alpha.bound])
    if not ((named >= 0) & (named < data.n)).all() or np.bincount(named, minlength=1).max() > 1:
        raise Refused("a row is named twice, or is not in the data")
    if len(alpha.values) != len(alpha.rows) or (data.C is None and len(alpha.bound)):
        raise Refused("the multipliers do not match their rows")
    if any(a < 0 or (data.C is not None and a > data.C) for a in alpha.values):
        raise Refused("a multiplier is outside [0, C]")
    C, signs = data.C or fmpq(), data.signs(alpha.bound)
    beta = alpha.values * data.signs(alpha.rows)
    if sum(beta) + C * int(signs.sum()) != 0:
        raise Refused("the multipliers of the two classes do not have the same sum")
    v = data.combination(alpha.rows, beta) + data.combination(alpha.bound, signs) * C
    return v, sum(alpha.values) + C * len(signs)


def _intercepts(data: Data, w: Array) -> tuple[fmpq, fmpq]:
    """The p-th and (p+1)-th smallest y − x.w, where p counts the positive rows."""
    t, noise = data.residuals(w, fmpq())
    p = int((data.y > 0).sum())
    split = np.partition(t, p)
    # The true values are within `noise` of these, so a row further than twice that keeps its side.
    low, high = split[:p].max() - 3 * noise, split[p] + 3 * noise
    near = sorted(data.exact_residuals(np.flatnonzero((t >= low) & (t <= high)), w, fmpq()))
    p -= int((t < low).sum())
    return near[p - 1], near[p]


def product(A: Matrix, z: Array) -> Array:
    """A @ z exactly, for a float64 matrix and a vector of fmpq or integers.

    Both are cut into integers so short that every partial sum of their products is under 2⁵³.
    Then float64 multiplies them with no rounding, in whatever order it likes.
    """
    denominator = 1
    if z.dtype == object:
        denominator = lcm(*{int(q.q) for q in z})
        z = np.array([int(q.p) * (denominator // int(q.q)) for q in z], object)
    room, size = 52 - len(z).bit_length(), int(abs(z).max()).bit_length()
    width = max(1, min(size, room // 2))
    shifts = range(0, max(1, size), width)
    signs: Array = np.sign(z)
    sizes: Array = z * signs
    limbs = np.array([signs * ((sizes >> s) & (2**width - 1)) for s in shifts]).astype(float).T
    powers = np.array([1 << s for s in shifts], object)

    is_sparse = sparse.issparse(A)
    piece = A.copy() if is_sparse else np.empty_like(A)
    rest, top = (A.data.copy(), piece.data) if is_sparse else (A.copy("K"), piece)
    total, unit = np.zeros(A.shape[0], object), 1024  # the sum so far is total × 2^unit
    while largest := max(rest.max(initial=0), -rest.min(initial=0)):
        finer = max(int(np.frexp(largest)[1]) - (room - width), -1074)
        magic = np.ldexp(1.5, finer + 52)  # adding it rounds to a multiple of 2^finer
        np.subtract(np.add(rest, magic, out=top), magic, out=top)
        rest -= top
        digits = np.ldexp(piece @ limbs, -finer).astype(np.int64).astype(object)
        total, unit = (total << unit - finer) + digits @ powers, finer
    return total * (fmpq(2) ** unit / denominator)


def rational(x: float) -> fmpq:
    return fmpq(*float(x).as_integer_ratio())


_rationals = np.frompyfunc(rational, 1, 1)


def exact(values: Array | list[float]) -> Array:
    return _rationals(np.asarray(values, float))


def root(q: fmpq) -> fmpq:
    """An upper bound on √q, within a factor 1 + 2⁻⁶⁰."""
    k = fmpq(2) ** (64 - (q.p.bit_length() - q.q.bit_length()) // 2)
    return ((q * k * k).floor().isqrt() + 1) / k if q else q
