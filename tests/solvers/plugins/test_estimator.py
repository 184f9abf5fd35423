import pickle

import numpy as np
import pytest
import rehline
import skglm
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC

from marginbench.datasets import InputError, Problem, generate, names
from marginbench.datasets.formulation import Formulation
from marginbench.harness import check
from marginbench.solvers import get, solver

# The optimum is w = (2, 0), b = -3 under a hard margin, and w = (0.2, 0) when C = 0.1.
SQUARE = Problem([[1, 0], [1, 1], [2, 0], [2, 1]], [0, 0, 1, 1])
CLOUDS = generate("overlapping", n=120, d=4, balance=0.3)
CLOUDS = Problem(CLOUDS.X + 0.5, np.where(CLOUDS.y > 0, "yes", "no"), 1)
WEIGHTS = np.random.default_rng(0).choice([0, 0.5, 1, 4], CLOUDS.n)
SEEN = []  # the look-alikes that were fitted


def passes(estimator, problem, accuracy=1e-3):
    found = get(estimator)
    assert found.scope.solves(problem)
    assert found.skip_reason(problem) is None
    return any(check(problem, found(problem, 10.0**-k)).passes(accuracy) for k in (4, 7, 10))


class Hinge(LinearSVC):
    """A subclass that fixes some of its base's parameters."""

    def __init__(self, C=1.0, tol=1e-4):
        super().__init__(C=C, tol=tol, loss="hinge", intercept_scaling=3, max_iter=10**5)

    def fit(self, X, y, **keywords):
        return super().fit(X, y, **keywords)


class LookAlike:
    def __init__(self, C=1.0, loss="squared_hinge", fit_intercept=False, class_weight=None):
        self.C, self.loss, self.fit_intercept = C, loss, fit_intercept
        self.class_weight = class_weight

    def fit(self, X, y):
        self.coef_, self.intercept_ = np.zeros(X.shape[1]), 0
        SEEN.append(self)


@pytest.mark.parametrize(
    "spec", ["sklearn.svm:SVC[shrinking=false]", SVC, SVC(kernel="linear", C=77)], ids=str
)
def test_an_estimator_gets_the_problems_C(spec):
    answer = get(spec)(SQUARE, 1e-9)
    assert [*answer.w, answer.b] == pytest.approx([2, 0, -3], abs=1e-6)
    assert get(spec)(SQUARE.replace(C=0.1), 1e-9).w == pytest.approx([0.2, 0], abs=1e-6)


def test_alpha_stands_for_C_and_a_warning_for_giving_up():
    sgd = SGDClassifier(max_iter=3000, n_iter_no_change=9999, random_state=0)
    answer = get(sgd)(SQUARE.replace(C=0.1))
    assert answer.w == pytest.approx([0.2, 0], abs=0.01)
    assert not answer.converged


def test_an_estimator_needs_no_scikit_learn_and_its_class_order_counts():
    class Backwards:
        def __init__(self, C=1.0):
            self.C = C

        def fit(self, X, y):
            self.classes_, self.coef_, self.intercept_ = [1, -1], np.array([[-self.C, 0]]), [3]

    for given in Backwards, Backwards(), solver(hard=False)(Backwards):
        answer = get(given)(SQUARE.replace(C=2))
        assert (list(answer.w), answer.b, get(given).uses_tol) == ([2, 0], -3, False)


OWN = [
    (LinearSVC, Formulation("squared_hinge", 1)),
    (LinearSVC(loss="hinge", intercept_scaling=5), Formulation("hinge", 5)),
    (
        LinearSVC(fit_intercept=False, class_weight="balanced"),
        Formulation("squared_hinge", "none", "balanced"),
    ),
    ("sklearn.svm:LinearSVC[loss=hinge,fit_intercept=false]", Formulation("hinge", "none")),
    (SVC(kernel="linear", class_weight="balanced"), Formulation(class_weight="balanced")),
    (SVC(kernel="linear", class_weight={"yes": 3}), Formulation(class_weight={"yes": 3})),
    ("sklearn.svm:SVC[class_weight=balanced]", Formulation(class_weight="balanced")),
    (Hinge, Formulation("hinge", 3)),
    (Hinge(), Formulation("hinge", 3)),
    (skglm.LinearSVC(fit_intercept=True), Formulation("hinge", "none")),
    ("rehline:plq_Ridge_Classifier", Formulation("hinge", 1)),
    (rehline.plqERM_Ridge({"name": "squared SVM"}), Formulation("squared_hinge", "none")),
    (rehline.plq_ElasticNet_Classifier({"name": "svm"}, l1_ratio=0), Formulation("hinge", 1)),
]


@pytest.mark.parametrize(("estimator", "own"), OWN, ids=lambda given: str(given)[:60])
def test_an_estimator_solves_the_formulation_that_its_parameters_state(estimator, own):
    assert get(estimator).scope.own == own
    assert passes(estimator, CLOUDS.replace(**vars(own)))
    assert pickle.loads(pickle.dumps(get(estimator))).scope == get(estimator).scope


@pytest.mark.parametrize("class_weight", [None, "balanced", {"no": 0.25}], ids=str)
@pytest.mark.parametrize(
    ("estimator", "asked"),
    [
        (LinearSVC(), {"loss": "hinge", "intercept": "none"}),
        (LinearSVC(fit_intercept=False), {"loss": "squared_hinge", "intercept": 7}),
        (SVC(kernel="linear", class_weight="balanced"), {}),
        (Hinge(), {"intercept": 3}),
        (rehline.plq_Ridge_Classifier({"name": "svm"}), {"loss": "squared_hinge", "intercept": 2}),
        (rehline.plqERM_Ridge, {"intercept": "none"}),
    ],
    ids=lambda given: str(given)[:40],
)
def test_it_is_set_to_another_formulation_and_handed_the_weights(estimator, asked, class_weight):
    for sample_weight in None, WEIGHTS:
        weights = {"sample_weight": sample_weight, "class_weight": class_weight}
        assert passes(estimator, CLOUDS.replace(**asked, **weights))


def test_sgd_is_set_to_the_squared_hinge_with_weights():
    problem = CLOUDS.replace(C=0.01, loss="squared_hinge", intercept="none", sample_weight=WEIGHTS)
    assert passes(SGDClassifier(n_iter_no_change=9999), problem, 1e-2)


def test_an_estimator_that_is_one_percent_off_fails():
    class Stretched(LinearSVC):
        def fit(self, X, y):
            super().fit(X, y).coef_ *= 1.01

    assert not passes(Stretched(), CLOUDS.replace(loss="squared_hinge", intercept=1))


@pytest.mark.parametrize(
    ("estimator", "asked", "reason"),
    [
        ("sklearn.svm:LinearSVC[loss=hinge]", {"loss": "squared_hinge"}, "the squared hinge"),
        ("sklearn.svm:LinearSVC[intercept_scaling=2]", {"intercept": 3}, "B = 3"),
        ("sklearn.svm:LinearSVC[fit_intercept]", {"intercept": "none"}, "no intercept"),
        (LinearSVC(dual=False), {"intercept": 1}, "the hinge loss"),
        (Hinge, {"intercept": 1}, "B = 1"),
        ("sklearn.svm:SVC[class_weight=balanced]", {}, "class_weight is fixed at balanced"),
        (SVC, {"intercept": "none"}, "no intercept"),
        (skglm.LinearSVC, {"intercept": "none", "class_weight": "balanced"}, "weights"),
        (LookAlike, {"sample_weight": WEIGHTS}, "takes no sample_weight"),
    ],
    ids=lambda given: str(given)[:45],
)
def test_what_is_pinned_or_missing_is_a_reason_to_skip(estimator, asked, reason):
    assert reason in get(estimator).skip_reason(CLOUDS.replace(**asked))


def test_on_the_default_formulation_it_is_set_as_near_as_it_goes():
    for estimator, B in (LinearSVC(fit_intercept=False), 1), (Hinge, 3):
        assert check(CLOUDS.replace(intercept=B), get(estimator)(CLOUDS, 1e-8)).passes(1e-4)
    answer = get("sklearn.svm:LinearSVC[loss=squared_hinge,fit_intercept=false]")(CLOUDS, 1e-8)
    assert check(CLOUDS.replace(loss="squared_hinge", intercept="none"), answer).passes(1e-4)


def test_a_look_alike_is_read_and_set_by_the_same_names():
    assert get(LookAlike).scope.own == Formulation("squared_hinge", "none")
    get(LookAlike)(CLOUDS.replace(C=2, class_weight={"no": 3}))
    expected = {"C": 2, "loss": "hinge", "fit_intercept": True, "class_weight": {-1: 3, 1: 1}}
    assert {key: getattr(SEEN[-1], key) for key in expected} == expected


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LinearSVC(penalty="l1"), "LinearSVC has penalty='l1'"),
        ("sklearn.svm:LinearSVC[penalty=l1]", "penalty='l1'"),
        (LinearSVC(multi_class="crammer_singer"), "crammer_singer"),
        (SVC(), "SVC has kernel='rbf'"),
        ("sklearn.svm:SVC[kernel=poly]", "kernel='poly'"),
        (SGDClassifier(loss="log_loss"), "loss='log_loss'"),
        (SGDClassifier(penalty=None), "penalty=None"),
        (NuSVC(kernel="linear"), "NuSVC is not"),
        (LogisticRegression, "LogisticRegression is not"),
        (type("Mine", (RidgeClassifier,), {}), "RidgeClassifier is not"),
        (skglm.Lasso(), "Lasso is not"),
        (rehline.plqERM_Ridge({"name": "sSVM"}), "sSVM"),
        (rehline.plq_ElasticNet_Classifier({"name": "svm"}), "l1_ratio=0.5"),
        (rehline.plqERM_Ridge({"name": "svm"}, [{"name": "nonnegative"}]), "constraint="),
        (LookAlike(loss="log"), "LookAlike has loss='log'"),
        (LinearSVC(intercept_scaling=-1), "LinearSVC: intercept must be"),
        (make_pipeline(StandardScaler(), SVC()), "kernel='rbf'"),
        (make_pipeline(StandardScaler()), "StandardScaler is not"),
        (Pipeline([("a", "passthrough")]), "last step must be a linear SVM"),
    ],
    ids=lambda given: str(given)[:40],
)
def test_what_is_no_linear_svm_is_refused_by_name(estimator, message):
    with pytest.raises(InputError, match=message):
        get(estimator)


def test_a_pipelines_earlier_steps_make_X_and_its_last_is_the_solver():
    pipeline = make_pipeline(StandardScaler(copy=False), "passthrough", make_pipeline(LinearSVC()))
    found, before = get(pipeline), CLOUDS.X.copy()
    X = found.transform(CLOUDS).X
    np.testing.assert_allclose(X, (before - before.mean(axis=0)) / before.std(axis=0))
    assert np.array_equal(CLOUDS.X, before)
    assert not hasattr(pipeline[0], "mean_")
    assert passes(pipeline, CLOUDS.replace(X=X, **vars(found.scope.own)))
    assert get(make_pipeline(LinearSVC())).transform is None


def test_different_steps_have_different_names_that_fit_in_a_spec():
    steps = [get(make_pipeline(StandardScaler(), PCA(k), LinearSVC())).steps for k in (None, 2, 3)]
    assert steps[0] == "StandardScaler+PCA"
    assert len(set(steps)) == 3
    assert all(names.parse(f"a[steps={name}]")[1] == {"steps": name} for name in steps)
