"""The docs' examples, run as they stand."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from marginbench.datasets import generate, load
from marginbench.datasets.generators import GENERATORS
from marginbench.datasets.suite import read_suite
from marginbench.solvers.plugins.program import write_libsvm

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # Python would take its cached bytecode as current, if an edit came within the same second.
    env = os.environ | {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_AUTHOR_NAME": "A", "GIT_COMMITTER_NAME": "A"}
    env |= {"EMAIL": "a@example.org", "XDG_CACHE_HOME": str(folder.parent / "cache")}
    done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == command.endswith("# fails"), command + done.stdout + done.stderr
    return done.stdout


def test_the_bug_is_caught_shrunk_fixed_and_guarded(tmp_path):
    printed = []
    for kind, text in blocks("walkthrough.md"):
        first, *lines = text.splitlines()
        file = tmp_path / first.removeprefix("# ")
        if kind == "console":
            printed += [shell(line[2:], tmp_path) for line in (first, *lines)]
        elif kind == "diff":
            file.write_text(file.read_text().replace(lines[0][1:], lines[1][1:]))
        elif kind != "text":
            file.write_text(text)
    assert "w is right, but b is" in printed[0]
    assert load(tmp_path / "small.csv").n <= 6
    compared, edited, searched = (text for text in printed if "2 regressions: 2 lost" in text)
    assert "now inaccurate" in compared
    assert "to working-tree" in edited
    assert "(Stop sooner)\nlost" in searched


@pytest.mark.skipif(not shutil.which("svm-train"), reason="libsvm-tools is not installed")
def test_svm_train_runs_and_its_model_is_checked(tmp_path):
    write_libsvm(generate("overlapping"), tmp_path / "data.libsvm")
    run, check = (text for kind, text in blocks("plugins.md") if kind == "sh")
    shell(f"{run.strip()} --accuracy 1e-3 --strict", tmp_path)
    assert "verified" in shell(check, tmp_path)


def test_the_suite_page_is_true(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train.csv").write_text("id,class,x\n1,a,0.5\n2,b,1.5\n")
    (tmp_path / "s.toml").write_text(blocks("suites.md")[0][1])
    recipes = list(read_suite(tmp_path / "s.toml").recipes())
    assert (len(recipes), recipes[-1].build().d) == (14, 1)
    assert [g for g in GENERATORS if f"| `{g}` |" not in (DOCS / "suites.md").read_text()] == []
