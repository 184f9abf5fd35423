import shlex
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from marginbench.datasets import InputError, Problem, generate, load
from marginbench.harness.cli.shrink import command
from marginbench.harness.regression.reduction import as_test, write_csv
from marginbench.harness.regression.shrinker import Shrinker

SOLVERS = """
import os, time
import numpy as np
from marginbench.solvers import Answer

def aborts(problem, tol):
    if problem.name != "warm-up" and (problem.X > 2).any():
        os.abort()
    raise ValueError("another fault")

def raises(problem, tol):
    raise KeyError("many") if problem.n >= 5 else ValueError("few")

def hangs(problem, tol):
    time.sleep(99 * (problem.name != "warm-up"))

def claims(problem, tol):
    return Answer(np.ones(problem.d), 0)

def refuses(problem, tol):
    return Answer.non_separable()
"""


@pytest.fixture
def shrink(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.py").write_text(SOLVERS)

    def shrink(arguments):
        words = ["-o", "small.csv", *shlex.split(arguments)]
        return CliRunner().invoke(command, words, catch_exceptions=False)

    return shrink


def test_a_needle_is_found_in_few_tries():
    X, tries = generate("separable", n=20000, d=50).X.copy(), []
    X[1234, 7], X[17000, 30] = 77.123, -55.5

    def has_fault(problem):
        tries.append(problem.n)
        return problem.X.max() > 50 and problem.X.min() < -50

    small = Shrinker(Problem(X, np.arange(20000) < 9000), has_fault).run()
    assert small.X.tolist() == [[80, 0], [0, -60]]
    assert len(tries) < 200


def test_sparse_data_stays_sparse_only_if_the_fault_needs_it():
    problem = generate("sparse", n=50, d=10**6)
    assert Shrinker(problem, lambda p: p.is_sparse).run().X.shape == (2, 1)
    assert not Shrinker(problem, lambda p: True).run().is_sparse


@pytest.mark.parametrize(
    ("arguments", "rows", "fault"),
    [
        ("separable --solver s.py:aborts", 2, "crashed"),
        ("separable --solver s.py:raises", 5, "failed: KeyError"),
        ("xor --solver s.py:claims", 2, "wrong: Claims a hyperplane"),
        ("xor --C 0.3 --solver s.py:refuses", 2, "wrong: Says that there is no solution"),
        ("xor --solver s.py:hangs --timeout 0.2 --budget 0.5", 4, "timeout"),
    ],
)
def test_the_same_fault_remains_and_the_test_shows_it(shrink, verify, arguments, rows, fault):
    result = shrink(arguments)
    assert load("small.csv").n <= rows
    assert result.stderr.count(fault) == 2  # before and after
    assert ("cut short" in result.stderr) == ("budget" in arguments)
    exec(result.stdout, pasted := {})
    with pytest.raises(pytest.fail.Exception, match=fault):
        next(test for name, test in pasted.items() if name.startswith("test_"))(verify)


@pytest.mark.parametrize(
    "problem",
    [
        Problem([[0], [1]], [1, -1], 0.1),
        Problem([[0, 0], [0, 0]], [1, -1]),
        Problem([[1, -1, 1e22], [2, 1, 5e-324], [3, 1, 1.234]], [-1, -1, 1]),
        generate("mixed-units", n=99),
        generate("sparse", n=5, d=9),
        generate("sparse", n=30, d=40),
    ],
    ids=repr,
)
def test_the_file_and_the_test_hold_the_same_problem(tmp_path, problem):
    write_csv(problem, path := tmp_path / "it's.csv")
    assert load(path, problem.C).digest == problem.digest
    spec, seen = f"{sys.executable} 'a \"b\".py' {{data}}", []
    exec(as_test(problem, path, spec, 1e-3, 10), pasted := {})
    pasted[f"test_shrunk_{problem.digest[:6]}"](
        lambda s, p, accuracy: seen.extend([s, p.digest, p.is_sparse, accuracy])
    )
    assert seen == [spec, problem.digest, problem.is_sparse, 1e-3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("xor --solver s.py:refuses", "nothing to shrink: refuses is verified"),
        ("xor --solver s.py:claims[hard=false]", "skipped: does not solve hard margins"),
        ("seperable --solver s.py:claims", "did you mean 'separable'"),
        ("small.csv --solver s.py:claims", "is the input"),
        ("xor --solver s.py:claims -o no/small.csv", "no folder"),
        ("xor --solver s.py:claims -o s.py", "must end in .csv"),
        ("xor --solver s.py:claims --label 1", "label: only for a data file"),
    ],
)
def test_a_refusal_writes_nothing(shrink, tmp_path, arguments, message):
    (tmp_path / "small.csv").write_text("x,y\n0,0\n1,1\n")
    with pytest.raises(InputError, match=message):
        shrink(arguments)
    assert (tmp_path / "small.csv").read_text() == "x,y\n0,0\n1,1\n"
