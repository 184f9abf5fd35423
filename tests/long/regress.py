"""How often `regress` fails a harmless commit, and how long it takes to search a range."""

import sys
import tempfile
import time

import click
from scratch import SOLVER, Scratch, helper

# It computes, where the scratch solver sleeps, so its times are as noisy as a real solver's.
WORKING = """
from marginbench.solvers import get

def solve(problem, tol):
    return get("exact")(problem, tol)
"""
PROBLEMS = "separable[n=2000,d=20]", "overlapping[n=300,d=2]", "noisy[n=500,d=20]", "xor[n=200]"


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.option("--commits", default=20)
def alarms(commits):
    passed = 0
    with tempfile.TemporaryDirectory() as folder:
        repo = Scratch(folder)
        repo.commit("Start", {"svm.py": WORKING})
        for k in range(commits):
            repo.commit("Add a comment", {"svm.py": f"# {k}{WORKING}"})
            status, text, _ = repo.regress(*PROBLEMS, "--solver=svm.py:solve", "--against=HEAD~")
            passed += status == 0
            print(f"commit {k + 1}:", *filter(None, text.splitlines()[:-1]), flush=True)
    print(f"{passed} of {commits} harmless commits passed")
    sys.exit(passed < commits)


@main.command()
@click.argument("lengths", type=int, nargs=-1)
def ranges(lengths):
    for length in lengths or (6, 60, 600):
        slow, wrong = length // 3, 3 * length // 4
        edits = {slow: {"helper.py": helper(0.025)}, wrong: {"helper.py": helper(0.025, 1e-4)}}
        with tempfile.TemporaryDirectory() as folder:
            repo = Scratch(folder)
            hashes = [repo.commit("Start", {"svm.py": SOLVER, "helper.py": helper()})]
            hashes += [repo.commit(f"Commit {k}", edits.get(k)) for k in range(1, length)]
            start = time.perf_counter()
            _, text, log = repo.regress("--solver=svm.py:solve", f"--against={hashes[0]}..")
            seconds = time.perf_counter() - start
        print(f"{length} commits: {log.count('preparing')} revisions run, in {seconds:.0f} s")
        if [k for k in range(length) if f"\n{hashes[k]} (" in text] != [slow, wrong]:
            sys.exit(f"it should name commits {slow} and {wrong}:\n{text}")


if __name__ == "__main__":
    main()
