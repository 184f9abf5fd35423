"""The truth in plain fractions, sharing no code with the checker."""

import math
from fractions import Fraction
from itertools import product

import numpy as np


def fractions(values):
    values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
    convert = np.frompyfunc(lambda v: Fraction(v if isinstance(v, float) else str(v)), 1, 1)
    return convert(values.astype(object))


def _eliminate(M):
    """The solution of a square system whose last column is the right side; None if singular."""
    for j in range(len(M)):
        pivots = [i for i in range(j, len(M)) if M[i, j]]
        if not pivots:
            return None
        M[[j, pivots[0]]] = M[[pivots[0], j]]
        M[j] /= M[j, j]
        for i in range(len(M)):
            if i != j:
                M[i] -= M[i, j] * M[j]
    return M[:, -1]


def intercepts(problem, w):
    """The b that minimise the hinge loss, by trying each of its kinks."""
    scores, y = fractions(problem.X) @ w, fractions(problem.y)
    loss = {b: sum(max(0, s) for s in 1 - y * (scores + b)) for b in y - scores}
    best = [b for b in loss if loss[b] == min(loss.values())]
    return min(best), max(best)


def search(problem):
    """w*, by trying each row off, on and inside the margin; None if there is no optimum."""
    X, y = fractions(problem.X), fractions(problem.y)
    C = problem.C and Fraction(problem.C)
    for zones in map(np.array, product("0mC" if C else "0m", repeat=problem.n)):
        on = np.flatnonzero(zones == "m")
        if not 0 < len(on) <= problem.d + 1:
            continue
        beta = y * (zones == "C") * (C or 0)
        rows = [[*(X[on] @ X[i]), 1, y[i] - X[i] @ (beta @ X)] for i in on]
        solution = _eliminate(fractions([*rows, [1] * len(on) + [0, -sum(beta)]]))
        if solution is None:
            continue
        beta[on] = solution[:-1]
        w, alpha = beta @ X, beta * y
        m = y * (X @ w + solution[-1])
        is_feasible = min(alpha) >= 0 and (not C or max(alpha) <= C)
        if is_feasible and all(m[zones == "0"] >= 1) and all(m[zones == "C"] <= 1):
            return w
    return None


def audit(problem, optimum):
    """Assert that the certificate proves the outcome, from the two objectives. Returns w."""
    proof, X, y = optimum.certificate, fractions(problem.X), fractions(problem.y)
    if optimum.outcome == "one-class":
        assert len(set(y)) == 1
        return None
    C, alpha = problem.C and Fraction(problem.C), y * 0
    alpha[proof.alpha.rows], alpha[proof.alpha.bound] = fractions(proof.alpha.values), C
    assert alpha @ y == 0
    assert 0 <= min(alpha) <= max(alpha) <= (C or math.inf)
    v = (alpha * y) @ X
    if optimum.outcome == "non-separable":
        assert C is None
        assert sum(alpha) > 0
        assert not any(v)
        return None
    w = fractions(proof.w)
    m = y * (X @ w + Fraction(str(proof.b)))
    if C is None:
        assert min(m) > 0
        w, m = w / min(m), m / min(m)
    primal = w @ w / 2 + sum((C or 0) * max(0, 1 - margin) for margin in m)
    gap = primal - (sum(alpha) - v @ v / 2)
    assert gap * max(x @ x for x in X) <= 1e-24
    assert math.isclose(optimum.objective, primal, rel_tol=1e-12)
    if optimum.margin is None:
        assert w @ w <= 3 * gap
    else:
        assert gap <= 1e-24 * (w @ w)
        assert math.isclose(optimum.margin, 2 / math.sqrt(w @ w), rel_tol=1e-12)
    return w


def error(problem, true_w, w, b):
    """The error of (w, b) by its definition."""
    X, y, w, b = fractions(problem.X), fractions(problem.y), fractions(w), Fraction(b)
    centroid, p = X.sum(axis=0) / problem.n, int((problem.y > 0).sum())
    low, high = sorted(y - X @ true_w)[p - 1 : p + 1]
    true = X @ true_w + min(max(b + (w - true_w) @ centroid, low), high)
    R, size = math.sqrt(max(x @ x for x in X - centroid)), math.sqrt(true_w @ true_w)
    if R * size <= 1e-12:
        first = (R or 1) * math.sqrt(w @ w)
    else:
        first = math.sqrt((w - true_w) @ (w - true_w)) / size
    return max(first, *(abs(f - t) / max(1, abs(t)) for f, t in zip(X @ w + b, true, strict=True)))
