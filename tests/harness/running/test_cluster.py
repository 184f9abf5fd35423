"""A real Dask scheduler and two workers, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from marginbench.datasets import InputError
from marginbench.harness import run
from marginbench.harness.running import cluster
from marginbench.harness.store import read_run

DASK = Path(sys.executable).with_name("dask")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SOLVERS = """
import os, time
from pathlib import Path
from marginbench.solvers.builtin.exact import solve as exact

def solve(problem, tol):
    import neighbour
    if (marker := os.environ.get("STALL")) and problem.name != "warm-up":
        Path(marker).touch()
        time.sleep(600)
    return exact(problem, neighbour.TOL)

def aborts(problem, tol):
    os.abort()
"""


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def dask(tmp_path):
    """The scheduler's address, and a worker on which `solve` stalls. The other has a nanny."""
    far, file, started = tmp_path / "far", tmp_path / "scheduler.json", []
    far.mkdir()

    def start(*words, **variables):
        env = os.environ | {"TMPDIR": str(far)} | variables
        words = [DASK, *words, *LOOPBACK, "--scheduler-file", file]
        started.append(psutil.Popen(words, cwd=far, env=env, stderr=subprocess.DEVNULL))
        return started[-1]

    try:
        start("scheduler", "--port", "0")
        start("worker", "--nthreads", "1")
        victim = start("worker", "--nthreads", "1", "--no-nanny", STALL=str(tmp_path / "stalled"))
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with cluster.distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, victim
    finally:
        for process in started:
            if process.poll() is None:
                for member in (*process.children(), process):
                    member.kill()
                process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_verdicts(dask, tmp_path, monkeypatch):
    address, victim = dask
    (near := tmp_path / "near").mkdir()
    monkeypatch.chdir(near)
    (near / "mine.py").write_text(SOLVERS)
    (near / "neighbour.py").write_text("TOL = 1e-9")
    (near / "data.csv").write_text("x,label\n1,1\n2,1\n-1,-1\n-2,-1\n")
    targets, solvers = ["smoke", "data.csv"], ["mine.py:solve", f"{near}/mine.py:aborts"]
    local = run(targets, solvers, timeout=900, jobs=2, out="local")
    assert list(local.verdict) == (["verified"] * 3 + ["crashed"] * 3) * 4
    assert read_run("local").settings["jobs"] == 2

    def do_without_a_shared_disk(self, tasks, do=cluster.Cluster.do):
        for name in ("mine.py", "neighbour.py", "data.csv"):
            (near / name).unlink()
        return do(self, tasks)

    monkeypatch.setattr(cluster.Cluster, "do", do_without_a_shared_disk)
    with ThreadPoolExecutor() as threads:
        future = threads.submit(run, targets, solvers, timeout=900, scheduler=address, out="run")
        wait_for(lambda: (tmp_path / "stalled").exists() or future.done())
        orphans = victim.children(recursive=True)
        victim.kill()
        remote = future.result()
    assert orphans
    columns = ["problem", "solver", "accuracy", "verdict", "digest", "host"]
    assert remote[columns].equals(local[columns])
    assert len((near / "run" / "cells.jsonl").read_text().splitlines()) == len(local)
    wait_for(lambda: not list((tmp_path / "far").glob("marginbench-*")))
    wait_for(lambda: not any(process.is_running() for process in orphans))


def test_what_a_worker_raises_is_not_taken_for_a_lost_scheduler(dask, monkeypatch):
    def fails(*_):
        raise RuntimeError("out of luck")

    monkeypatch.setattr(cluster, "_do", fails)
    cells = run("separable[n=20]", "exact", scheduler=dask[0])
    assert set(cells.verdict) == {"unchecked"}
    assert all("its worker raised RuntimeError('out of luck')" in why for why in cells.reason)


def test_an_unreachable_scheduler_is_an_input_error(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECTING", 0.5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
            run("smoke", "exact", scheduler=address, out=tmp_path / "run")
    assert not list(tmp_path.iterdir())
