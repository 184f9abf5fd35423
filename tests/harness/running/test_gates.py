"""No false time and no false pass, through the commands."""

import json
import os
import re
import time
from hashlib import sha256
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from sklearn.svm import SVC, LinearSVC

from marginbench.datasets import Problem, generate, load
from marginbench.datasets.arrays import dense
from marginbench.harness import certify, run
from marginbench.harness.isolation import worker
from marginbench.harness.isolation.warming import disguised
from marginbench.harness.store import read_run
from marginbench.solvers import Answer, get, solver

PAIR = Problem([[1, 1], [2, 3], [0, 0]], [0, 1, 0])
WORK = 0.02  # seconds; a sleep is never shorter, however busy the machine
kept = {}


def pair(error=0.0):
    return Answer(np.array([0.4, 0.8]) * (1 + error), -2.2 * (1 + error))


def remembers(problem, tol, by, share=1.0):
    key = {"shape": problem.X.shape, "rows": problem.n, "content": problem.X.tobytes()}[by]
    time.sleep(WORK * (1 - share * (key in kept)))
    kept[key] = True
    return pair()


def solves_in_its_reach(problem):
    remembers(problem, 0, "content")


peeks = solver(reach=solves_in_its_reach)(lambda problem, tol: remembers(problem, tol, "content"))


@pytest.mark.parametrize("rows", [3, 23])  # the second is the warm-up's
def test_kept_state_earns_nothing(rows):
    specs = [f"{__file__}:remembers[by=shape|rows|content,share=1|0.3]", f"{__file__}:peeks"]
    table = run(PAIR.take(np.resize([0, 1, 2], rows)), specs, accuracies=1e-6, repeats=3)
    assert set(table.verdict) == {"verified"}
    assert table.fastest.min() >= WORK


@pytest.mark.parametrize("spec", ["noisy[n=40,d=6]", "sparse[n=40,d=90,sample_weight=counts]"])
def test_a_rehearsal_has_another_shape_and_its_answer_is_no_start(spec):
    problem = generate(spec)
    other = disguised(problem)
    assert (other.n, other.d) == (problem.n + 1, problem.d + 1)
    assert (other.is_sparse, other.is_weighted) == (problem.is_sparse, problem.is_weighted)
    w, kept = (get("exact")(p).w for p in (problem, other))
    assert np.linalg.norm(w - kept[:-1]) > np.linalg.norm(w)


@pytest.mark.parametrize("spec", ["wide[n=20,d=50]", "sparse[n=20,d=400,C=hard]"])
def test_a_rehearsal_has_the_same_margin_and_independent_rows(spec):
    problem = generate(spec)
    other = disguised(problem)
    assert np.linalg.matrix_rank(dense(other.X)) == other.n
    assert certify(other).margin == pytest.approx(certify(problem).margin, rel=1e-12)


def pays_once_for_size(problem, tol, then="pays"):
    """Like the first use of a library's code for large inputs, which the warm-up never reaches."""
    if problem.n > 30 and not kept.get("paid"):
        kept["paid"] = True
        time.sleep(WORK)
        if problem.name == "warm-up" and then != "pays":
            time.sleep(60) if then == "hangs" else os._exit(1)
    return pair()


@pytest.mark.parametrize("then", ["pays", "hangs", "exits"])
def test_what_any_data_would_have_paid_for_is_rehearsed_and_a_rehearsal_is_never_a_fault(then):
    spec = f"{__file__}:pays_once_for_size[then={then}]"
    table = run(PAIR.take(np.resize([0, 1, 2], 40)), spec, accuracies=1e-6, repeats=3)
    assert list(table.verdict) == ["verified"]
    assert (table.fastest[0] >= WORK) == (then != "pays")


def is_ever_answered(solve, problem, **options):
    """In a few first calls, as a busy machine may spoil one."""
    with worker.Worker(solve) as own:
        own.load(problem)
        return any(isinstance(own.first(0.1, 10, **options).answer, Answer) for _ in range(9))


def test_a_short_rehearsal_is_made_again_and_may_then_raise():
    def solve(problem, tol):
        kept.setdefault("rows", []).append(problem.n)
        if problem.n == 41 and kept["rows"].count(41) > 1:
            raise ValueError
        return pair() if kept["rows"].count(41) != 1 else None

    assert is_ever_answered(solve, PAIR.take(np.resize([0, 1, 2], 40)), expected=0.1)


def test_a_solver_that_compiles_for_each_shape_is_warmed_on_other_numbers_of_it(tmp_path):
    def solve(problem, tol):
        is_new = problem.X.shape not in kept
        kept.setdefault(problem.X.shape, problem.X.copy())
        is_seen = (kept[problem.X.shape] == problem.X).all()
        assert problem.name == "warm-up" or not (is_new or is_seen)
        return pair()

    table = run(PAIR, [solve, solver(compiles_per_shape=True)(solve)], accuracies=0.1, repeats=1)
    assert list(table.verdict) == ["failed", "verified"]


def test_a_thread_that_starts_spinning_in_each_fork_is_waited_for():
    def spin(until):
        while time.monotonic() < until:
            sha256(bytes(2**20))  # which frees the interpreter, as BLAS does

    def solve(problem, tol):
        if os.getpid() != kept.setdefault("template", os.getpid()) and "thread" not in kept:
            kept["thread"] = Thread(target=spin, args=[time.monotonic() + 0.2])
            kept["thread"].start()
        return None if "thread" in kept and kept["thread"].is_alive() else pair()

    assert is_ever_answered(solve, PAIR)


def test_a_solver_with_threads_is_timed_on_first_calls_too():
    def solve(problem, tol):
        from concurrent.futures import ThreadPoolExecutor

        pool = kept.setdefault("pool", ThreadPoolExecutor(1))
        return pool.submit(remembers, problem, tol, "content").result()

    assert run(PAIR, solve, accuracies=0.1, repeats=2).fastest[0] >= WORK


def test_dasks_allocator_setting_does_not_reach_a_solver(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    table = run(PAIR, lambda p, tol: pair("MALLOC_TRIM_THRESHOLD_" in os.environ), repeats=1)
    assert set(table.verdict) == {"verified"}


def test_a_solver_that_misses_half_its_calls_is_not_retried_until_lucky(cli):
    table = run("pair.csv", f"misses_half.py:solve[k={'|'.join('0123456789')}]", accuracies=1e-6)
    assert set(table.verdict) == {"inaccurate"}
    assert all(2.5e-6 < error < 3.5e-6 for error in table.error)
    assert all(re.search("error is 3e-06", reason) for reason in table.reason)


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("--solver hangs_later.py:hangs --timeout 0.3 --strict", 1, "on a repeat, no answer"),
        ("--solver exits_on_import.py:solve --strict", 2, "cannot import exits_on_import.py"),
        ("--solver 'hangs_later.py:good[hard=false]' --strict", 1, "Nothing was verified"),
        ("--solver hangs_later.py:good --strict", 0, "3 of 3 cells verified"),
        ("--solver './train {data}' --strict", 1, "inacc"),
    ],
)
def test_a_gate_passes_only_what_was_tried_and_was_right(cli, words, status, said):
    found, out, err = cli(f"run pair.csv {words}")
    assert (found, said in " ".join((out + err).split())) == (status, True)


@pytest.mark.parametrize("code", ["os.abort()", "os._exit(0)", "time.sleep(60)"])
def test_an_import_that_dies_or_hangs_is_an_error_that_names_the_file(cli, monkeypatch, code):
    monkeypatch.setattr(worker, "IMPORTING", 0.25 if "sleep" in code else 2)
    Path("bad.py").write_text(f"import os, time\n{code}")
    for command in "run pair.csv", "solve pair.csv", "shrink pair.csv -o small.csv":
        status, _, err = cli(f"{command} --solver bad.py:solve")
        assert (status, "cannot import bad.py" in err) == (2, True)
        if "sleep" in code:
            break


def test_an_exception_names_the_users_line_and_such_a_run_passes_no_comparison(cli):
    cli("run pair.csv --solver raises.py:solve --out o")
    assert "(raises.py, line 2)" in read_run("o").cells[0].reason
    status, out, _ = cli("compare o o")
    assert (status, out.startswith("Nothing was compared")) == (2, True)


AWKWARD = """
from marginbench.solvers import Answer

def last(problem, tol):
    return Answer([0.4, 0.8 + 0.01 * (tol > 1e-12)], -2.2)

def fussy(problem, tol):
    assert tol < 1e-5, "too loose"
    return Answer([0.4, 0.8], -2.2)

def never(problem, tol):
    assert tol < 1e-5, "too loose"
    return Answer([0.8, 1.6], -4.4)
"""


@pytest.mark.parametrize("name", ["last", "fussy", "never"])
def test_run_solve_verify_and_shrink_agree(cli, verify, name):
    Path("awkward.py").write_text(AWKWARD)
    spec = f"awkward.py:{name}"
    (cell,) = run("pair.csv", spec, accuracies=1e-6).itertuples()
    assert cell.verdict == ("inaccurate" if name == "never" else "verified")
    tried = json.loads(cli(f"solve pair.csv --solver {spec} --json")[1])["solver"]
    shrunk = cli(f"shrink pair.csv --solver {spec} --budget 1e-9 -o small.csv")[2]
    assert tried["verdict"] == cell.verdict
    if cell.verdict == "verified":
        assert verify(spec, load("pair.csv")).tol == tried["tol"] == cell.tol
        assert f"{name} is verified" in shrunk
    else:
        with pytest.raises(pytest.fail.Exception, match=re.escape(f"inaccurate: {cell.reason}")):
            verify(spec, load("pair.csv"))
        assert tried["reason"] == cell.reason
        assert f"inaccurate: {cell.reason}" in shrunk


def halving(problem, floor=0.0):
    for k in range(1, 30):
        time.sleep(0.002)
        yield pair(max(2.0**-k, floor))


def test_a_generator_is_timed_to_each_accuracy_in_one_pass(tmp_path):
    def stops(problem):
        yield pair(0.01)
        time.sleep(60)

    def empty(problem):
        yield from ()

    def many(problem):
        return (yield from (pair(0.999**k) for k in range(10**9)))

    solvers = [halving, f"{__file__}:halving[floor=0.01]", stops, empty, many]
    run(PAIR, solvers, timeout=2, repeats=2, out=tmp_path)
    cells = read_run(tmp_path).cells
    assert [cell.verdict for cell in cells] == [
        *["verified"] * 3,
        *["verified", "inaccurate", "inaccurate"],
        *["verified", "timeout", "timeout"],
        *["failed"] * 3,
        *["verified"] * 3,
    ]
    for cell, k in zip(cells, (4, 10, 20), strict=False):
        assert (cell.error, len(cell.samples)) == (pytest.approx(2.0**-k), 2)
        assert cell.seconds >= 0.002 * k
    assert [rung.iteration for rung in cells[0].ladder] == list(range(1, 21))
    assert cells[5].error == cells[8].error == pytest.approx(0.01)
    assert len(cells[-1].ladder) <= 60 < 13_808 <= cells[-1].ladder[-1].iteration


def test_each_solver_brings_its_own_formulation_and_meets_those_that_it_can():
    balanced = SVC(kernel="linear", class_weight="balanced")
    table = run(
        "unbalanced[n=60,share=0.3]", [LinearSVC(), balanced, "exact"], accuracies=1e-3, repeats=1
    )
    table["own"] = table.problem.str.partition("C=1")[2]
    grid = table.pivot(index="own", columns="solver", values="verdict").T.to_dict("list")
    assert grid == {
        ",loss=squared_hinge,intercept=1]": ["verified", "skipped", "verified"],
        ",class_weight=balanced]": ["skipped", "verified", "verified"],
        "]": ["skipped", "verified", "verified"],
    }
    assert "declare" in table.reason[table.verdict == "skipped"].iloc[0]


def test_on_a_fixed_default_every_solver_runs_and_another_objective_is_no_false_claim(tmp_path):
    run(generate("offset", by=5, C=1), LinearSVC(), accuracies=1e-6, repeats=1, out=tmp_path)
    (cell,) = read_run(tmp_path).cells
    assert (cell.verdict, cell.mismatch) == ("inaccurate", True)
    assert "--loss squared_hinge --intercept 1 selects its own" in cell.reason


def test_a_pipelines_earlier_steps_make_the_problem():
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    pipeline = make_pipeline(StandardScaler(), SVC(kernel="linear"))
    table = run("iris[C=1]", [pipeline, "exact"], accuracies=1e-3, repeats=1)
    assert [
        (row.problem.count("steps=StandardScaler"), row.verdict) for row in table.itertuples()
    ] == [
        *[(1, "verified")] * 2,
        *[(0, "skipped"), (0, "verified")],
    ]


@pytest.mark.marginbench("noisy[n=40]", invariances=["repeat", "omit"])
def test_the_invariances_of_weights_catch_a_solver_that_ignores_them(problem, verify):
    verify("exact", problem)
    careless = solver(weights=True)(lambda p, tol: get("exact")(p.replace(sample_weight=None)))
    with pytest.raises(pytest.fail.Exception, match="inaccurate"):
        verify(careless, problem)
