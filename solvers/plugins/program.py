"""An external program as a solver: a command line with `{data}`, `{C}` and `{tol}` in it."""

import json
import os
import shutil
import signal
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory
from typing import Any

from scipy.sparse import csr_array

from marginbench.datasets import InputError, Problem
from marginbench.datasets.errors import unknown
from marginbench.datasets.files import read_text

from ..answer import Answer
from ..solver import Solver
from ..spec import PLACEHOLDER, Spec
from .model_file import is_model, read_model

OURS = ("data", "answer", "C", "tol", "n", "d")


def from_command(spec: Spec) -> Solver:
    """The solver for a command, named by its script or else by its program."""
    first, words, options = spec.source, spec.arguments, spec.options
    if not (program := shutil.which(os.path.expanduser(first))):  # noqa: PTH111 (it keeps `./`)
        cause = "is not executable" if "/" in first and Path(first).exists() else "was not found"
        hint = f"; write ./{first}" if "/" not in first and Path(first).exists() else ""
        raise InputError(f"the program {first} {cause}{hint}")
    if "data" not in (fields := set(PLACEHOLDER.findall(" ".join(words)))):
        raise InputError(f"{spec}: {{data}} must be among the program's arguments")
    for field in sorted(fields - {*OURS, *options}):
        raise unknown("placeholder", field, [*OURS, *options])
    program = str(Path(program).absolute())
    scripts = [Path(word).absolute() for word in words if _is_file(word)]
    return Solver(
        partial(_run, [program, *words], Path.cwd()),
        (scripts[0] if scripts else Path(program)).stem,
        soft="C" in fields,
        uses_tol="tol" in fields,
        stage=_stage,
        files=(Path(program), *scripts),
        keywords=tuple(sorted(fields - set(OURS))),
    )


def read_answer(text: str, problem: Problem) -> Answer:
    """An answer from a model file, or from JSON with `w` and `b` or with `outcome`."""
    if is_model(text):
        return read_model(text, problem)
    try:
        given = json.loads(text)  # it takes NaN, which is then the checker's to report
    except ValueError as error:
        raise InputError(
            f"the answer is neither JSON nor a model: {error}: {text[:60]!r}"
        ) from None
    no_solution = ["non-separable", *["one-class"] * problem.is_one_class]
    if isinstance(given, dict) and given.get("outcome") in no_solution:
        return Answer.non_separable()
    if not (isinstance(given, dict) and {"w", "b"} <= given.keys()):
        raise InputError(
            'the answer must be {"w": [...], "b": ...} or {"outcome": "non-separable"}'
        )
    return Answer(given["w"], given["b"], given.get("converged") is not False)


def write_libsvm(problem: Problem, path: Path) -> None:
    """Labels ±1, and numbers that read back exactly, which scikit-learn's 16 digits do not."""
    step = 4096 if problem.is_sparse else 1 + 2**18 // problem.d
    with path.open("w") as file:
        for start in range(0, problem.n, step):
            X = csr_array(problem.X[start : start + step])
            columns, values = (X.indices + 1).tolist(), X.data.tolist()
            for row, (i, j) in enumerate(pairwise(X.indptr.tolist()), start):
                entries = dict(zip(columns[i:j], values[i:j], strict=True))
                if row == 0:
                    entries.setdefault(problem.d, 0.0)  # so that a reader learns the width
                print(
                    f"{problem.y[row]:+.0f}", *(f"{k}:{v!r}" for k, v in entries.items()), file=file
                )


def _run(words: list[str], cwd: Path, problem: Problem, tol: float, /, **options: Any) -> Answer:
    data = _data_file(problem)
    answer = data.with_name("answer")
    answer.unlink(missing_ok=True)  # the last call's answer must not pass for this one's
    C = problem.C or "Infinity"  # the spelling that C, Python, Java, JavaScript and Go all read
    values = dict(zip(OURS, (data, answer, C, tol, problem.n, problem.d), strict=True)) | {
        key: str(value).lower() if isinstance(value, bool) else value
        for key, value in options.items()
    }
    command = [
        words[0],
        *(PLACEHOLDER.sub(lambda m: str(values[m[1]]), word) for word in words[1:]),
    ]
    name, in_file = Path(words[0]).name, any("{answer}" in word for word in words)
    with (
        Popen(command, cwd=cwd, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as process,
        ThreadPoolExecutor(2) as readers,
    ):
        out, err = readers.map(_tail, (process.stdout, process.stderr))
    if (status := process.returncode) or (in_file and not answer.exists()):
        said = (err.strip() or out.strip())[-2000:]
        print(said, file=sys.stderr)
        cause = f"exited with status {status}" if status else "wrote no answer"
        cause = f"died: {signal.strsignal(-status)}" if status < 0 else cause
        raise RuntimeError(": ".join([f"{name} {cause}", *said.splitlines()[-1:]]))
    # The labels as the program saw them, whatever they were called before.
    written = problem.replace(y=problem.y, class_weight=None, sample_weight=None)
    return read_answer(read_text(answer) if in_file else out, written)


def _tail(stream: Any) -> str:
    """The last 64 MB or so, which holds any answer, however much a program prints."""
    return b"".join(deque(iter(partial(stream.read, 2**16), b""), 1024)).decode(errors="replace")


def _stage(problem: Problem) -> None:
    """Write the problem's file, outside the time."""
    _data_file(problem)


def _data_file(problem: Problem) -> Path:
    """The problem's file. The last two are kept, as a warm-up comes between writing and use."""
    folder = Path(_scratch().name)
    if not (path := folder / f"{problem.digest}.libsvm").exists():
        for old in sorted(folder.glob("*.libsvm"), key=os.path.getmtime)[:-1]:
            old.unlink()
        write_libsvm(problem, folder / "partial")
        (folder / "partial").rename(path)
    return path


@cache
def _scratch() -> TemporaryDirectory[str]:
    """One folder for this process and its forks, which so share the data file."""
    return TemporaryDirectory(prefix="marginbench-")


def _is_file(word: str) -> bool:
    return len(word) < 256 and Path(word).is_file()  # a longer name is an error to ask about
