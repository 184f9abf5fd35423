"""Copies of a problem whose optimum follows from the original's."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import sparse

from .problem import Array, Problem

# A copy, and the map from the original's (w, b) to the copy's.
Copy = tuple[Problem, Callable[[Array, float], tuple[Array, float]]]


def move(problem: Problem, rng: Generator) -> Copy:
    """Each column shifted by a few times its range; two columns only, if the data is sparse."""
    X, shift = problem.X, rng.choice([-1, 1], problem.d) * rng.uniform(1, 3, problem.d)
    span = X.max(axis=0) - X.min(axis=0)
    if problem.is_sparse:
        shift *= span.toarray().ravel()
        shift[np.argsort(-np.abs(shift))[2:]] = 0
        X = X + sparse.csr_array(np.ones((problem.n, 1))) @ sparse.csr_array(shift[None])
    else:
        X = X + (shift := shift * span)
    return Problem(X, problem.y, problem.C), lambda w, b: (w, b - w @ shift)


def rotate(problem: Problem, rng: Generator) -> Copy:
    """Columns turned in random pairs, twice over, which costs O(1) an entry however large d is."""
    Q = _turn_pairs(problem.d, rng) @ _turn_pairs(problem.d, rng) if problem.d > 1 else -np.eye(1)
    X = problem.X @ (sparse.csr_array(Q) if problem.is_sparse else Q)
    return Problem(X, problem.y, problem.C), lambda w, b: (Q.T @ w, b)


def rescale(problem: Problem, rng: Generator) -> Copy:
    """Other units, with C to match. A power of two, so nothing rounds."""
    C = problem.C and problem.C / 64**2
    return Problem(problem.X * 64, problem.y, C), lambda w, b: (w / 64, b)


def reorder(problem: Problem, rng: Generator) -> Copy:
    """Rows and columns shuffled."""
    rows, columns = rng.permutation(problem.n), rng.permutation(problem.d)
    X = problem.X[rows][:, columns]
    return Problem(X, problem.y[rows], problem.C), lambda w, b: (w[columns], b)


def flip(problem: Problem, rng: Generator) -> Copy:
    """The labels swapped."""
    return Problem(problem.X, -problem.y, problem.C), lambda w, b: (-w, -b)


INVARIANCES = {change.__name__: change for change in (move, rotate, rescale, reorder, flip)}


def _turn_pairs(d: int, rng: Generator) -> sparse.csr_array:
    """Givens rotations of disjoint pairs of axes."""
    order, angle = rng.permutation(d), rng.uniform(0.3, 0.7, d // 2)
    i, j, odd = np.split(order, [d // 2, d - d % 2])
    cos, sin = np.cos(angle), np.sin(angle)
    values = np.concatenate([cos, cos, sin, -sin, np.ones(len(odd))])
    where = np.concatenate([i, j, i, j, odd]), np.concatenate([i, j, j, i, odd])
    return sparse.csr_array((values, where), shape=(d, d))
