"""Kill runs at random moments and resume them: each must end with every cell exactly once."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil

from marginbench.harness.store import read_run

SIGNALS = [signal.SIGKILL, signal.SIGINT, signal.SIGTERM]
CELLS = 8 * 3 * 3
SUITE = """
solvers = ["messy.py:solve", "tidy=messy.py:exact", "exact"]
repeats = 3
problems = [{ generator = "separable", n = 50, d = 3, seed = [0, 1, 2, 3, 4, 5, 6, 7] }]
"""
MESSY = """
import subprocess, tempfile
from marginbench.solvers.builtin.exact import solve as exact

def solve(problem, tol):
    tempfile.mkstemp()
    subprocess.Popen(["sleep", "60"], start_new_session=True)
    subprocess.run(["sleep", "0.02"])
    return exact(problem, tol)
"""


def start(home):
    return subprocess.Popen(
        [Path(sys.executable).with_name("marginbench"), "run", "suite.toml", "--out", "run"],
        cwd=home,
        env=os.environ | {"TMPDIR": str(home / "tmp")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def stored(home):
    path = home / "run" / "cells.jsonl"
    return path.read_text().split("\n")[:-1] if path.exists() else []


def assert_nothing_is_left(home, patience):
    deadline = time.monotonic() + patience
    while True:
        left = [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(home)]
        left += (home / "tmp").iterdir()
        if not left:
            return
        assert time.monotonic() < deadline, left
        time.sleep(0.05)


def kill_and_resume(home, number, rng):
    """Returns the cells that were stored at the kill, and the seconds that it took to stop."""
    (home / "tmp").mkdir()
    (home / "suite.toml").write_text(SUITE)
    (home / "messy.py").write_text(MESSY)
    process, wanted = start(home), max(0, rng.randrange(-8, CELLS - 8))
    while len(stored(home)) < wanted and process.poll() is None:
        time.sleep(0.005)
    time.sleep(rng.uniform(0, 0.1 if wanted else 3))
    before, sent = stored(home), time.monotonic()
    process.send_signal(number)
    said = process.communicate()[1]
    seconds = time.monotonic() - sent
    assert_nothing_is_left(home, patience=10 if number == signal.SIGKILL else 0)
    if before:
        assert stored(home)[: len(before)] == before
        assert len(read_run(home / "run").cells) >= len(before)
    if number != signal.SIGKILL and before and len(stored(home)) < CELLS:
        assert process.returncode == 128 + number
        assert "marginbench run suite.toml --out run" in said
        assert "Traceback" not in said

    before = stored(home)
    process = start(home)
    said = process.communicate()[1]
    assert process.returncode == 0, said
    # What the programs that `solve` starts have read cannot be known, so its cells are done again.
    again = [line for line in before if json.loads(line)["solver"] == "solve"]
    cells = [json.loads(line) for line in stored(home)]
    assert len({(c["problem"], c["solver"], c["accuracy"]) for c in cells}) == CELLS
    assert len(cells) - len(again) == CELLS
    assert stored(home)[: len(before)] == before
    assert [cell.verdict for cell in read_run(home / "run").cells] == ["verified"] * CELLS
    assert_nothing_is_left(home, patience=0)
    return len(before), seconds


@click.command(help=__doc__)
@click.option("--runs", default=50)
@click.option("--seed", default=0)
def main(runs, seed):
    rng = random.Random(seed)
    for k in range(seed, seed + runs):
        number = SIGNALS[k % len(SIGNALS)]
        with tempfile.TemporaryDirectory() as home:
            cells, seconds = kill_and_resume(Path(home).resolve(), number, rng)
        print(f"{number.name} after {cells} of {CELLS} cells; stopped in {seconds:.2f} s")
    print(f"{runs} of {runs} runs ended with every cell exactly once, and left nothing behind")


if __name__ == "__main__":
    main()
