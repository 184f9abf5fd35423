"""Ordinary random problems. The first line of each docstring is shown by `marginbench list`."""

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from ..arrays import Array
from ..errors import InputError, unknown
from ..problem import Problem

__all__ = ["noisy", "overlapping", "rings", "separable", "sparse", "unbalanced", "wide", "xor"]


def separable(
    rng: Generator,
    n: int = 200,
    d: int = 5,
    margin: float = 0.5,
    shape: str = "gaussian",
    balance: float = 0.5,
    C: float | None = None,
) -> Problem:
    """A cloud cut by a hyperplane, its halves moved `margin` apart."""
    X, u = _cloud(rng, n, d, shape), _direction(rng, d)
    y = _split(X @ u, balance)
    return Problem(_push(X, y * margin / 2, u), y, C)


def overlapping(
    rng: Generator,
    n: int = 200,
    d: int = 5,
    distance: float = 2.0,
    shape: str = "gaussian",
    balance: float = 0.5,
    C: float | None = 1.0,
) -> Problem:
    """Two clouds whose centres are `distance` apart."""
    y = _split(rng.random(n), balance)
    return Problem(_push(_cloud(rng, n, d, shape), y * distance / 2, _direction(rng, d)), y, C)


def noisy(
    rng: Generator, n: int = 200, d: int = 5, noise: float = 0.05, C: float | None = 1.0
) -> Problem:
    """Separable classes with a share `noise` of the labels flipped."""
    clean = separable(rng, n, d)
    return Problem(clean.X, np.where(rng.random(n) < noise, -clean.y, clean.y), C)


def xor(rng: Generator, n: int = 200, d: int = 2, C: float | None = None) -> Problem:
    """Four blobs, with opposite corners alike."""
    if d < 2:
        raise InputError("xor: d must be at least 2")
    corners = np.resize([[1, 1], [1, -1], [-1, -1], [-1, 1]], (n, 2))
    X = 0.3 * rng.standard_normal((n, d))
    X[:, :2] += corners
    return Problem(X, corners.prod(axis=1), C)


def rings(rng: Generator, n: int = 200, d: int = 2, C: float | None = None) -> Problem:
    """One class on a sphere inside the other's."""
    y, X = np.resize([1.0, -1.0], n), rng.standard_normal((n, d))
    radius = 1.5 + y / 2 + 0.1 * rng.standard_normal(n)
    return Problem(X * (radius / np.linalg.norm(X, axis=1))[:, None], y, C)


def unbalanced(
    rng: Generator, n: int = 500, d: int = 5, share: float = 0.03, C: float | None = 1.0
) -> Problem:
    """Overlapping clouds, with a small `share` of the rows positive."""
    return overlapping(rng, n, d, distance=3.0, balance=share, C=C)


def wide(rng: Generator, n: int = 50, d: int = 500, C: float | None = None) -> Problem:
    """More columns than rows, so any labels are separable."""
    return overlapping(rng, n, d, C=C)


def sparse(
    rng: Generator,
    n: int = 500,
    d: int = 1000,
    nonzeros: int = 20,
    noise: float = 0.0,
    C: float | None = 1.0,
) -> Problem:
    """Like text: a few common columns, many rare ones, and rows of unit length."""
    k = min(nonzeros, d)
    columns = (d * rng.random(n * k) ** 3).astype(np.int32)
    X = csr_array((rng.exponential(size=n * k), columns, np.arange(n + 1) * k), shape=(n, d))
    X.sum_duplicates()
    X.data /= np.repeat(np.sqrt((X * X).sum(axis=1)), np.diff(X.indptr))
    y = _split(X @ rng.standard_normal(d), 0.5)
    return Problem(X, np.where(rng.random(n) < noise, -y, y), C)


def _cloud(rng: Generator, n: int, d: int, shape: str) -> Array:
    if shape not in (shapes := ("gaussian", "correlated", "heavy")):
        raise unknown("shape", shape, shapes)
    X = rng.standard_normal((n, d))
    if shape == "correlated":  # neighbouring columns correlate at 0.9
        for j in range(1, d):
            X[:, j] = 0.9 * X[:, j - 1] + np.sqrt(1 - 0.9**2) * X[:, j]
    if shape == "heavy":  # Student's t with three degrees of freedom
        X /= np.sqrt(rng.chisquare(3, (n, 1)) / 3)
    return X


def _direction(rng: Generator, d: int) -> Array:
    u = rng.standard_normal(d)
    return u / np.linalg.norm(u)


def _split(scores: Array, balance: float) -> Array:
    """+1 for the share `balance` of the rows with the highest scores, and at least one of each."""
    if not 0 < balance < 1:
        raise InputError(f"the positive class's share must be between 0 and 1, not {balance}")
    n = len(scores)
    y = np.full(n, -1.0)
    y[np.argsort(-scores, kind="stable")[: min(max(1, round(balance * n)), n - 1)]] = 1.0
    return y


def _push(X: Array, steps: Array, u: Array) -> Array:
    """X + steps uᵀ, in place and in blocks, since X may fill much of the memory."""
    for start in range(0, len(X), 4096):
        X[start : start + 4096] += np.outer(steps[start : start + 4096], u)
    return X
