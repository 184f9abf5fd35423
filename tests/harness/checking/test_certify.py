import math
import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from marginbench.datasets import Problem, generate
from marginbench.harness import certify
from marginbench.harness.checking.optimum import prove
from marginbench.harness.proof.search import certificates
from marginbench.harness.proof.verify import Data, exact, product

seeds = st.integers(0, 10**6)


def close(value):
    return pytest.approx(value, rel=1e-12, abs=0)


@st.composite
def small_problems(draw):
    n, d = draw(st.integers(2, 5)), draw(st.integers(1, 3))
    X = draw(arrays(int, (n, d), elements=st.integers(-2, 2), fill=st.nothing()))
    y = [-1, 1, *draw(arrays(int, n - 2, elements=st.sampled_from([-1, 1])))]
    return Problem(X, y, draw(st.sampled_from([None, 1e-9, 0.125, 1.0, 3.0, 1e12])))


@pytest.mark.parametrize(
    ("X", "y", "C", "w", "b_interval", "objective"),
    [
        ([[1, 1], [2, 3]], [-1, 1], None, [0.4, 0.8], (-2.2, -2.2), 0.4),
        ([[10], [12]], [-1, 1], 1, [1], (-11, -11), 0.5),
        ([[0], [1], [4], [6]], [-1, -1, 1, 1], 0.01, [0.09], (-1, 0.46), 0.03595),
        ([[0, 0], [1, 1], [0, 1], [1, 0]], [1, 1, -1, -1], 1, [0, 0], (-1, 1), 4),
        ([[0, 0], [0, 2], [2, 0], [2, 2]], [-1, -1, 1, 1], None, [1, 0], (-1, -1), 0.5),
        ([[0, 0], [2, 0], [1, 2**-40]], [-1, -1, 1], None, [0, 2**41], (-1, -1), 2.0**81),
        ([[5], [5], [5]], [-1, 1, 1], 2, [0], (1, 1), 4),
        ([[0], [0]], [-1, 1], 2, [0], (-1, 1), 4),
    ],
)
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_optima_worked_by_hand(layout, X, y, C, w, b_interval, objective):
    optimum = certify(Problem(layout(X), y, C))
    assert optimum.w == close(w)
    assert optimum.b_interval == close(b_interval)
    assert optimum.objective == close(objective)
    assert optimum.margin == (close(2 / math.hypot(*w)) if any(w) else None)


def test_hulls_that_touch_are_not_separable():
    problem = Problem([[0, 0], [2, 0], [1, -1], [1, 0], [1, 1]], [-1, -1, -1, 1, 1])
    optimum = certify(problem)
    assert optimum.outcome == "non-separable"
    assert dict(zip(optimum.support, optimum.weights, strict=True)) == {0: 0.5, 1: 0.5, 3: 1}


def test_hulls_apart_by_one_bit_are_separable():
    # In decimals the third point is on the segment between the others; in float64 it is not.
    problem = Problem([[0.1, 0.2], [0.7, 0.5], [0.3, 0.3]], [-1, -1, 1])
    assert oracle.search(problem) is not None
    assert certify(problem).w == close(oracle.search(problem).astype(float))


@given(seeds, st.integers(1, 40), st.floats(1e-6, 4), st.integers(2, 30), st.booleans())
def test_a_planted_optimum_is_enclosed(seed, d, margin, support, is_soft):
    C = 0.1 / margin**2 if is_soft else None
    problem = generate("planted", d=d, margin=margin, support=support, C=C, seed=seed)
    optimum = certify(problem)
    assert optimum.w == close(problem.w)
    assert optimum.b == pytest.approx(problem.b, rel=1e-12)
    assert optimum.margin == pytest.approx(margin, abs=1e-12)


@given(small_problems())
def test_the_enclosure_holds_the_answer_of_a_search_in_fractions(problem):
    optimum, w = certify(problem), oracle.search(problem)
    assert optimum.outcome == ("non-separable" if w is None else "optimal")
    oracle.audit(problem, optimum)
    if w is not None:
        found = optimum.reference.enclosure
        miss = oracle.fractions(found.w) - w
        assert miss @ miss <= Fraction(str(found.radius)) ** 2
        ends = oracle.fractions(found.b) - oracle.intercepts(problem, w)
        assert max(abs(ends)) <= Fraction(str(found.b_radius))
        assert (optimum.margin is None) == (not any(w))


@given(small_problems(), st.sampled_from([0.0, 1.0, np.nan]))
def test_a_useless_candidate_is_only_slower(problem, fill):
    found = next(certificates(Data(problem), problem.y * fill, None))
    assert (prove(problem, found).objective or 0) == close(certify(problem).objective or 0)


@given(seeds, st.sampled_from(["separable", "overlapping", "binary", "free-intercept"]))
def test_changes_of_view_change_the_result_as_the_maths_says(seed, family):
    base, rng = generate(family, n=40, d=4, seed=seed), np.random.default_rng(seed)
    X, y, C = np.round(base.X * 2**16) / 2**16, base.y, base.C  # so that no change rounds
    was = certify(Problem(X, y, C))
    ends = np.array(was.b_interval)
    shift, order, k = rng.integers(-(2**30), 2**30, 4), rng.permutation(40), 2.0 ** (seed % 54 - 27)
    turn = (np.ones((4, 4)) / 2 - np.eye(4))[rng.permutation(4)]
    for problem, w, b in [
        (Problem(X + shift, y, C), was.w, ends - was.w @ shift),
        (Problem(X @ turn, y, C), was.w @ turn, ends),
        (Problem(X * k, y, C and C / k**2), was.w / k, ends),
        (Problem(X[order], y[order], C), was.w, ends),
        (Problem(X, -y, C), -was.w, -ends[::-1]),
    ]:
        now = certify(problem)
        assert np.linalg.norm(now.w - w) <= 1e-12 * np.linalg.norm(w)
        assert now.b_interval == pytest.approx(b, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("C", [None, 1e-9, 1.0, 1e12])
@pytest.mark.parametrize(
    "name",
    [
        "mixed-units[decades=16,d=5]",
        "ill-conditioned[decades=12]",
        "offset[by=1e12]",
        "units[scale=1e-8]",
        "units[scale=1e8]",
        "duplicates",
        "lattice",
        "binary",
        "zero-w",
        "hairline[gap=1e-30]",
        "wide[n=12,d=40]",
        "sparse[n=40,d=60,nonzeros=3]",
    ],
)
def test_degenerate_problems_are_ordinary(name, C):
    problem = generate(name, C=C)
    oracle.audit(problem, certify(problem))


def test_ties_that_rounding_breaks():
    tied = generate("binary", n=120, d=6)
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((6, 6)))[0]
    problem = Problem(tied.X @ turn, tied.y, 1.0)
    optimum = certify(problem)
    oracle.audit(problem, optimum)
    assert optimum.objective == close(certify(tied).objective)


def test_thousands_of_ties_that_rounding_breaks():
    tied = generate("lattice", n=4000, d=20, C=100)
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((20, 20)))[0]
    assert certify(Problem(tied.X @ turn, tied.y, 100)).margin == close(2)


def test_hulls_meet_exactly_though_a_column_is_a_rounded_sum():
    base = generate("overlapping", n=1000, d=60)
    problem = Problem(np.c_[base.X, base.X[:, :3].sum(axis=1)], base.y)
    optimum = certify(problem)
    assert (optimum.outcome, len(optimum.support)) == ("non-separable", 63)


def test_a_w_that_is_zero_but_for_rounding():
    base = generate("zero-w", n=36, d=6, seed=1970)
    problem = Problem(np.c_[base.X, base.X[:, 0] + base.X[:, -1], np.full(36, 0.1)], base.y, 0.1)
    oracle.audit(problem, certify(problem))


def test_sparse_data_is_not_made_dense():
    small = generate("sparse", n=600, d=100, nonzeros=5)
    X = small.X.copy()
    X.resize((600, 10_000))
    margin = certify(small).margin
    tracemalloc.start()
    found = certify(Problem(X, small.y, 1.0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.margin == close(margin)
    assert peak < 600 * 10_000 * 8 / 5


def test_an_optimum_travels_without_the_data():
    problem = generate("overlapping", n=2000, d=50)
    packed = pickle.dumps(certify(problem))
    assert len(packed) < problem.X.nbytes / 10
    assert pickle.loads(packed).margin == certify(problem).margin


wild = st.floats(-1e60, 1e60) | st.sampled_from([0.0, 5e-324, 1 - 2**-53, 2.0**53 - 1])


@given(arrays(float, (3, 7), elements=wild), arrays(float, 7, elements=wild), st.booleans())
def test_products_are_exact(A, z, is_sparse):
    found = product(sparse.csr_array(A) if is_sparse else A, exact(z) / 3)
    assert list(oracle.fractions(found)) == list(oracle.fractions(A) @ oracle.fractions(z) / 3)


def test_products_are_exact_when_every_term_is_as_large_as_can_be():
    A, z = np.full((1, 4095), 1 - 2.0**-53), np.full(4095, 1 - 2.0**-53)
    assert Fraction(str(product(A, exact(z))[0])) == 4095 * Fraction(z[0]) ** 2
