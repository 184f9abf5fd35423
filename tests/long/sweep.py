"""Certify seeded problems from every generator, roughened, and audit each verdict in fractions.

They are of every formulation, and one in a hundred is of medium size and as degenerate as a table.

python tests/long/sweep.py [COUNT [FIRST_SEED]]
"""

import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy import sparse

from marginbench.datasets import InputError, Problem, generate
from marginbench.datasets.generators import GENERATORS, defaults
from marginbench.harness import certify, check
from marginbench.harness.verdicts import Unchecked
from marginbench.solvers import Answer

sys.path.insert(0, str(Path(__file__).parents[1]))
import oracle


def draw(seed):
    rng = np.random.default_rng([1, seed])
    problem = table(rng) if seed % 100 == 99 else small(seed)
    if rng.random() < 0.25:
        return problem
    own = 10 ** rng.uniform(-6, 6, problem.n), rng.integers(0, 4, problem.n) / 10, None, None
    if (weights := own[rng.integers(4)]) is not None:
        weights[0] = 0.3
    by_class = [None, None, "balanced", {problem.labels[-1]: rng.choice([0.1, 3, 1e4])}]
    return problem.replace(
        loss=rng.choice(["hinge", "squared_hinge"]),
        intercept=["free", "free", "none", 1, 10.0 ** rng.integers(-3, 4)][rng.integers(5)],
        sample_weight=weights,
        class_weight=by_class[rng.integers(4)],
    )


def table(rng):
    """One-hot, rounded, counted or like text; with repeated rows, and perhaps standardised."""
    n, d = rng.integers(300, 2500), rng.integers(8, 60)
    C = None if rng.random() < 0.15 else 10.0 ** rng.integers(-4, 6)
    match kind := rng.choice(["one-hot", "decimals", "counts", "text"]):
        case "one-hot":
            X = np.hstack([np.eye(k)[rng.integers(0, k, n)] for k in rng.integers(2, 9, d // 4)])
        case "decimals":
            X = rng.normal(rng.uniform(0, 8, d), size=(n, d)).round(1)
            X[:, -1] = X[:, :3].sum(axis=1).round(2)
        case "counts":
            X = rng.poisson(rng.lognormal(-1, 1, d), (n, d)).astype(float)
        case _:
            X = generate("sparse", n=n, d=40 * d, seed=rng.integers(10**6)).X
    if kind != "text" and rng.random() < 0.3:
        X, kind = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 0.01), f"{kind}, standardised"
    X = X[rng.integers(0, n // rng.choice([1, 5]), n)]
    scores = X @ rng.standard_normal(X.shape[1])
    scores = scores + rng.choice([0, 0.3, 3]) * scores.std() * rng.standard_normal(n)
    return Problem(X, scores > np.quantile(scores, rng.choice([0.5, 0.9])), C, f"{kind} {X.shape}")


def small(seed):
    rng = np.random.default_rng(seed)
    family = list(GENERATORS)[seed % len(GENERATORS)]
    C = None if rng.random() < 0.4 else 10.0 ** rng.integers(-9, 13)
    choices = {
        "n": rng.integers(6, 120),
        "d": rng.integers(1, 8) if rng.random() < 0.85 else rng.integers(8, 40),
        "seed": seed,
        "margin": 10 ** rng.uniform(-7, 0.5),
        "support": rng.integers(2, 7),
        "by": 10.0 ** rng.integers(0, 13),
        "scale": 10.0 ** rng.integers(-8, 9),
        "decades": rng.integers(0, 17),
        "gap": rng.choice([0, 1e-15, 1e-12, 1e-6]),
        "shape": rng.choice(["gaussian", "correlated", "heavy"]),
        "nonzeros": rng.integers(1, 6),
    }
    try:
        base = generate(family, C=C, **{k: v for k, v in choices.items() if k in defaults(family)})
    except InputError:  # these parameters do not go together
        return small(seed + 10**6 * len(GENERATORS))
    X, y = base.X, base.y
    if base.n > 120:
        rows = rng.permutation(base.n)[:60]
        X, y = X[rows][:, :30], y[rows]
    change = "none" if base.is_sparse else rng.choice(list(CHANGES))
    if change == "none" and X is base.X:
        return base
    return Problem(CHANGES[change](X, rng), y, C, f"{base.name} {change}")


CHANGES = {
    "none": lambda X, rng: X,
    "units": lambda X, rng: X * 10.0 ** rng.integers(-8, 9),
    "mixed": lambda X, rng: X * 10.0 ** rng.integers(-8, 9, X.shape[1]),
    "timestamp": lambda X, rng: X + 1.7e9 * (rng.random(X.shape[1]) < 0.5),
    "decimals": lambda X, rng: X.round(1),
    "rotated": lambda X, rng: X @ np.linalg.qr(rng.standard_normal([X.shape[1]] * 2))[0],
    "dependent": lambda X, rng: np.c_[X, X[:, 0] + X[:, -1], np.full(len(X), 0.1)],
    "sparse": lambda X, rng: sparse.csr_array(X * (rng.random(X.shape) < 0.6)),
}


def judge(seed):
    """The outcome, or what went wrong; and how many answers were judged."""
    problem, rng, answers = draw(seed), np.random.default_rng(seed), 0
    start = time.perf_counter()
    try:
        optimum = certify(problem, patience=60)
        seconds = time.perf_counter() - start
        truth = oracle.audit(problem, optimum)
        if hasattr(problem, "w"):
            assert np.allclose(optimum.w, problem.w, rtol=1e-12, atol=0)
        for size in () if truth is None else 10 ** rng.uniform(-10, 0, 2):
            w = optimum.w * (1 + size * rng.standard_normal(problem.d))
            b = optimum.b + size * rng.standard_normal()
            error = oracle.error(problem, truth, w, b)
            result = check(problem, Answer(w, b), optimum)
            assert not result.passes(min(error, 1) * (1 - 1e-9))
            assert result.passes(max(error * 3, 1e-11)) or error > 0.3
            answers += 1
    except Exception as fault:
        print(seed, problem, traceback.format_exception(fault)[-2:], flush=True)
        return "unchecked" if isinstance(fault, Unchecked) else "false", answers, 0
    return str(optimum.outcome), answers, seconds


if __name__ == "__main__":
    count, first = ([*map(int, sys.argv[1:]), 0] if sys.argv[1:] else [10_000, 0])[:2]
    with ProcessPoolExecutor() as pool:
        verdicts, answers, seconds = zip(
            *pool.map(judge, range(first, first + count), chunksize=20), strict=True
        )
    counts = Counter(unchecked=0, false=0)
    counts.update(verdicts)
    print(f"{count:,} problems, {sum(answers):,} answers: {dict(counts)}")
    print(f"slowest proof: {max(seconds):.2f} s, seed {first + np.argmax(seconds)}")
    sys.exit(int(counts["unchecked"] + counts["false"] > 0))
