import math
import platform
import subprocess
import sys
import tracemalloc
from fractions import Fraction

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from marginbench.datasets import InputError, Problem, generate
from marginbench.harness import certify, check
from marginbench.harness.checking.optimum import prove
from marginbench.harness.proof.certificate import Certificate
from marginbench.harness.proof.search import Search
from marginbench.harness.proof.verify import Data, Multipliers, exact, integers, product
from marginbench.harness.verdicts import Unchecked
from marginbench.solvers import Answer

seeds = st.integers(0, 10**6)
formulations = st.fixed_dictionaries(
    {
        "loss": st.sampled_from(["hinge", "squared_hinge"]),
        "intercept": st.sampled_from(["free", "free", "none", 1, 0.25]),
        "class_weight": st.sampled_from([None, None, "balanced", {1: 3}]),
    }
)


def close(value):
    return pytest.approx(value, rel=1e-12, abs=0)


@st.composite
def small_problems(draw):
    n, d = draw(st.integers(2, 5)), draw(st.integers(1, 3))
    X = draw(arrays(int, (n, d), elements=st.integers(-2, 2), fill=st.nothing()))
    y = [-1, 1, *draw(arrays(int, n - 2, elements=st.sampled_from([-1, 1])))]
    C, weight = (
        draw(st.sampled_from([None, 1e-9, 0.125, 1.0, 3.0, 1e12])),
        st.sampled_from([0, 0.1, 2, 1e6]),
    )
    weights = draw(st.none() | arrays(float, n - 2, elements=weight).map(lambda w: [1, 0.3, *w]))
    return Problem(X, y, C, sample_weight=weights, **draw(formulations))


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
    assert certify(problem).w == close(oracle.search(problem)[0].astype(float))


@given(seeds, st.integers(1, 40), st.floats(1e-6, 4), st.integers(2, 30), st.booleans())
def test_a_planted_optimum_is_enclosed(seed, d, margin, support, is_soft):
    C = 0.1 / margin**2 if is_soft else None
    problem = generate("planted", d=d, margin=margin, support=support, C=C, seed=seed)
    optimum = certify(problem)
    assert optimum.w == close(problem.w)
    assert optimum.b == pytest.approx(problem.b, rel=1e-12)
    assert optimum.margin == pytest.approx(margin, abs=1e-12)


@settings(max_examples=200)
@given(small_problems())
def test_the_enclosure_holds_the_answer_of_a_search_in_fractions(problem):
    optimum, truth = certify(problem), oracle.search(problem)
    assert optimum.outcome == ("non-separable" if truth is None else "optimal")
    oracle.audit(problem, optimum)
    if truth is not None:
        found, (w, b) = optimum.reference.enclosure, truth
        has_kinks = problem.intercept == "free" and (problem.is_hard or problem.loss == "hinge")
        miss = oracle.fractions(found.w) - w
        assert miss @ miss <= Fraction(str(found.radius)) ** 2
        ends = oracle.fractions(found.b) - (oracle.intercepts(problem, w) if has_kinks else b)
        assert max(abs(ends)) <= Fraction(str(found.b_radius))
        assert (optimum.margin is None) == (not any(w))


@given(small_problems(), st.sampled_from([0.0, 1.0, np.nan]))
def test_a_useless_candidate_is_only_slower(problem, fill):
    problem = problem.counted().extended()
    search = Search(Data(problem), problem.y * fill, np.full(problem.d, fill), fill, lambda: None)
    *_, found = search.certificates()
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
@pytest.mark.parametrize("formulation", [{}, {"loss": "squared_hinge", "sample_weight": "counts"}])
def test_degenerate_problems_are_ordinary(name, C, formulation):
    problem = generate(name, C=C, **formulation)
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


def test_an_empty_column_costs_nothing_and_a_weightless_row_is_absent():
    X = sparse.csr_array(([1.0, 3.0, 9.0], [7, 7, 10**6], [0, 1, 2, 3]), shape=(3, 10**6 + 1))
    optimum = certify(Problem(X, [0, 1, 0], sample_weight=[1, 2, 0]))
    assert (optimum.w[7], np.count_nonzero(optimum.w), optimum.b) == (1, 1, -2)
    assert optimum.support.tolist() == optimum.on_margin.tolist() == [0, 1]


def test_weights_tie_as_their_decimals_do():
    problem = Problem([[0], [1], [4]], [-1, -1, 1], 0.01, sample_weight=[0.1, 0.2, 0.3])
    assert certify(problem).b_interval == pytest.approx((-1, 0.96))


def test_heavy_rows_without_slack_make_no_tie():
    """Beside the total weight, the two light rows would weigh nothing."""
    X, weights = [[-9], [-1], [1], [9]], [1e18, 1, 1, 1e18]
    assert certify(Problem(X, [0, 0, 1, 1], 1, sample_weight=weights)).b_interval == (0, 0)


def test_one_class_has_an_optimum_unless_b_is_free():
    optimum = certify(Problem([[1.0], [2.0]], [1, 1], 10, intercept=1))
    assert (optimum.w[0], optimum.b) == (0.5, 0.5)
    assert certify(Problem([[1.0], [-2.0]], [1, 1], intercept="none")).outcome == "non-separable"


@pytest.mark.parametrize("formulation", [{}, {"loss": "squared_hinge"}, {"intercept": 1}])
def test_more_rows_on_the_margin_than_are_worth_a_factor(formulation):
    problem = generate("sparse", n=1500, d=4000, nonzeros=10, **formulation)
    problem = problem.take(np.r_[:1500, :100])  # so the margin's rows are dependent
    optimum = certify(problem)
    oracle.audit(problem, optimum)
    assert len(optimum.support) > 1000


@given(seeds, st.sampled_from(["separable", "noisy", "binary", "free-intercept"]), formulations)
def test_a_loose_enclosure_decides_only_as_the_tight_one_does(seed, family, formulation):
    problem, rng = (
        generate(family, n=40, d=3, seed=seed, **formulation),
        np.random.default_rng(seed),
    )
    if (tight := certify(problem)).w is None:
        return
    loose = certify(problem, loose=True, patience=0)
    for size in 10 ** rng.uniform(-9, 0, 4):
        answer = Answer(tight.w + size * rng.standard_normal(3), tight.b + size * rng.normal())
        sure, unsure = check(problem, answer, tight), check(problem, answer, loose)
        for accuracy in 1e-1, 1e-4, 1e-7, *(sure.error * k for k in (0.999, 1.001)):
            assert unsure.verdict(accuracy) in (sure.verdict(accuracy), "unchecked")


def test_a_loose_enclosure_is_asked_for_and_decides_what_it_can():
    problem = generate("noisy")
    with pytest.raises(Unchecked, match="no proof was found"):
        certify(problem, patience=0)
    tight, loose = certify(problem), certify(problem, loose=True, patience=0)
    right, off = (check(problem, Answer(k * tight.w, tight.b), loose) for k in (1, 1.01))
    assert (loose.is_loose, tight.is_loose) == (True, False)
    assert [right.verdict(1e-3), right.verdict(1e-12)] == ["verified", "unchecked"]
    assert off.verdict(1e-3) == "inaccurate"


def test_an_optimum_serves_only_its_own_problem():
    problem = generate("noisy")
    answer = Answer((optimum := certify(problem)).w, optimum.b)
    assert check(generate("noisy"), answer, optimum).passes()
    for other in problem.replace(C=2), problem.replace(intercept=1), generate("noisy", seed=1):
        with pytest.raises(InputError, match="the optimum is that of"):
            check(other, answer, optimum)


def test_the_radius_of_tiny_data_does_not_underflow():
    problem = generate("zero-w", n=8)
    tiny = certify(problem.replace(X=problem.X * 2.0**-600, C=1e60))
    assert tiny.reference.R == close(certify(problem).reference.R * 2.0**-600)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets the processor's MXCSR")
def test_under_flush_to_zero_it_proves_ordinary_data_and_refuses_tiny_numbers():
    script = """
import ctypes
import numpy as np
from scipy import sparse
from marginbench.datasets import InputError, Problem
from marginbench.harness import certify, check
from marginbench.harness.verdicts import Unchecked
from marginbench.solvers import Answer
X, y = np.array([[1.0, 1e-310], [1, 0]]), [0, 1]
forms = X, sparse.csr_array(X), np.float32([[1, 1e-40], [1, 0]])
faint = Problem([[-1e-250], [1e-250]], y, 1e-55)  # w* is 2e-305, so its errors are subnormal
before = certify(faint)
state, libm = (ctypes.c_uint32 * 8)(), ctypes.CDLL("libm.so.6")
libm.fegetenv(state)
state[7] |= 0x8040
libm.fesetenv(state)
for attempt in [
    lambda: certify(Problem([[0.0, 1], [2, 1]], y)).margin,
    *(lambda form=form: certify(Problem(form, y)) for form in forms),
    lambda: certify(Problem([[0], [1]], y, 1, sample_weight=X[0])),
    lambda: certify(faint),
    lambda: check(faint, Answer([2.0002e-305], 0), before).reason,
]:
    try:
        print(attempt())
    except (InputError, Unchecked) as error:
        print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (said[0], ["flushes tiny numbers" in line for line in said[1:]]) == ("2.0", [True] * 6)


def test_a_C_so_small_that_scaling_it_up_would_overflow():
    X = np.array([[-1, 2, -1], [-2, 2, -2], [0, 1, -2], [2, 0, 1], [0, 2, 0]]) * 1e-140
    problem = Problem(X, [1, -1, 1, 1, -1], 1e-35, sample_weight=[0.9, 2, 0.3, 0.3, 1])
    assert certify(problem).w == close([7e-176, -9e-176, -2e-176])


def test_the_best_b_is_found_where_newtons_steps_would_cycle():
    # At w = 1 the kinks are −2, −1 and −2. The step from b = −2 leads to −1, and from there back.
    data = Data(Problem([[3.0], [2], [1]], [1, 1, -1], 1, loss="squared_hinge"))
    search = Search(data, np.zeros(3), np.ones(1), 9.0, tick=iter(range(99)).__next__)
    assert float(search.certificate().b) == -1.5


def test_entries_are_shown_as_zero_only_if_together_they_could_be():
    x = np.r_[1, np.full(100, 9e-14)]
    problem, square = Problem([x, -x], [1, -1], intercept="none"), sum(exact(x) ** 2)
    alpha = Multipliers(np.array([0]), exact([1 + 9.5e-14]) / square, np.zeros(0, int))
    optimum = prove(problem, Certificate(alpha, exact(x) / square))
    assert optimum.reference.enclosure.radius > exact(x)[1]
    assert optimum.w == close(x)


wild = st.floats(-1e60, 1e60) | st.sampled_from([0.0, 5e-324, 1 - 2**-53, 2.0**53 - 1])


@given(arrays(float, (3, 7), elements=wild), arrays(float, 7, elements=wild), st.booleans())
def test_products_are_exact(A, z, is_sparse):
    found = product(sparse.csr_array(A) if is_sparse else A, *integers(exact(z) / 3))
    assert list(oracle.fractions(found)) == list(oracle.fractions(A) @ oracle.fractions(z) / 3)


def test_products_are_exact_when_every_term_is_as_large_as_can_be():
    A, z = np.full((1, 4095), 1 - 2.0**-53), np.full(4095, 1 - 2.0**-53)
    assert Fraction(str(product(A, *integers(exact(z)))[0])) == 4095 * Fraction(z[0]) ** 2
