"""An external program as a solver: a command line with `{data}`, `{C}` and `{tol}` in it."""

import json
import os
import shutil
import signal
import sys
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory
from typing import Any

from scipy.sparse import csr_array

from marginbench.datasets import InputError, Problem, names
from marginbench.datasets.errors import unknown
from marginbench.datasets.files import read_text

from ..answer import Answer
from ..scope import Scope
from ..solver import SCOPE, Solver
from ..spec import PLACEHOLDER, Spec
from .model_file import is_model, read_model

OURS = ("data", "answer", "C", "tol", "n", "d")
FORMULATION = ("loss", "intercept", "bias", "weights")  # ours too, unless an option fills them
DATA, WEIGHTS = "data.libsvm", "weights.txt"

_staged: dict[str, TemporaryDirectory[str]] = {}  # the latest problem's files, by its digest


def from_command(spec: Spec) -> Solver:
    """The solver for a command, named by its script or else by its program."""
    first, words, options = spec.source, spec.arguments, spec.options
    if not (program := shutil.which(os.path.expanduser(first))):  # noqa: PTH111 (it keeps `./`)
        cause = "is not executable" if "/" in first and Path(first).exists() else "was not found"
        hint = f"; write ./{first}" if "/" not in first and Path(first).exists() else ""
        raise InputError(f"the program {first} {cause}{hint}")
    if "data" not in (fields := set(PLACEHOLDER.findall(" ".join(words)))):
        raise InputError(f"{spec}: {{data}} must be among the program's arguments")
    for field in sorted(fields - {*OURS, *FORMULATION, *options}):
        raise unknown("placeholder", field, [*OURS, *FORMULATION, *options])
    declared = {key: value for key, value in options.items() if _is_declaration(key, value)}
    filled = fields & options.keys() - declared.keys() - set(OURS)
    if "bias" in fields - filled and "intercept" not in declared:
        raise InputError(
            f"{first}: {{bias}} cannot state a free intercept; declare another, as in"
            " [intercept=1], [intercept=none] or [intercept=penalised+none]"
        )
    has_weights = "weights" in fields - filled
    scope = Scope(weights=has_weights).declaring(**declared)
    program = str(Path(program).absolute())
    scripts = [Path(word).absolute() for word in words if _is_file(word)]
    return Solver(
        partial(_run, [program, *words], Path.cwd(), scope, has_weights),
        (scripts[0] if scripts else Path(program)).stem,
        scope=scope,
        soft="C" in fields,
        uses_tol="tol" in fields,
        stage=partial(_stage, has_weights),
        files=(Path(program), *scripts),
        keywords=tuple(sorted(filled)),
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


def _is_declaration(key: str, value: Any) -> bool:
    """Whether an option states a formulation, as `loss=hinge` does and `loss=3` does not."""
    with suppress(InputError):
        return key in SCOPE and value is not False and bool(Scope().declaring(**{key: value}))
    return False


def _run(
    words: list[str],
    cwd: Path,
    scope: Scope,
    has_weights: bool,
    problem: Problem,
    tol: float,
    /,
    **options: Any,
) -> Answer:
    """Each call has a new folder, so that nothing left beside the files reaches the next one."""
    with TemporaryDirectory(prefix="marginbench-") as name:
        folder, asked = Path(name), scope.nearest(problem)
        inputs = _provide(problem, has_weights, folder)
        values = {
            "data": folder / DATA,
            "weights": folder / WEIGHTS,
            "answer": folder / "answer",
            "C": problem.C or "Infinity",  # as C, Python, Java, JavaScript and Go all read it
            "tol": tol,
            "n": problem.n,
            "d": problem.d,
            "loss": asked.loss,
            "intercept": names.word(asked.intercept),
            "bias": -1 if isinstance(asked.intercept, str) else names.word(asked.intercept),
        }
        values |= {k: str(v).lower() if isinstance(v, bool) else v for k, v in options.items()}
        arguments = [PLACEHOLDER.sub(lambda m: str(values[m[1]]), word) for word in words[1:]]
        answer = folder / "answer" if any("{answer}" in word for word in words) else None
        try:
            text = _execute([words[0], *arguments], cwd, answer)
        finally:
            if spoiled := [path for path, was in inputs.items() if _stamp(path) != was]:
                spoiled[0].unlink()  # here, as a fork cannot tell the process that staged it
                raise RuntimeError(f"{Path(words[0]).name} changed its input file")
    # The labels as the program saw them, whatever they were called before.
    return read_answer(text, problem.replace(y=problem.y, class_weight=None, sample_weight=None))


def _execute(command: list[str], cwd: Path, answer: Path | None) -> str:
    """The text that the command writes to the file `answer`, or else to standard output."""
    with (
        Popen(command, cwd=cwd, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as process,
        ThreadPoolExecutor(2) as readers,
    ):
        out, err = readers.map(_tail, (process.stdout, process.stderr))
    if (status := process.returncode) or (answer and not answer.exists()):
        said = (err.strip() or out.strip())[-(2**16) :]
        print(said, file=sys.stderr)
        cause = f"exited with status {status}" if status else "wrote no answer"
        cause = f"died: {signal.strsignal(-status)}" if status < 0 else cause
        raise RuntimeError(": ".join([f"{Path(command[0]).name} {cause}", *said.splitlines()[-1:]]))
    return read_text(answer) if answer else out


def _tail(stream: Any) -> str:
    """The last 64 MB or so, which holds any answer, however much a program prints."""
    return b"".join(deque(iter(partial(stream.read, 2**16), b""), 1024)).decode(errors="replace")


def _stage(has_weights: bool, problem: Problem) -> None:
    """Write the problem's files once, outside the time, for this process and its forks."""
    while _staged:
        _staged.popitem()[1].cleanup()
    folder = TemporaryDirectory(prefix="marginbench-")
    _provide(problem, has_weights, Path(folder.name))
    _staged[problem.digest] = folder


def _provide(problem: Problem, has_weights: bool, folder: Path) -> dict[Path, tuple[int, int]]:
    """Put the problem's files in the folder. Returns the staged ones that it links to, stamped."""
    staged, linked = _staged and _staged.get(problem.digest), {}
    writers = {DATA: write_libsvm} | ({WEIGHTS: _write_weights} if has_weights else {})
    for name, write in writers.items():
        if staged and (source := Path(staged.name, name)).exists():
            (folder / name).hardlink_to(source)  # a symbolic link would lead to the shared folder
            linked[source] = _stamp(source)
        else:
            write(problem, folder / name)
    return linked


def _write_weights(problem: Problem, path: Path) -> None:
    with path.open("w") as file:
        file.writelines(f"{weight!r}\n" for weight in problem.weights.tolist())


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _is_file(word: str) -> bool:
    return len(word) < 256 and Path(word).is_file()  # a longer name is an error to ask about
