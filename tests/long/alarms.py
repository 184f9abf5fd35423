"""How often `compare` raises a false alarm, and how often it catches a 1.5x slowdown.

Each round makes a baseline as `make baseline` does, then runs the same solver and a slowed one.
"""

import sys
import tempfile
import time
from pathlib import Path

import click

from marginbench.harness import run
from marginbench.harness.regression.compare import Kind, compare
from marginbench.harness.store import read_run
from marginbench.solvers import get

PROBLEMS = [
    "separable[n=200,d=5]",
    "separable[n=2000,d=20]",
    "separable[n=10000,d=50]",
    "overlapping[n=300,d=2]",
    "overlapping[n=5000,d=30]",
    "noisy[n=2000,d=20]",
    "wide[n=100,d=1000]",
    "xor[n=200]",
]
REPEATS = 15


def slowed(factor):
    exact = get("exact")

    def solve(problem, tol):
        start = time.thread_time()
        answer = exact(problem, tol)
        end = start + factor * (time.thread_time() - start)
        while time.thread_time() < end:
            pass
        return answer

    return solve


@click.command(help=__doc__)
@click.option("--pairs", default=20)
@click.option("--keep", type=Path, help="Keep the runs in this folder.")
def main(pairs, keep):
    alarms = caught = cells = flagged = 0
    with tempfile.TemporaryDirectory() as scratch:

        def timed(name, factor):
            folder = (keep or Path(scratch)) / name
            run(PROBLEMS, slowed(factor), repeats=REPEATS, out=folder)
            return read_run(folder)

        for k in range(pairs):
            old = timed(f"{k}-old", 1)
            same, slow = compare(old, timed(f"{k}-same", 1)), compare(old, timed(f"{k}-slow", 1.5))
            slower = sum(change.kind is Kind.SLOWER for change in slow.changes)
            alarms, caught = alarms + bool(same.regressions), caught + bool(slower)
            cells, flagged = cells + slow.timed, flagged + slower
            print(f"pair {k + 1}: {len(same.regressions)} false, {slower} of {slow.timed} caught")
    print(f"unchanged: {alarms} alarms in {pairs} pairs")
    print(f"1.5x slower: caught in {caught} of {pairs} pairs ({flagged} of {cells} cells)")
    sys.exit(alarms > pairs / 20 or caught < pairs * 19 / 20)


if __name__ == "__main__":
    main()
