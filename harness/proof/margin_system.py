"""The linear system that puts a set of rows on the margin, solved to any precision.

    w = g + Σ β x,    x.w + b + diag β = t  on each row,    Σ β = −s  if b is free, else b = 0

Iterative refinement takes float64 steps against exact residuals. Nothing here is trusted: a wrong
solution only fails to verify.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import linalg

from marginbench.datasets.arrays import Array, Matrix

from . import corrections
from .elimination import fractions
from .verify import NIL, Data, exact, integers, product, whole_product

PROGRESS, ROUNDS = 1000, 3  # refinement is stuck unless it gains this factor in so many rounds
GUARD = 64  # bits that are kept beyond the noise
# The bits of a step, from its largest entry down. Columns in mixed units need many, but on long
# vectors each further 20 cost a pass.
BITS, FEW_BITS, LONG = 250, 52, 2000

Cut = tuple[Array, int]  # integers, and the power of 2 that is their unit


class Stuck(ArithmeticError):
    """float64 steps do not solve the system, and it is not fit for exact ones."""


class MarginSystem:
    """Rows that are not known to be independent are never eliminated exactly."""

    def __init__(
        self, data: Data, rows: Array, tick: Callable[[], None], is_basis: bool = True
    ) -> None:
        self.data, self.rows, self.tick, self.is_basis = data, rows, tick, is_basis
        self.X, self.used = corrections.block(data, rows)
        self.diag = 1 / (2 * data.costs(rows)) if data.is_squared else None

    def solve(
        self, g: Array, s: fmpq, t: Array, noise: fmpq, guess: tuple[Array, Array] | None = None
    ) -> tuple[Array, fmpq, Array]:
        """w, b and β, with residuals under `noise` in units of the scores. A guess is (w, β)."""
        w = g.copy()  # in the unused columns w = g
        if not len(t):
            return w, fmpq(), t
        found = None
        if noise:
            start = (guess[0][self.used], guess[1]) if guess else (g[self.used] * 0, t * 0)
            with suppress(linalg.LinAlgError, ValueError, OverflowError):  # as float64 sees it
                found = self._refined(g[self.used], s, t, noise, *start)
        w[self.used], b, beta = found or self._eliminated(g[self.used], s, t)
        return w, b, beta

    def _refined(
        self, g: Array, s: fmpq, t: Array, noise: fmpq, w: Array, beta: Array
    ) -> tuple[Array, fmpq, Array] | None:
        """In fixed point, as integers add far faster than fractions. None if it is stuck."""
        is_free, length = self.data.is_free, self.data.length
        largest = max(length**2, fmpq(1), *([] if self.diag is None else [max(self.diag)]))
        point = _bits(noise / largest) - GUARD
        unit = fmpq(2) ** point

        def fixed(values: Array) -> Array:
            return _floor(values / unit)

        def aligned(cut: Cut) -> Array:
            return cut[0] << cut[1] - point if cut[1] >= point else cut[0] >> point - cut[1]

        def times(A: Matrix, cut: Cut) -> Array:
            total, place = whole_product(A, cut[0])
            return aligned((total, place + cut[1]))

        dw, dbeta = (fixed(w), point), (fixed(beta), point)
        unbalanced, e, excess, b = fixed(g), fixed(t), int((s / unit).floor()), 0
        w, beta, errors = unbalanced * 0, e * 0, list[fmpq]()
        above, below = (0, 1) if self.diag is None else _parts(self.diag)
        while True:
            self.tick()
            if is_free:
                dbeta[0][0], excess = dbeta[0][0] - dbeta[0].sum() - excess, 0
            w, beta = w + (step := aligned(dw)), beta + (change := aligned(dbeta))
            unbalanced = unbalanced + times(self.X.T, dbeta) - step
            e = e - times(self.X, dw) - (0 if self.diag is None else change * above // below)
            b, e = (b + e[0], e - e[0]) if is_free else (b, e)
            errors.append(max(fmpq(abs(e).max()), abs(unbalanced).max() * length))
            if errors[-1] * unit <= noise:
                return w * unit, b * unit, beta * unit
            if len(errors) > ROUNDS and errors[-1] * PROGRESS > errors[-1 - ROUNDS]:
                return None
            shift = max(0, _bits(errors[-1]) - 2 * BITS)  # against overflow
            steps = self._correction(
                (unbalanced >> shift).astype(float), (e >> shift).astype(float)
            )
            dw, dbeta = (_cut(values, point + shift, point) for values in steps)

    @cached_property
    def _correction(self) -> corrections.Correction:
        diag = None if self.diag is None else self.diag.astype(float)
        extent = self.data.extent[self.used]
        return corrections.choose(self.X, diag, self.data.is_free, extent, self.is_basis, self.tick)

    def _eliminated(self, g: Array, s: fmpq, t: Array) -> tuple[Array, fmpq, Array]:
        if not self.is_basis:
            raise Stuck("float64 steps do not converge on the margin's rows")
        A, m = fractions(self.X), len(t)
        rows = fmpq_mat(A.tolist())
        K = np.array((rows * rows.transpose()).tolist(), object)
        K[np.diag_indices(m)] += 0 if self.diag is None else self.diag
        right = t - product(self.X, *integers(g))
        if self.data.is_free:
            ones = exact(np.ones(m))
            K, right = np.block([[K, ones[:, None]], [ones, NIL]]), np.append(right, NIL - s)
        found = fmpq_mat(K.tolist()).solve(fmpq_mat(len(right), 1, list(right))).entries()
        beta, b = np.array(found[:m], object), found[m] if self.data.is_free else fmpq()
        return g + product(self.X.T, *integers(beta)), b, beta


_floor = np.frompyfunc(lambda q: int(q.floor()), 1, 1)
_parts = np.frompyfunc(lambda q: (int(q.p), int(q.q)), 1, 2)
_whole: Any = np.frompyfunc(int, 1, 1)


def _bits(q: fmpq) -> int:
    """About log₂ q."""
    return q.p.bit_length() - q.q.bit_length()


def _cut(values: Array, place: int, finest: int) -> Cut:
    """The leading bits of values × 2^place."""
    bits = BITS if len(values) < LONG else FEW_BITS
    dropped = max(int(np.frexp(np.abs(values).max())[1]) - bits, finest - place)
    return _whole(np.rint(np.ldexp(values, -dropped))), place + dropped
