"""The cost of a cell and the memory of a run's processes, through a run of 20,000 cells."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import click
import psutil

from marginbench.harness.store import read_run

SOLVERS = ["exact", "smo", "again=exact", "twice=smo"]
PARTS = 5


def memory(process):
    """Megabytes in the process and its descendants, counting shared pages once."""
    total = 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.Error):
            info = member.memory_full_info()
            total += getattr(info, "pss", info.uss)
    return total / 1e6


@click.command(help=__doc__)
@click.option("--cells", default=20_000)
def main(cells):
    with tempfile.TemporaryDirectory() as scratch:
        suite, out = Path(scratch, "many.toml"), Path(scratch, "run")
        seeds = list(range(-(-cells // (3 * len(SOLVERS)))))
        suite.write_text(
            f"solvers = {SOLVERS}\n"
            f'problems = [{{ generator = "separable", n = 40, d = 3, seed = {seeds} }}]'
        )
        command = [Path(sys.executable).with_name("marginbench"), "run", suite, "--out", out]
        process, marks = psutil.Popen(command, stdout=subprocess.DEVNULL), []
        while not (out / "cells.jsonl").exists() and process.poll() is None:
            time.sleep(0.1)
        with (out / "cells.jsonl").open("rb") as file:
            done, first = 0, 120  # start-up is over by then
            while len(marks) <= PARTS and process.poll() is None:
                time.sleep(0.02)
                done += file.read().count(b"\n")
                if done >= first + len(marks) * (cells - 3 * first) / PARTS:
                    marks.append((done, time.perf_counter(), memory(process)))
        assert process.wait() == 0
        run = read_run(out)
    assert len(run.cells) == run.planned >= cells
    assert all(cell.verdict == "verified" for cell in run.cells)
    print(f"{len(run.cells):,} cells, all verified. The cost includes certifying and solving.")
    print("    cells  ms a cell  MB, all processes")
    for (a, start, _), (b, end, megabytes) in pairwise(marks):
        print(f"{b:9,} {1e3 * (end - start) / (b - a):10.2f} {megabytes:10.0f}")


if __name__ == "__main__":
    main()
