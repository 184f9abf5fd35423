import tracemalloc
from timeit import repeat

import numpy as np
import pytest

from marginbench.datasets import generate
from marginbench.harness import check
from marginbench.solvers import get
from marginbench.solvers.spec import BUILTIN

ACCURACY = {"smo": 1e-3, "svc": 1e-3, "liblinear": 0.1, "sgd": 0.1, "sklearn-sgd": 0.1}
ACCURACY |= {"rehline": 0.1, "skglm": 0.1}


@pytest.mark.marginbench("separable[n=20,d=2,margin=2]", "overlapping[n=500,d=10,C=0.1]")
@pytest.mark.parametrize("name", BUILTIN)
def test_small(name, problem, verified_benchmark, benchmark):
    benchmark.group = problem.name
    verified_benchmark(name, problem, accuracy=ACCURACY.get(name, 1e-6))


@pytest.mark.parametrize("family", ["separable", "overlapping"])
def test_exact_on_a_million_rows(family, benchmark):
    problem, exact = generate(family, n=10**6, d=50), get("exact")
    answer = benchmark.pedantic(exact, (problem,), rounds=5, warmup_rounds=1)
    assert check(problem, answer).passes(1e-6)
    product = min(repeat(lambda: problem.X @ np.ones(50), number=1))
    tracemalloc.start()
    exact(problem)
    extra = tracemalloc.get_traced_memory()[1] / problem.X.nbytes
    tracemalloc.stop()
    print(f"\n{problem.name}: {benchmark.stats['median'] / product:.0f} products, {extra:.2f} × X")
    assert extra < 1
