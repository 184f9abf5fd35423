"""The truth in plain fractions, sharing no code with the checker."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
from scipy import sparse


def fractions(values):
    values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
    convert = np.frompyfunc(_fraction, 1, 1)
    return convert(values.astype(object))


def _fraction(v):
    return Fraction(int(v.p), int(v.q)) if hasattr(v, "q") else Fraction(v)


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


class Exact:
    """A problem's rows of positive weight, with each C_i."""

    def __init__(self, problem):
        own = np.ones(problem.n) if problem.sample_weight is None else problem.sample_weight
        weights, y = fractions(own), problem.y.astype(int).astype(object)
        total, sizes = sum(weights), {sign: sum(weights[y == sign]) for sign in (-1, 1)}
        for sign, label in zip(sorted(set(y)), problem.labels, strict=True):
            if problem.class_weight == "balanced" and sizes[sign]:
                weights[y == sign] *= total / (2 * sizes[sign])
            elif isinstance(problem.class_weight, dict):
                weights[y == sign] *= Fraction(problem.class_weight.get(label, 1))
        self.rows = np.flatnonzero(weights > 0)
        self.X, self.y = sparse.csr_array(problem.X)[self.rows].tocoo(), y[self.rows]
        self.values = fractions(self.X.data)
        self.C = None if problem.C is None else weights[self.rows] * Fraction(problem.C)
        self.is_squared = problem.C is not None and problem.loss == "squared_hinge"
        self.is_free = problem.intercept == "free"
        self.B = 0 if isinstance(problem.intercept, str) else Fraction(problem.intercept)

    def scores(self, w):
        np.add.at(found := fractions(self.y * 0), self.X.row, self.values * w[self.X.col])
        return found

    def sum(self, beta):
        found = fractions(np.zeros(self.X.shape[1]))
        np.add.at(found, self.X.col, self.values * beta[self.X.row])
        return found

    def radius(self):
        centre = self.sum(fractions(self.y * 0 + 1)) / len(self.y) * self.is_free
        np.add.at(squares := fractions(self.y * 0), self.X.row, self.values**2)
        return _root(max(squares - 2 * self.scores(centre) + centre @ centre))


def _root(q):
    return Fraction(math.isqrt(q.numerator * 4**600 // q.denominator), 2**600)


def intercepts(problem, w):
    """The b that minimise the hinge loss, by walking through its kinks. Near ties count."""
    P = Exact(problem)
    costs = P.y * 0 + 1 if P.C is None else P.C
    N, Q, best = 0, sum(costs[P.y > 0]), []
    for kink, y, C in sorted(zip(P.y - P.scores(w), P.y, costs, strict=True)):
        before = N - Q, Fraction(N + Q, 10**15)
        N, Q = N + C * (y < 0), Q - C * (y > 0)
        if before[0] <= before[1] and N - Q >= -Fraction(N + Q, 10**15):
            best.append(kink)
    return min(best), max(best)


def search(problem):
    """w* and b, by trying each row off, on and inside the margin; None if there is no optimum."""
    P = Exact(problem)
    X, y, n = fractions(P.X), P.y, len(P.y)
    K = X @ X.T + P.B**2 + (np.diag(1 / (2 * P.C)) if P.is_squared else 0)
    is_bounded = P.C is not None and not P.is_squared
    for zones in map(np.array, product("0mC" if is_bounded else "0m", repeat=n)):
        on = np.flatnonzero(zones == "m")
        if not P.is_free <= len(on) <= (n if P.is_squared else problem.d + 1):
            continue
        beta = y * (zones == "C") * (P.C if is_bounded else Fraction())
        last = [1] * len(on) + [0, -sum(beta)] if P.is_free else [0] * len(on) + [1, 0]
        solution = _eliminate(fractions([*([*K[i, on], 1, y[i] - K[i] @ beta] for i in on), last]))
        if solution is None:
            continue
        beta[on] = solution[:-1]
        alpha, m = beta * y, y * (K @ beta + solution[-1])
        is_feasible = min(alpha) >= 0 and (not is_bounded or all(alpha <= P.C))
        if is_feasible and all(m[zones == "0"] >= 1) and all(m[zones == "C"] <= 1):
            return beta @ X, solution[-1] + P.B**2 * sum(beta)
    return None


def audit(problem, optimum):
    """Assert that the certificate proves the outcome, from the two objectives.

    Returns w, the ends of the optimal b, and Σ α; or None if there is no hyperplane.
    """
    proof, P = optimum.certificate, Exact(problem)
    if optimum.outcome == "one-class":
        assert P.is_free
        assert len(set(P.y)) == 1
        return None
    alpha = fractions(np.zeros(problem.n))
    alpha[proof.alpha.rows] = fractions(proof.alpha.values)
    alpha, is_bound = alpha[P.rows], np.isin(P.rows, proof.alpha.bound)
    if P.C is not None:
        alpha[is_bound] = P.C[is_bound]
    if optimum.outcome == "non-separable":
        assert P.C is None
        assert min(alpha) >= 0 < sum(alpha)
        assert not any(P.sum(alpha * P.y))
        assert alpha @ P.y == 0 or not (P.is_free or P.B)
        return None
    w, b = fractions(proof.w), _fraction(proof.b)
    assert P.is_free or P.B or b == 0
    m = P.y * (P.scores(w) + b)
    if P.C is None:
        assert min(m) > 0
        w, b, m = w / min(m), b / min(m), m / min(m)
    slack = np.maximum(0, 1 - m)
    alpha = 2 * P.C * slack if P.is_squared else alpha
    assert min(alpha) >= 0
    assert P.C is None or P.is_squared or all(alpha <= P.C)
    assert alpha @ P.y == 0 or not P.is_free
    v = P.sum(alpha * P.y)
    primal = (w @ w + ((b / P.B) ** 2 if P.B else 0)) / 2
    primal += 0 if P.C is None else P.C @ (slack**2 if P.is_squared else slack)
    dual = sum(alpha) - (v @ v + (P.B * (alpha @ P.y)) ** 2) / 2
    gap = primal - dual + (sum(alpha**2 / (4 * P.C)) if P.is_squared else 0)
    np.add.at(squares := fractions(P.y * 0), P.X.row, P.values**2)
    assert 0 <= gap * (max(squares) + P.B**2) <= 1e-24
    assert math.isclose(optimum.objective, primal, rel_tol=1e-12)
    if optimum.margin is None:
        assert w @ w <= 3 * gap
    else:
        assert gap <= Fraction(1e-24) * (w @ w)
        assert math.isclose(optimum.margin, 2 / _root(w @ w), rel_tol=1e-12)
    ends = intercepts(problem, w) if P.is_free and not P.is_squared else (b, b)
    assert np.allclose(optimum.b_interval, np.array(ends, float), rtol=1e-12, atol=1e-12)
    return w, ends, sum(alpha)


def error(problem, truth, w, b):
    """The error of (w, b) by its definition, given what `audit` returned."""
    P, w, (true_w, (low, high), total) = Exact(problem), fractions(w), truth
    R, size = P.radius(), _root(true_w @ true_w)
    if R * size <= 1e-12 and size <= Fraction(1e-12) * R * total + Fraction(1e-30) * (not R):
        first = _root(w @ w) * (max(R, 1 / (R * total)) if R else 1)
    else:
        first = _root((w - true_w) @ (w - true_w)) / size
    true, scores = P.scores(true_w), P.scores(w) + Fraction(b)

    def ratios(c):
        return (scores - true - c) / np.maximum(1, abs(true + c))

    for _ in range(60 * (high - low > 1e-20)):  # for the b at which the worst two rows balance
        found = ratios(middle := (low + high) / 2)
        low, high = (middle, high) if max(found) + min(found) > 0 else (low, middle)
    return float(max(first, *abs(ratios(low))))
