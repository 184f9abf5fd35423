"""The sentence that says why an answer is off."""

import gc
import json
import re
import shutil
import subprocess
import weakref
from collections import Counter
from pathlib import Path

import numpy as np
import planted
import pytest
from click.testing import CliRunner
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.svm import SVC, LinearSVC

from marginbench.datasets import Problem, generate
from marginbench.harness import certify, check, run
from marginbench.harness.checking import variants
from marginbench.harness.cli import check as check_command
from marginbench.harness.cli import solve as solve_command
from marginbench.harness.store import read_run
from marginbench.solvers import Answer

HARD = generate("separable", n=60, d=3, balance=0.3)
_CENTRED = generate("overlapping", n=120, d=8, balance=0.3, distance=3)
SOFT = _CENTRED.replace(X=_CENTRED.X + 1, C=0.2)  # off the origin, so that the intercept matters
WEIGHTED = SOFT.replace(
    sample_weight=np.random.default_rng(0).lognormal(size=SOFT.n), class_weight={"positive": 4}
)
AXIS = "x1,x2,label\n0,0,-1\n2,0,1\n"


def cause_of(problem, w, b, optimum=None):
    return check(problem, Answer(w, b), optimum).reason.partition("; ")[2]


def optimum_of(problem, **changes):
    optimum = certify(problem.replace(**changes))
    return optimum.w, optimum.b


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(data, answer=None, *options):
        Path("data").write_text(data)
        Path("answer").write_text(answer if isinstance(answer, str) else json.dumps(answer))
        command, files = (check_command, ["answer"]) if answer else (solve_command, [])
        done = CliRunner().invoke(
            command.command, ["data", *files, *options], catch_exceptions=False
        )
        return done.exit_code, done.stdout

    return call


@pytest.fixture
def solves(monkeypatch):
    """The problems that diagnoses have solved."""
    solved, optimise = [], variants.optimise
    monkeypatch.setattr(variants, "optimise", lambda p, tol: solved.append(p) or optimise(p, tol))
    return solved


@pytest.mark.parametrize("problem", [HARD, SOFT, SOFT.replace(X=sparse.csr_array(SOFT.X))])
@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda w, b: (-w, -b), r"the sign is flipped \(the larger label is \+1\)"),
        (lambda w, b: (w, -b), "b has the wrong sign"),
        (lambda w, b: (-w, b), "w has the wrong sign"),
        (lambda w, b: (2.5 * w, 2.5 * b), ".* boundaries are at ±2.5, not ±1"),
        (lambda w, b: (-2 * w, -2 * b), "the sign is flipped .* boundaries are at ±2, not ±1"),
        (lambda w, b: (1.000002 * w, 1.000002 * b), ".* at ±1.000002, not ±1"),
        (lambda w, b: (1.01 * w, b), "b is right, but w is 1.01 times what it should be"),
        (lambda w, b: (w, 0), r"w is right, but b is 0 and should be \S+"),
        (lambda w, b: (0 * w, b), "w is zero"),
        (lambda w, b: (np.r_[w, b], 0), "b seems to be w's last entry"),
        (lambda w, b: (np.r_[w, b], b), "b seems to be w's last entry"),
        (lambda w, b: (np.r_[b, w], 0), "b seems to be w's first entry"),
        (lambda w, b: (np.r_[w, -b], 0), "b seems to be w's last entry, and b has the wrong sign"),
        (lambda w, b: (np.r_[0, w], b), "w is shifted by a column: .* late"),
        (lambda w, b: (np.r_[0, w[:-1]], b), "w is shifted by a column: .* late"),
        (lambda w, b: (np.roll(w, -1), b), "w is shifted by a column: .* early"),
        (lambda w, b: (w[1:], b), "w is shifted by a column: .* early"),
        (lambda w, b: (w[:-1], b), "w seems to lack its last entry"),
    ],
)
def test_a_slip_is_named_without_a_solve(problem, slip, cause, solves):
    assert re.fullmatch(cause + r"\.", cause_of(problem, *slip(*optimum_of(problem))))
    assert not solves


OTHER_PROBLEMS = [
    (SOFT, {"loss": "squared_hinge"}, "with the squared hinge"),
    (SOFT.replace(loss="squared_hinge"), {"loss": "hinge"}, "with the hinge loss"),
    (SOFT, {"intercept": "none"}, "with no intercept"),
    (SOFT, {"intercept": 1}, "with a penalised intercept (B = 1)"),
    (SOFT.replace(intercept=0.3), {"intercept": "free"}, "with a free intercept"),
    (SOFT.replace(intercept="none"), {"intercept": "free"}, "with a free intercept"),
    (WEIGHTED, {"sample_weight": None}, "with the sample weights ignored"),
    (WEIGHTED, {"class_weight": None}, "with the class weights ignored"),
    (SOFT, {"C": 0.2 / 120}, "for C = 0.001667 (C/n: the loss is averaged over the rows)"),
    (SOFT.replace(C=0.001), {"C": 0.12}, "for C = 0.12 (C·n)"),
    (SOFT, {"C": 5}, "for C = 5 (1/C: C is taken as λ)"),
    (SOFT, {"C": 1 / 24}, "for C = 0.04167 (1/(nC): C is taken as λ, with the mean loss)"),
    (HARD, {"C": 1}, "for C = 1"),
    (HARD.replace(C=0.1), {"C": None}, "for a hard margin (or any C from "),
    (SOFT, {"intercept": "none", "C": 1 / 24}, "with no intercept, for C = 0.04167 (1/(nC)"),
]


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize(("problem", "changes", "words"), OTHER_PROBLEMS)
def test_another_problem_is_named(problem, changes, words, noise):
    w, b = optimum_of(problem, **changes)
    cause = cause_of(problem, w * (1 + noise * np.resize([1, -1], len(w))), b)
    assert cause.startswith(f"it is the optimum {words}")
    assert (", to within " in cause) == bool(noise)


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"C": 0.0137}, "for C = 0.0137."), ({"intercept": 2.5}, "intercept (B = 2.5).")],
)
def test_an_unusual_C_or_B_is_found(changes, words):
    problem = SOFT.replace(loss="squared_hinge")
    assert cause_of(problem, *optimum_of(problem, **changes)).endswith(words)


def test_any_b_of_another_problems_interval_is_its_optimum():
    problem = generate("overlapping", n=40, d=8)
    other = certify(problem.replace(C=1 / 4000))
    low, high = other.b_interval
    assert high - low > 1
    for b in low, high:
        assert cause_of(problem, other.w, b) == "it is the optimum for C = 0.00025."


@pytest.mark.parametrize(
    ("problem", "estimator", "words"),
    [
        (SOFT, LinearSVC(C=0.2), "with the squared hinge and a penalised intercept (B = 1)"),
        (HARD, LinearSVC(), "with the squared hinge and a penalised intercept (B = 1), for C = 1"),
        (SOFT, LinearSVC(C=0.2, fit_intercept=False), "with the squared hinge and no intercept"),
        (
            WEIGHTED,
            SVC(C=0.2, kernel="linear"),
            "with the sample weights ignored and the class weights ignored",
        ),
    ],
)
def test_a_library_is_recognised_at_its_default_tolerance(problem, estimator, words):
    estimator.fit(problem.X, problem.y)
    cause = cause_of(problem, estimator.coef_, estimator.intercept_)
    assert re.fullmatch(rf"it is the optimum {re.escape(words)}(, to within .*)?\.", cause)


def test_a_column_of_ones_is_a_penalised_b_inside_w():
    w, _ = optimum_of(SOFT, X=np.c_[SOFT.X, np.ones(SOFT.n)], intercept="none")
    assert cause_of(SOFT, w, 0) == (
        "b seems to be w's last entry, and it is the optimum with a penalised intercept (B = 1)."
    )


def test_y_applied_twice():
    model = SVC(C=SOFT.C, kernel="linear").fit(SOFT.X, SOFT.y)
    w = model.dual_coef_ * SOFT.y[model.support_] @ model.support_vectors_
    assert cause_of(SOFT, w, model.intercept_).startswith("y is applied twice: w is Σ α x")
    signed = optimum_of(SOFT, X=SOFT.X * SOFT.y[:, None])
    assert cause_of(SOFT, *signed) == "y is applied twice: it is the optimum for the rows y x."


def test_where_w_is_zero_a_cause_is_still_found():
    problem = generate("zero-w")
    w, b = optimum_of(problem)
    assert cause_of(problem, w, b + 5).startswith("w is right, but b is")
    assert cause_of(problem, w + 1, b) == ""


def test_two_values_of_b_look_different():
    problem = generate("offset", by=1e7)
    w, b = optimum_of(problem)
    found, true = re.search(
        r"b is (\S+) and should be (\S+)\.", cause_of(problem, w, b + 0.25)
    ).groups()
    assert float(found) - float(true) == pytest.approx(0.25, abs=0.011)


def test_planted_causes_are_named_through_noise():
    trials = planted.planted_trials(planted.generated, 115, np.random.default_rng(100))
    grades = Counter(trial.grade for trial in trials)
    assert grades.total() == 115
    assert grades["right"] >= 0.9 * 115
    assert grades["wrong"] < 0.02 * 115


def test_more_noise_brings_silence_rather_than_a_wrong_cause():
    trials = planted.planted_trials(planted.generated, 46, np.random.default_rng(102), size=0.06)
    assert Counter(trial.grade for trial in trials)["wrong"] <= 2


def test_no_cause_is_made_up_for_noise_or_an_early_stop():
    rng = np.random.default_rng(101)
    trials = planted.innocent_trials(planted.generated, 50, rng, ("noise", "smo"))
    assert Counter(trial.grade for trial in trials)["silent"] >= 49


def test_a_cause_that_an_early_stop_resembles_says_so():
    w, b = optimum_of(SOFT, C=0.01)
    assert "stops early" not in cause_of(SOFT, w, b)
    assert "stops early" in cause_of(SOFT, w * np.resize([1.02, 0.98], SOFT.d), b)


@pytest.mark.parametrize("size", [1e-300, 1e-100, 1e100, 1e200])
@pytest.mark.parametrize("extra", [-1, 0, 1])
def test_an_absurd_answer_gets_a_sentence_and_no_cause(size, extra):
    w = size * np.cos(np.arange(SOFT.d + extra))
    result = check(SOFT, Answer(w, size))
    assert result.reason.startswith("w has" if extra else "The error is")
    assert not planted.kinds_named(result.reason)


def test_answers_share_their_solves_and_do_not_affect_each_other(solves):
    cases = [changes for problem, changes, _ in OTHER_PROBLEMS if problem is SOFT]
    rng = np.random.default_rng(0)
    answers = [planted.noisy(Answer(*optimum_of(SOFT, **changes)), rng) for changes in cases]
    alone = [check(SOFT, answer).reason for answer in answers]
    optimum, count = certify(SOFT), len(solves)
    assert [check(SOFT, answer, optimum).reason for answer in answers[::-1]] == alone[::-1]
    shared = [problem.digest for problem in solves[count:]]
    assert len(set(shared)) == len(shared) < count


def test_a_large_problem_gets_few_solves_and_the_likely_causes(solves):
    problem = generate("overlapping", n=20_000, d=50, balance=0.3)
    w, b = optimum_of(problem, C=1 / problem.n)
    assert "C/n" in cause_of(problem, w * np.resize([1.02, 0.98], problem.d), b)
    assert len(solves) <= 15


def test_a_diagnosis_does_not_keep_its_problem_alive():
    problem = generate("overlapping")
    assert "squared hinge" in cause_of(problem, *optimum_of(problem, loss="squared_hinge"))
    X = weakref.ref(problem.X)
    del problem
    gc.collect()
    assert X() is None


def test_a_run_stores_the_cause_that_check_gives_and_no_score(tmp_path):
    w, b = optimum_of(SOFT, loss="squared_hinge")
    answer = Answer(w * np.resize([1.02, 0.98], SOFT.d), b)
    run([SOFT.replace(name="soft")], lambda problem, tol: answer, out=tmp_path / "run")
    result = check(SOFT, answer)
    stored = {cell.reason for cell in read_run(tmp_path / "run").cells}
    assert stored == {
        re.sub(
            r"scores \S+ instead of [^;]+",
            f"is off by {abs(result.measure.drift):.2g}",
            result.reason,
        )
    }
    assert "with the squared hinge" in result.reason


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        ({"w": [1.02, 0], "b": 1}, "; b has the wrong sign, although w is also 2% off."),
        ({"w": [1, 0, -1], "b": 0}, "the data has 2 columns; b seems to be w's last entry."),
        ({"w": [1, 0], "b": 0}, "; w is right, but b is 0 and should be -1."),
        ({"w": [1, 0, 0], "b": -1}, "the data has 2 columns; w's last entry is one too many."),
        ({"w": [1, 0.1], "b": -1}, "a true 2, and the scores agree; w is tilted by 5.7°."),
        (
            {"w": [1, 0], "b": -1.5},
            "-1.5 instead of -1; w is right, but b is -1.5 and should be -1.",
        ),
    ],
)
def test_check_prints_the_cause(cli, answer, ending):
    status, out = cli(AXIS, answer)
    assert status == 1
    assert out.endswith(ending + "\n")


def test_numbers_that_agree_are_not_set_against_each_other(cli):
    assert cli(AXIS, {"w": [1, 0], "b": -1})[1].endswith(
        "The error is 0: the margin is 2, as it should be, and the scores agree.\n"
    )


def test_a_liblinear_model_is_judged_on_its_own_problem(cli):
    data = "+1 1:3\n+1 1:4\n-1 1:1\n-1 1:2.5\n"
    header = "solver_type L2R_L2LOSS_SVC_DUAL\nnr_class 2\nlabel 1 -1\nnr_feature 1\nbias -1\nw\n"
    status, out = cli(data, f"{header}{14 / 131}\n", "--C", "1")
    assert (status, out.split()[0]) == (0, "verified")
    assert "loss squared_hinge, intercept none" in out
    status, out = cli(data, f"{header}{14 / 131}\n", "--C=1", "--loss=hinge", "--intercept=free")
    assert status == 1
    assert "it is the optimum with the squared hinge and no intercept." in out


@pytest.mark.skipif(not shutil.which("liblinear-train"), reason="liblinear-tools is not installed")
@pytest.mark.parametrize("options", [[], ["-s", "2", "-B", "1"]])
def test_a_trained_model_passes_until_it_is_one_percent_off(cli, options):
    dump_svmlight_file(_CENTRED.X / 3, _CENTRED.y, "rows", zero_based=False)
    subprocess.run(["liblinear-train", "-q", "-e", "1e-7", *options, "rows", "model"], check=True)
    data, (header, entries) = Path("rows").read_text(), Path("model").read_text().split("\nw\n")
    for factor, expected in (1, 0), (1.01, 1):
        w = "\n".join(str(factor * float(entry)) for entry in entries.split())
        status, out = cli(data, f"{header}\nw\n{w}\n", "--C", "1", "--accuracy", "1e-3")
        assert status == expected
    assert "boundaries are at ±1.01," in out


def test_an_svmlight_model_is_checked(cli):
    lines = ["SVM-light Version V6.02", "0 # kernel type", *["1 #"] * 4, "empty#", "2 #", "2 #"]
    model = "\n".join([*lines, "3 #", "1 # threshold b", "0.5 1:2 #", "-0.5 1:0 #", ""])
    status, out = cli(AXIS, model)
    assert (status, out.split()[0]) == (0, "verified")


def test_a_sparse_file_may_lack_its_last_columns():
    problem = Problem(sparse.csr_array([[1.0, 0], [3, 0]]), [-1, 1])
    assert check(problem, Answer([1, 0, 0, 0], -2)).passes()
    assert check(problem, Answer([1, 0, 0, 0.1], -2)).reason.endswith("w is tilted by 5.7°.")


def test_solve_gives_the_rows_on_the_margin_beside_one_support_set(cli):
    _, out = cli("x1,x2,label\n0,0,-1\n0,1,-1\n2,0,1\n2,1,1\n")
    assert "on margin   4 of 4 rows" in out
    assert "need not be unique" in out
