"""From a float64 candidate to a pair that is optimal to over a hundred bits.

This is a dual active-set method on β = α y, in rational arithmetic. From a good candidate it only
refines. Where rounding hid a tie it pivots, and from no candidate at all it still ends, slowly.
The intercept is free or absent here: a penalised one is a column. Nothing here is trusted: what it
finds goes to `verify`.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from flint import fmpq

from marginbench.datasets.arrays import Array

from . import hints
from .certificate import Certificate
from .corrections import independent, is_iterative
from .elimination import dependence
from .margin_system import MarginSystem
from .verify import NIL, Data, Multipliers, exact, rational, unsettled

LEAN, SQUARED, AMPLE = 96, 60, 130  # bits of precision, beyond what the problem's scale takes
CLEARLY = 2**24  # times the noise: a violation that is no rounding
CURVED, NEGLIGIBLE = 2**30, 2**60  # the same for a pivot's length, and for its rates
SETTLED = 1e-11  # the share of α's range within which a candidate is at a bound
EXCHANGES = 12  # rounds in which all wrong rows change sides at once
MANY_TIES, MANY_WRONG = 30, 8  # rows from which a hint is quicker than pivots
CIRCLING = 3  # visits to one basis
NONE = np.zeros(0, int)


def conflicts(data: Data, ray: Array) -> Iterator[Certificate]:
    """Proofs that no hyperplane exists, from a solver's ray."""
    return filter(None, (_conflict(data, rows) for rows in hints.rays(data, ray)))


def _conflict(data: Data, rows: Array) -> Certificate | None:
    if (beta := dependence(data, rows)) is None:
        return None
    alpha = beta * data.signs(rows)
    alpha = alpha[kept := alpha != 0]
    if min(alpha) * max(alpha) < 0:
        return None
    return Certificate(Multipliers(rows[kept], alpha / alpha[-1], NONE))


class Search:
    """α is C_i on the rows `at_bound`, `alpha[i]` on those `inside`, and otherwise 0.

    `tick` is called between steps, and may raise to end the search.
    """

    def __init__(
        self, data: Data, beta: Array, w: Array, b: float, tick: Callable[[], None]
    ) -> None:
        self.data, self.tick, self.has_hint = data, tick, False
        self.is_bounded = not (data.is_hard or data.is_squared)
        self.w, self.b = exact(_finite(w)), rational(float(_finite(b)) * data.is_free)
        self._rest: tuple[object, Array, fmpq] = None, self.w, self.b  # sums over idle inner rows
        self._start(beta)

    def certificates(self) -> Iterator[Certificate]:
        """Ever more careful attempts at a proof."""
        data, size2 = self.data, sum(self.w * self.w, fmpq())
        # The gap is about Σ α times the noise, and its root must be small beside both w and 1 /
        # ‖x‖.
        scale = rational(self.total) * data.length**2 or fmpq(1)
        bits = AMPLE + 2 * abs(scale.p.bit_length() - scale.q.bit_length())
        smallness = min(max(size2 * data.length**2, fmpq(2) ** -bits), 1)
        if data.is_squared:  # there it is the square of Σ C_i ‖x‖ times the noise
            stiffness = rational(data.problem.costs.sum()) * data.length**2
            lean = fmpq(2) ** -SQUARED * min(smallness / stiffness, 1)
        else:
            lean = fmpq(2) ** -LEAN * min(smallness / scale, 1)
        noises = sorted({max(lean, fmpq(2) ** -bits), fmpq(2) ** -bits, fmpq(2) ** (-3 * bits)})[
            ::-1
        ]
        if data.is_squared or is_iterative(data, np.flatnonzero(self.inside)):
            with suppress(ArithmeticError):
                for noise in noises:
                    yield self._exchange(noise)
        self._choose_basis()
        for noise in *noises, fmpq():
            try:
                yield self._pivot(noise)
            except ArithmeticError:  # pivots on noise led to a singular basis, or in a circle
                self._use(self.basis.rows[: int(data.is_free)])

    def certificate(self) -> Certificate:
        """Where it stands, made feasible."""
        if self.data.is_squared:
            return Certificate(Multipliers(NONE, exact([]), NONE), self.w, self._best_b())
        self._balance()
        return Certificate(self._multipliers(), self.w, self.b)

    def _start(self, beta: Array) -> None:
        data = self.data
        upper = data.problem.costs if self.is_bounded else np.inf
        size = np.clip(_finite(beta) * data.y, 0, upper)
        self.total = float(size.sum())
        # What is as good as at a bound goes there. Should that be wrong, a pivot brings it back.
        doubt = SETTLED * np.minimum(upper, size.max())
        size[size < doubt], self.at_bound = 0, size >= upper - doubt
        self.inside = (size > 0) & ~self.at_bound
        self.alpha = np.empty(data.n, object)
        self.alpha[self.inside] = exact(size[self.inside])
        rows = np.flatnonzero(self.inside)
        self.preferred = rows[np.argsort(-np.minimum(size, upper - size)[rows])]
        self.bound_sum, self.bound_excess, _ = data.at_bound(np.flatnonzero(self.at_bound))

    def _choose_basis(self) -> None:
        rows = self.preferred[self.inside[self.preferred]]
        rows = rows if len(rows) or not self.data.is_free else np.zeros(1, int)
        self._use(rows if self.data.is_squared else independent(self.data, rows))
        self._balance()

    def _use(self, rows: Array) -> None:
        self.basis = MarginSystem(self.data, rows, self.tick)

    def _exchange(self, noise: fmpq) -> Certificate:
        """Put every row inside its bounds on the margin, and let all wrong rows change sides.

        That need not end, but from a good candidate it does at once, and it needs no basis.
        """
        rows = self.preferred[self.inside[self.preferred]]
        for _ in range(EXCHANGES):
            if not len(rows) and self.data.is_free:
                break
            alpha = self._target(MarginSystem(self.data, rows, self.tick, is_basis=False), noise)
            clipped = self._clipped(rows, alpha)
            self._set(rows, clipped)
            overshoot = abs((alpha - clipped).astype(float)) > float(noise * CLEARLY) * self.total
            wrong = self._wrong(rows, noise)[0]
            if not (overshoot.any() or len(wrong)):
                return self.certificate()
            rows = np.append(rows[~overshoot], wrong)
        raise ArithmeticError("the exchanges do not end")

    def _pivot(self, noise: fmpq) -> Certificate:
        """Pivot until no row violates optimality by clearly more than the noise."""
        visits: Counter[tuple[int, ...]] = Counter()
        while True:
            self._settle(noise)
            wrong, violations, near, slack = self._wrong(self.basis.rows, noise)
            if not len(wrong):
                return self.certificate()
            if not self.has_hint and len(near) > MANY_TIES and len(wrong) > MANY_WRONG:
                self.has_hint = True
                if (beta := hints.untied(self.data, near, slack, self.w)) is not None:
                    self._start(beta)
                    self._choose_basis()
                    continue
            j = int(wrong[p := np.argmax(abs(violations))])
            visits[state := (j, *sorted(self.basis.rows))] += 1
            if noise and visits[state] > CIRCLING:
                raise ArithmeticError("the same pivot again and again")
            if conflict := self._enter(j, violations[p], noise):
                return conflict

    def _wrong(self, solved: Array, noise: fmpq) -> tuple[Array, Array, Array, Array]:
        """The rows that are not optimal, and by how much; then all near the margin, likewise."""
        others = self.inside.copy()
        others[solved] = False
        is_bound = self.at_bound.copy()
        e, rounding = self.data.residuals(self.w, self.b)
        e *= self.data.y
        is_near = np.where(is_bound, e <= rounding, e >= -rounding) | others
        is_near[solved] = False
        near = np.flatnonzero(is_near)
        slack = self.data.exact_residuals(near, self.w, self.b) * self.data.signs(near)
        if self.data.is_squared:
            slack -= self._get(near) / (2 * self.data.costs(near))
        can_move = np.where(slack > 0, ~is_bound[near], is_bound[near] | others[near])
        is_wrong = can_move & (abs(slack) > NIL + noise * CLEARLY)
        return near[is_wrong], slack[is_wrong], near, slack

    def _target(self, system: MarginSystem, noise: fmpq) -> Array:
        """Set w and b so that these rows are on the margin. Returns the α that they need."""
        data, rows, others = self.data, system.rows, self.inside.copy()
        others[rows] = False
        rest = np.flatnonzero(others)
        if (key := (rest.tolist(), self.alpha[rest].tolist())) != self._rest[0]:  # seldom
            beta = self.alpha[rest] * data.signs(rest)
            self._rest = key, data.combination(rest, beta), sum(beta, fmpq())
        signs, g, s = (
            data.signs(rows),
            self._rest[1] + self.bound_sum,
            self._rest[2] + self.bound_excess,
        )
        if self.at_bound[rows].any():
            v, excess, _ = data.at_bound(rows[self.at_bound[rows]])
            g, s = g - v, s - excess
        guess = self.w, self._get(rows) * signs
        self.w, self.b, beta = system.solve(g, s, exact(signs), noise, guess)
        return beta * signs

    def _settle(self, noise: fmpq) -> None:
        """Put the basis rows on the margin, dropping those whose α reaches a bound first."""
        while True:
            before = self._get(rows := self.basis.rows)
            follow = self._target(self.basis, noise) - before
            negligible = noise * CLEARLY * max(before) if len(rows) > self.data.is_free else None
            if self._move(follow, fmpq(1), negligible)[1]:
                return

    def _enter(self, j: int, slack: fmpq, noise: fmpq) -> Certificate | None:
        """Move α_j until row j is optimal. If nothing stops it, the hulls meet."""
        data, row = self.data, np.array([j])
        sign, y, (cost,) = (1 if slack > 0 else -1), int(data.y[j]), data.costs(row)
        x = data.combination(row, np.array([sign * y]))
        while True:
            rows = self.basis.rows
            dw, _, beta = self.basis.solve(
                x, fmpq(sign * y), exact(rows * 0), noise * data.length**2
            )
            follow, curvature = beta * data.signs(rows), sum(dw * dw, fmpq())
            if data.is_squared:
                curvature += sum(beta * beta / data.costs(rows), 1 / cost) / 2
            (now,) = self._get(row)
            to_bound = now if sign < 0 else cost - now if self.is_bounded else None
            is_curved = curvature > (noise * data.length * CURVED) ** 2
            to_margin = abs(slack) / curvature if is_curved else None
            limit = min((t for t in (to_bound, to_margin) if t is not None), default=None)
            negligible = noise * NEGLIGIBLE * max(abs(follow), default=0)
            step, is_whole = self._move(follow, limit, negligible)
            if step is None:
                if conflict := _conflict(data, np.append(rows, j)):
                    return conflict
                raise ArithmeticError("an endless step, yet the hulls do not meet")
            self._set(row, np.array([now + sign * step]))
            slack -= sign * step * curvature
            if len(self.basis.rows) < data.is_free or (is_whole and step != to_bound):
                self._use(np.append(self.basis.rows, j))
                return None
            if is_whole:
                return None

    def _move(
        self, follow: Array, step: fmpq | None, negligible: fmpq | None
    ) -> tuple[fmpq | None, bool]:
        """Add step × follow to the basis rows' α, or less if one reaches a bound and so leaves.

        A step of None is endless. Returns the step taken, and whether nothing blocked it.
        """
        rows, blocker = self.basis.rows, None
        now, costs = self._get(rows), self.data.costs(rows)
        for p, rate in enumerate(follow if negligible is not None else ()):
            if abs(rate) > negligible and (rate < 0 or self.is_bounded):
                room = ((0 if rate < 0 else costs[p]) - now[p]) / rate
                if step is None or room < step:
                    step, blocker = room, p
        if step is not None:
            self._set(rows, self._clipped(rows, now + follow * step))
        if blocker is not None:
            self._use(np.delete(rows, blocker))
        return step, blocker is None

    def _balance(self) -> None:
        """Make Σ α y exactly 0 if b is free, by lowering multipliers of the heavier class."""
        rows = np.flatnonzero(self.inside)
        excess = (
            sum(self.alpha[rows] * self.data.signs(rows), self.bound_excess) * self.data.is_free
        )
        side = 1 if excess > 0 else -1
        rows = np.concatenate([self.preferred, rows, np.flatnonzero(self.at_bound)])
        for row in rows[self.data.y[rows] == side, None]:
            if not excess:
                return
            (now,) = self._get(row)
            self._set(row, np.array([now - (cut := min(now, abs(excess)))]))
            excess -= side * cut

    def _best_b(self) -> fmpq:
        """For the squared hinge: the C_i-weighted mean of y − x.w over the rows with slack.

        Newton's steps can cycle between pieces, so they are kept inside a bracket.
        """
        data, b = self.data, self.b
        ends: dict[bool, fmpq] = {}  # by whether the best b is above it
        while data.is_free:
            self.tick()
            rows, slack, _ = unsettled(data, self.w, b, Multipliers(NONE, exact([]), NONE))
            rows, slack = rows[inside := slack > 0], slack[inside]
            costs = data.costs(rows)
            if not (pull := sum(costs * slack * data.signs(rows))):
                break
            ends[pull > 0], b = b, b + pull / sum(costs)
            if len(ends) == 2 and not ends[True] < b < ends[False]:
                b = (ends[True] + ends[False]) / 2
        return b

    def _multipliers(self) -> Multipliers:
        rows = np.flatnonzero(self.inside)
        return Multipliers(rows, self.alpha[rows], np.flatnonzero(self.at_bound))

    def _clipped(self, rows: Array, alpha: Array) -> Array:
        alpha = np.maximum(alpha, NIL)
        return np.minimum(alpha, self.data.costs(rows)) if self.is_bounded else alpha

    def _get(self, rows: Array) -> Array:
        alpha = np.where(self.inside[rows], self.alpha[rows], NIL)
        alpha[self.at_bound[rows]] = self.data.costs(rows[self.at_bound[rows]])
        return alpha

    def _set(self, rows: Array, alpha: Array) -> None:
        is_bound = alpha == self.data.costs(rows) if self.is_bounded else np.zeros(len(rows), bool)
        for sign, moved in (
            (1, is_bound > self.at_bound[rows]),
            (-1, is_bound < self.at_bound[rows]),
        ):
            if moved.any():
                v, excess, _ = self.data.at_bound(rows[moved])
                self.bound_sum, self.bound_excess = (
                    self.bound_sum + sign * v,
                    self.bound_excess + sign * excess,
                )
        self.alpha[rows], self.at_bound[rows] = alpha, is_bound
        self.inside[rows] = alpha.astype(bool) & ~is_bound


def _finite(values: Array | float) -> Array:
    return np.nan_to_num(values, nan=0, posinf=0, neginf=0)
