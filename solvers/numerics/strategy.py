"""Which methods solve a problem to full accuracy, by its shape."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf

from marginbench.datasets.problem import Array, Matrix, Problem

from ..answer import Answer
from ..frame import Frame
from . import active_set
from .descent import descend
from .interior import sort_rows
from .newton import lifted, residuals, smoothed
from .rows import balance, rows_of

MANY_COLUMNS = 60
WIDEN = 1.3
DEBUG = 0
MAX_ORDER = 6000  # of a dense factor; past it, coordinate descent is all that there is


class Solution(NamedTuple):
    answer: Answer
    beta: Array  # α y
    ray: Array | None = None  # if non-separable: β with Σ β x = 0


class Task(NamedTuple):
    X: Matrix
    y: Array
    C: float  # inf for the hard margin
    centre: Array
    radius: float


def optimise(problem: Problem, tol: float, raw: bool = False) -> Solution:
    frame = Frame(problem, raw)
    moved = frame.near_origin()
    # Under a tiny C, rounding in b = ±1 would drown w. But there β and w are proportional to C,
    # and so is b's distance from ±1: solve for a larger C, and scale back.
    C = max(problem.C or np.inf, 1e-4 / (problem.n * frame.radius**2))
    task = Task(moved.X, moved.y, C, frame.centre, frame.radius)
    is_wide = problem.d > (min(problem.n, 400) if problem.is_sparse else problem.n)
    answer, beta, ray = _wide(task, tol) if is_wide else _tall(task)
    if problem.C and problem.C < C:
        k, side = problem.C / C, np.sign(answer.b)
        answer = Answer(k * answer.w, side + k * (answer.b - side), answer.converged)
        beta = beta / C * problem.C
    return Solution(frame.restore(answer), beta, ray)


def _tall(task: Task) -> Solution:
    X, y, C, _, radius = task
    (n, d), rows = X.shape, rows_of(X)
    if d < MANY_COLUMNS if np.inf == C else n * (d * d + 1000) < 1e6:
        return _finish(task, np.zeros(n))
    z, e, sigma = smoothed(rows, y, C, radius)
    alpha = np.clip(sigma * e, 0, C)
    band = np.count_nonzero((alpha > 0) & (alpha < C))
    if band > 20 * d + 100:  # Newton's method stalled: on ties, or for want of a hyperplane
        return _finish(task, alpha * y if np.inf > C else np.zeros(n))
    if d >= MANY_COLUMNS:
        middle = min(C / sigma, 1) / 2 if np.inf > C else e.max()
        count = min(n - 1, int(WIDEN * band) + d // 2)
        near = np.argpartition(np.abs(e - middle) if np.inf > C else -e, count)[: count + 1]
        near = np.union1d(near, np.flatnonzero((alpha > 0) & (alpha < C)))
        for _ in range(5):
            guess, alpha[near] = alpha[near], 0
            g = np.append((alpha * y) @ X, alpha @ y)
            better, alpha[near] = sort_rows(lifted(rows, near) * y[near, None], g, C, z, guess)
            e = residuals(rows, y, 1, better, 1.0)
            missed = np.setdiff1d(np.flatnonzero(np.where(alpha > 0, e < 0, e > 0)), near)
            if DEBUG:
                print(
                    "\nipm",
                    len(near),
                    "missed",
                    len(missed),
                    "free",
                    np.count_nonzero((alpha > 0) & (alpha < C)),
                )
            if len(missed) < d / 4:
                break
            alpha[near] = guess
            near = np.append(near, missed[np.argsort(-np.abs(e[missed]))[: len(near)]])
    return _finish(task, alpha * y)


def _wide(task: Task, tol: float) -> Solution:
    X, y, C, centre, radius = task
    n, d = X.shape
    if n * n * d < 1e6:
        return _finish(task, np.zeros(n))
    # Descend for about as long as the direct method would take.
    order, per_row = min(n, d), X.size / n + 30
    visits = n * order * (per_row / 30 + order / 10) / per_row
    converged, w, b, beta = descend(rows_of(X), y, C, centre, radius, tol, min(visits, 1e4 * n))
    if converged or order > MAX_ORDER:
        return Solution(Answer(w, b, converged), beta)
    if d <= n:
        return _tall(task)
    # Only inner products matter, so a factor of the Gram matrix can stand for the rows.
    gram = X @ X.T
    gram = gram if isinstance(gram, np.ndarray) else gram.toarray()
    factor, pivots, rank, _ = dpstrf(gram.T, lower=True, overwrite_a=True)
    L = np.zeros((n, max(1, rank)))
    L[pivots - 1, :rank] = np.tril(factor[:, :rank])
    answer, beta, ray = _finish(Task(L, y, C, L.mean(axis=0), radius), beta)
    if answer.separable:
        answer = Answer(beta @ X, answer.b, answer.converged)
    return Solution(answer, beta, ray)


def _finish(task: Task, beta: Array) -> Solution:
    """The active-set method, from a β that is in its box."""
    X, y, C, centre, radius = task
    size = np.abs(beta)
    inside = np.flatnonzero((size > 0) & (size < C))
    inside = inside[np.argsort(-np.minimum(size[inside], C - size[inside]))]
    balance(beta, y, np.concatenate([inside, np.flatnonzero(size == C)]))
    first = inside[: 4 * X.shape[1] + 4] if len(inside) else np.zeros(1, np.int64)
    status, w, b, ray = active_set.optimise(rows_of(X), y, C, centre, radius, beta, first)
    if status == active_set.UNBOUNDED:
        return Solution(Answer.non_separable(), beta, ray)
    return Solution(Answer(w, b, status == active_set.OPTIMAL), beta)
