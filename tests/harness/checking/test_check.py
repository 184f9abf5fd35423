import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from marginbench.datasets import Problem, generate
from marginbench.harness import certify, check
from marginbench.solvers import Answer

HARD, SOFT = generate("separable", n=60, d=3, balance=0.3), generate("unbalanced", n=80, share=0.3)
NAMES = [
    "separable[n=30]",
    "overlapping[n=30]",
    "free-intercept[n=20]",
    "zero-w[n=20]",
    "units[n=20,scale=1e-7,C=0.1]",
    "offset[n=20,by=1e9]",
    "offset[n=20,by=1e15,C=1]",
    "mixed-units[n=20,decades=16]",
    "units[n=20,scale=1e-8,C=1e-9]",
]


@given(st.sampled_from(NAMES), st.integers(0, 10**6), st.floats(-9, 0), st.booleans())
def test_the_error_is_the_one_defined(name, seed, power, keeps_centroid):
    problem, rng = generate(name, seed=seed), np.random.default_rng(seed)
    optimum = certify(problem)
    dw = 10**power * rng.standard_normal(problem.d) * (optimum.w if optimum.margin else 1)
    db = -dw @ problem.X.mean(axis=0) if keeps_centroid else 10**power
    w, b = optimum.w + dw, optimum.b + db
    error = oracle.error(problem, oracle.audit(problem, optimum), w, b)
    result = check(problem, Answer(w, b), optimum)
    assert abs(result.error - error) <= result.measure.uncertainty + 1e-15 * error
    assert not result.passes(error / 3)
    assert result.passes(max(error * 3, 1e-11))


def test_any_optimal_intercept_passes_and_no_other():
    problem = Problem([[0], [1], [4], [6]], [-1, -1, 1, 1], 0.01)
    passes = [check(problem, Answer([0.09], b)).passes() for b in (-1.001, -1, 0, 0.46, 0.461)]
    assert passes == [False, True, True, True, False]


@pytest.mark.parametrize("C", [None, 1.0, 1e-4, 1e-9])
def test_zero_is_not_near_a_small_w(C):
    problem = HARD.replace(C=C)
    result = check(problem, Answer(np.zeros(3), certify(problem).b))
    assert result.error >= 1
    assert result.verdict(0.1) == "inaccurate"


@pytest.mark.parametrize(
    ("problem", "answer", "verdict", "reason"),
    [
        (HARD, Answer.non_separable(), "wrong", "the margin is"),
        (SOFT, Answer.non_separable(), "wrong", "soft margin always"),
        (HARD, Answer([np.nan, 0, 0], 0), "wrong", "NaN"),
        (HARD, Answer([0, 0, 1], np.inf), "wrong", "infinity"),
        (HARD, Answer([1e308] * 3, 0), "wrong", "overflows"),
        (HARD, Answer([1, 2], 0), "wrong", "3 columns"),
        (HARD, Answer([1, 2, 3], [0, 1]), "wrong", "one number"),
        (HARD, Answer("abc", 0), "wrong", "real numbers"),
        (HARD, Answer([1j, 0, 0], 0), "wrong", "real numbers"),
        (HARD, (np.ones(3), 0), "wrong", "tuple, not an Answer"),
        (generate("xor"), Answer.non_separable(), "verified", "hulls meet"),
        (generate("xor"), Answer([0, 0], 0), "wrong", "none exists"),
        (generate("xor"), Answer([0, 0], 0, converged=False), "failed", "Gave up"),
        (generate("one-class"), Answer([0, 0], 1), "wrong", "one class"),
    ],
)
def test_claims(problem, answer, verdict, reason):
    result = check(problem, answer)
    assert (result.verdict(1.0), result.passes(1.0)) == (verdict, verdict == "verified")
    assert reason in result.reason


def test_giving_up_costs_no_pass():
    optimum = certify(SOFT)
    assert check(SOFT, Answer(optimum.w, optimum.b, converged=False)).passes(1e-12)


def test_far_from_the_origin_a_fine_accuracy_is_beyond_float64():
    problem = generate("offset", by=1e12)
    optimum = certify(problem)
    assert 1e-6 < optimum.floor < 1e-2
    rounded = check(problem, Answer(optimum.w, optimum.b), optimum)
    assert [rounded.verdict(a) for a in (0.1, 1e-6)] == ["verified", "skipped"]
    assert check(problem, Answer(optimum.w, 0), optimum).verdict(1e-6) == "inaccurate"


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_one_far_row_excuses_no_other(form):
    X = form([[1, 0], [-1, 0], [2, 1], [-2, 1], [3e20, -7e20]])
    optimum = certify(problem := Problem(X, [1, -1, 1, -1, -1]))
    assert optimum.floor > 1000
    results = (check(problem, Answer(optimum.w, b), optimum) for b in (0, 1e-7, 1e-5, 1000))
    assert [r.verdict(1e-6) for r in results] == ["skipped", "skipped", "inaccurate", "inaccurate"]
