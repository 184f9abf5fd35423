"""The checker's cost, in products X @ w, beyond finding its candidate."""

import tracemalloc
from timeit import repeat

import numpy as np
import pytest

from marginbench.datasets import generate
from marginbench.harness import certify, check
from marginbench.solvers import get

PROBLEMS = [
    f"{family}[n={n},d={d}]"
    for family in ("separable", "overlapping")
    for n, d in [(2000, 100), (10**6, 10), (10**6, 50)]
]


def seconds(call):
    return min(repeat(call, number=1, repeat=5))


@pytest.fixture(scope="module", params=PROBLEMS)
def case(request):
    problem = generate(request.param)
    return problem, get("exact")(problem), seconds(lambda: problem.X @ np.ones(problem.d))


def test_certify(case, benchmark):
    problem, answer, product = case
    optimum = benchmark.pedantic(certify, (problem,), rounds=5)
    assert check(problem, answer, optimum).passes(1e-8)
    proof = benchmark.stats["min"] - seconds(lambda: get("exact")(problem))
    tracemalloc.start()
    certify(problem)
    extra = tracemalloc.get_traced_memory()[1] / problem.X.nbytes
    tracemalloc.stop()
    print(f"\n{problem.name}: {proof:.3f} s, {proof / product:.0f} products, {extra:.2f} × X")
    assert extra < 1 or problem.d != 50


def test_check(case, benchmark):
    problem, answer, product = case
    assert benchmark.pedantic(check, (problem, answer, certify(problem)), rounds=20).passes(1e-8)
    print(f"\n{problem.name}: {benchmark.stats['min'] / product:.1f} products")
