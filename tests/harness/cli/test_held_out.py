"""`--test` and `--scale`, from the command line to the run folder."""

import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from marginbench.datasets import Problem
from marginbench.harness import run
from marginbench.solvers import Answer, ExactSVC

# The boundary is x = 102. Standardised, the rows are ∓1, so w = 1 and b = 0.
TRAIN = "x,label\n100,no\n104,yes\n"
# Three of four are right. Scaled by their own mean, or not at all, they would give 1 or 2.
HELD_OUT = "x,label\n101.73519,no\n102.73519,yes\n103.73519,yes\n973.73519,no\n"
SECRET = "73519"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text(TRAIN)
    (tmp_path / "test.csv").write_text(HELD_OUT)
    return tmp_path


def marginbench(words):
    command = [sys.executable, "-c", "from marginbench.harness.cli import main; main()"]
    return subprocess.run([*command, *words.split()], capture_output=True, text=True)


def stored(folder):
    return "".join(file.read_text() for file in folder.iterdir())


def test_a_scaled_problem_is_solved_and_its_certificate_holds_only_for_it(folder):
    options = "--scale standard --test test.csv --json"
    facts = json.loads(marginbench(f"solve train.csv {options} --certificate proof.json").stdout)
    assert (facts["w"], facts["b"], facts["test_accuracy"]) == ([1], 0, 0.75)
    assert marginbench("check train.csv[scale=standard] proof.json").returncode == 0
    assert marginbench("check train.csv proof.json --scale minmax").returncode == 1

    (folder / "answer.json").write_text('{"w": [1], "b": 0.5}')
    facts = json.loads(marginbench(f"check train.csv answer.json {options}").stdout)
    assert (facts["test_accuracy"], facts["true_test_accuracy"]) == (0.5, 0.75)


def test_no_held_out_row_reaches_a_solver_or_a_run_folder(folder):
    def spy(problem, tol):
        assert problem.test is None
        assert problem.X.tolist() == [[-1], [1]]
        return Answer([1], 0.5)

    options = {"test": "test.csv", "scale": "standard", "show_data": True, "out": "o"}
    cells = run("train.csv", [spy, "quadprog"], accuracies=1e-6, repeats=1, **options)
    assert set(cells.problem) == {"train.csv[test=test.csv,scale=standard]"}
    assert set(cells.proved_test_accuracy) == {0.75}
    assert set(zip(cells.verdict, cells.test_accuracy, strict=True)) == {
        ("inaccurate", 0.5),
        ("verified", 0.75),
    }
    picture = json.loads((folder / "o/problems.jsonl").read_text())["picture"]
    assert len(picture["points"]) == 2
    assert SECRET not in stored(folder / "o")


def test_held_out_rows_go_through_a_pipelines_fitted_steps(folder):
    pipeline = make_pipeline(StandardScaler(copy=False), ExactSVC())
    (cell,) = run("train.csv", pipeline, test="test.csv", accuracies=1e-6, repeats=1).itertuples()
    assert (cell.verdict, cell.margin) == ("verified", pytest.approx(2))
    assert (cell.test_accuracy, cell.proved_test_accuracy) == (0.75, 0.75)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (OneHotEncoder(), "raised ValueError on the held-out rows"),  # it quotes the value
        (FunctionTransformer(lambda X: X @ X.T), "another number of columns of the held-out"),
    ],
)
def test_steps_that_fail_on_held_out_rows_say_so_without_showing_them(step, cause, folder):
    problem = Problem(np.eye(2), [0, 1], 1, test=Problem([[float(f"0.{SECRET}"), 1]], [1]))
    pipeline = make_pipeline(step, SVC(kernel="linear"))
    (cell,) = run(problem, pipeline, accuracies=1e-3, out="o").itertuples()
    assert cell.verdict == "unchecked"
    assert cause in cell.reason
    assert SECRET not in stored(folder / "o")


def test_the_pytest_marker_takes_both(folder):
    (folder / "test_it.py").write_text(
        "import pytest\n"
        "@pytest.mark.marginbench('train.csv', scale='minmax', test='test.csv')\n"
        "def test_it(problem):\n"
        "    assert problem.X.tolist() == [[0], [1]]\n"
        "    assert problem.test.X[1, 0] == (102.73519 - 100) / 4\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-v"], capture_output=True, text=True)
    assert "scale=minmax]] PASSED" in done.stdout
