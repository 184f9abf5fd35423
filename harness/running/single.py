"""One cell, judged as a run judges it, for tests and for the shrinker."""

from marginbench.datasets import Problem

from ..checking.optimum import Optimum
from ..isolation.worker import Worker
from ..store.records import Cell, ProblemRecord
from ..verdicts import Verdict
from .ladder import Subject, Trial
from .task import Entrant, Entry, Settings

CALLS = 3  # the ladder's budget, in timeouts


def judge(
    worker: Worker, problem: Problem, optimum: Optimum, accuracy: float, timeout: float
) -> Cell:
    record = ProblemRecord(
        problem.name, problem.digest, problem.n, problem.d, problem.C, problem.is_sparse, None
    )
    entry = Entry(Entrant("", ""), (accuracy,), "")
    settings = Settings((accuracy,), repeats=1, timeout=timeout, budget=CALLS * timeout)
    trial = Trial(Subject(problem, optimum, record), entry, worker, settings)
    cells = [*trial.enter(), *trial.climb()]
    while trial.is_open:
        cells += trial.repeat()
    return cells[0]


def is_fault(cell: Cell) -> bool:
    return cell.verdict not in (Verdict.VERIFIED, Verdict.SKIPPED)


def sentence(cell: Cell) -> str:
    return f"{cell.verdict}: {cell.reason}" if cell.reason else cell.verdict
