"""SMO over blocks of rows. Keeping w = Σ β x prices any row at once, so no kernel cache is needed.

Each block holds the rows that violate most or are nearest to it, and `pairs` optimises it. A soft
margin on many rows is reached through easier problems: growing samples under a mild C, then a
rising C. Each solution says which rows the next can set aside at a bound.
"""

import numpy as np

from marginbench.datasets import Problem
from marginbench.datasets.arrays import Array

from ..answer import Answer
from .conjugate import Memory, memory
from .gram import Gram
from .jit import compiled, loop
from .pairs import FAR, optimise_block
from .pricing import ALL, refill, working_set
from .program import Program, at, balance, is_hard, program_of, residual, spread
from .rows import Rows, add_row, square
from .survey import Scaling

MAX_BLOCK, SPARE, PARTNERS = 2048, 48, 200  # rows: at most; beyond the free ones; and up to so many
MEMBERS_ROOM = 256  # rows of a full block that are left for others than the remembered ones
ROUGH = 0.05  # the tolerance of a stage that only starts the next
WORKED = 0.1  # a block is left once its violation has fallen to this share
ZIGZAG = 0.3  # times the free rows squared: the plain steps that cost as much as conjugate ones
STEPS, STEPS_PER_ROW, BLOCK_STEPS = 10**6, 1000, 100  # before it gives up; a block counts as these
TOUCHING = 1e-13  # hulls nearer than this share of the data's radius are taken to meet
STAGED = 500  # rows from which easier problems pay
GROWTH, SAMPLE, SAMPLE_PER_COLUMN = 3, 200, 10  # of the samples, and the rows of the first
MILD = 3  # C ‖x‖² under which plain steps converge fast
RISE = 2.5  # of C, from one stage to the next
DOUBTFUL = 4  # times √(rows × columns): how many are near enough to the margin to change sides


def decompose(problem: Problem, scaling: Scaling, tol: float, is_conjugate: bool) -> Answer:
    smo, n = Decomposition(problem, scaling, is_conjugate), problem.n
    if smo.P.upper[0] < np.inf and n > max(problem.d, STAGED):
        stride, mild = 1, MILD / (smo.P.heaviest * scaling.radius**2)
        while n > GROWTH * stride * (SAMPLE_PER_COLUMN * problem.d + SAMPLE):
            stride *= GROWTH
        smo.set_share(min(stride, mild))
        smo.solve(np.arange(0, n, stride), ROUGH)
        while stride > 1:
            stride //= GROWTH
            rows = np.arange(0, n, stride)
            smo.solve(smo.restart(rows, min(stride, mild)), ROUGH)
            if stride > 1 or smo.share < 1:
                smo.solve(rows, ROUGH)
        while smo.share < 1:
            near, _ = smo.doubtful(np.arange(n))
            smo.raise_share()
            smo.solve(near, ROUGH)
    return smo.solve(ALL, tol, n if n <= problem.d else 0)  # in wide data most rows end up free


class Decomposition:
    def __init__(self, problem: Problem, scaling: Scaling, is_conjugate: bool) -> None:
        self.whole = self.P = program_of(problem, scaling)
        self.X, self.is_conjugate, self.gram = problem.X, is_conjugate, Gram()
        self.share = 1.0  # of each C_i, in the problem at hand
        self.beta, self.w = np.zeros(problem.n), np.zeros(problem.d)
        self.b = 0.0
        self.steps_left = STEPS + STEPS_PER_ROW * problem.n

    def solve(self, pool: Array, tol: float, free: int = 0) -> Answer:
        """Optimise over the rows in the pool, leaving the others' β as it is."""
        P, X, beta, w = self.P, self.P.X, self.beta, self.w
        W, M = working_set(X.n, min(X.n, MAX_BLOCK)), memory(0)
        taken, held, tol = 0, 0, tol / 2  # a row's share of a pair's violation
        while self.steps_left > 0:
            # Conjugate steps cost more, so they wait until plain ones have cost about as much.
            most = X.n if P.diag[0] else X.d  # independent directions
            rank = min(free, most) + 1
            is_due = self.is_conjugate and taken > ZIGZAG * rank**2 and rank < MAX_BLOCK / 2
            if is_due != bool(len(M.P)):
                M = memory(min(2 * (most + 2), X.n, MAX_BLOCK - MEMBERS_ROOM) if is_due else 0)
            pinned = max(int(M.sizes[1]), held)
            size = min(X.n, MAX_BLOCK, max(free + min(free, PARTNERS), pinned) + SPARE)
            quota = X.n if size == X.n else max(1, (size - pinned) // 2)
            worst = refill(W, P, beta, w, self.b, pool, size, quota, tol, pinned)
            if worst <= tol:
                return Answer(w, self.b)
            rows = W.rows[: W.used[0]]
            goal = tol / 2 if size == X.n else max(tol, WORKED * worst)
            steps, self.b, free = _improve(
                P, rows, self.gram(self.X, rows), beta, w, self.b, M, goal
            )
            taken += steps
            # A block with no pair, as from sorted classes, waits for partners.
            held = 0 if steps else min(len(rows), MAX_BLOCK // 2)
            self.steps_left -= steps + BLOCK_STEPS
            if is_hard(P) and (total := float(beta @ P.y)):
                # β / Σ α weighs a point of each hull, and w joins the two.
                size2 = float(w @ w) + (0 if P.is_free else (P.lift * beta.sum()) ** 2)
                if not 2 * np.sqrt(size2) > TOUCHING * P.radius * total:
                    return Answer.non_separable()
                # The best multiple of β. Where the hulls overlap, it makes β grow geometrically.
                if (stretch := total / size2) > 2:
                    beta *= stretch
                    w *= stretch
                    self.b, M.sizes[:] = self.b * stretch, 0
        return Answer(w, self.b, converged=False)

    def set_share(self, share: float) -> None:
        self.share, self.P = share, self.whole.scaled(share)

    def raise_share(self) -> None:
        """Scale β with C, so that rows stay at the bound, unless few are there."""
        old, at_bound = self.share, np.abs(self.beta) == self.P.upper
        if 2 * at_bound.sum() <= np.count_nonzero(self.beta):
            self.set_share(1.0)
            return
        self.set_share(min(RISE * old, 1.0))
        self.beta = np.where(at_bound, self.P.upper * self.P.y, self.beta / old * self.share)
        self.w *= self.share / old
        self.b *= 1 if self.P.is_free else self.share / old

    def restart(self, rows: Array, share: float) -> Array:
        """Put these rows at the bounds that the present hyperplane suggests; list the doubtful."""
        near, slack = self.doubtful(rows)
        self.set_share(share)
        P = self.P
        self.beta[rows] = spread(P.upper, rows) * P.y[rows] * (slack > 0)
        if P.is_free:
            balance(self.beta, P.y, np.concatenate([near, np.setdiff1d(rows, near, True)]))
        else:
            self.b = float(self.beta.sum()) * P.lift**2
        self.w[:] = self.beta @ self.X
        return near

    def doubtful(self, rows: Array) -> tuple[Array, Array]:
        """Those of the rows that are nearest to the margin, and 1 − y f(x) for all of them."""
        P = self.P
        slack = _residuals(P, rows, self.w, self.b, self.beta) * P.y[rows]
        count = min(len(rows) - 1, int(DOUBTFUL * np.sqrt(len(rows) * (P.X.d + 1))))
        return np.sort(rows[np.argpartition(_distances(P.X, rows, slack), count)[:count]]), slack


@compiled
def _improve(
    P: Program, rows: Array, K: Array, beta: Array, w: Array, b: float, M: Memory, tol: float
) -> tuple[int, float, int]:
    """Optimise these rows, whose Gram matrix is K. Returns the steps, b, and how many are free."""
    y, upper, block = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows))
    for p, i in enumerate(rows):
        y[p], upper[p], block[p] = P.y[i], at(P.upper, i), beta[i]
    lift2 = 0.0 if P.is_free else P.lift**2
    if P.diag[0] or lift2:
        K = K + lift2
        for p, i in enumerate(rows):
            K[p, p] += at(P.diag, i)
    e = _residuals(P, rows, w, b, beta)
    steps, shift = optimise_block(K, y, upper, P.is_free, block, e, M, tol)
    free = _apply(P, rows, block, beta, w, M.members[: M.sizes[1]])
    return steps, b + shift if P.is_free else lift2 * beta.sum(), free


@compiled
def _residuals(P: Program, rows: Array, w: Array, b: float, beta: Array) -> Array:
    e = np.empty(len(rows))
    for p, i in enumerate(rows):
        e[p] = residual(P, i, w, b, beta)
    return e


@compiled
def _distances(X: Rows, rows: Array, slack: Array) -> Array:
    """The squared change in w that would bring each row to the margin."""
    distances = np.empty(len(rows))
    for p, i in enumerate(rows):
        distances[p] = slack[p] ** 2 / (square(X, i) + 1 / FAR)
    return distances


@loop
def _apply(P: Program, rows: Array, block: Array, beta: Array, w: Array, members: Array) -> int:
    """Take over the block's β, move the members to its front, and count its free rows."""
    free = 0
    for p, i in enumerate(rows):
        if block[p] != beta[i]:
            add_row(block[p] - beta[i], P.X, i, w)
            beta[i] = block[p]
        free += 0 < abs(beta[i]) < at(P.upper, i)
    for c in range(len(members)):
        p = members[c]
        while p < c:  # an earlier swap moved it on
            p = members[p]
        rows[c], rows[p], members[c] = rows[p], rows[c], p
    for c in range(len(members)):
        members[c] = c
    return max(free, len(members))
