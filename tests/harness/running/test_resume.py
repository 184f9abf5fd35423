"""Stopped runs lose nothing, and resumed ones reuse nothing stale."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from marginbench.harness import run
from marginbench.harness.running import machine
from marginbench.harness.running.plan import make_plan
from marginbench.harness.running.runner import Session
from marginbench.harness.store import Writer, read_run

MARGINBENCH = Path(sys.executable).with_name("marginbench")
SOLVER = """
from marginbench.solvers import Answer

def solve(problem, tol):
    import click
    from parts import weights
    return Answer(weights.W, 0.0)
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    for name, text in {
        "data.csv": "x,label\n1,1\n2,1\n-1,-1\n-2,-1\n",
        "mine.py": SOLVER,
        "parts/__init__.py": "",
        "parts/weights.py": "from .deep import W\n",
        "parts/deep.py": "W = [1.0]\n",
        "unrelated.py": "",
    }.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def command(*more, **options):
    words = [MARGINBENCH, "run", "data.csv", "--solver", "mine.py:solve", *more]
    return subprocess.run(words, capture_output=True, text=True, **options)


def key(**given):
    groups = make_plan("data.csv", "mine.py:solve", None, None, {}, given)
    return Session(groups, "").start.plan[0].key("data.csv", "solve")


def test_the_key_follows_what_a_cell_depends_on(home, monkeypatch):
    keys = [key()]
    (home / "unrelated.py").write_text("1")
    assert key() == key(accuracies=[0.5]) == keys[0]
    for name, more in ("mine.py", "#"), ("data.csv", "3,1"):
        (home / name).write_text((home / name).read_text() + more)
        keys.append(key())
    keys += [key(**{setting: 2}) for setting in ("repeats", "timeout", "threads")]
    monkeypatch.setattr(machine, "describe", lambda: {"cpu": "another"})
    keys.append(key())
    assert len(set(keys)) == len(keys)


READERS = """
import ctypes, subprocess
from pathlib import Path
from marginbench.solvers import Answer

libc = ctypes.CDLL(None)

def module(problem, tol):
    from parts import weights
    return Answer(weights.W, 0.0)

def data(problem, tol):
    return Answer([float(Path("w.txt").read_text())], 0.0)

def library(problem, tol):
    return Answer([ctypes.CDLL("./fast" + ".so").w()], 0.0)

def package(problem, tol):
    import acme
    return Answer(acme.W, 0.0)

def native(problem, tol):
    libc.read(libc.open(b"unseen.txt", 0), text := ctypes.create_string_buffer(9), 8)
    return Answer([float(text.value)], 0.0)

def program(problem, tol):
    return Answer([float(subprocess.check_output(["cat", "unseen.txt"]))], 0.0)

def steady(problem, tol):
    return Answer([1.0], 0.0)
"""


def test_a_cell_is_done_again_after_a_change_to_anything_that_its_solver_read(home, monkeypatch):
    (site := home / "site-packages" / "acme").mkdir(parents=True)
    monkeypatch.syspath_prepend(site.parent)
    (home / "readers.py").write_text(READERS)

    def write(w):
        for name in "parts/deep.py", "site-packages/acme/__init__.py":
            (home / name).write_text(f"W = [{w}]" + " " * w)
        for name in "w.txt", "unseen.txt":
            (home / name).write_text(str(w))
        (home / "tool.py").write_text(f"""print('{{"w": [{w}], "b": 0}}')""" + " " * w)
        source = f"int w(void) {{ return {w}; }}"
        subprocess.run(
            ["cc", "-shared", "-xc", "-", "-ofast.so"], input=source, text=True, check=True
        )

    known, unknown = ["module", "data", "library", "package"], ["native", "program", "tool"]
    specs = [f"readers.py:{name}" for name in [*known, *unknown[:2], "steady"]]

    def redone():
        """The solvers whose cells were written, with their verdicts."""
        cells = home / "run" / "cells.jsonl"
        before = len(cells.read_text().splitlines()) if cells.exists() else 0
        solvers = [*specs, f"tool={sys.executable} -m tool {{data}}"]
        table = run("data.csv", solvers, accuracies=1e-6, repeats=1, out="run")
        assert len(table) == len(solvers)
        lines = map(json.loads, cells.read_text().splitlines()[before:])
        return {cell["solver"]: cell["verdict"] for cell in lines}

    write(1)
    assert redone() == dict.fromkeys([*known, *unknown, "steady"], "verified")
    assert redone() == dict.fromkeys(unknown, "verified")
    write(2)
    assert redone() == dict.fromkeys([*known, *unknown], "inaccurate")


def test_a_full_disk_then_a_resume_then_a_change(home):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    more = [word for k in range(1, 13) for word in ("--accuracy", f"{k}e-3")]
    first = command(*more, preexec_fn=fill_disk)
    (folder,) = Path("results").iterdir()
    assert first.returncode == 2
    assert f"--out {folder}" in first.stderr
    assert "cells.jsonl" in first.stderr
    kept = read_run(folder).cells
    assert 0 < len(kept) < 12

    second = command(*more, "--out", folder, "--strict")
    assert second.returncode == 0
    assert f"Reused {len(kept)} of 12" in second.stderr
    assert str(folder / "report.html") in second.stdout
    assert (folder / "report.html").exists()
    assert all(cell in read_run(folder).cells for cell in kept)

    (home / "parts/deep.py").write_text("W = [2.00]\n")
    assert command(*more, "--out", folder, "--strict").returncode == 1
    assert [cell.verdict for cell in read_run(folder).cells] == ["inaccurate"] * 12
    on_disk = [
        json.loads(line)["verdict"] for line in (folder / "cells.jsonl").read_text().splitlines()
    ]
    assert on_disk == ["verified"] * 12 + ["inaccurate"] * 12


def test_a_second_run_on_a_folder_is_refused(home):
    with Writer(home / "run"):
        second = command("--out", "run")
    assert second.returncode == 2
    assert "in use by another run" in second.stderr


@pytest.mark.parametrize("seed", [0, 1], ids=["kill -9", "Ctrl-C"])
def test_a_killed_run_resumes_and_leaves_nothing_behind(seed):
    chaos = Path(__file__).parents[2] / "long" / "chaos.py"
    said = subprocess.check_output([sys.executable, chaos, "--runs=1", f"--seed={seed}"], text=True)
    assert "1 of 1 runs" in said
