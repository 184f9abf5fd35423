"""Each stage of `optimise`, by the work that it saves."""

import importlib

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from marginbench.datasets import Problem, generate
from marginbench.harness import check
from marginbench.solvers.numerics import newton, strategy, threads
from marginbench.solvers.numerics.strategy import optimise


@pytest.fixture
def sizes(monkeypatch):
    """How many rows each of Newton's solves has worked on."""
    found, fill = [], newton.fill
    monkeypatch.setattr(newton, "fill", lambda W, *a: found.append(len(W.rows)) or fill(W, *a))
    return found


def work(solution):
    return {stage.name: stage.work for stage in solution.trace}


def solved(problem, **more):
    solution = optimise(problem, 1e-6, **more)
    assert solution.answer.converged
    assert check(problem, solution.answer).passes(1e-6)
    return solution


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("overlapping[n=500,d=20]", "newton"),
        ("overlapping[n=500,d=20,loss=squared_hinge,intercept=1]", "newton"),
        ("wide[n=60,d=600,C=0.003]", "newton"),
        ("separable[n=500,d=20]", "active set"),
        ("sparse[n=1500,d=4000]", "descent"),
    ],
)
def test_a_start_saves_most_of_the_work(name, stage):
    cold = solved(problem := generate(name))
    assert work(cold).keys() == {stage}
    assert work(solved(problem, start=cold))[stage] <= max(2, work(cold)[stage] / 3)


def test_a_path_over_C_takes_fewer_steps_from_each_last_solution():
    problem, last, cold, warm = generate("overlapping[n=1000,d=20]"), None, 0, 0
    for C in np.logspace(-2, 1, 10):
        last = solved(problem.replace(C=C), start=last)
        warm += work(last)["newton"]
        cold += work(optimise(problem.replace(C=C), 1e-6))["newton"]
    assert warm < 0.8 * cold


def test_samples_leave_few_rows_to_work_on(monkeypatch, sizes):
    monkeypatch.setattr(newton, "LARGE", 0)
    solved(generate("overlapping[n=100000,d=5]"))
    assert sum(sizes) < 20_000


def test_descent_that_is_too_slow_starts_newton_on_few_rows(sizes):
    problem = generate("sparse[n=1500,d=600,nonzeros=30,noise=0.1,C=100]")
    assert list(work(solution := optimise(problem, 1e-6))) == ["descent", "newton"]
    assert max(sizes) < problem.n / 2
    assert check(problem, solution.answer).passes(1e-6)


@pytest.mark.parametrize("intercept", ["free", "none", 1])
def test_a_long_hard_margin_is_pivoted_on_few_of_its_rows(monkeypatch, intercept):
    pools, pivot = [], strategy.active_set.pivot
    monkeypatch.setattr(strategy, "VERY_LARGE", 0)
    monkeypatch.setattr(
        strategy.active_set, "pivot", lambda *a: pools.append(len(a[-1])) or pivot(*a)
    )
    problem = generate("separable[n=30000,d=8]")
    if intercept == "none":
        problem = problem.replace(X=np.c_[problem.X, np.ones(problem.n)])
    solved(problem.replace(intercept=intercept))
    assert 0 < min(pools) <= max(pools) < 3000


def test_rows_under_both_labels_start_at_their_bound(monkeypatch):
    base = generate("sparse[n=1500,d=4000,C=1000]")
    rows = np.r_[: base.n, :50]
    problem = base.take(rows).replace(y=np.r_[base.y, -base.y[:50]])
    started, hard = work(solved(problem)), optimise(problem.replace(C=None), 1e-6)
    assert (hard.trace, list(hard.ray.nonzero()[0])) == ([], [0, 1500])
    monkeypatch.setattr(strategy, "cancelling", lambda X, y, upper: 0.0 * y)
    assert list(started) == ["descent"]
    assert started["descent"] < work(solved(problem))["descent"] / 2


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_active_set_finishes_what_newton_cannot(monkeypatch, loss):
    problem = generate("overlapping[n=200,d=10]", loss=loss, sample_weight="lognormal")
    finish = newton.Newton.finish
    monkeypatch.setattr(newton.Newton, "finish", lambda self, tol: finish(self, tol) and False)
    warm = work(solved(problem))["active set"]
    monkeypatch.setattr(newton.Newton, "finish", lambda self, tol: False)
    assert loss == "squared_hinge" or warm < work(solved(problem))["active set"] / 10


def test_a_start_brings_the_products_of_its_rows():
    problem = generate("wide[n=40,d=500,C=0.001]")
    first = optimise(problem, 1e-9)
    products = first.gram.K
    second = optimise(problem := problem.replace(C=0.0002), 1e-9, first)
    assert second.gram.K is products
    assert check(problem, second.answer).passes(1e-7)


def test_threads_share_the_passes_and_give_blas_back(monkeypatch):
    importlib.import_module("cvxopt")  # which brings a BLAS that has one thread, whatever is asked
    threads._blas.cache_clear()
    parts = []
    monkeypatch.setattr(threads, "PART", 1000)
    monkeypatch.setattr(
        newton, "recruit", lambda *a, f=newton.recruit: parts.append(a[:2]) or f(*a)
    )
    with threadpool_limits(2):
        before = threadpool_info()
        solved(generate("overlapping[n=9001,d=5]"))
        assert [pool for pool in before if pool not in threadpool_info()] == []
    assert {(0, 4500), (4500, 9001)} <= set(parts)


@pytest.mark.parametrize("C", [1e2, 1e5, 1e8, 1e11])
@pytest.mark.parametrize("family", ["zero-w", "binary", "noisy"])
def test_it_says_converged_only_when_it_is_right(family, C):
    """A rounded sum of columns leaves a direction that only rounding in Σ β x decides."""
    base = generate(family, n=400, d=6, C=C)
    problem = base.replace(X=np.c_[base.X, base.X[:, :3].sum(axis=1) / 3])
    answer = optimise(problem, 1e-6).answer
    assert check(problem, answer).passes(1e-6) or not answer.converged
    assert answer.converged or family == "zero-w" or C > 1e5


@pytest.mark.parametrize("intercept", ["free", 1])
def test_a_start_under_the_squared_hinge_takes_in_the_rows_that_it_lacks(intercept):
    problem = generate("overlapping[n=3000,d=6]", loss="squared_hinge", intercept=intercept)
    rows = np.arange(problem.n) % 50 > 0
    solved(problem, start=optimise(problem.replace(sample_weight=1.0 * rows), 1e-9))


@pytest.mark.parametrize("size", [30, 1e3, 1e5])
def test_outliers_that_the_samples_miss(size):
    base, rng = generate("overlapping[n=60000,d=9]"), np.random.default_rng(0)
    spikes = size * rng.standard_normal(base.X.shape) * (rng.random(base.X.shape) < 3e-4)
    assert work(solved(base.replace(X=base.X + spikes))).keys() == {"newton"}


def test_a_sample_with_few_rows_at_the_bound_puts_none_there(sizes):
    solved(problem := generate("unbalanced[n=30000,d=100,seed=3]"))
    assert max(sizes) < problem.n / 2


@pytest.mark.parametrize("seed", range(4))
def test_an_offset_with_no_intercept_leaves_only_faint_differences_in_the_scores(seed):
    X = np.random.default_rng(seed).standard_normal((60, 200)) + 1e5
    solved(Problem(X, np.arange(60) % 3 > 0, 1e-7, intercept="none"))


@pytest.mark.parametrize("C", [None, 1e-4, 1e6])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(("intercept", "offset"), [("free", 30), (1, 3), ("none", None)])
def test_products_in_float32_are_refined_away(C, loss, intercept, offset):
    base = generate("wide[n=110,d=600]")
    X = base.X + offset if offset else base.X - base.X.mean(axis=0)
    problem = base.replace(X=X, C=C, loss=loss, intercept=intercept)
    solution = optimise(problem, 1e-10)
    assert 1e-9 < np.abs(solution.gram.K - X @ X.T).max() / np.abs(X @ X.T).max() < 1e-4
    assert list(work(solution)) == ["newton"]
    assert solution.answer.converged
    assert check(problem, solution.answer).passes(1e-9)
