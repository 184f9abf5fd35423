"""Which methods solve a problem to full accuracy, by its shape.

    many rows     smoothed Newton → interior point near the margin (many columns) → active set
    many columns  coordinate descent, if it converges fast enough; else SMO from where it stopped

Whatever does not converge only warm-starts the next, so a poor choice costs time, not accuracy.
"""

from typing import NamedTuple

import numpy as np

from marginbench.datasets.arrays import Array
from marginbench.datasets.problem import Problem

from ..answer import Answer
from ..scaling import Scaling
from . import active_set
from .decomposition import Decomposition
from .descent import descend
from .interior import sort_rows
from .newton import lifted, residuals, smoothed
from .rows import balance, rows_of

MANY_COLUMNS = 64  # from here on, factorisations beat pivots
MAX_FACTOR = 4 * 10**7  # entries of a dense factor; past it there are only iterative methods


class Solution(NamedTuple):
    answer: Answer
    beta: Array  # α y
    ray: Array | None = None  # if non-separable: β with Σ β x = 0


def optimise(given: Problem, tol: float, raw: bool = False) -> Solution:
    scaling = Scaling(given, raw)
    problem = scaling.near_origin()
    # Under a tiny C, rounding in b = ±1 would drown w. But there β and w are proportional to C,
    # and so is b's distance from ±1: solve for a larger C, and scale back.
    C = max(given.C or np.inf, 1e-4 / (given.n * scaling.radius**2))
    answer, beta, ray = Strategy(problem, C, scaling).solve(tol)
    if given.C and given.C < C:
        k, side = given.C / C, np.sign(answer.b)
        answer = Answer(k * answer.w, side + k * (answer.b - side), answer.converged)
        beta = beta / C * given.C
    return Solution(scaling.restore(answer), beta, ray)


class Strategy:
    def __init__(self, problem: Problem, C: float, scaling: Scaling) -> None:
        self.problem, self.X, self.y = problem, rows_of(problem.X), problem.y
        self.C, self.centre, self.radius = C, scaling.centre, scaling.radius

    def solve(self, tol: float) -> Solution:
        n, d = self.X.n, self.X.d
        order = min(n, d)
        is_wide = d > n or (d > 200 and (n < 5 * d or self.problem.is_sparse))
        if not is_wide:
            return self._tall()
        if n * order * d < 1e6:
            return self._finish(np.zeros(n))
        # Descend while that promises to cost less than the next method, in visits to rows.
        stored, fits = self.problem.X.size / n, order * d <= MAX_FACTOR
        work = n * order * stored / 10 + order**3 / 10 if d > n else n * d * d / 2
        visits = max(work / (stored + 30), 60 * n) if fits else 1e5 * n
        window = min(visits / 10, 100.0 * n)
        converged, w, b, beta = descend(
            self.X, self.y, self.C, self.centre, self.radius, tol, window, visits / window
        )
        if converged:
            return Solution(Answer(w, b), beta)
        if d <= n and fits:
            return self._tall()
        smo = Decomposition(self.problem, self.radius, self.C)
        answer = smo.resume(beta, b, tol, steps=300 * n)
        if not (answer.converged and answer.separable) and fits:
            return self._finish(beta if self.C < np.inf else np.zeros(n))
        return Solution(answer, beta, None if answer.separable else beta)

    def _tall(self) -> Solution:
        n, d, C = self.X.n, self.X.d, self.C
        # From cold, a hard margin takes some ten pivots a column, and a soft one about one a row.
        if (d < MANY_COLUMNS or n * d < 1e5) if C == np.inf else n * (d * d + 1000) < 1e6:
            return self._finish(np.zeros(n))
        z, e, sigma = smoothed(self.X, self.y, C, self.radius)
        alpha = np.clip(sigma * e, 0, C)
        band = np.flatnonzero((alpha > 0) & (alpha < C))
        if len(band) > 20 * d + 100:  # it stalled: on ties, or for want of a hyperplane
            return self._finish(alpha * self.y if C < np.inf else np.zeros(n))
        if d >= MANY_COLUMNS:
            distance = np.abs(e - min(C / sigma, 1) / 2) if C < np.inf else -e
            count = min(n - 1, int(1.3 * len(band)) + d // 2)
            self._sort(alpha, z, np.union1d(band, np.argpartition(distance, count)[: count + 1]))
        return self._finish(alpha * self.y)

    def _sort(self, alpha: Array, z: Array, near: Array) -> None:
        """Improve α on the rows near the margin, taking in more if many others then violate."""
        y, first = self.y, alpha.copy()
        for _ in range(5):
            alpha[near] = 0
            g = np.append((alpha * y) @ self.problem.X if alpha.any() else 0 * z[1:], alpha @ y)
            Z = lifted(self.X, near) * y[near, None]
            better, alpha[near] = sort_rows(Z, g, self.C, z, first[near])
            e = residuals(self.X, y, 1, better, 1.0)
            missed = np.setdiff1d(np.flatnonzero(np.where(alpha > 0, e < 0, e > 0)), near)
            if len(missed) < self.X.d / 4:
                return
            near = np.append(near, missed[np.argsort(-np.abs(e[missed]))[: len(near)]])

    def _finish(self, beta: Array) -> Solution:
        """The active-set method, from a β that is in its box."""
        size, C = np.abs(beta), self.C
        inside = np.flatnonzero((size > 0) & (size < C))
        inside = inside[np.argsort(-np.minimum(size[inside], C - size[inside]))]
        balance(beta, self.y, np.concatenate([inside, np.flatnonzero(size == C)]))
        first = inside[: 4 * self.X.d + 4] if len(inside) else np.zeros(1, np.int64)
        status, w, b, ray = active_set.optimise(
            self.X, self.y, C, self.centre, self.radius, beta, first
        )
        if status == active_set.UNBOUNDED:
            return Solution(Answer.non_separable(), beta, ray)
        return Solution(Answer(w, b, status == active_set.OPTIMAL), beta)
