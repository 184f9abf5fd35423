"""Verdicts and timing rules, shown on solvers whose behaviour is known."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

from marginbench.datasets import InputError, Problem
from marginbench.harness import run
from marginbench.harness.store import read_run
from marginbench.solvers import Answer, solver

# The optimum is w = (1, 0), b = 0. At C = 1e-4 every α is C, and w = (6e-4, 0).
X, Y = [[1.0, 0], [2, 1], [-1, 0], [-2, 1]], [1, 1, -1, -1]
HARD, SMALL_C = Problem(X, Y, name="hard"), Problem(X, Y, 1e-4, "small-C")
CROSS = Problem([[0.0, 0], [1, 1], [0, 1], [1, 0]], Y, name="cross")


def right(problem, tol, error=0.0):
    if problem.name == "cross":
        return Answer.non_separable()
    return Answer(np.array([6e-4 if problem.C else 1.0, 0]) * (1 + error), 0.0)


def zero(problem, tol):
    return Answer(np.zeros(2), 0.0)


def nan(problem, tol):
    return Answer([np.nan, 0], 0.0)


def denies(problem, tol):
    return Answer.non_separable()


def no_answer(problem, tol):
    return (x for x in "unpicklable")


def raises(problem, tol):
    print("last words")
    raise RuntimeError("no luck")


def exits(problem, tol):
    os._exit(3)


def aborts(problem, tol):
    os.abort()


def hangs(problem, tol):
    while True:
        sum(range(10**12))  # in C, holding the GIL


def floods(problem, tol):
    while True:
        os.write(1, b"x" * 65535 + b"\n")


def changes_input(problem, tol):
    problem.X[:, 1] = 0  # the optimum stays the same
    return right(problem, tol)


def swells(problem, tol):
    hoard = np.ones(40_000_000)
    return right(problem, tol, hoard[0] - 1)


BAD = {
    zero: "inaccurate",
    nan: "wrong",
    denies: "wrong",
    no_answer: "wrong",
    raises: "failed",
    exits: "crashed",
    aborts: "crashed",
    hangs: "timeout",
    floods: "timeout",
    changes_input: "failed",
    swells: "out-of-memory",
}


def in_one_file(*functions):
    return [f"{__file__}:{f.__name__}" for f in functions]


def by_solver(folder, problem):
    cells = {}
    for cell in read_run(folder).cells:
        if cell.problem == problem:
            cells.setdefault(cell.solver, []).append(cell)
    return cells


def test_bad_solvers_get_no_time_and_stop_nothing(tmp_path):
    quick = [f for f in BAD if f not in (hangs, floods)]
    limits = {"memory": 0.05, "repeats": 2}
    table = run([HARD, SMALL_C], in_one_file(*quick, right), out=tmp_path, **limits)
    assert len(table) == 2 * (len(quick) + 1) * 3
    expected = {f.__name__: verdict for f, verdict in BAD.items()} | {"right": "verified"}
    assert list(table.verdict) == [expected[name] for name in table.solver]
    assert list(table.seconds.notna()) == list(table.solver == "right")
    assert np.allclose(table[table.solver == "zero"].error, 1)

    cells = {name: found[0] for name, found in by_solver(tmp_path, "hard").items()}
    assert "RuntimeError: no luck" in cells["raises"].reason
    assert "last words" in cells["raises"].output
    assert "status 3" in cells["exits"].reason
    assert "Abort" in cells["aborts"].reason
    assert "generator" in cells["no_answer"].reason
    assert "changed its input" in cells["changes_input"].reason
    assert (len(cells["right"].samples), cells["right"].line) == (2, None)
    assert HARD.X[1, 1] == 1


def test_a_hang_and_a_flood_time_out(tmp_path):
    run([HARD, SMALL_C], in_one_file(hangs, floods), timeout=0.2, warm_up=0.2, out=tmp_path)
    cells = read_run(tmp_path).cells
    assert [(cell.verdict, cell.samples) for cell in cells] == [("timeout", [])] * 12
    assert 0 < len(cells[-1].output) <= 2000


calls = []


def scripted(problem, tol, plan):
    if problem.name == "warm-up":
        time.sleep(1.5 * (plan == "slow-start"))
        return None
    calls.append(tol)
    match plan:
        case "tracks":
            return right(problem, tol, tol / 2)
        case "gives-up":
            return Answer([1.01, 0], 0.0, converged=tol > 1e-3)
        case "stalls":
            time.sleep(60 * (tol < 1e-2))
            return right(problem, tol, 0.01)
        case "plods":
            time.sleep(0.3)
            return right(problem, tol, 0.01)
        case "cheaper-when-tight":
            time.sleep(0.2 * (tol == 0.1))
            return right(problem, tol, 0.01 * (tol == 0.1))
        case "wrong-once":
            return right(problem, tol, -1.0 * (len(calls) == 3))
        case "unlucky-once":
            return right(problem, tol, 2e-6 * (len(calls) == 3 and tol == 0.1))
        case "hangs-later":
            time.sleep(60 * (len(calls) == 3))
        case "late-and-slow":
            time.sleep(0.6 * len(calls))
        case "right-at-last":
            time.sleep(0.3)
            return right(problem, tol, 0.01 * (tol > 1e-12))
        case "raises-when-loose":
            assert tol < 0.1
        case "allocates":
            assert np.ones(5_000_000).all()
        case "leaves-a-mess":
            tempfile.mkstemp()
            child = subprocess.Popen(["sleep", "60"], start_new_session=True)
            Path(os.environ["MESS"]).write_text(f"{child.pid} {tempfile.gettempdir()}")
            time.sleep(60)
    return right(problem, tol)


def test_the_ladder(tmp_path, monkeypatch):
    monkeypatch.setenv("MESS", str(tmp_path / "mess"))
    plans = "tracks|gives-up|stalls|plods|cheaper-when-tight|wrong-once|unlucky-once|hangs-later"
    plans += "|raises-when-loose|slow-start|allocates|leaves-a-mess|late-and-slow|right-at-last"
    sweep = f"{__file__}:scripted[plan={plans}]"
    run(HARD, sweep, timeout=1, budget=0.5, repeats=3, out=tmp_path)
    cells = {name[14:-1]: found for name, found in by_solver(tmp_path, "hard").items()}

    def seen(plan):
        return [(cell.verdict, cell.tol) for cell in cells[plan]]

    def verdicts(plan):
        return [cell.verdict for cell in cells[plan]]

    def rungs(plan):
        return [rung.tol for rung in cells[plan][-1].ladder]

    assert all(c.verdict == "verified" and c.tol <= c.accuracy for c in cells["tracks"])
    assert (rungs("tracks")[-1], len(rungs("tracks")) < 6) == (1e-6, True)
    assert verdicts("gives-up") == ["verified", "inaccurate", "inaccurate"]
    assert verdicts("stalls") == ["verified", "timeout", "timeout"]
    assert cells["stalls"][-1].error == pytest.approx(0.01)
    # A spent budget only forces a jump to the last rung, and no call of these overran.
    assert verdicts("plods") == ["verified", "inaccurate", "inaccurate"]
    assert (len(rungs("plods")), rungs("plods")[-1]) == (3, 1e-12)
    assert seen("right-at-last") == [("verified", 0.1), ("verified", 1e-12), ("verified", 1e-12)]
    assert cells["plods"][0].seconds >= 0.3
    assert seen("cheaper-when-tight") == seen("raises-when-loose") == [("verified", 1e-2)] * 3
    assert [(c.verdict, c.samples) for c in cells["wrong-once"]] == [("inaccurate", [])] * 3
    assert seen("unlucky-once")[-1] == ("verified", 0.01)
    lucky = cells["unlucky-once"][-1]
    assert (len(lucky.samples), "(tol = 0.1) missed" in lucky.reason) == (6, True)
    assert [(c.verdict, c.samples) for c in cells["hangs-later"]] == [("timeout", [])] * 3
    assert [(c.verdict, len(c.samples)) for c in cells["late-and-slow"]] == [("verified", 1)] * 3
    assert verdicts("slow-start") == ["verified"] * 3
    assert 35e6 < cells["allocates"][0].peak_bytes < 60e6
    pid, folder = (tmp_path / "mess").read_text().split()
    assert not Path(folder).exists()
    assert not psutil.pid_exists(int(pid)) or sys.platform != "linux"


def test_compiling_after_the_warm_up_is_neither_timed_nor_a_timeout():
    import numba

    kernel = numba.njit(lambda X: np.sort(X[0])[0])

    def compiles_late(problem, tol):
        if problem.name != "warm-up":
            kernel(problem.X)
        return right(problem, tol)

    assert list(run(HARD, compiles_late, timeout=0.25, repeats=1).verdict) == ["verified"] * 3


def test_declarations_namesakes_and_problems_with_no_solution(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    one_class = Problem(X, [1] * 4, name="hard")
    far = Problem(np.array(X) * np.pi + 1e13, Y, name="far")
    blind = solver(detects_non_separable=False, soft=False, uses_tol=False)(zero)
    solvers = [lambda p, tol: right(p, tol), lambda p, tol: zero(p, tol), blind]
    table = run([HARD, one_class, CROSS, SMALL_C, far], solvers, accuracies=1e-6, repeats=1)
    grid = table.pivot(index="problem", columns="solver", values="verdict")
    assert grid[["<lambda>", "<lambda>#2", "zero"]].T.to_dict("list") == {
        "hard": ["verified", "inaccurate", "inaccurate"],
        "hard#2": ["skipped"] * 3,
        "cross": ["verified", "wrong", "skipped"],
        "small-C": ["verified", "inaccurate", "skipped"],
        "far": ["inaccurate"] * 3,
    }
    assert not list(tmp_path.iterdir())


class Uncertifiable(Problem):
    @property
    def is_one_class(self):
        os.abort()


def test_a_problem_that_kills_the_checker_costs_only_its_cells():
    table = run([Uncertifiable(X, Y, name="odd"), HARD], partial(right, error=0.01), repeats=1)
    assert list(table.verdict) == ["unchecked"] * 3 + ["verified", "inaccurate", "inaccurate"]


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os\n"
        "from marginbench.harness import run\n"
        "from marginbench.solvers import get\n"
        "def mine(problem, tol):\n"
        "    assert os.environ['OPENBLAS_NUM_THREADS'] == '2'\n"
        "    return get('exact')(problem, tol)\n"
        "print(*run('smoke', mine, filter='plant*d=2', threads=2, timeout=30).verdict)\n"
    )
    output = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True)
    assert output.split() == ["verified"] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"targets": "smok"}, "did you mean 'smoke'"),
        ({"targets": "absent.csv"}, "no such file"),
        ({"targets": np.zeros((2, 2))}, "a target is"),
        ({"targets": []}, "no problem"),
        ({"solvers": ["exact", "exakt"]}, "unknown solver"),
        ({"repeats": 0}, "repeats cannot be 0"),
        ({"timeout": float("nan")}, "timeout cannot be nan"),
        ({"accuracies": [1e-3, 2]}, "accuracies cannot be"),
        ({"C": 1}, "a suite sets its own"),
        ({"targets": "iris", "C": -1}, "C must be"),
        ({"filter": "nothing"}, "no problem's name contains"),
        ({"repeat": 3}, "did you mean 'repeats'"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        run(**{"targets": "smoke", "solvers": "exact", "out": tmp_path / "run"} | arguments)
    assert not list(tmp_path.iterdir())
