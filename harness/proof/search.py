"""From a float64 candidate to a pair that is optimal to hundreds of bits.

This is a dual active-set method on β = α y, in rational arithmetic. From a good candidate it only
refines. Where rounding hid a tie it pivots, and from no candidate at all it still ends, slowly.
Nothing here is trusted: what it finds goes to `verify`.
"""

import time
from collections import Counter
from collections.abc import Iterator

import numpy as np
from flint import fmpq

from marginbench.datasets.arrays import Array

from ..verdicts import Unchecked
from . import hints
from .certificate import Certificate
from .margin_system import Basis, dependence, independent
from .verify import Data, Multipliers, exact, rational, unsettled

PATIENCE = 300  # seconds of pivoting before we admit defeat
NONE = np.zeros(0, int)


def certificates(data: Data, beta: Array, ray: Array | None) -> Iterator[Certificate]:
    """Ever more careful attempts at a proof, from a solver's β and its ray, if it found one."""
    if ray is not None:
        yield from filter(None, (_conflict(data, rows) for rows in hints.rays(data, ray)))
    search = Search(data, beta)
    # The gap is about Σ α times the noise, and its root must be small beside both w and 1 / ‖x‖.
    scale = rational(np.abs(search.start).sum()) * data.length**2 or fmpq(1)
    bits = 130 + 2 * abs(scale.p.bit_length() - scale.q.bit_length())
    for noise in fmpq(2) ** -bits, fmpq(2) ** (-3 * bits), fmpq():
        try:
            yield search.run(noise)
        except ArithmeticError:  # pivots on noise led to a singular basis, or in a circle
            search.basis = Basis(data, search.basis.rows[:1])


def _conflict(data: Data, rows: Array) -> Certificate | None:
    if (beta := dependence(data, rows)) is None:
        return None
    alpha = beta * data.signs(rows)
    alpha = alpha[kept := alpha != 0]
    if min(alpha) * max(alpha) < 0:
        return None
    return Certificate(Multipliers(rows[kept], 2 * alpha / sum(alpha), NONE))


class Search:
    """α is C on the rows marked `at_bound`, `alpha[i]` on those listed there, and otherwise 0."""

    def __init__(self, data: Data, beta: Array) -> None:
        self.data, self.deadline = data, time.monotonic() + PATIENCE
        self.has_hint = False
        self._start(beta)

    def _start(self, beta: Array) -> None:
        data, beta = self.data, np.nan_to_num(beta, nan=0, posinf=0, neginf=0)
        C = np.inf if data.C is None else float(data.C)
        self.start = size = np.clip(beta * data.y, 0, C)
        self.at_bound = size == C
        inside = np.flatnonzero((size > 0) & (size < C))
        self.alpha = dict(zip(inside.tolist(), exact(size[inside]), strict=True))
        inside = inside[np.argsort(-np.minimum(size[inside], C - size[inside]))]
        self.basis = Basis(data, independent(data, inside) if len(inside) else np.zeros(1, int))
        bound = np.flatnonzero(self.at_bound)
        self.bound_sum = data.combination(bound, data.signs(bound))  # Σ y x over those rows
        self._balance()

    def run(self, noise: fmpq) -> Certificate:
        """Pivot until no row violates optimality by clearly more than the noise."""
        visits: Counter[tuple[int, ...]] = Counter()
        while True:
            w, b = self._settle(noise)
            alpha = self._multipliers()
            rows, slack, weights = unsettled(self.data, w, b, alpha)
            can_move = np.where(slack > 0, weights != self.data.C, weights != 0)
            wrong = np.where(can_move & ~np.isin(rows, self.basis.rows), abs(slack), 0)
            if not len(rows) or wrong[p := np.argmax(wrong)] <= noise * 2**24:
                self._balance()
                return Certificate(self._multipliers(), w, b)
            if not self.has_hint and len(rows) > 30 and np.count_nonzero(wrong > noise * 2**24) > 8:
                self.has_hint = True
                if (beta := hints.untied(self.data, rows, slack, w)) is not None:
                    self._start(beta)
                    continue
            visits[state := (rows[p], *sorted(self.basis.rows))] += 1
            if noise and visits[state] > 3:
                raise ArithmeticError("the same pivot again and again")
            if conflict := self._enter(int(rows[p]), slack[p], noise):
                return conflict

    def _settle(self, noise: fmpq) -> tuple[Array, fmpq]:
        """Put the basis rows on the margin, dropping those whose α reaches a bound first."""
        while True:
            rows, C = self.basis.rows, self.data.C or fmpq()
            signs, before = self.data.signs(rows), self._get(rows)
            self._set(rows, before * 0)
            rest = self._multipliers()
            beta = rest.values * self.data.signs(rest.rows)
            g = self.data.combination(rest.rows, beta) + self.bound_sum * C
            w, b, beta = self.basis.solve(g, self._excess(), exact(signs), noise)
            self._set(rows, before)
            follow = beta * signs - before
            if self._move(follow, fmpq(1), noise * 2**24 * max(before) if len(rows) > 1 else None)[
                1
            ]:
                return w, b

    def _enter(self, j: int, slack: fmpq, noise: fmpq) -> Certificate | None:
        """Move α_j until row j is optimal. If nothing stops it, the hulls meet."""
        data, row = self.data, np.array([j])
        sign, y = (1 if slack > 0 else -1), int(data.y[j])
        x = data.combination(row, np.array([sign * y]))
        while True:
            rows = self.basis.rows
            dw, _, beta = self.basis.solve(
                x, fmpq(sign * y), exact(rows * 0), noise * data.length**2
            )
            follow, curvature = beta * data.signs(rows), dw @ dw
            (now,) = self._get(row)
            to_bound = now if sign < 0 else None if data.C is None else data.C - now
            is_curved = curvature > (noise * data.length * 2**30) ** 2
            to_margin = abs(slack) / curvature if is_curved else None
            limit = min((t for t in (to_bound, to_margin) if t is not None), default=None)
            step, is_whole = self._move(follow, limit, noise * 2**60 * max(abs(follow)))
            if step is None:
                if conflict := _conflict(data, np.append(rows, j)):
                    return conflict
                raise ArithmeticError("an endless step, yet the hulls do not meet")
            self._set(row, [now + sign * step])
            slack -= sign * step * curvature
            if not len(self.basis.rows) or (is_whole and step != to_bound):
                self.basis = Basis(data, np.append(self.basis.rows, j))
                return None
            if is_whole:
                return None

    def _move(
        self, follow: Array, step: fmpq | None, negligible: fmpq | None
    ) -> tuple[fmpq | None, bool]:
        """Add step × follow to the basis rows' α, or less if one reaches a bound and so leaves.

        A step of None is endless. Returns the step taken, and whether nothing blocked it.
        """
        if time.monotonic() > self.deadline:
            raise Unchecked(f"no proof was found in {PATIENCE} s of pivoting")
        rows, C, blocker = self.basis.rows, self.data.C, None
        now = self._get(rows)
        for p, rate in enumerate(follow if negligible is not None else ()):
            if abs(rate) > negligible and (rate < 0 or C is not None):
                room = ((0 if rate < 0 else C) - now[p]) / rate
                if step is None or room < step:
                    step, blocker = room, p
        if step is not None:
            self._set(rows, [self._clip(a) for a in now + follow * step])
        if blocker is not None:
            self.basis = Basis(self.data, np.delete(rows, blocker))
        return step, blocker is None

    def _balance(self) -> None:
        """Make Σ α y exactly 0, by lowering multipliers of the heavier class."""
        excess = self._excess()
        if not excess:
            return
        side = 1 if excess > 0 else -1
        rows = np.concatenate([self.basis.rows, list(self.alpha), np.flatnonzero(self.at_bound)])
        for i in rows[self.data.y[rows.astype(int)] == side].astype(int):
            (now,) = self._get([i])
            cut = min(now, abs(excess))
            self._set([i], [now - cut])
            if not (excess := excess - side * cut):
                return

    def _excess(self) -> fmpq:
        inside = sum((a if self.data.y[i] > 0 else -a for i, a in self.alpha.items()), fmpq())
        return inside + (self.data.C or 0) * int(self.data.y @ self.at_bound)

    def _clip(self, a: fmpq) -> fmpq:
        return max(fmpq(), a if self.data.C is None else min(a, self.data.C))

    def _get(self, rows: Array | list[int]) -> Array:
        return np.array(
            [self.data.C if self.at_bound[i] else self.alpha.get(i, fmpq()) for i in rows]
        )

    def _set(self, rows: Array | list[int], values: Array | list[fmpq]) -> None:
        for i, a in zip(map(int, rows), values, strict=True):
            if change := int(a == self.data.C) - int(self.at_bound[i]):
                row = np.array([i])
                self.bound_sum += self.data.combination(row, change * self.data.signs(row))
                self.at_bound[i] = change > 0
            self.alpha[i] = a
            if a == 0 or self.at_bound[i]:
                del self.alpha[i]

    def _multipliers(self) -> Multipliers:
        rows = np.array(sorted(self.alpha), int)
        values = np.array([self.alpha[i] for i in rows.tolist()], object)
        return Multipliers(rows, values, np.flatnonzero(self.at_bound))
