"""A run's times against a plain loop of direct calls, from 0.1 ms to 1 s.

The machine may change speed between a run and its loop, so each cell has the geometric mean of
several rounds. A second loop, just before the run, shows how far off the machine alone leaves it.
"""

import sys
import time
from collections import defaultdict
from statistics import geometric_mean, median

from racing import race, worker

from marginbench.datasets import generate
from marginbench.harness import certify
from marginbench.harness.running.machine import Calibration
from marginbench.harness.running.trial import Subject
from marginbench.solvers import get

SOLVERS = ["exact", "smo", "daqp", "piqp", "cvxopt", "svc"]
ROUNDS = 5
PROBLEMS = [
    "separable[n=50,d=2]",
    "overlapping[n=200,d=5]",
    "wide[n=100,d=1000]",
    "separable[n=2000,d=20]",
    "noisy[n=2000,d=20]",
    "separable[n=20000,d=50]",
    "overlapping[n=10000,d=100]",
]


def direct(solver, problem, tol):
    """The median of at least three calls and 0.1 s of them, after one to warm up."""
    solve, times = get(solver), []
    while len(times) < 4 or sum(times[1:]) < 0.1:
        start = time.perf_counter()
        solve(problem, tol)
        times.append(time.perf_counter() - start)
    return median(times[1:])


def verified(subject, solvers):
    cells = race(subject, [*map(worker, solvers)], accuracy=1e-3, timeout=2)
    return {solver: cell for solver, cell in zip(solvers, cells, strict=True) if cell.seconds}


def summary(what, ratios):
    """Returns whether they meet the target."""
    off = [max(ratio, 1 / ratio) for ratio in ratios]
    print(f"{what}: off by {median(off):.2f}x in the median, at worst {max(off):.2f}x")
    return median(off) <= 1.2 and max(off) <= 2


def main():
    found = defaultdict(list)
    subjects = [Subject(p, certify(p), calibration=Calibration()) for p in map(generate, PROBLEMS)]
    for subject, cells in [(subject, verified(subject, SOLVERS)) for subject in subjects] * ROUNDS:
        problem = subject.problem
        before = {solver: direct(solver, problem, cell.tol) for solver, cell in cells.items()}
        for solver, cell in verified(subject, [*cells]).items():
            true = direct(solver, problem, cell.tol)
            found[problem.name, solver].append((true, cell.seconds / true, before[solver] / true))
    means = {key: [*map(geometric_mean, zip(*rows, strict=True))] for key, rows in found.items()}
    for (name, solver), (true, ratio, _) in means.items():
        print(f"{name:52}{solver:8}{true * 1e3:9.3f} ms, {ratio:.2f}x")
    _, reported, again = zip(*means.values(), strict=True)
    summary("the loop against itself", again)
    sys.exit(not summary(f"{len(means)} reported times", reported))


if __name__ == "__main__":
    main()
