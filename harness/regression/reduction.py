"""A solver's fault on the smallest problem that we can find, as a CSV file and as a test."""

import math
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from marginbench.datasets import InputError, Problem, names
from marginbench.datasets.arrays import dense
from marginbench.datasets.formulation import Formulation

from ..checking.certify import certify
from ..checking.optimum import Optimum
from ..isolation.worker import Worker
from ..running.single import Judged, evaluate
from ..running.trial import Subject
from ..store.records import Cell
from ..verdicts import TIMEOUT, Outcome, Unchecked, Verdict
from .shrinker import FEW, Shrinker

MAX_ENTRIES = 10**7  # in the CSV file, zeros included


class Example(NamedTuple):
    problem: Problem
    optimum: Optimum
    judged: Judged

    @property
    def cell(self) -> Cell:
        return self.judged.cell

    @property
    def kind(self) -> tuple[object, ...]:
        """What must stay, lest the search slip to another fault that is easier to keep."""
        verdict, words = (
            self.cell.verdict,
            re.findall(r"[^\W\d]+", self.cell.reason.split("(tol")[0]),
        )
        if verdict in (Verdict.WRONG, Verdict.INACCURATE):
            truth = self.optimum.outcome, self.optimum.margin is None
            return verdict, words[:3], truth
        # The exception's type and the start of its message, or the signal.
        return verdict, words if verdict is Verdict.CRASHED else words[:3]

    @property
    def error(self) -> float:
        return self.cell.error or 0 if self.cell.verdict is Verdict.INACCURATE else 0


class OutOfTime(Exception):
    pass


class Reduction:
    """`best` is always an example of the first one's fault, so the search can end at any time."""

    def __init__(
        self, worker: Worker, problem: Problem, is_fixed: bool, accuracy: float, timeout: float
    ) -> None:
        self.worker, self.is_fixed = worker, is_fixed
        self.accuracy, self.timeout = accuracy, timeout
        self.first = self.best = self.examine(problem)
        self.tries = 0

    def examine(self, problem: Problem) -> Example:
        subject = Subject(problem, optimum := certify(problem), self.is_fixed)
        return Example(
            problem, optimum, evaluate(self.worker, subject, self.accuracy, self.timeout)
        )

    def run(self, budget: float, on_progress: Callable[[Problem], None]) -> bool:
        """Shrink for at most `budget` seconds and one more try. True if nothing is left to try."""
        deadline = time.monotonic() + budget
        # An error that has dwindled to just past the accuracy may well have another cause.
        least = min(self.first.error, math.sqrt(min(self.first.error, 1) * self.accuracy))

        def has_fault(problem: Problem) -> bool:
            if time.monotonic() > deadline:
                raise OutOfTime
            self.tries += 1
            with suppress(Unchecked):
                example = self.examine(problem)
                # A false claim of success must not turn into honestly giving up.
                gives_up = self.best.cell.converged and example.cell.converged is False
                if example.kind == self.first.kind and example.error >= least and not gives_up:
                    self.best = example
                    on_progress(problem)
                    return True
            return False

        with suppress(OutOfTime, KeyboardInterrupt):
            Shrinker(self.first.problem, has_fault).run()
            return True
        return False


def write_csv(problem: Problem, path: Path) -> None:
    if problem.n * problem.d > MAX_ENTRIES:
        raise InputError(
            f"{problem.n:,} × {problem.d:,} is still too large for a CSV file; raise --budget"
        )
    weights = [problem.weights] * problem.is_weighted
    header = ",".join(
        [*(f"x{j + 1}" for j in range(problem.d)), *["weight"] * len(weights), "label"]
    )
    table = np.column_stack([dense(problem.X), *weights, problem.y])
    lines = (",".join(map(_number, row)) for row in table.tolist())
    path.write_text("\n".join([header, *lines, ""]))


def as_options(problem: Problem) -> str:
    """The options under which the CSV file is this problem."""
    given = {key: names.word(v) for key, v in _objective(problem).items() if v is not None}
    given |= {"sample-weight": "weight"} if problem.is_weighted else {}
    return " ".join(f"--{key} {value}" for key, value in given.items())


def truth(optimum: Optimum) -> str:
    if optimum.outcome is not Outcome.OPTIMAL:
        rows = ", ".join(str(row + 1) for row in optimum.support[:20])
        more = ", ..." if len(optimum.support) > 20 else ""
        return f"no hyperplane separates the classes; rows {rows}{more} conflict"
    assert optimum.w is not None
    assert optimum.b_interval
    low, high = map(_number, optimum.b_interval)
    w = ", ".join(map(_number, optimum.w[:20].tolist())) + (", ..." if len(optimum.w) > 20 else "")
    return f"w = [{w}], " + (f"b = {low}" if low == high else f"any b from {low} to {high}")


def as_test(problem: Problem, file: Path, spec: str, accuracy: float, timeout: float) -> str:
    """A test for the pytest plug-in. It holds the data, unless there is much."""
    if problem.n * problem.d <= FEW:
        rows = ", ".join(f"[{', '.join(map(_number, row))}]" for row in dense(problem.X).tolist())
        imports, setup = "Problem", [f"X = [{rows}]", f"y = {problem.y.astype(int).tolist()}"]
        weights = str(problem.weights.tolist())
    else:
        column = ', sample_weight="weight"' * problem.is_weighted
        imports = "Problem, load"
        setup = [f"data = load({str(file)!r}{column})", "X, y = data.X, data.y"]
        weights = "data.sample_weight"
    keywords = [f"{key}={value!r}" for key, value in _objective(problem).items()]
    keywords += [f"sample_weight={weights}"] * problem.is_weighted
    limit = f", timeout={timeout:g}" if timeout != TIMEOUT else ""
    X = "csr_array(X)" if problem.is_sparse else "X"
    return "\n".join([
        f"from marginbench.datasets import {imports}",
        *["from scipy.sparse import csr_array"] * problem.is_sparse,
        "\n",
        f"def test_shrunk_{problem.digest[:6]}(verify):",
        *(f"    {line}" for line in setup),
        f"    problem = Problem({X}, y, {', '.join(keywords)})",
        f"    verify({spec!r}, problem, accuracy={accuracy!r}{limit})",
    ])  # fmt: skip


def _objective(problem: Problem) -> dict[str, Any]:
    """C, and what else is not the default. Class weights are written as the rows' own."""
    return {"C": problem.C} | Formulation(problem.loss, problem.intercept).options


def _number(x: float) -> str:
    """The shortest text that reads back exactly."""
    return repr(float(x) + 0.0).removesuffix(".0")
