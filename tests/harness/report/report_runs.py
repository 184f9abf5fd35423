"""Made-up runs, for the tests and the benchmark of reports. Load it with `runpy.run_path`."""

from itertools import product
from types import SimpleNamespace

import numpy as np

from marginbench.datasets import generate, names
from marginbench.harness.checking.projection import picture
from marginbench.harness.store.records import Cell, ProblemRecord, Run, Rung
from marginbench.harness.verdicts import ACCURACIES, Outcome, Verdict

SOLVERS = "exact smo sgd cvxopt quadprog svc clarabel piqp daqp osqp highs liblinear sklearn-sgd"


def run_of(problems, cells, planned=None):
    settings = {"accuracies": list(ACCURACIES), "repeats": 3, "seed": 0, "timeout": 10.0}
    machine, versions = {"cpu": "Imaginary 9", "cores": 2}, {"numpy": "2.0"}
    started = "2025-01-02T03:04:05+00:00"
    planned = planned or len(cells)
    return Run("marginbench run x", started, settings, machine, versions, problems, cells, planned)


def problem_of(name, C=None, outcome=Outcome.OPTIMAL, n=100, d=5, **more):
    margin = 0.5 if outcome is Outcome.OPTIMAL else None
    return ProblemRecord(name, f"{name}{C}", n, d, C, False, outcome, margin, **more)


def cell_of(problem, solver, result, accuracy=1e-3, **more):
    """`result` is a verdict, a time in seconds, or a list of them."""
    if isinstance(result, Verdict):
        verdict = result
    else:
        verdict, more["samples"] = Verdict.VERIFIED, np.atleast_1d(result).astype(float).tolist()
    return Cell(problem.name, problem.digest, solver, accuracy, verdict, **more)


def planted(n, d):
    """A record with a picture, whose optimum needs no solver."""
    made = generate("planted", n=n, d=d, support=2)
    support = np.flatnonzero(np.isclose(made.y * (made.X @ made.w + made.b), 1))
    optimum = SimpleNamespace(outcome=Outcome.OPTIMAL, w=made.w, b=made.b, margin=0.5)
    optimum.support, optimum.weights = support, np.full(2, 8.0)
    record = problem_of(made.name, n=n, d=d)
    record.picture = picture(made, optimum)
    if d == 2:
        record.w, record.b = made.w.tolist(), made.b
    return record


def busy_run(solvers=None, count=4):
    """`count` solvable problems in sweeps of n, one with no solution, and every kind of verdict."""
    rng = np.random.default_rng(0)
    problems = [planted(100 * (1 + k % 4), 2 + k // 8) for k in range(count) if k // 4 % 2 == 0]
    for k in range(count - len(problems)):
        n, d = 20000 * (1 + k % 4), 50 + k // 4
        problems.append(problem_of(f"overlapping[n={n},d={d},distance=2,C=1]", 1.0, n=n, d=d))
    problems.append(problem_of("xor[n=40,d=2]", outcome=Outcome.NON_SEPARABLE))
    failures = [v for v in Verdict if v not in (Verdict.VERIFIED, Verdict.UNCHECKED)]
    cells = []
    for problem in problems:
        for k, solver in enumerate(solvers or SOLVERS.split()):
            seconds = 1e-4 * 1.8 ** (k % 13) * rng.uniform(1, 4)
            errors = 10.0 ** -np.cumsum(rng.uniform(0, 1.5, 12))
            ladder = [
                Rung(0.1**j, seconds * j, e, True, e / 2, None if problem.C else e / 3)
                for j, e in enumerate(errors.tolist(), 1)
            ]
            for accuracy in ACCURACIES:
                more = {"error": accuracy / 3, "margin": 0.50000012, "peak_bytes": 1_234_567}
                more |= {"ladder": ladder, "converged": True}
                if problem.w:
                    more["line"] = [*(problem.w + rng.normal(0, 0.1, 2)).tolist(), problem.b]
                result = seconds * rng.uniform(1, 1.3, 3)
                if rng.random() < 0.03 * (k % 13):
                    result = failures[rng.integers(len(failures))]
                    more["reason"] = f"w is off by {rng.random():.3f} of its length, at row {k}"
                cells.append(cell_of(problem, solver, result, accuracy, **more))
    return run_of(problems, cells)


TRACEBACK = """iteration 1
Traceback (most recent call last):
  File "mine.py", line 2, in solve
    return cache["<alpha>"]
KeyError: '<alpha>'"""
LINEAR_SVC = {"loss": "squared_hinge", "intercept": 1.0}


def mixed_run(sizes=(100, 1000)):
    """Two formulations, with three seeds of each problem and two of `sgd`.

    `LinearSVC` runs on the second formulation alone, and `svc[raw]` and `mine` on the first.
    """
    rng = np.random.default_rng(0)
    solvers = {"exact": 1, "smo": 2, "sgd": 5, "sgd[seed=1]": 6, "svc[raw]": 9, "LinearSVC": 0.5}
    problems, cells = [], []
    for own, n, seed in product(({}, LINEAR_SVC), sizes, range(3)):
        options = {"n": n, "d": 5, "C": 1} | ({"seed": seed} if seed else {}) | own
        problem = problem_of(names.spell("noisy", options), 1.0, n=n, generated=True, **own)
        problem.margin += seed / 100
        problems.append(problem)
        for (solver, pace), accuracy in product([*solvers.items(), ("mine", 3)], ACCURACIES):
            seconds = 1e-6 * n * pace * (1 + seed / 4)
            ladder = [Rung(10.0**-k, seconds * k, 10.0**-k / (2 + seed)) for k in (1, 3, 6)]
            result = seconds * -np.log10(accuracy) * rng.uniform(1, 1.1, 3)
            more = {"ladder": ladder, "error": accuracy / (2 + seed), "peak_bytes": 4000 * n}
            if solver in (("svc[raw]", "mine") if own else ("LinearSVC",)):
                result, more = Verdict.SKIPPED, {"reason": "it solves another formulation"}
            elif solver == "mine" and seed == 1:
                result, more = Verdict.FAILED, {"reason": "KeyError", "output": TRACEBACK}
            elif solver.startswith("sgd") and accuracy == 1e-6:
                result, more["reason"] = Verdict.INACCURATE, "w is off by 2e-5 of its length"
            elif solver == "smo" and seed == 2:
                more["reason"] = "a repeat missed at tol = 0.1"
            cells.append(cell_of(problem, solver, result, accuracy, **more))
    return run_of(problems, cells)


def trace(iterations, pace=1e-3, rate=0.5):
    """Each iterate takes `pace` seconds and cuts the error by `rate`. All violate the margin."""
    return [
        Rung(0.0, pace * k, rate**k, True, -(rate ** (2 * k)), rate**k / 4, k) for k in iterations
    ]


def traced_run(count=1, seeds=3, solvers=("yields",)):
    """Hard margins with held-out rows, seeds of solvers that yield, and one with a ladder."""
    problems = [problem_of(f"p{k}.csv", test_accuracy=0.9) for k in range(count)]
    ladder = [Rung(10.0**-k, 0.002 * k, 10.0**-k, True, 10.0**-k, 0.0) for k in (2, 4, 7)]
    cells = []
    for problem, accuracy in product(problems, ACCURACIES):
        more = {"ladder": ladder, "test_accuracy": 0.9}
        cells.append(cell_of(problem, "climbs", 0.014, accuracy, **more))
        for solver, seed in product(solvers, range(seeds)):
            rungs = trace(range(1, 61), 1e-3 * (1 + seed), 0.79)
            more = {"ladder": rungs, "test_accuracy": 0.9 - accuracy * (1 + seed % 3)}
            seconds = next(rung.seconds for rung in rungs if rung.error <= accuracy)
            cells.append(cell_of(problem, f"{solver}[seed={seed}]", seconds, accuracy, **more))
    return run_of(problems, cells)
