"""A run's times against a plain loop of direct calls, from 0.1 ms to 1 s."""

import sys
import time
from collections import defaultdict
from statistics import median, median_high

from marginbench.datasets import generate
from marginbench.harness import run
from marginbench.solvers import get

SOLVERS = ["exact", "smo", "daqp", "piqp", "cvxopt", "svc"]
ROUNDS = 3  # whose median counts, as the machine may change speed between a run and its loop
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
    """The median of at least three calls and 0.2 s of them, after one to warm up."""
    times = []
    while len(times) < 4 or sum(times[1:]) < 0.2:
        start = time.perf_counter()
        solver(problem, tol)
        times.append(time.perf_counter() - start)
    return median(times[1:])


def main():
    found = defaultdict(list)
    for problem in [*map(generate, PROBLEMS)] * ROUNDS:
        table = run(problem, SOLVERS, accuracies=1e-3, timeout=2)
        for cell in table.dropna(subset="seconds").itertuples():
            true = direct(get(cell.solver), problem, cell.tol)
            found[cell.problem, cell.solver].append((cell.seconds / true, true))
    ratios = []
    for (name, solver), rounds in found.items():
        ratio, true = median_high(rounds)
        ratios.append(max(ratio, 1 / ratio))
        print(f"{name:52}{solver:8}{true * 1e3:9.3f} ms, {ratio:.2f}x")
    usual, worst = median(ratios), max(ratios)
    print(f"{len(ratios)} cells: off by {usual:.2f}x in the median, at worst {worst:.2f}x")
    sys.exit(usual > 1.2 or worst > 2)


if __name__ == "__main__":
    main()
