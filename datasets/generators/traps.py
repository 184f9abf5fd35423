"""Problems on which well-known solvers go wrong."""

import numpy as np
from numpy.random import Generator

from ..problem import Problem
from .synthetic import overlapping, separable

__all__ = [
    "binary",
    "conflict",
    "duplicates",
    "free_intercept",
    "hairline",
    "ill_conditioned",
    "lattice",
    "mixed_units",
    "offset",
    "one_class",
    "units",
    "zero_w",
]


def offset(
    rng: Generator, n: int = 60, d: int = 3, by: float = 1e6, C: float | None = None
) -> Problem:
    """Far from the origin, where a penalised intercept or a float32 kernel ruins the answer."""
    base = _base(rng, n, d, C)
    return Problem(base.X + by, base.y, C)


def units(
    rng: Generator, n: int = 60, d: int = 3, scale: float = 1e8, C: float | None = None
) -> Problem:
    """Tiny or huge units, where absolute tolerances mean nothing."""
    base = _base(rng, n, d, C)
    return Problem(base.X * scale, base.y, C)


def mixed_units(
    rng: Generator, n: int = 60, d: int = 3, decades: float = 6.0, C: float | None = None
) -> Problem:
    """Columns whose units span some `decades`."""
    base = _base(rng, n, d, C)
    return Problem(base.X * np.logspace(-decades / 2, decades / 2, d), base.y, C)


def ill_conditioned(
    rng: Generator, n: int = 60, d: int = 4, decades: float = 4.0, C: float | None = None
) -> Problem:
    """Nearly dependent columns, which no scaling of columns mends."""
    base = mixed_units(rng, n, d, decades, C)
    return Problem(base.X @ np.linalg.qr(rng.standard_normal((d, d)))[0], base.y, C)


def duplicates(rng: Generator, n: int = 60, d: int = 3, C: float | None = None) -> Problem:
    """Every row three times, and the first column twice."""
    base = _base(rng, max(2, n // 3), max(1, d - 1), C)
    rows = np.resize(np.arange(base.n), n)
    return Problem(base.X[rows][:, np.arange(d) % base.d], base.y[rows], C)


def lattice(rng: Generator, n: int = 60, d: int = 3, C: float | None = None) -> Problem:
    """Integer points with half of the rows on the margin, so the multipliers are not unique."""
    y, X = np.resize([1, -1], n), rng.integers(-3, 4, (n, d))
    X[:, 0] = y * np.where(np.arange(n) <= n // 2, 1, rng.integers(2, 5, n))
    return Problem(X, y, C)


def binary(rng: Generator, n: int = 200, d: int = 8, C: float | None = 1.0) -> Problem:
    """Features that are 0 or 1: many ties, and rows that repeat under both labels."""
    X = rng.random((n, d)) < 0.3
    scores = X @ rng.standard_normal(d) + 0.5 * rng.standard_normal(n)
    return Problem(X, scores > np.median(scores), C)


def free_intercept(rng: Generator, n: int = 60, d: int = 3, C: float | None = 1e-4) -> Problem:
    """Equal classes and a small C: no row is on the margin, so an interval of b is optimal."""
    return overlapping(rng, n - n % 2, d, C=C)


def zero_w(rng: Generator, n: int = 60, d: int = 3, C: float | None = 1.0) -> Problem:
    """Both classes are symmetric about the origin, so w = 0 and no margin is finite."""
    half = overlapping(rng, max(2, n // 2), d, balance=0.4)
    return Problem(np.vstack([half.X, -half.X]), np.tile(half.y, 2), C)


def one_class(rng: Generator, n: int = 20, d: int = 2, C: float | None = None) -> Problem:
    """A single label, for which every primal QP happily returns w = 0."""
    return Problem(rng.standard_normal((n, d)), np.ones(n), C)


def conflict(rng: Generator, n: int = 60, d: int = 3, C: float | None = None) -> Problem:
    """Separable but for one row, which appears under both labels."""
    base = separable(rng, max(2, n - 1), d)
    return Problem(np.vstack([base.X, base.X[0]]), np.append(base.y, -base.y[0]), C)


def hairline(
    rng: Generator, n: int = 20, d: int = 2, gap: float = 1e-12, C: float | None = None
) -> Problem:
    """Hulls that are `gap` apart. With gap=0 they touch, and are not separable."""
    y, X = np.resize([-1.0, 1.0], max(3, n)), rng.standard_normal((max(3, n), d))
    X[:, 0] = y * (0.1 + np.abs(X[:, 0])) + gap * (y > 0)
    X[:3, 0], X[1, 1:], X[2, 1:] = (0, gap, 0), 0, -X[0, 1:]
    return Problem(X, y, C)


def _base(rng: Generator, n: int, d: int, C: float | None) -> Problem:
    """Separable under a hard margin, overlapping under a soft one."""
    return separable(rng, n, d) if C is None else overlapping(rng, n, d)
