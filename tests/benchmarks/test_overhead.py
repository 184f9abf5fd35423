"""What the harness itself costs, around a solver that takes no time."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from marginbench.datasets import Problem
from marginbench.harness.isolation.worker import Worker
from marginbench.harness.running.plan import make_plan
from marginbench.harness.running.runner import Session
from marginbench.harness.store import Writer, read_run
from marginbench.solvers import Answer

PROBLEM = Problem([[1.0, 0], [2, 1], [-1, 0], [-2, 1]], [1, 1, -1, -1])
ROUNDS = 400


def known(problem, tol):
    return Answer(np.array([1.0, 0]), 0.0)


def test_one_first_call(benchmark):
    with Worker(known) as worker:
        worker.load(PROBLEM)
        assert benchmark(worker.first, 1e-6, 10).answer.w.tolist() == [1, 0]


@pytest.mark.parametrize(("solvers", "accuracies"), [(1, [1e-6]), (4, [1e-1, 1e-3, 1e-6])])
def test_one_cell(benchmark, tmp_path, solvers, accuracies):
    """All included: certifying, the ladder, five checked repeats and storing. Read the mean."""
    cells = solvers * len(accuracies)
    problems = [PROBLEM.replace(C=None) for _ in range(ROUNDS // cells + 3)]
    specs = [f"s{k}={__file__}:known" for k in range(solvers)]
    groups = make_plan(problems, specs, None, None, {}, {"accuracies": accuracies})
    with closing(Session(groups, "")) as session, Writer(tmp_path) as writer:
        made = (record for record in session.records(writer) if hasattr(record, "verdict"))
        benchmark.pedantic(next, (made,), rounds=ROUNDS, warmup_rounds=cells)
    assert {cell.verdict for cell in read_run(tmp_path).cells} == {"verified"}


def test_help(benchmark):
    command = [Path(sys.executable).with_name("marginbench"), "--help"]
    assert "compare" in benchmark(subprocess.check_output, command, text=True)
