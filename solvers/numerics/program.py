"""The one quadratic program behind every formulation, as the methods see it.

    minimise ½‖Σ β x‖² + ½ Σ diag β² − Σ β y   subject to   0 ≤ β y ≤ upper

| loss          | upper | diag       |     | intercept | rows end in | and              |
| hinge         | C_i   | 0          |     | free      | the radius  | Σ β = 0          |
| squared hinge | ∞     | 1 / (2C_i) |     | B         | B           | b = B² Σ β       |
| hard margin   | ∞     | 0          |     | none      | 0           | b = 0            |

Here β = α y, so w = Σ β x. This is how LIBLINEAR (Fan et al., 2008) serves both losses and all
weights with one loop.
"""

import math
from typing import NamedTuple

import numpy as np

from marginbench.datasets import Problem
from marginbench.datasets.arrays import Array

from .jit import leaf
from .rows import Rows, dot
from .survey import Scaling


class Program(NamedTuple):
    """A hyperplane is z = (w, ω), with b = lift × ω. Arrays of one entry stand for every row."""

    X: Rows
    y: Array
    upper: Array
    diag: Array
    lift: float
    is_free: bool
    heaviest: float  # the largest of the finite bounds or of 1 / diag; ∞ under a hard margin
    radius: float  # about the root-mean-square length of a row, once centred if b is free

    def scaled(self, factor: float) -> "Program":
        """With every C_i multiplied by this."""
        upper, diag = self.upper * factor, self.diag / factor
        return self._replace(upper=upper, diag=diag, heaviest=self.heaviest * factor)


def program_of(problem: Problem, scaling: Scaling) -> Program:
    """On the scaling's rows. No row may have the weight 0."""
    C, is_free = problem.C or math.inf, problem.intercept == "free"
    costs = problem.costs if problem.is_weighted else np.array([C])
    upper, diag, heaviest = costs, np.zeros(1), float(costs.max()) if problem.is_weighted else C
    if problem.is_hard or problem.loss == "squared_hinge":
        upper, diag, heaviest = np.array([np.inf]), 0.5 / costs, 2 * heaviest
    lift = {"free": scaling.radius, "none": 0.0}.get(problem.intercept, problem.intercept)  # type: ignore[arg-type]
    return Program(
        scaling.rows, problem.y, upper, diag, float(lift), is_free, heaviest, scaling.radius
    )


def is_squared(P: Program) -> bool:
    return bool(P.diag[0] > 0)


def is_hard(P: Program) -> bool:
    return P.heaviest == math.inf


def spread(values: Array, rows: Array) -> Array:
    """These rows' entries."""
    return values[rows] if len(values) > 1 else values.repeat(len(rows))


@leaf
def at(values: Array, i: int) -> float:
    return values[np.uint64(min(i, len(values) - 1))]


@leaf
def residual(P: Program, i: int, w: Array, b: float, beta: Array) -> float:
    """y − f(x) − diag β. A row is optimal when β cannot move in the direction of this."""
    return P.y[np.uint64(i)] - b - dot(P.X, i, w) - at(P.diag, i) * beta[np.uint64(i)]


@leaf
def limit(y: float, upper: float, direction: float) -> float:
    """The bound that β meets when it moves in this direction."""
    return y * upper if y * direction > 0 else 0.0


@leaf
def clip(beta: float, y: float, upper: float) -> float:
    return y * min(max(beta * y, 0.0), upper)


@leaf
def violation(e: float, beta: float, y: float, upper: float) -> float:
    """How far a row is from optimal; negative when it rests on a bound with room to spare."""
    alpha = beta * y
    return max(e * y if alpha < upper else -np.inf, -e * y if alpha > 0 else -np.inf)


@leaf
def row_violation(P: Program, i: int, w: Array, b: float, beta: Array) -> float:
    return violation(residual(P, i, w, b, beta), beta[i], P.y[i], at(P.upper, i))


def balance(beta: Array, y: Array, order: Array) -> None:
    """Make Σ β = 0 by lowering multipliers of the heavier class, taking rows in this order."""
    excess = beta.sum()
    rows = order[y[order] * excess > 0]
    size = np.abs(beta[rows])
    beta[rows] = y[rows] * np.clip(np.cumsum(size) - abs(excess), 0, size)
