"""A git repository with a solver whose true time and error are known at every commit."""

import os
import subprocess
import sys
from pathlib import Path

PROBLEM = "planted[n=20,d=2]"
# The solver takes WORK seconds, and is OFF from the optimum, which it has from quadprog.
SOLVER = """
import time

import helper
from marginbench.solvers import Answer, get, solver


@solver(uses_tol=False)
def solve(problem, tol):
    end = time.perf_counter() + helper.WORK
    best = get("quadprog")(problem)
    time.sleep(max(0, end - time.perf_counter()))
    return Answer(best.w * (1 + helper.OFF), best.b)
"""


def helper(work=0.01, off=0.0):
    return f"WORK, OFF = {work}, {off}\n"


class Scratch:
    def __init__(self, root):
        self.root = Path(root, "my repo")
        self.temporary = Path(root, "tmp")
        for folder in (self.root, self.temporary):
            folder.mkdir(parents=True)
        self.env = os.environ | {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "TMPDIR": str(self.temporary),
            "XDG_CACHE_HOME": str(Path(root, "cache")),
        }
        self.git("init", "--initial-branch=main")

    def git(self, *words):
        settings = "user.name=A", "user.email=a@example.org", "protocol.file.allow=always"
        command = ["git", *(word for each in settings for word in ("-c", each)), *map(str, words)]
        return subprocess.run(
            command, cwd=self.root, env=self.env, check=True, capture_output=True, text=True
        ).stdout.strip()

    def write(self, files):
        """None removes a file."""
        for name, text in files.items():
            (file := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                file.unlink()
            else:
                file.write_text(text)
                file.chmod(0o755 if text.startswith("#!") else 0o644)

    def commit(self, subject, files=None):
        """Returns its short hash."""
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "--short", "HEAD")

    def start(self, *words, cwd="", **env):
        marginbench = Path(sys.executable).with_name("marginbench")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [marginbench, "regress", PROBLEM, *map(str, words)]
        return subprocess.Popen(command, cwd=self.root / cwd, env=self.env | env, **pipes)

    def regress(self, *words, **more):
        """Its exit status, standard output and standard error."""
        process = self.start(*words, **more)
        out, err = process.communicate()
        return process.returncode, out, err

    def state(self):
        """Every file and folder, git's own too, with when it was last written."""
        paths = self.root, *self.root.rglob("*")
        # Git touches a shared index whenever it reads one.
        return {p: p.stem == "sharedindex" or p.lstat().st_mtime_ns for p in paths}
