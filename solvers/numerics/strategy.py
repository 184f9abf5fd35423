"""Which methods solve a problem to full accuracy.

    coordinate descent    first, if factors would be dear, and for as long as its pace says so
    augmented Lagrangian  on the Hessian or the Gram matrix, whichever is smaller
    active set            for a hard margin on few columns, and wherever the others fail

Whatever does not converge only starts the next, so a poor choice costs time, not accuracy.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from marginbench.datasets import Problem
from marginbench.datasets.arrays import Array

from ..answer import Answer
from . import active_set
from .descent import Rival, descend, penalty
from .gram import Gram
from .newton import ACCURATE, EPS, MAX_ORDER, SHARE, VERY_LARGE, Newton
from .pricing import ALL
from .program import balance, is_hard, is_squared, program_of
from .rows import rows_of
from .survey import Scaling
from .threads import in_parts, own_threads
from .twins import cancelling
from .working import magnitudes, recruit

TINY_C = 1e-4  # n C ‖x‖², under which rounding in b = ±1 would drown w
FEW_COLUMNS, FEW_ENTRIES = 64, 1e5  # under either, pivots from cold beat factors on a hard margin
MAX_FACTOR = 4 * 10**7  # entries of the active set's dense factor
MAX_AUGMENTED = 1000  # rows for which it can take the squared hinge's diagonal as more columns
STRIDE = 33  # of its sample on many rows; odd, so that alternating labels are both seen
SCREENED = 8  # rows of that sample for each column: as near as these, a row is taken in
CANDIDATES = 4  # rows for each place in its first basis

# Costs, in multiply-adds at the speed of BLAS.
VISIT, SPARSE_ENTRY, DENSE_ENTRY = 600, 40, 8  # descent's visit to a row, and each of its entries
FACTORS = 15  # that the augmented Lagrangian takes, as a rule
SHARED = 0.05  # the least share of its entries that a sparse row has in common with another
LEAST_SWEEPS, MOST_SWEEPS = 40, 3e4  # of descent: fewer are not worth a try
WINDOW = 6.0  # sweeps after which its pace is judged
TALL = 3  # rows for each column, from which the classes overlap as a rule

USEFUL = 0.5  # the violation under which descent's β is a better start than none
LOOKOUT = 3  # rows within so many times a start's violation are chosen
SENSITIVITY, SAME = 0.2, 1e-3  # of the scores to log C; and their doubt under the same C
# Scores that spread by less than the first are 0, and by less than the second lost in rounding.
VANISHING, FAINT = 2e-12, 1e-8


class Stage(NamedTuple):
    name: str
    work: float  # sweeps, Newton steps or pivots


class Solution(NamedTuple):
    answer: Answer
    beta: Array  # α y
    ray: Array | None  # if non-separable: β with Σ β x = 0
    trace: list[Stage]
    C: float | None  # so that it can start a problem with another
    gram: Gram  # the rows' products, which that need not form again


class Start(NamedTuple):
    beta: Array
    w: Array
    b: float
    near: float  # how far its scores may be off


Found = tuple[Answer, Array, Array | None]


def optimise(
    given: Problem, tol: float, start: Solution | None = None, raw: bool = False
) -> Solution:
    """`start` is the solution on the same rows, usually under another C."""
    if given.is_weighted and not (is_kept := given.weights > 0).all():
        start = start._replace(beta=start.beta[is_kept]) if start else None
        found = optimise(given.counted(), tol, start, raw)
        beta, ray = np.zeros((2, given.n))
        beta[is_kept], ray[is_kept] = found.beta, 0 if found.ray is None else found.ray
        return found._replace(beta=beta, ray=None if found.ray is None else ray)
    with own_threads():
        scaling = Scaling(given, raw)
        strategy = Strategy(scaling.compact(), scaling, start.gram if start else Gram())
        # Under a tiny C, β and w are proportional to C, and so is b's distance from ±1: solve for
        # a larger C, and scale back.
        P, k = strategy.P, 1.0
        if P.is_free and P.upper[0] < math.inf:
            k = min(1.0, P.heaviest * given.n * scaling.radius**2 / TINY_C)
            k = max(k, 1e-240)  # or C / k could overflow, and pass for a hard margin
            strategy.P = P.scaled(1 / k) if k < 1 else P
        is_warm = start and start.answer.separable and k == 1
        warm = strategy.carried(start) if start and is_warm else None
        answer, beta, found_ray = strategy.solve(tol, warm)
    if k < 1:
        side = np.sign(answer.b)
        answer = Answer(k * answer.w, side + k * (answer.b - side), answer.converged)
        beta = np.where(np.abs(beta) == strategy.P.upper, P.upper * P.y, beta * k)
    return Solution(
        scaling.restore(answer), beta, found_ray, strategy.trace, given.C, strategy.gram
    )


class Strategy:
    def __init__(self, problem: Problem, scaling: Scaling, gram: Gram) -> None:
        self.problem, self.scaling, self.gram = problem, scaling, gram
        self.centre, self.scale = scaling.centre, scaling.sizes
        self.X, self.P = problem.X, program_of(problem, scaling)
        self.trace: list[Stage] = []

    def carried(self, start: Solution) -> Start:
        """Multipliers at the bound follow C. Where few are there, the others stay as they are."""
        P, C, alpha = self.P, self.problem.C, np.abs(start.beta)
        ratio = C / start.C if C and start.C else 1.0
        is_bound = alpha * ratio >= P.upper * (1 - 4 * EPS)
        share = is_bound.sum() / max(1, np.count_nonzero(alpha))
        alpha = np.where(is_bound, P.upper, np.minimum(alpha * ratio**share, P.upper))
        w, b = start.answer.w, start.answer.b
        b += 0.0 if (shift := self.scaling.shift) is None else float(w @ shift)
        return Start(alpha * P.y, w, b, max(SENSITIVITY * abs(math.log(ratio)), SAME))

    def solve(self, tol: float, start: Start | None) -> Found:
        P, n, d = self.P, self.P.X.n, self.P.X.d
        if is_hard(P) and d < n and (d < FEW_COLUMNS or n * d < FEW_ENTRIES):
            return self._pivot(start.beta if start else np.zeros(n), tol)
        rival, has_descended = self._rival(), False
        # A sweep moves α by about 1 / ‖x‖², and where the classes overlap some must go up to C.
        needed = LEAST_SWEEPS + (P.heaviest * P.radius**2 if n > TALL * d else 0)
        if rival.most >= needed * n or min(n, d) > MAX_ORDER:
            first = start
            if not start and not is_squared(P) and P.heaviest * P.radius**2 > LEAST_SWEEPS:
                twins = cancelling(self.X, P.y, np.ones(1) if is_hard(P) else P.upper)
                if is_hard(P) and (pair := self._conflict(twins)) is not None:
                    return Answer.non_separable(), np.zeros(n), pair
                first = None if is_hard(P) else Start(twins, np.zeros(d), 0.0, math.inf)
            (answer, beta, _), violation = self._descend(tol, first, rival)
            if answer.converged:
                return answer, beta, None
            is_few = int(np.count_nonzero(beta)) < d < n or min(n, d) > MAX_ORDER
            if has_descended := violation < USEFUL or (is_few and violation < math.inf):
                start = Start(beta, answer.w, answer.b, min(LOOKOUT * violation, USEFUL))
        newton = Newton(P, self.X, self.scaling, self.gram)
        if start:
            newton.start_from(*start, is_sum=has_descended)
        else:
            newton.start_cold()
        is_sure = newton.finish(tol)
        self.trace.append(Stage("newton", newton.steps))
        if newton.is_blurred:
            return Answer(newton.w, newton.b, False), newton.beta, None
        if is_sure:
            return self._vouched(newton.w, newton.b, newton.beta), newton.beta, None
        is_large = min(n, d) * d > MAX_FACTOR
        if is_large and start:  # nothing else fits
            return self._descend(tol, start, Rival(MOST_SWEEPS * n, 0.0, MOST_SWEEPS * n))[0]
        if is_large or (is_squared(P) and n > MAX_AUGMENTED):
            return Answer(newton.w, newton.b, False), newton.beta, None
        if is_squared(P):
            return self._pivot_augmented(tol)
        is_usable = not is_hard(P) and np.isfinite(newton.beta).all()
        alpha = np.clip(newton.beta * P.y, 0, P.upper) if is_usable else np.zeros(n)
        return self._pivot(alpha * P.y, tol)

    def _rival(self) -> Rival:
        """What the augmented Lagrangian is likely to cost, in visits of descent to a row."""
        n, d, stored = self.P.X.n, self.P.X.d, len(self.P.X.values) / self.P.X.n
        is_sparse, order = not isinstance(self.X, np.ndarray), min(n, d)
        visit = VISIT + stored * (SPARSE_ENTRY if is_sparse else DENSE_ENTRY)
        product = SPARSE_ENTRY * stored * max(stored / d, SHARED) if is_sparse else d
        hessian = n * stored**2 * (SPARSE_ENTRY if is_sparse else 1) / 2
        whole = (hessian if d < n else n * n * product / 2) + FACTORS * order**3 / 6
        most = MOST_SWEEPS * n if order > MAX_ORDER else whole / visit
        return Rival(2 * product / visit, FACTORS / 6 / visit, most)

    def _conflict(self, twins: Array) -> Array | None:
        """A ray of two rows that are equal but for their labels."""
        rows = twins.nonzero()[0]
        for i in rows[:1]:
            others = rows[self.P.y[rows] != self.P.y[i]]
            distance = abs(self.X[others] - self.X[np.full(len(others), i)]).sum(axis=1)
            for j in others[distance == 0][:1]:
                return np.isin(np.arange(len(twins)), [i, j]) * self.P.y
        return None

    def _descend(self, tol: float, start: Start | None, rival: Rival) -> tuple[Found, float]:
        P, n = self.P, self.P.X.n
        beta, b = (start.beta.copy(), start.b) if start else (np.zeros(n), 0.0)
        found = descend(P, self.centre, beta, b, penalty(P), tol, WINDOW * n, rival)
        self.trace.append(Stage("descent", found.visits / n))
        is_sure = found.converged and self._is_clear(found.w, beta, tol)
        return (Answer(found.w, found.b, is_sure), beta, None), found.violation

    def _pivot(self, beta: Array, tol: float) -> Found:
        """The active-set method, from a β that is in its box."""
        P, first = self.P, np.zeros(int(self.P.is_free), np.int64)
        if beta.any():
            size = np.abs(beta)
            room = np.minimum(size, P.upper - size)
            inside = (room > 0).nonzero()[0]
            inside = inside[np.argsort(-room[inside])]
            if P.is_free:
                balance(beta, P.y, np.concatenate([inside, (size == P.upper).nonzero()[0]]))
            first = inside[: CANDIDATES * (P.X.d + 1)] if len(inside) else first
        is_long = is_hard(P) and len(P.X.values) > VERY_LARGE and P.X.n > SCREENED * STRIDE * P.X.d
        found = (
            self._screen(beta, first)
            if is_long
            else active_set.pivot(P, self.centre, beta, first, ALL)
        )
        self.trace.append(Stage("active set", found.pivots))
        if found.status == active_set.UNBOUNDED:
            return Answer.non_separable(), beta, found.ray
        # With a full basis the margin's rows fix w. Otherwise rounding in Σ β x may be left in it.
        is_clear = found.rank > P.X.d or is_hard(P) or self._is_clear(found.w, beta, tol)
        if found.status != active_set.OPTIMAL or not is_clear:
            return Answer(found.w, found.b, False), beta, None
        return self._vouched(found.w, found.b, beta), beta, None

    def _screen(self, beta: Array, first: Array) -> active_set.Pivoted:
        """Pivot on a sample, then on the rows that whole passes find near. Threads share those."""
        P, pivots = self.P, 0
        pool = np.append(np.arange(0, P.X.n, STRIDE), first[first % STRIDE != 0])
        chosen, size = np.zeros(P.X.n, bool), 0
        while True:
            found = active_set.pivot(P, self.centre, beta, first, pool)
            found = found._replace(pivots=(pivots := pivots + found.pivots))
            if found.status != active_set.OPTIMAL:
                return found
            z, near = np.append(found.w, found.b / P.lift if P.lift else 0.0), 0.0
            if not size:
                few = pool[:: len(pool) // (SCREENED**3 * P.X.d) + 1]
                clear = P.y[few] * (self.X[few] @ found.w + found.b) - 1
                near = float(np.quantile(clear, min(1, SCREENED * P.X.d / len(pool))))
            first = support if len(support := pool[beta[pool] != 0]) else first
            parts = in_parts(
                recruit, P.X, 1, P, z, 2 * found.noise, near, beta, chosen, np.empty(0)
            )
            if not any(count for count, _ in parts) or np.count_nonzero(chosen) == size:
                return found
            chosen[first] = True
            size = len(pool := chosen.nonzero()[0])

    def _pivot_augmented(self, tol: float) -> Found:
        """The squared hinge is a hard margin in which each row has a column of its own, √diag."""
        P, n, d = self.P, self.P.X.n, self.P.X.d
        own = sparse.diags_array(np.sqrt(np.broadcast_to(P.diag, n)))
        X = sparse.hstack([sparse.csr_array(self.X), own], "csr")
        self.P = P._replace(X=rows_of(X), diag=np.zeros(1), heaviest=math.inf)
        self.centre, self.scale = (np.pad(v, (0, n)) for v in (self.centre, self.scale))
        answer, beta, _ = self._pivot(np.zeros(n), tol)
        if not answer.separable:  # as rounding sees it
            return Answer(np.zeros(d), 0.0, False), np.zeros(n), None
        w = answer.w[:d]
        return Answer(w, answer.b, answer.converged and self._is_clear(w, beta, tol)), beta, None

    def _is_clear(self, w: Array, beta: Array, tol: float) -> bool:
        """Whether w = Σ β x stands clear of that sum's rounding."""
        length, _, mass, row = magnitudes(w, beta, self.scale)
        return EPS * mass * row <= SHARE * max(tol, ACCURATE) * length

    def _vouched(self, w: Array, b: float, beta: Array) -> Answer:
        """A w that the scores hardly feel is 0 or, if the margin's rows fix it, is lost in them."""
        _, spread, mass, _ = magnitudes(w, beta, self.scale)
        if spread >= FAINT:
            return Answer(w, b)
        if spread <= VANISHING * min(1, mass * self.P.radius**2):
            return Answer(np.zeros_like(w), b)
        size = np.abs(beta)
        is_pinned = not is_squared(self.P) and ((size > 0) & (size < self.P.upper)).any()
        return Answer(w, b, not is_pinned and self._is_clear(w, beta, ACCURATE))
