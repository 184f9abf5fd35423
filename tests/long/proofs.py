"""What a proof costs. Its allowance is 10 solves and 2 s, and 5 times the data and 200 MB.

It also counts the answers that `exact` calls converged although they are over 1e-6 off.
"""

import runpy
import sys
import time
from pathlib import Path

import click
import psutil

from marginbench.datasets import Problem, generate
from marginbench.harness import certify, check
from marginbench.solvers import get
from marginbench.solvers.numerics.__main__ import compile_all

sys.path.insert(0, str(Path(__file__).parent))
import public

TEXT = [(20_000, 47_000, 70), (72_000, 21_000, 50), (200_000, 100_000, 50), (700_000, 47_000, 70)]
FORMULATIONS = [
    {},
    {"loss": "squared_hinge", "intercept": 1},
    {"intercept": "none", "class_weight": "balanced"},
    {"loss": "squared_hinge", "class_weight": "balanced"},
]


def measure(problem):
    """The shares of the two allowances that it took, and whether `exact` claimed too much."""
    start = time.perf_counter()
    answer = get("exact")(problem)
    solve = time.perf_counter() - start
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    optimum = certify(problem, loose=True)
    proof = time.perf_counter() - start
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    size = problem.X.size * (12 if problem.is_sparse else 8)
    shares = proof / (10 * solve + 2), (peak - before) / (5 * size + 2e8)
    is_false = answer.converged and not check(problem, answer, optimum).meets(1e-6)
    if max(shares) > 1 or is_false or optimum.is_loose or problem.is_generated:
        notes = " loose" * optimum.is_loose + " falsely converged" * is_false
        print(
            f"  {problem!r}: {solve:.2f} s, {proof:.2f} s, {(peak - before) / 1e6:.0f} MB{notes}",
            flush=True,
        )
    return *shares, is_false, optimum.is_loose, not answer.converged


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, file_okay=False), help="Public files.")
@click.option("--maker", type=Path, help="A Python file whose make(seed) gives name, X, y and C.")
@click.option("--seeds", type=(int, int), default=(1000, 1200), help="For it: from, and up to.")
@click.option("--text", default=len(TEXT), help="How many of the text-like sizes.")
def main(data, maker, seeds, text):
    compile_all()
    make = runpy.run_path(maker)["make"] if maker else None
    sets = {
        "text": lambda: (generate("sparse", n=n, d=d, nonzeros=k) for n, d, k in TEXT[:text]),
        "files": lambda: (p.replace(C=C) for p in public.problems(data) for C in (0.01, 1, 100)),
        "made": lambda: (
            Problem(X, y, C, name) for name, X, y, C in map(make, range(*seeds) if make else ())
        ),
    }
    misses = 0
    for name, problems in sets.items():
        for formulation in FORMULATIONS:
            if found := [measure(problem.replace(**formulation)) for problem in problems()]:
                times, memories, false, loose, unsure = zip(*found, strict=True)
                over = sum(max(row[:2]) > 1 for row in found)
                misses += over + sum(false) + sum(loose)
                print(
                    f"{name} {formulation}: {len(found)} problems, {over} over; worst share of the"
                    f" time {max(times):.2f}, of the memory {max(memories):.2f};"
                    f" {sum(loose)} loose;"
                    f" {sum(false)} falsely converged, {sum(unsure)} not converged",
                    flush=True,
                )
    sys.exit(misses > 0)


if __name__ == "__main__":
    main()
