"""Constraint generation: solve on a few rows, add those that the answer violates, and go again.

A row beyond the margin has no effect on the optimum. So an answer for some of the rows that leaves
all the others beyond the margin is the answer for them all, and if some rows cannot be separated,
nor can all.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from marginbench.datasets.problem import Problem

from ..answer import Answer
from ..scaling import plainly_weighted, with_switch

# Sizes are in rows for each column, plus SPARE. On tall separable data, times were within a
# factor of two for FIRST and BATCH from 2 to 8, and for KEEP from 0.1 to 0.5.
FIRST = 4  # the first working set
BATCH = 8  # the most violated rows that join it in a round
KEEP = 0.3  # a row this far beyond the margin leaves it
SPARE = 50


def first_size(problem: Problem) -> int:
    return FIRST * problem.d + SPARE


def with_working_set(solve: Callable[..., Answer]) -> Callable[..., Answer]:
    """Give `solve` the option `working_set`."""

    @wraps(solve)
    def solving(problem: Problem, tol: float, working_set: bool = False, **options: Any) -> Answer:
        if not working_set:
            return solve(problem, tol, **options)
        return _generate(lambda part: solve(part, tol, **options), plainly_weighted(problem), tol)

    return with_switch(solving, "working_set")


def _generate(solve: Callable[[Problem], Answer], problem: Problem, tol: float) -> Answer:
    X, y, size = problem.X, problem.y, first_size(problem)
    if problem.n <= 2 * size:
        return solve(problem)
    rows = np.union1d(np.linspace(0, problem.n - 1, size, dtype=int), [y.argmin(), y.argmax()])
    has_left = np.zeros(problem.n, bool)  # a row leaves only once, so the loop cannot cycle
    while True:
        answer = solve(problem.take(rows))
        if not answer.separable:
            return answer
        margins = y * (X @ answer.w + answer.b)
        inside, margins[rows] = margins[rows], np.inf
        if not (violated := np.flatnonzero(margins < 1 - tol)).size:
            return answer
        stays = (inside < 1 + KEEP) | has_left[rows]
        for label in -1, 1:  # a rough answer may leave a whole class beyond the margin
            stays[np.argmin(np.where(y[rows] == label, inside, np.inf))] = True
        has_left[rows[~stays]] = True
        # Under a soft margin many rows stay inside it, so their number may double.
        if len(violated) > (most := max(BATCH * problem.d + SPARE, int((inside < 1).sum()))):
            violated = violated[np.argpartition(margins[violated], most)[:most]]
        rows = np.append(rows[stays], violated)
