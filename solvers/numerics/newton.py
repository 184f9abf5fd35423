"""Driving the augmented Lagrangian: which rows it works on, and whether its answer holds.

On many dense rows it solves growing samples roughly, each of which says which rows the next may
leave at a bound. It solves the chosen rows in full, and takes in any others that turn out to
violate.
"""

import math
from functools import partial
from statistics import median_high

import numpy as np
from scipy.linalg.lapack import dpotrs

from marginbench.datasets.arrays import Array, Matrix

from . import kernel as on_gram
from .columns import Columns, columns
from .gram import Gram
from .lagrangian import STALLED, STRAYED, WIDEST, Goal, iterate
from .program import Program, is_squared
from .spaces import ZERO
from .survey import Scaling
from .threads import in_parts
from .working import E, Working, Y, empty_into, fill, magnitudes, precise_pull, recruit, settle

EPS = 2.0**-52
ACCURATE = 1e-7  # a further step or two costs so little that no looser tol is taken
SHARE = 0.03  # of tol, for each source of error
SCORE_NOISE = 64 * EPS  # relative to a typical row's terms, with room for a long row
BLURRED = 1e-6  # of w, by a generous estimate
MAX_ROUNDS = 20  # of taking in more rows
MAX_ORDER = 7000  # of a Hessian or a Gram matrix
GRAM_ROWS = 2  # for each column, up to which a Gram matrix pays if the band is narrow
FEW = 100  # columns that tell their usual size
SOFT = 300  # σ starts where the band's curvature is this many times the penalty's
KEPT, HALFWAY = -1.0, 0.5  # for `fill`: where the multipliers' centres start

GROWTH = 5  # of the sample
SAMPLE, SAMPLE_PER_COLUMN = 600, 10  # rows in the first, at least
BOUND = 0.2  # of one's support must be at the bound, for the next to start with rows there
ROUGHNESS = 1.5  # it is left at a violation of this many times the doubt in its scores
NEAR = 5.0  # rows within this many times that doubt of the margin are chosen for the next,
LARGE = 4e5  # if that has this many entries; otherwise all are
LEASH = 3.0  # times that distance: how far its steps may move the scores before it looks again
VERY_LARGE = 1.5e6  # entries from which the chosen rows are solved roughly, and chosen again
NARROWER = 6.0  # from a strip so many times as narrow
WIDER = 3.0  # how much further it looks after its steps have strayed


class Newton:
    """z, β and the rows chosen so far. `scale` is each column's typical size."""

    def __init__(self, P: Program, X: Matrix, scaling: Scaling, gram: Gram) -> None:
        self.P, self.X, self.scale, self.gram = P, X, scaling.sizes, gram
        # The rows' spread, were the few large columns like the rest: what a small w is measured by.
        usual = median_high(self.scale[:: P.X.d // FEW + 1].tolist())
        self.unit = min(scaling.spread, math.sqrt(P.X.d) * usual or math.inf)
        self.penalised = slice(P.X.d + (not P.is_free))  # the part of z
        self.z, self.pull, self.beta = np.zeros(P.X.d + 1), np.zeros(P.X.d + 1), np.zeros(P.X.n)
        self.chosen, self.near = np.ones(P.X.n, bool), math.inf
        self.slack = np.empty(P.X.n)  # 1 − y f(x), as the last pass over the rows found it
        # β less w's coefficients, while w is a sum of the rows and their Gram matrix can serve.
        self.lag: Array | None = np.zeros(P.X.n) if P.X.n < P.X.d else None
        self.space: Columns | None = None
        self.is_squared, self.has_bounds = is_squared(P), False
        self.sigma, self.centring, self.steps, self.is_blurred = 0.0, 0.0, 0, False

    @property
    def w(self) -> Array:
        return self.z[:-1]

    @property
    def b(self) -> float:
        return float(self.z[-1] * self.P.lift)

    def start_cold(self) -> None:
        P, n, D = self.P, self.P.X.n, self.P.X.d + 1
        stride = 1
        # A sample of sparse rows misses the rare columns, and so misleads more than it saves.
        while n > stride * GROWTH * (SAMPLE + SAMPLE_PER_COLUMN * D) and not len(P.X.starts):
            stride *= GROWTH
        if stride > 1:
            self.chosen[:] = False
            self.chosen[::stride] = True
        self.slack[::stride] = 1
        most = P.heaviest if self.is_squared else P.heaviest / WIDEST
        self.sigma = stride * min(most, SOFT * min(n, D) / (n * P.radius**2))
        while stride > 1:
            self._solve_roughly(stride, ROUGHNESS * self._doubt(stride))
            alpha, upper = np.abs(self.beta[::stride]), stride * P.upper[::stride]
            at_bound = np.count_nonzero(alpha >= upper)
            self.has_bounds = bool(at_bound > BOUND * np.count_nonzero(alpha))
            stride //= GROWTH
            is_large = len(P.X.values) > LARGE * stride
            self._follow(stride, NEAR * self._doubt(stride * GROWTH) if is_large else math.inf)
        if self.near < math.inf and len(P.X.values) > VERY_LARGE and not self.is_squared:
            self._solve_roughly(1, self.near / NARROWER**2)
            self.chosen[:], self.centring, self.near = False, KEPT, self.near / NARROWER
            self._recruit(math.inf, self.near)

    def start_from(self, beta: Array, w: Array, b: float, near: float, is_sum: bool) -> None:
        """Rows within `near` of violating are chosen. With `is_sum`, w is taken to be Σ β x."""
        P, part = self.P, self.penalised
        self.beta, self.z = beta, np.append(w, b / P.lift if P.lift else 0.0)
        self.pull = np.append(beta @ self.X, beta.sum() * P.lift)
        if is_sum or self.lag is not None:
            self.z[part], self.lag = self.pull[part], np.zeros(P.X.n)
        self.pull[part] -= self.z[part]
        self.chosen[1:], self.centring, self.near = False, KEPT, near
        self._recruit(math.inf, near)
        self.sigma = P.heaviest if self.is_squared else self._sigma_for(near)

    def finish(self, tol: float) -> bool:
        """Whether it met the conditions of optimality. Rounding may still leave it `is_blurred`."""
        tol, is_precise = min(tol, ACCURATE), False
        for _ in range(MAX_ROUNDS):
            status, self.centring = self._solve(1, tol), KEPT
            if status == STALLED:
                return False
            if status == STRAYED:
                self.near *= WIDER
                self._recruit(math.inf, self.near)
                continue
            length, terms, mass, row = magnitudes(self.z, self.beta, self.scale)
            size, noise = max(length, ZERO / self.unit), self._noise(terms)
            uncertainty = partial(self._uncertainty, EPS * mass, row)
            allowed = max(SHARE * tol * min(1, size * self.unit), noise)
            count, total = self._recruit(allowed, 0.0)
            if count and total > count * ACCURATE and not self.is_squared:
                self.sigma = min(self.sigma, self._sigma_for(total / count))
                if not self.chosen.all():
                    self._recruit(allowed, min(total / count, 1.0))
            elif count:
                continue
            elif uncertainty(SHARE * tol * size) <= SHARE * tol * size:
                return noise <= ACCURATE
            elif is_precise:  # rows that tie but for their last bits can still share α otherwise
                is_blurred = uncertainty(BLURRED * size) > BLURRED * size
                self.is_blurred = is_blurred and bool((self.P.X.values % 1).any())
                return noise <= ACCURATE
            elif self.space:
                self.pull, is_precise = precise_pull(self.P, self.z, self.beta), True
            else:
                return uncertainty(0.0) <= SHARE * ACCURATE * size and noise <= ACCURATE
        return False

    def _solve_roughly(self, stride: int, violation: float) -> None:
        while (status := self._solve(stride, rough=violation)) == STRAYED:
            self._follow(stride, WIDER * self.near)
        if status == STALLED:
            self.z[:], self.beta[:], self.pull[:], self.slack[:] = 0, 0, 0, 1
            self.chosen[::stride], self.centring = True, 0.0

    def _solve(self, stride: int, tol: float = ACCURATE, rough: float = 0.0) -> int:
        """Solve on the chosen rows, each standing for `stride` rows."""
        P, rows = self.P if stride == 1 else self.P.scaled(stride), self.chosen.nonzero()[0]
        is_wide = self.lag is not None and self._suits_gram(len(rows))
        if (len(rows) if is_wide else P.X.d) > MAX_ORDER:
            return STALLED
        fill(W := Working.on(rows), P, self.slack, self.beta, self.centring)
        goal = Goal(
            tol,
            self._noise(magnitudes(self.z, self.beta[:0], self.scale)[1]),
            rough,
            top=P.heaviest if self.is_squared else 0.0,
            leash=math.inf if len(rows) * stride >= P.X.n else LEASH * self.near,
            rank=min(len(rows), P.X.d),
        )
        arguments = self.sigma, self.centring == KEPT, goal
        if is_wide:
            status, self.sigma, steps = self._on_gram(W, arguments)
        else:
            self.space, self.lag = columns(P, self.unit, self.z, self.pull), None
            status, self.sigma, steps = iterate(self.space, W, *arguments)
        empty_into(W, self.beta)
        self.steps += steps
        return status

    def _suits_gram(self, rows: int) -> bool:
        """Its factors have the order of the band, which is no more than the support."""
        d = self.P.X.d
        is_near = rows < min(GRAM_ROWS * d, MAX_ORDER)
        return rows < d or (is_near and GRAM_ROWS * int(np.count_nonzero(self.beta)) < d)

    def _on_gram(self, W: Working, arguments: tuple[float, bool, Goal]) -> tuple[int, float, int]:
        P, rows, T, lag = self.P, W.rows.copy(), W.table, self.lag
        assert lag is not None
        K = self.gram(self.X, rows)
        S = on_gram.kernel(K if P.is_free or not P.lift else K + P.lift**2, P.is_free, P.radius)
        b, z = self.b * P.is_free, self.z[self.penalised]
        S.vectors[on_gram.PULL], S.vectors[on_gram.SCORES] = lag[rows], T[Y] * (1 - T[E]) - b
        S.state[[on_gram.EXCESS, on_gram.SIZE, on_gram.B]] = self.beta.sum(), z @ z, b
        places = W._replace(rows=np.arange(len(rows)))
        found = iterate(S, places, *arguments)
        W.rows[:], moved = rows[places.rows], np.zeros(P.X.n)
        moved[rows], lag[rows] = S.vectors[on_gram.MOVED], S.vectors[on_gram.PULL]
        self.z[:-1] += moved @ self.X
        self.z[-1] = S.state[on_gram.B] / P.lift if P.is_free else self.z[-1] + moved.sum() * P.lift
        if P.X.n >= P.X.d:  # the chosen rows may yet outnumber the columns
            excess = S.state[on_gram.EXCESS] if P.is_free else lag.sum()
            self.pull = np.append(lag @ self.X, excess * P.lift)
        return found

    def _follow(self, stride: int, near: float) -> None:
        """Choose the rows of the next sample, by the last one's hyperplane."""
        P, doubt, self.near = self.P.scaled(stride), self._doubt(stride * GROWTH), near
        P = P if self.has_bounds else P._replace(upper=np.array([math.inf]))
        arguments = stride, P, self.z, self.near, self.beta, self.chosen, self.slack
        self.pull = np.sum(in_parts(settle, P.X, stride, *arguments), axis=0)
        self.pull[self.penalised] -= self.z[self.penalised]
        if self.has_bounds:
            self.sigma = min(self.sigma, P.heaviest / min(WIDEST, doubt))
            self.centring = HALFWAY
        else:
            self.sigma, self.centring = self.sigma / GROWTH, 0.0

    def _recruit(self, allowed: float, near: float) -> tuple[int, float]:
        arguments = self.P, self.z, allowed, near, self.beta, self.chosen, self.slack
        counts, totals = zip(*in_parts(recruit, self.P.X, 1, *arguments), strict=True)
        return sum(counts), sum(totals)

    def _doubt(self, stride: int) -> float:
        """About how far a sample's scores are from the whole's."""
        return math.sqrt((self.P.X.d + 1) * stride / self.P.X.n)

    def _sigma_for(self, violation: float) -> float:
        """A σ under which rows that violate by this much come into the band."""
        largest = min(self.P.heaviest, float(np.abs(self.beta).max()) or 1 / self.P.radius**2)
        return largest / max(violation, ACCURATE)

    def _noise(self, terms: float) -> float:
        return SCORE_NOISE * (1 + abs(self.b) + terms)

    def _uncertainty(self, total: float, row: float, harmless: float) -> float:
        """How far the rounding of Σ β x may have moved w. The band's rows pin it in their span."""
        if (bound := total * row) <= harmless or not self.space:
            return bound
        probe = np.append(total * self.scale * np.cos(np.arange(self.P.X.d) ** 2), 0)
        moved = dpotrs(self.space.R.T, probe / self.sigma, lower=True)[0][:-1]
        return math.sqrt(moved @ moved)
