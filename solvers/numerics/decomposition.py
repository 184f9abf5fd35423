"""SMO over blocks of rows. Keeping w = Σ β x prices any row at once, so no kernel cache is needed.

Each block holds the rows that violate most or are nearest to it, and `pairs` optimises it. A soft
margin on many rows is reached through easier problems: growing samples under a mild C, then a
rising C. Each solution says which rows the next can set aside at a bound.
"""

import numpy as np

from marginbench.datasets.arrays import Array
from marginbench.datasets.problem import Problem

from ..answer import Answer
from .conjugate import memory
from .gram import Gram
from .jit import compiled
from .pairs import optimise_block
from .pricing import refill, working_set
from .rows import Rows, add_row, balance, dot, rows_of, square

MAX_BLOCK = 2048
ROUGH = 0.05  # the tolerance of a stage that only starts the next
TOUCHING = 1e-13  # hulls nearer than this share of the data's radius are taken to meet
ALL = np.zeros(0, np.int64)


def decompose(problem: Problem, radius: float, tol: float) -> Answer:
    smo, n, C = Decomposition(problem, radius, problem.C or np.inf), problem.n, problem.C
    if C and n > max(problem.d, 500):
        stride = 1
        while n > 3 * stride * (10 * problem.d + 200):
            stride *= 3
        mild = 3 / radius**2  # under this C, plain steps converge fast
        smo.C = min(stride * C, mild)
        smo.solve(np.arange(0, n, stride), ROUGH)
        while stride > 1:
            stride //= 3
            rows = np.arange(0, n, stride)
            smo.solve(smo.restart(rows, min(stride * C, mild)), ROUGH)
            if stride > 1 or smo.C < C:
                smo.solve(rows, ROUGH)
        while smo.C < C:
            near, _ = smo.doubtful(np.arange(n))
            smo.raise_C(C)
            smo.solve(near, ROUGH)
    return smo.solve(ALL, tol, n if n <= problem.d else 0)  # in wide data most rows end up free


class Decomposition:
    def __init__(self, problem: Problem, radius: float, C: float) -> None:
        self.problem, self.radius, self.X = problem, radius, rows_of(problem.X)
        self.C, self.gram = C, Gram(problem.X)
        self.beta, self.w, self.b = np.zeros(problem.n), np.zeros(problem.d), 0.0
        self.steps_left = 10**6 + 1000 * problem.n

    def solve(self, pool: Array, tol: float, free: int = 0) -> Answer:
        """Optimise over the rows in the pool, leaving the others' β as it is."""
        X, y, beta, w, C = self.X, self.problem.y, self.beta, self.w, self.C
        W, M = working_set(X.n, min(X.n, MAX_BLOCK)), memory(0)
        taken, held, tol = 0, 0, tol / 2  # a row's share of a pair's violation
        while self.steps_left > 0:
            # Conjugate steps cost more, so they wait until plain ones have cost about as much.
            rank = min(free, X.d) + 1
            is_due = taken > 0.3 * rank**2 and rank < MAX_BLOCK / 2
            if is_due != bool(len(M.P)):
                M = memory(min(2 * X.d + 4, X.n, MAX_BLOCK - 256) if is_due else 0)
            pinned = max(M.sizes[1], held)
            size = min(X.n, MAX_BLOCK, max(free + min(free, 200), pinned) + 48)
            quota = max(1, (size - pinned) // 2)
            worst = refill(W, X, y, C, beta, w, self.b, pool, size, quota, tol, pinned)
            if worst <= tol:
                return Answer(w, self.b)
            rows = W.rows[: W.used[0]]
            block, e = beta[rows], _residuals(X, y, rows, w, self.b)
            goal = tol / 2 if size == X.n else max(tol, 0.1 * worst)
            K = self.gram(rows)
            steps, shift = optimise_block(K, y[rows], C, block, e, M, goal, 10 * size)
            free = _apply(X, rows, block, C, beta, w, M.members[: M.sizes[1]])
            self.b, taken = self.b + shift, taken + steps
            # A block with no pair, as from sorted classes, waits for partners.
            held = 0 if steps else min(len(rows), MAX_BLOCK // 2)
            self.steps_left -= steps + 100  # a block has a cost of its own
            if C == np.inf and (total := beta @ y):
                # β / Σ α weighs a point of each hull, and w joins the two.
                if 2 * np.linalg.norm(w) <= TOUCHING * self.radius * total:
                    return Answer.non_separable()
                # The best multiple of β. Where the hulls overlap, it makes β grow geometrically.
                if (stretch := total / (w @ w)) > 2:
                    beta *= stretch
                    w *= stretch
                    self.b, M.sizes[:] = self.b * stretch, 0
        return Answer(w, self.b, converged=False)

    def resume(self, beta: Array, b: float, tol: float, steps: int) -> Answer:
        """Go on, in place, from a β that is in its box."""
        balance(beta, self.problem.y, np.argsort(np.abs(beta)))
        self.beta, self.w, self.b, self.steps_left = beta, beta @ self.problem.X, b, steps
        return self.solve(ALL, tol, int(((beta != 0) & (np.abs(beta) < self.C)).sum()))

    def raise_C(self, most: float) -> None:
        """Scale β with C, so that rows stay at the bound, unless few are there."""
        old, at_bound = self.C, np.abs(self.beta) == self.C
        if 2 * at_bound.sum() <= np.count_nonzero(self.beta):
            self.C = most
            return
        self.C = min(2.5 * old, most)
        self.beta = np.where(at_bound, self.C * self.problem.y, self.beta / old * self.C)
        self.w *= self.C / old

    def restart(self, rows: Array, C: float) -> Array:
        """Put these rows at the bounds that the present hyperplane suggests; list the doubtful."""
        y, (near, slack) = self.problem.y, self.doubtful(rows)
        self.C, self.beta[rows] = C, C * y[rows] * (slack > 0)
        balance(self.beta, y, np.concatenate([near, rows]))
        self.w[:] = self.beta @ self.problem.X
        return near

    def doubtful(self, rows: Array) -> tuple[Array, Array]:
        """Those of the rows that are nearest to the margin, and 1 − y f(x) for all of them."""
        X, y = self.X, self.problem.y
        slack = _residuals(X, y, rows, self.w, self.b) * y[rows]
        count = min(len(rows) - 1, int(4 * np.sqrt(len(rows) * (X.d + 1))))
        return np.sort(rows[np.argpartition(_distances(X, rows, slack), count)[:count]]), slack


@compiled
def _residuals(X: Rows, y: Array, rows: Array, w: Array, b: float) -> Array:
    e = np.empty(len(rows))
    for p, i in enumerate(rows):
        e[p] = y[i] - b - dot(X, i, w)
    return e


@compiled
def _distances(X: Rows, rows: Array, slack: Array) -> Array:
    """The squared change in w that would bring each row to the margin."""
    distances = np.empty(len(rows))
    for p, i in enumerate(rows):
        distances[p] = slack[p] ** 2 / (square(X, i) + 1e-300)
    return distances


@compiled
def _apply(
    X: Rows, rows: Array, block: Array, C: float, beta: Array, w: Array, members: Array
) -> int:
    """Take over the block's β, move the members to its front, and count its free rows."""
    free = 0
    for p, i in enumerate(rows):
        if block[p] != beta[i]:
            add_row(block[p] - beta[i], X, i, w)
            beta[i] = block[p]
        free += 0 < abs(beta[i]) < C
    for c in range(len(members)):
        p = members[c]
        while p < c:  # an earlier swap moved it on
            p = members[p]
        rows[c], rows[p], members[c] = rows[p], rows[c], p
    for c in range(len(members)):
        members[c] = c
    return max(free, len(members))
