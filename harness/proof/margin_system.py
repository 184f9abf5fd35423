"""The linear system that puts a set of rows on the margin, solved to any precision.

    w = g + Σ β x,    x.w + b + diag β = t  on each row,    Σ β = −s  if b is free, else b = 0

Iterative refinement takes float64 steps against exact residuals. Nothing here is trusted: a wrong
solution only fails to verify.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import linalg

from marginbench.datasets.arrays import Array

from . import corrections
from .elimination import fractions
from .verify import NIL, Data, exact, integers, product

PROGRESS, ROUNDS = 1000, 3  # refinement is stuck unless it gains this factor in so many rounds
LONG = 2000  # entries from which a step is cut to one binary point, which is far quicker to add
BITS = 50  # that it then keeps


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
        whole, is_free = g.copy(), self.data.is_free  # in the unused columns w = g
        if not len(t):
            return whole, fmpq(), t
        w, beta = np.full(len(self.used), fmpq()), np.full(len(t), fmpq())
        dw, dbeta = (guess[0][self.used], guess[1].copy()) if guess else (w, beta.copy())
        unbalanced, e, b, errors = g[self.used], t, fmpq(), list[fmpq]()
        while True:
            self.tick()
            if is_free:
                dbeta[0], s = dbeta[0] - sum(dbeta, s), fmpq()
            w, beta = w + dw, beta + dbeta
            unbalanced = unbalanced + product(self.X.T, *integers(dbeta)) - dw
            e = e - product(self.X, *integers(dw))
            e = e if self.diag is None else e - self.diag * dbeta
            b, e = (b + e[0], e - e[0]) if is_free else (b, e)
            errors.append(max(_largest(e), _largest(unbalanced) * self.data.length))
            if errors[-1] <= noise:
                whole[self.used] = w
                return whole, b, beta
            is_stuck = len(errors) > ROUNDS and errors[-1] * PROGRESS > errors[-1 - ROUNDS]
            step = None if is_stuck or not noise else self._rounded(unbalanced, e, errors[-1])
            dw, dbeta = step or self._exact(unbalanced, e)

    def _rounded(self, unbalanced: Array, e: Array, error: fmpq) -> tuple[Array, Array] | None:
        unit = fmpq(2) ** (error.p.bit_length() - error.q.bit_length())  # against underflow
        try:
            dw, dbeta = self._correction(
                (unbalanced / unit).astype(float), (e / unit).astype(float)
            )
            return _exactly(dw, unit), _exactly(dbeta, unit)
        except (linalg.LinAlgError, ValueError, OverflowError):  # singular, as float64 sees it
            return None

    @cached_property
    def _correction(self) -> corrections.Correction:
        diag = None if self.diag is None else self.diag.astype(float)
        extent = self.data.extent[self.used]
        return corrections.choose(self.X, diag, self.data.is_free, extent, self.is_basis)

    def _exact(self, unbalanced: Array, e: Array) -> tuple[Array, Array]:
        if not self.is_basis:
            raise Stuck("float64 steps do not converge on the margin's rows")
        A, m = fractions(self.X), len(e)
        rows = fmpq_mat(A.tolist())
        K = np.array((rows * rows.transpose()).tolist(), object)
        K[np.diag_indices(m)] += 0 if self.diag is None else self.diag
        right = e - A @ unbalanced
        if self.data.is_free:
            ones = exact(np.ones(m))
            K, right = np.block([[K, ones[:, None]], [ones, fmpq()]]), np.append(right, NIL)
        found = fmpq_mat(K.tolist()).solve(fmpq_mat(len(right), 1, list(right)))
        dbeta = np.array(found.entries()[:m], object)
        return unbalanced + dbeta @ A, dbeta


def _largest(values: Array) -> fmpq:
    return max(max(values), -min(values))


def _exactly(values: Array, unit: fmpq) -> Array:
    if len(values) < LONG:
        return exact(values) * unit
    place = int(np.frexp(np.abs(values).max())[1]) - BITS
    if not np.isfinite(values).all():
        raise OverflowError
    return np.rint(np.ldexp(values, -place)).astype(np.int64).astype(object) * (
        unit * fmpq(2) ** place
    )
