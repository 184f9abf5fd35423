"""ExactSVC, against proved optima and scikit-learn's own rules."""

import pickle
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from marginbench.datasets import InputError, Problem, generate
from marginbench.harness import check, run
from marginbench.solvers import Answer, ExactSVC, NotSeparable, classifier, get

LOSSES, INTERCEPTS = ["hinge", "squared_hinge"], ["free", "none", 2.0]
LINEAR_SVC = {"loss": "squared_hinge", "intercept": 1}
CLOUDS = generate("overlapping", n=90, d=4, balance=0.3)
X, Y = load_iris(return_X_y=True)
X, Y = X[20:130], Y[20:130]  # classes of unequal size
WEIGHTS = np.random.default_rng(0).choice([0, 0.5, 1, 4], len(Y))


def is_optimal(model, problem, k=0):
    return check(problem, Answer(model.coef_[k], model.intercept_[k])).passes(1e-8)


@pytest.fixture
def starts(monkeypatch):
    """Whether each solve was given a start."""
    seen, optimise = [], classifier.optimise

    def watched(problem, tol, start):
        seen.append(start is not None)
        return optimise(problem, tol, start)

    monkeypatch.setattr(classifier, "optimise", watched)
    return seen


@parametrize_with_checks([ExactSVC(), ExactSVC(**LINEAR_SVC, warm_start=True)])
def test_it_keeps_scikit_learns_rules(estimator, check):
    check(estimator)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize("class_weight", [None, "balanced", {"yes": 3}], ids=str)
@pytest.mark.parametrize(("loss", "intercept"), list(product(LOSSES, INTERCEPTS)))
def test_a_fit_is_the_proved_optimum_with_its_multipliers(loss, intercept, class_weight, store):
    given = {"C": 0.7, "loss": loss, "intercept": intercept, "class_weight": class_weight}
    y, weights = np.where(CLOUDS.y > 0, "yes", "no"), WEIGHTS[: CLOUDS.n]
    model = ExactSVC(**given).fit(store(CLOUDS.X), y, weights)
    assert is_optimal(model, Problem(CLOUDS.X, y, sample_weight=weights, **given))
    np.testing.assert_allclose(model.dual_coef_ @ CLOUDS.X[model.support_], model.coef_, atol=1e-8)
    assert (np.sign(model.dual_coef_[0]) == CLOUDS.y[model.support_]).all()
    assert weights[model.support_].all()
    assert (CLOUDS.y * model.decision_function(CLOUDS.X))[model.support_].max() < 1 + 1e-8


def test_its_support_vectors_are_those_of_svc():
    ours, theirs = (
        m.fit(CLOUDS.X, CLOUDS.y) for m in (ExactSVC(), SVC(kernel="linear", tol=1e-10))
    )
    order = np.argsort(theirs.support_)
    assert ours.support_.tolist() == theirs.support_[order].tolist()
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_[:, order], atol=1e-4)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.5, 2: 5}], ids=str)
def test_it_agrees_with_linear_svc_on_three_classes(class_weight, weights):
    ours = ExactSVC(**LINEAR_SVC, class_weight=class_weight).fit(X, Y, weights)
    if class_weight == "balanced" and weights is not None:  # early versions count the rows
        class_weight = dict(enumerate(weights.sum() / (3 * np.bincount(Y, weights))))
    theirs = LinearSVC(class_weight=class_weight, dual=False, tol=1e-12).fit(X, Y, weights)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    assert (ours.predict(X) == theirs.predict(X)).all()
    np.testing.assert_allclose(ours.dual_coef_ @ X[ours.support_], ours.coef_, atol=1e-8)


@pytest.mark.parametrize("C", ["hard", None])
def test_a_hard_margin_is_found_or_refused(C):
    square = [[1, 0], [1, 1], [2, 0], [2, 1]]
    model = ExactSVC(C).fit(square, ["a", "a", "b", "b"])
    assert [*model.coef_[0], *model.intercept_] == pytest.approx([2, 0, -3])
    with pytest.raises(NotSeparable, match="separates the class 1 from the rest"):
        model.fit(X, Y)
    with pytest.raises(NotSeparable, match="through the origin"):
        ExactSVC(C, intercept="none").fit(square, [0, 0, 1, 1])


def test_a_class_with_no_weight_leaves_the_others_as_they_are():
    given = {"loss": "squared_hinge", "class_weight": "balanced"}
    model = ExactSVC(**given).fit(X, Y, Y > 0)
    assert (*model.coef_[0], model.intercept_[0]) == (0, 0, 0, 0, -1)
    assert set(model.predict(X)) == {1, 2}
    assert is_optimal(
        model, Problem(X[Y > 0], Y[Y > 0], 1, loss="squared_hinge", class_weight={2: 80 / 60}), 2
    )


def test_a_warm_start_serves_only_the_same_rows(starts):
    model, rows = ExactSVC(warm_start=True), X.copy()

    def is_warm(weights=None, **changes):
        model.set_params(**changes).fit(rows, Y, weights)
        given = {key: getattr(model, key) for key in ("C", "loss", "intercept")}
        assert is_optimal(model, Problem(rows, Y == 1, sample_weight=weights, **given), 1)
        (answer,) = set(starts[-3:])
        return answer

    assert [is_warm(C=C) for C in (0.1, 1, 30, 30)] == [False, True, True, True]
    rows[5, 0] += 1
    assert [is_warm(), is_warm(loss="squared_hinge"), is_warm(intercept=1)] == [False] * 3
    assert [is_warm(WEIGHTS), is_warm(WEIGHTS, C=2)] == [False, True]
    model = pickle.loads(pickle.dumps(model))
    assert [is_warm(WEIGHTS, C=3), is_warm(WEIGHTS, warm_start=False)] == [True, False]


def test_it_warns_when_the_method_gives_up(monkeypatch):
    solution = classifier.optimise(CLOUDS, 1e-9)
    given_up = solution._replace(answer=replace(solution.answer, converged=False))
    monkeypatch.setattr(classifier, "optimise", lambda *_: given_up)
    with pytest.warns(ConvergenceWarning, match="did not converge to tol=1e-09") as caught:
        ExactSVC().fit(CLOUDS.X, CLOUDS.y)
    assert caught[0].filename == __file__
    assert not get(ExactSVC)(CLOUDS).converged


def test_a_grid_search_scores_it_as_it_does_linear_svc():
    frame, names = pd.DataFrame(X, columns=list("abcd")), np.array(["x", "y", "z"])[Y]
    ours, theirs = (
        GridSearchCV(model, {"C": [1e-3, 0.1, 10]}, cv=3, error_score="raise").fit(frame, names)
        for model in (ExactSVC(**LINEAR_SVC), LinearSVC(dual=False, tol=1e-10))
    )
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )
    assert list(ours.best_estimator_.feature_names_in_) == list("abcd")


@pytest.mark.parametrize(
    ("parameters", "y", "cause"),
    [
        ({"C": -1}, Y, "C must be"),
        ({"loss": "hing"}, Y, "did you mean 'hinge'"),
        ({"intercept": True}, Y, "intercept must be"),
        ({"tol": 0}, Y, "tol must be"),
        ({"class_weight": {7: 2}}, Y, "class weight for 7"),
        ({"class_weight": {0: -2}}, Y, "at least 0"),
        ({}, 0 * Y, "one class"),
        ({}, np.array(["a", None] * 55), "labels of one kind"),
    ],
)
def test_bad_input_is_named(parameters, y, cause):
    with pytest.raises(InputError, match=cause):
        ExactSVC(**parameters).fit(X, y)


def test_a_run_verifies_it_on_every_formulation():
    kinds = [{}, {"class_weight": "balanced", "sample_weight": "counts"}]
    problems = [
        generate(name, n=40, loss=loss, intercept=intercept, **weights)
        for name, loss in [("separable", "hinge"), *product(["overlapping"], LOSSES)]
        for intercept, weights in product(INTERCEPTS, kinds)
    ]
    problems += [generate("xor", n=8), generate("sparse", n=30)]
    problems += [Problem(X[:9], [label] * 9, 1, f"only{label}", intercept=1) for label in (-1, 1)]
    cells = run(problems, "marginbench.solvers:ExactSVC", accuracies=1e-6, repeats=1)
    assert cells.verdict.tolist() == ["verified"] * len(problems)
    assert "non-separable" in set(cells.outcome)


def test_an_option_pins_its_formulation():
    found = get("marginbench.solvers:ExactSVC[intercept=none,loss=squared_hinge]")
    assert found.scope.own.options == {"loss": "squared_hinge", "intercept": "none"}
    assert not found.scope.solves(CLOUDS.replace(loss="squared_hinge"))
    own = CLOUDS.replace(**found.scope.own.options)
    assert check(own, found(own, 1e-9)).passes()


def test_importing_the_package_imports_no_solver_library():
    code = "import sys, marginbench.solvers; sys.exit(bool({'sklearn', 'numba'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
