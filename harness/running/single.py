"""One solver on one problem, judged by the code of a run: for `solve`, `shrink` and pytest."""

from collections.abc import Callable
from typing import NamedTuple

from marginbench.datasets import InputError, Problem
from marginbench.datasets.recipe import Recipe
from marginbench.datasets.targets import Source, is_fixed, under
from marginbench.solvers.solver import NotInstalled

from ..checking.checker import Result
from ..isolation.process import Failure
from ..isolation.worker import WARM_UP, Worker
from ..store.records import Cell
from ..verdicts import Verdict
from .passes import trial_for
from .task import BUDGET, Settings
from .trial import Subject


class Judged(NamedTuple):
    cell: Cell
    result: Result | None  # of the answer that the cell speaks of

    @property
    def is_fault(self) -> bool:
        return self.cell.verdict not in (Verdict.VERIFIED, Verdict.SKIPPED)

    def __str__(self) -> str:
        return f"{self.cell.verdict}: {self.cell.reason}".removesuffix(": ")


def worker_for(solver: object, timeout: float) -> Worker:
    return Worker(solver, warm_up=max(WARM_UP, timeout))


def own_problem(
    worker: Worker, source: Source, build: Callable[[Recipe], Problem] = Recipe.build
) -> tuple[Problem, bool]:
    """The problem that a run would judge this solver on, and whether the user fixed its form."""
    known = worker.description
    if known.missing:
        raise NotInstalled(f"{known.name} is {known.missing}")
    fitted = under(source, known.scope.own)
    problem = fitted if isinstance(fitted, Problem) else build(fitted)
    try:
        return worker.transformed(problem) if known.steps else problem, is_fixed(source)
    except Failure as failure:
        raise InputError(f"the earlier steps of {known.name} failed: {failure}") from None


def evaluate(
    worker: Worker, subject: Subject, accuracy: float, timeout: float, repeats: int = 1
) -> Judged:
    settings = Settings((accuracy,), repeats, timeout=timeout, budget=BUDGET * timeout)
    trial = trial_for(subject, worker, [accuracy], settings)
    trial.climb()
    while trial.turn():
        pass
    worker.unload()
    attempt = trial.finding(accuracy).attempt
    return Judged(trial.cell(accuracy), attempt.result if attempt else None)
