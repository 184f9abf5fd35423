"""The outside solvers, on each formulation that they declare and by each of their routes."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array

from marginbench.datasets import InputError, Problem, generate
from marginbench.harness import certify, check
from marginbench.solvers import Answer, get
from marginbench.solvers.builtin._working_set import with_working_set

WITH_FORMS = ["clarabel", "daqp", "highs", "osqp", "piqp", "quadprog"]
QPS = ["cvxopt", *WITH_FORMS]
OTHERS = ["svc[gram]", "svc[gram=false]", "liblinear[method=dual]", "liblinear[method=primal]"]
OTHERS += ["rehline", "skglm", "sklearn-sgd"]
ACCURACY = {"svc": 1e-4, "sklearn-sgd": 0.1}  # float32 and noise set these floors
SHAPES = {
    "tall": "overlapping[n=40,d=3,balance=0.4,C=0.1]",
    "wide": "wide[n=10,d=20,C=0.02]",
    "sparse": "sparse[n=40,d=12,nonzeros=3]",
    "hard": "separable[n=40,d=3,margin=2]",
}
CASES = [
    case
    for case in product(SHAPES, ["hinge", "squared_hinge"], ["free", "none", 0.5, 3], [0, 1])
    if case[:2] != ("hard", "squared_hinge")
]


@cache
def proved(shape, loss, intercept, is_weighted):
    problem = generate(SHAPES[shape]).replace(loss=loss, intercept=intercept)
    if not problem.is_sparse:  # off the origin, so that centring would show
        problem = problem.replace(X=problem.X + 0.2)
    if is_weighted:
        weights = np.resize([1.1, 0, 0.3, 2.3, 0.7], problem.n)
        y = np.where(weights, problem.y, -problem.y)  # so that a row of weight 0 would matter
        problem = problem.replace(y=y, sample_weight=weights, class_weight={1: 1.7})
    return problem, certify(problem)


def reaches(spec, problem, optimum=None):
    solver, optimum = get(spec), optimum or certify(problem)
    accuracy = ACCURACY.get(spec.partition("[")[0], 1e-6)
    tols = (1e-4, 1e-6, 1e-7) if spec == "sklearn-sgd" else (1e-6, 1e-8, 1e-10, 1e-12)
    return any(check(problem, solver(problem, tol), optimum).passes(accuracy) for tol in tols)


@pytest.mark.parametrize(
    "spec",
    [*QPS, *OTHERS]
    + [f"{name}[form={form}]" for name in WITH_FORMS for form in ("primal", "dual", "factored")],
)
def test_it_solves_every_formulation_that_it_declares(spec):
    cases = [case for case in CASES if get(spec).scope.solves(proved(*case)[0])]
    if spec in ("sklearn-sgd", "liblinear[method=primal]"):  # these only approach a hard margin
        cases = [case for case in cases if case[0] != "hard"]
    assert len(cases) >= 8
    assert [case for case in cases if not reaches(spec, *proved(*case))] == []


def test_what_each_declares():
    problems = [proved(*case)[0] for case in CASES]
    assert all(get(name).scope.solves(p) for name in [*QPS, "sklearn-sgd"] for p in problems)
    free, none = (proved("tall", "hinge", intercept, 1)[0] for intercept in ("free", "none"))
    assert [get("svc").scope.solves(p) for p in (free, none)] == [True, False]
    assert [get("liblinear").scope.solves(p) for p in (free, none)] == [False, True]
    assert "the hinge loss" in get("liblinear[method=primal]").skip_reason(none)
    assert "weights" in get("skglm").skip_reason(none)


@pytest.mark.parametrize("spec", [*QPS, "liblinear", "rehline", "skglm", "sklearn-sgd"])
@pytest.mark.parametrize("store", [np.array, csr_array])
@pytest.mark.parametrize("label", [-1, 1])
def test_one_class_is_a_problem_like_any_other_unless_b_is_free(spec, store, label):
    """Both rows are inside the margin, so (w, b / B) is C times the sum of y (x, B)."""
    problem = Problem(store([[1.0, 0, 0], [0, 2, 0]]), [label] * 2, 0.05, intercept=2)
    answer = get(spec)(problem, 1e-4 if spec == "sklearn-sgd" else 1e-9)
    expected = label * np.array([0.05, 0.1, 0, 0.4])
    assert [*answer.w, answer.b] == pytest.approx(expected, abs=0.01 if "sgd" in spec else 1e-6)


@pytest.mark.parametrize("name", WITH_FORMS)
def test_no_intercept_can_leave_separable_classes_non_separable(name):
    problem = Problem([[1], [2]], [0, 1], intercept="none")
    assert not get(name)(problem).separable
    assert reaches(name, problem.replace(intercept=1))


@pytest.mark.parametrize("name", WITH_FORMS)
def test_only_the_primal_declares_that_it_detects_non_separable_data(name):
    forms = "auto", "primal", "dual", "factored"
    declared = [get(f"{name}[form={form}]").detects_non_separable for form in forms]
    assert declared == [True, True, False, False]


def test_an_unbounded_dual_is_no_hyperplane():
    for name in "clarabel", "osqp":
        assert not get(f"{name}[form=dual]")(generate("xor", n=40)).separable


def test_the_size_limit_follows_the_options():
    tall = generate("separable[n=20000,d=2]")
    assert get("piqp").skip_reason(tall) is None
    assert "400,000,000 entries" in get("piqp[form=dual]").skip_reason(tall)
    assert "dense 20,000 × 20,000" in get("daqp[form=dual]").skip_reason(tall)
    assert get("daqp[form=dual,working_set]").skip_reason(tall) is None


@pytest.mark.parametrize("spec", ["piqp[form=duel]", "liblinear[method=newton]"])
def test_an_unknown_route_is_refused_before_it_runs(spec):
    with pytest.raises(InputError, match=r"unknown (form|method)"):
        get(spec)


@pytest.mark.parametrize("name", QPS)
def test_a_working_set_gives_the_same_answers(name):
    problem = generate("separable", n=600, d=3, balance=0.02)
    assert reaches(f"{name}[working_set]", problem)
    weights = np.resize([1, 0, 3], problem.n)
    soft = problem.replace(C=0.1, intercept=2, loss="squared_hinge", sample_weight=weights)
    assert reaches(f"{name}[working_set]", soft)
    if name != "cvxopt":
        y = np.where(np.arange(problem.n) == np.linalg.norm(problem.X, axis=1).argmin(), 1, -1)
        assert not get(f"{name}[working_set]")(problem.replace(y=y)).separable


def test_a_working_set_stays_small():
    sizes = []

    @with_working_set
    def solve(problem, tol):
        sizes.append(problem.n)
        return get("quadprog")(problem, tol)

    problem = generate("separable", n=20000, d=5)
    assert check(problem, solve(problem, 1e-9, working_set=True)).passes(1e-6)
    assert sum(sizes) < problem.n / 10


def test_a_working_set_ends_however_wrong_the_answers_are():
    rng = np.random.default_rng(0)
    guess = with_working_set(lambda problem, tol: Answer(9 * rng.normal(size=2), 0.0))
    assert guess(generate("separable", n=500, d=2), 0.1, working_set=True).separable


def test_daqp_follows_a_tiny_C():
    assert reaches("daqp", generate("overlapping", n=40, C=1e-16))
