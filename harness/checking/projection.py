"""The few hundred rows of a problem that a report draws, and the plane that it draws them in."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..store.records import Picture
from ..verdicts import Outcome

if TYPE_CHECKING:
    from marginbench.datasets.arrays import Array
    from marginbench.datasets.problem import Problem

    from .optimum import Optimum

ROWS = 300
NEAR = 15
OUTLINE = 12  # directions in which the outermost rows of a planar class are kept


def picture(problem: Problem, optimum: Optimum) -> Picture | None:
    """The rows themselves when d = 2. Otherwise the first coordinate is the signed distance from
    the optimal hyperplane, if there is one, and the second is across it."""
    if optimum.outcome is Outcome.ONE_CLASS:
        return None
    return view(problem, optimum)[0]


def view(
    problem: Problem, optimum: Optimum, rows: int = ROWS, towards: Array | None = None
) -> tuple[Picture, Array, Array]:
    """The picture, with the `basis` and `shift` that put a row x at x @ basis + shift.

    A projection's plane holds `towards`, so a hyperplane with that normal is a line in it.
    """
    order = np.random.default_rng(0).permutation(np.flatnonzero(problem.weights))
    sample = np.concatenate([_share(problem, order, sign, rows) for sign in (-1, 1)])
    basis, shift = np.eye(2), np.zeros(2)
    if problem.d != 2:
        basis, shift = _plane(problem, optimum, sample, towards)
    points = problem.X @ basis + shift

    weights = np.zeros(problem.n)
    weights[optimum.support] = optimum.weights
    kept, upper = [sample], problem.costs if problem.loss == "hinge" else np.full(problem.n, np.inf)
    for sign in np.unique(problem.y[order]):
        own = order[problem.y[order] == sign]
        if optimum.outcome is Outcome.NON_SEPARABLE and np.count_nonzero(weights[own]) > rows // 8:
            weights[own] = (
                _three_rows(points[own], weights[own] / (total := weights[own].sum())) * total
            )
        # Rows with 0 < α < C lie on the margin and fix the hyperplane, so they come first.
        free = own[(weights[own] > 0) & (weights[own] < upper[own])]
        kept += [free[: rows // 8], own[_outline(points[own])]]
        if (
            optimum.margin and optimum.w is not None
        ):  # and those just outside it, which show how narrow it is
            scores = points[own] @ (optimum.w @ basis) * sign
            scores[weights[own] > 0] = np.inf
            kept.append(own[np.argpartition(scores, min(NEAR, len(own) - 1))[:NEAR]])
    shown = np.unique(np.concatenate(kept))
    labels = problem.y[shown].astype(int).tolist()
    drawn = Picture(points[shown].tolist(), labels, weights[shown].tolist(), problem.d != 2)
    return drawn, basis, shift


def _share(problem: Problem, order: Array, sign: int, rows: int) -> Array:
    """A class's part of the sample: in proportion, but enough for a rare class to be seen."""
    own = order[problem.y[order] == sign]
    return own[: max(rows // 10, -(-rows * len(own) // problem.n))]


def _plane(
    problem: Problem, optimum: Optimum, sample: Array, towards: Array | None
) -> tuple[Array, Array]:
    """Two orthonormal directions: w, or else the widest one, and then the widest across it."""
    X = problem.X[sample]

    def widest(across: Array, start: Array | None) -> Array:
        v = np.random.default_rng(0).standard_normal(problem.d) if start is None else start
        for _ in range(8 if start is None else 0):  # power iteration; a rough direction will do
            scores = X @ _unit(v - across * (across @ v))
            v = (scores - scores.mean()) @ X
        for _ in range(2):  # twice, as v may be all but parallel to `across`
            v = _unit(v - across * (across @ v))
        return v

    starts = (optimum.w, towards) if optimum.margin else (towards, None)
    first = widest(np.zeros(problem.d), starts[0])
    basis = np.column_stack([first, widest(first, starts[1])])
    shift = -(X @ basis).mean(axis=0) * (problem.intercept != "none")  # else the origin matters
    if optimum.margin and optimum.b is not None:
        shift[0] = optimum.b * optimum.margin / 2
    return basis, shift


def _unit(v: Array) -> Array:
    if not v.any():
        return v
    v = v / np.abs(v).max()
    return v / np.linalg.norm(v)


def _outline(points: Array) -> list[int]:
    """The outermost rows, so that the sample spans nearly the hull of the class."""
    scaled = (points - points[0]) / np.where((span := np.ptp(points, axis=0)) > 0, span, 1)
    angles = np.arange(OUTLINE) * 2 * np.pi / OUTLINE
    return [int(np.argmax(scaled @ [np.cos(a), np.sin(a)])) for a in angles]


def _three_rows(points: Array, weights: Array) -> Array:
    """Convex weights on three rows that give the same point of the plane (Carathéodory)."""
    from scipy.optimize import nnls

    used = np.flatnonzero(weights)
    offsets = points[used] - weights[used] @ points[used]
    offsets /= np.abs(offsets).max() or 1
    fewer = np.zeros_like(weights)
    fewer[used] = nnls(np.vstack([offsets.T, np.ones(len(used))]), [0, 0, 1])[0]
    return fewer
