"""What every built-in solver promises."""

import os
import subprocess
import sys

import numpy as np
import pytest

from marginbench.datasets import generate
from marginbench.harness import certify, check
from marginbench.solvers import get
from marginbench.solvers.spec import BUILTIN

# What each reaches on easy problems: float32, a penalised b and noise all set floors.
FLOORS = {"svc": 1e-3, "sgd": 0.2, "sklearn-sgd": 0.5}
FLOORS |= dict.fromkeys(["liblinear", "rehline", "skglm"], 0.2)
EASY = [
    "separable[n=60,d=3,margin=1]",
    "overlapping[n=60,d=3]",
    "wide[n=12,d=30]",
    "wide[n=12,d=30,C=0.02]",
    "sparse[n=60,d=12,nonzeros=3]",
    "sparse[n=20,d=200,C=hard]",
    "offset[n=30,by=1e6,C=1]",
    "units[n=30,scale=1e-8,C=1e16]",
]


@pytest.mark.parametrize("problem", EASY)
@pytest.mark.parametrize("name", BUILTIN)
def test_it_solves_easy_problems_and_leaves_them_alone(name, problem):
    solver, fresh, problem = get(name), generate(problem), generate(problem)
    optimum = certify(fresh)
    assert solver.skip_reason(problem) is None
    results = (
        check(fresh, solver(problem, 10.0**-k), optimum)
        for k in range(1, 6 if "sgd" in name else 13)
    )
    assert any(result.passes(FLOORS.get(name, 1e-6)) for result in results)
    assert problem.digest == fresh.digest


@pytest.mark.parametrize("problem", ["xor[n=40]", "conflict", "conflict[n=10,d=30]"])
@pytest.mark.parametrize("name", [name for name in BUILTIN if get(name).detects_non_separable])
def test_it_detects_non_separable_data_if_it_says_so(name, problem):
    assert not get(name)(generate(problem), 1e-6).separable


@pytest.mark.parametrize("name", BUILTIN)
def test_it_repeats_itself_and_has_a_raw_form(name):
    problem = generate("overlapping", n=50)
    first, second = (get(f"{name}[raw]")(problem, 1e-3) for _ in range(2))
    assert np.array_equal(first.w, second.w)


def test_raw_shows_what_standardising_hides():
    problem = generate("units", scale=1e-8)
    assert [check(problem, get(s)(problem)).passes(1e-3) for s in ("svc", "svc[raw]")] == [
        True,
        False,
    ]


@pytest.mark.parametrize("name", ["quadprog", "daqp"])
def test_a_hopeless_dense_matrix_is_declared(name):
    assert "dense 20,003 × 20,003" in get(name).skip_reason(generate("overlapping[n=20000,d=2]"))
    assert get(name).skip_reason(generate("separable[n=20000,d=2]")) is None


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_at_one_thread_no_peer_leaves_another_running():
    """A process with threads cannot be forked safely. Clarabel's pool starts on dense blocks."""
    script = (
        "import os, sys\n"
        "from marginbench.datasets import generate\n"
        "from marginbench.solvers import get\n"
        "for name in sys.argv[1:]:\n"
        "    solve, before = get(name), os.listdir('/proc/self/task')\n"
        "    solve(generate('wide[n=300,d=400,C=1]'), 0.1)\n"
        "    print(name, len(os.listdir('/proc/self/task')) - len(before))"
    )
    names = [name for name in BUILTIN if name not in ("exact", "smo", "sgd", "skglm")]
    pools = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "RAYON")}
    said = subprocess.check_output([sys.executable, "-c", script, *names], env=os.environ | pools)
    assert said.decode().splitlines() == [f"{name} 0" for name in names]


def test_importing_the_registry_imports_no_solver_library():
    script = "import sys, marginbench.solvers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "sklearn", "cvxopt", "quadprog", "osqp", "pandas"} & set(loaded)
