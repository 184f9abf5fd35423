"""The problems that a solver may have solved in place of the one asked, and their optima."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import norm

from marginbench.datasets import InputError, Problem
from marginbench.datasets.arrays import Array
from marginbench.datasets.formulation import Intercept
from marginbench.solvers.numerics.strategy import Solution, optimise

from .optimum import Optimum
from .planes import Plane

TOL = 1e-6  # of a variant's solve; a multiplier this near a bound, relatively, is at it
KEPT = 10**7  # entries of w, over all the optima that are kept
SHORTEST = 1e-300  # stands in for the length of w = 0

# Work is counted in entries of X, for each of which a solve takes up to about 0.15 µs.
OVERHEAD = 5e4  # of a solve; set high, so that a small problem's budget takes well under a second
SWEEP, FACTOR = 1 / 40, 1 / 200  # for each entry in a sweep of descent; for a factor's order cubed


class Variant(NamedTuple):
    loss: str
    intercept: Intercept
    C: float | None
    has_sample_weight: bool = True  # if the problem has any
    has_class_weight: bool = True
    is_signed: bool = False  # its rows are y x


class Solved(NamedTuple):
    plane: Plane | None  # None if the variant has no optimum
    separates: bool = False
    hard_C: float = (
        0.0  # the largest α for a weight of 1: a hard margin is the hinge from this C up
    )
    work: float = 0.0


class Variants:
    """What the diagnoses of all answers to one problem share."""

    def __init__(self, optimum: Optimum) -> None:
        problem, reference = optimum.problem, optimum.reference
        assert reference
        assert optimum.w is not None
        assert optimum.b_interval
        self.columns = np.arange(problem.d)
        if problem.is_sparse and problem.d > problem.X.nnz > 0:  # most columns are empty
            self.columns = np.unique(problem.X.indices)
            problem = problem.in_units(problem.X[:, self.columns])
        self.problem, self.own = problem, Variant(problem.loss, problem.intercept, problem.C)
        self.shortest = max(SHORTEST, float(reference.unit) if reference.is_zero else 0.0)
        alpha = np.zeros(problem.n)
        alpha[optimum.support] = optimum.weights
        self.truth = self._solved(problem, optimum.w[self.columns], optimum.b_interval, alpha)
        self.unsigned = self._plane(alpha @ problem.X, -math.inf, math.inf)  # Σ α x
        self.usual_C = _usual_C(problem.C, problem.n) if problem.C else {}
        self._kept: dict[Variant, Solved] = {}

    def solve(self, variant: Variant) -> Solved:
        if not (solved := self._kept.get(variant)):
            solved = self._solve(variant)
            if len(self._kept) * self.problem.d < KEPT:
                self._kept[variant] = solved
        return solved

    def answer(self, w: Array, b: float) -> Plane:
        """Entries outside `columns`, where every optimum has 0, become one last entry."""
        stray = norm(np.delete(w, self.columns))
        return Plane.of(np.append(w[self.columns], stray), b, b, self.shortest)

    def _plane(self, w: Array, low: float, high: float) -> Plane:
        return Plane.of(np.append(w, 0), low, high, self.shortest)

    def _solve(self, variant: Variant) -> Solved:
        changes: dict[str, Any] = {"loss": variant.loss, "intercept": variant.intercept}
        changes |= {} if variant.has_sample_weight else {"sample_weight": None}
        changes |= {} if variant.has_class_weight else {"class_weight": None}
        if variant.is_signed:
            changes["X"] = sparse.diags_array(self.problem.y) @ self.problem.X
        try:
            problem = self.problem.replace(C=variant.C, **changes)
            if problem.is_one_class:
                return Solved(None)
            # From cold: a start from another formulation or a far C can take 100 times as long.
            solution = optimise(problem, TOL)
        except (InputError, ArithmeticError):  # the variant is past float64's range
            return Solved(None)
        answer, solved = solution.answer, Solved(None)
        if answer.separable and np.isfinite([answer.b, norm(answer.w, check_finite=False)]).all():
            ends = _intercepts(problem, solution)
            solved = self._solved(problem, answer.w, ends, np.abs(solution.beta))
        return solved._replace(work=_work(problem, solution))

    def _solved(self, problem: Problem, w: Array, b: tuple[float, float], alpha: Array) -> Solved:
        counts = problem.weights > 0
        separates = bool((problem.y * (problem.X @ w + sum(b) / 2) > 0)[counts].all())
        hard_C = float((alpha[counts] / problem.weights[counts]).max())
        return Solved(self._plane(w, *b), separates, hard_C)


def _usual_C(C: float, n: int) -> dict[float, str]:
    """What C becomes under other conventions, the likeliest first."""
    found: dict[float, str] = {}
    for value, words in (
        (C / n, "C/n: the loss is averaged over the rows"),
        (C * n, "C·n"),
        (1 / C, "1/C: C is taken as λ"),
        (1 / (n * C), "1/(nC): C is taken as λ, with the mean loss"),
        (C / 2, "C/2"),
        (2 * C, "2C"),
        (1 / (2 * C), "1/(2C): C is taken as the λ of λ‖w‖²"),
        (1 / (2 * n * C), "1/(2nC): C is taken as the λ of λ‖w‖², with the mean loss"),
    ):
        found.setdefault(value, words)
    found.pop(C, None)
    return found


def _intercepts(problem: Problem, solution: Solution) -> tuple[float, float]:
    """Every b that keeps rows with α < C_i outside the margin, and rows with α > 0 inside."""
    b, alpha, is_plus = solution.answer.b, np.abs(solution.beta), problem.y > 0
    if problem.intercept != "free" or problem.loss != "hinge" or problem.is_hard:
        return b, b
    is_outside, is_inside = alpha < problem.costs * (1 - TOL), alpha > problem.costs * TOL
    kinks = problem.y - problem.X @ solution.answer.w
    low = kinks[np.where(is_plus, is_outside, is_inside)].max(initial=-math.inf)
    high = kinks[np.where(is_plus, is_inside, is_outside)].min(initial=math.inf)
    return min(b, float(low)), max(b, float(high))


def _work(problem: Problem, solution: Solution) -> float:
    entries, order = problem.X.size, min(problem.d, int(np.count_nonzero(solution.beta)))
    stages = (
        SWEEP * stage.work * entries if stage.name == "descent" else FACTOR * order**3
        for stage in solution.trace
    )
    return OVERHEAD + entries + sum(stages)
