"""Copies of a problem whose optimum follows from the original's."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import sparse

from .arrays import Array
from .problem import Problem

# A copy, and the map from the original's (w, b) to the copy's.
Copy = tuple[Problem, Callable[[Array, float], tuple[Array, float]]]


def move(problem: Problem, rng: Generator) -> Copy | None:
    """Each column shifted by a few times its range; two columns only, if the data is sparse."""
    if problem.intercept != "free":  # only a free b can follow the rows
        return None
    X, shift = problem.X, rng.choice([-1, 1], problem.d) * rng.uniform(1, 3, problem.d)
    span = X.max(axis=0) - X.min(axis=0)
    if problem.is_sparse:
        shift *= span.toarray().ravel()
        shift[np.argsort(-np.abs(shift))[2:]] = 0
        X = X + sparse.csr_array(np.ones((problem.n, 1))) @ sparse.csr_array(shift[None])
    else:
        X = X + (shift := shift * span)
    return problem.replace(X=X), lambda w, b: (w, b - w @ shift)


def rotate(problem: Problem, rng: Generator) -> Copy:
    """Columns turned in random pairs, twice over, which costs O(1) an entry however large d is."""
    Q = _turn_pairs(problem.d, rng) @ _turn_pairs(problem.d, rng) if problem.d > 1 else -np.eye(1)
    X = problem.X @ (sparse.csr_array(Q) if problem.is_sparse else Q)
    return problem.replace(X=X), lambda w, b: (Q.T @ w, b)


def rescale(problem: Problem, rng: Generator) -> Copy:
    """Other units, with C and B to match. A power of two, so nothing rounds."""
    X = problem.X * 64
    return problem.in_units(X, 1 / 64).replace(X=X), lambda w, b: (w / 64, b)


def reorder(problem: Problem, rng: Generator) -> Copy:
    """Rows and columns shuffled."""
    copy, columns = problem.take(rng.permutation(problem.n)), rng.permutation(problem.d)
    return copy.replace(X=copy.X[:, columns], features=None), lambda w, b: (w[columns], b)


def flip(problem: Problem, rng: Generator) -> Copy:
    """The signs swapped. Each class keeps its label, and so its weight."""
    return problem.replace(y=-problem.y, labels=problem.labels[::-1]), lambda w, b: (-w, -b)


def repeat(problem: Problem, rng: Generator) -> Copy:
    """A weight of 2 is a repeated row. A third of the rows are split in two, of half the weight.

    With C halved, those have the weight 1 and all the others the weight 2.
    """
    rows = np.r_[: problem.n, rng.permutation(problem.n)[: problem.n // 3 + 1]]
    weights = 2 * _own_weights(problem)[rows] / np.bincount(rows)[rows]
    copy = problem.take(rows).replace(C=problem.C and problem.C / 2, sample_weight=weights)
    return copy, lambda w, b: (w, b)


def omit(problem: Problem, rng: Generator) -> Copy:
    """A weight of 0 is a missing row. A third of the rows come again, with it and mislabelled."""
    added = rng.permutation(problem.n)[: problem.n // 3 + 1]
    copy = problem.take(np.r_[added, : problem.n])
    y = np.r_[problem.y[added] * (-1 if len(problem.labels) == 2 else 1), problem.y]
    weights = np.r_[np.zeros(len(added)), _own_weights(problem)]
    return copy.replace(y=y, labels=problem.labels, sample_weight=weights), lambda w, b: (w, b)


INVARIANCES = {f.__name__: f for f in (move, rotate, rescale, reorder, flip, repeat, omit)}


def _own_weights(problem: Problem) -> Array:
    return np.ones(problem.n) if problem.sample_weight is None else problem.sample_weight


def _turn_pairs(d: int, rng: Generator) -> sparse.csr_array:
    """Givens rotations of disjoint pairs of axes."""
    order, angle = rng.permutation(d), rng.uniform(0.3, 0.7, d // 2)
    i, j, odd = np.split(order, [d // 2, d - d % 2])
    cos, sin = np.cos(angle), np.sin(angle)
    values = np.concatenate([cos, cos, sin, -sin, np.ones(len(odd))])
    where = np.concatenate([i, j, i, j, odd]), np.concatenate([i, j, j, i, odd])
    return sparse.csr_array((values, where), shape=(d, d))
