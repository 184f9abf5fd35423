"""The plug-in as a user meets it: pytest in a process of its own, on files in another folder."""

import json
import os
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from marginbench.datasets import Problem, generate
from marginbench.datasets.invariances import INVARIANCES
from marginbench.harness import certify, check
from marginbench.harness.testing.cases import Case
from marginbench.solvers import Answer

TESTS = """
import os, time
import pytest
from marginbench.datasets import Problem
from marginbench.solvers import Answer, solver

LINE = Problem([[-1], [1]], [-1, 1], name="line")  # w = 1, b = 0
on_line = pytest.mark.marginbench(LINE)

def faulty(problem, tol, how):
    if problem.name == "line":
        print("about to", how)
        {"abort": os.abort, "hang": lambda: time.sleep(99), "raise": lambda: 1 / 0}[how]()

@pytest.mark.parametrize("how", ["abort", "hang", "raise"])
@on_line
def test_fault(problem, verify, how):
    verify(solver(options={"how": how})(faulty), problem, timeout=0.5)

def near(problem, tol):
    return Answer([1 + max(tol, 1e-4) / 2], 0)

@pytest.mark.parametrize("accuracy", [1e-3, 1e-6])
def test_accuracy(verify, accuracy):
    assert verify(near, LINE, accuracy).tol <= 1e-3

@pytest.mark.marginbench(LINE, invariances=True, xfail={"line-move": "b is always 0"})
def test_invariance(problem, verify):
    verify(near, problem, 1e-3)

@pytest.mark.marginbench(LINE, xfail="line")
def test_typo(problem, verify):
    verify(nera, problem)

@pytest.mark.marginbench("mine.toml", "xor[n=8]", "d.csv[C=2]")
def test_sources(problem, verify):
    verify(solver(max_n=1)(near), problem)

def test_timed(verified_benchmark):
    verified_benchmark(near, LINE, 1e-3)

def test_untimed(verified_benchmark):
    verified_benchmark(near, LINE, 1e-6)

def test_spoiled(verified_benchmark):
    calls = []
    def tiring(problem, tol):
        calls.append(problem.name)
        return Answer([2 if calls.count(problem.name) == 15 else 1], 0)
    verified_benchmark(tiring, LINE)
"""


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    env = {k: v for k, v in os.environ.items() if "XDIST" not in k}  # or benchmarks are off
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """Each test's outcome and message, the saved benchmarks, and the terminal's text."""
    folder = tmp_path_factory.mktemp("user")
    (tests := folder / "tests").mkdir()
    (tests / "test_it.py").write_text(TESTS)
    (tests / "d.csv").write_text("x,y\n0.5,0\n1.5,1\n")
    (tests / "mine.toml").write_text('problems = [{generator = "rings", n = [4, 6]}]')
    arguments = "--import-mode=importlib", "--junitxml=out.xml", "--benchmark-json=times.json"
    text = run_pytest(folder, *arguments)
    outcomes = {
        case.get("name"): "".join(f"{e.tag}: {e.get('message')}" for e in case) or "passed"
        for case in ET.parse(folder / "out.xml").iter("testcase")
    }
    return outcomes, json.loads((folder / "times.json").read_text())["benchmarks"], text


@pytest.mark.parametrize(
    ("test", "parts"),
    [
        ("test_fault[line-abort]", ["failure", "crashed", "signal 6", "about to abort"]),
        ("test_fault[line-hang]", ["failure", "timeout: no answer within 0.5 s"]),
        ("test_fault[line-raise]", ["failure", "failed: ZeroDivisionError"]),
        ("test_accuracy[0.001]", ["passed"]),
        ("test_accuracy[1e-06]", ["failure", "inaccurate: The error is 5e-05"]),
        ("test_invariance[line-move]", ["skipped: b is always 0"]),
        ("test_invariance[line-reorder]", ["passed"]),
        ("test_invariance[line-rotate]", ["failure", "sign is flipped"]),
        ("test_invariance[line-flip]", ["failure", "sign is flipped"]),
        ("test_invariance[line-rescale]", ["failure", "±64"]),
        ("test_typo[line]", ["failure", "NameError"]),
        ("test_sources[rings[n=6,d=2]]", ["skipped: near: takes at most 1 rows"]),
        ("test_sources[xor[n=8,d=2]]", ["skipped"]),
        ("test_sources[d.csv[C=2]]", ["skipped"]),
        ("test_untimed", ["failure", "inaccurate"]),
        ("test_spoiled", ["failure", "inaccurate: on a repeat"]),
    ],
)
def test_each_test_has_its_own_outcome(session, test, parts):
    for part in parts:
        assert part in session[0][test]


def test_only_a_verified_answer_is_timed(session):
    _, benchmarks, text = session
    assert [(b["name"], b["extra_info"]["accuracy"]) for b in benchmarks] == [("test_timed", 1e-3)]
    assert "benchmark: 1 tests" in text


def test_a_mistake_in_the_marker_is_named(tmp_path):
    mistakes = {
        '"smok"': "did you mean 'smoke'",
        '"smoke", xfail=["ofset"]': "problem in xfail 'ofset'",
        '"smoke", xfial=[]': "did you mean 'xfail'",
        '"smoke", invariances=["mvoe"]': "did you mean 'move'",
        "": "name a suite",
    }
    for k, arguments in enumerate(mistakes):
        test = f"import pytest\n@pytest.mark.marginbench({arguments})\ndef test(problem): pass"
        (tmp_path / f"test_{k}.py").write_text(test)
    text = run_pytest(tmp_path)
    assert [message for message in mistakes.values() if message not in text] == []


def test_an_unrelated_run_imports_nothing_heavy(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\ndef test():\n"
        "    assert 'marginbench.harness.testing' in sys.modules\n"
        "    assert not {'numpy', 'marginbench.datasets'} & set(sys.modules)"
    )
    assert "1 passed" in run_pytest(tmp_path)


@pytest.mark.parametrize("change", INVARIANCES)
@pytest.mark.parametrize("name", ["overlapping[n=40]", "separable[d=1]", "sparse[n=30,d=41]"])
def test_a_copy_differs_and_has_the_carried_optimum(name, change):
    problem = generate(name)
    copy, carry = INVARIANCES[change](problem, np.random.default_rng(0))
    optimum = certify(problem)
    assert copy.digest != problem.digest
    assert copy.is_sparse == problem.is_sparse
    assert check(copy, Answer(*carry(optimum.w, optimum.b))).passes(1e-10)


def test_a_copy_that_rounding_has_changed_is_skipped():
    thin = Problem([[0, 1], [0, -1], [1e-17, 0], [1, 0.3]], [0, 0, 1, 1])
    with pytest.raises(pytest.skip.Exception, match="rounding"):
        Case(thin, "move").build()
    assert Case(thin, "rescale").build().n == 4


@pytest.mark.marginbench(
    "smoke",
    "offset[by=1e9,C=1]",
    *("mixed-units", "lattice", "free-intercept", "zero-w", "conflict", "hairline[gap=0]"),
    invariances=True,
)
def test_no_copy_fails_a_right_solver(problem, verify):
    verify("exact", problem)
