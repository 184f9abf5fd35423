"""One cell, judged as a run judges it, for tests and for the shrinker."""

from marginbench.datasets import Problem

from .optimum import Optimum
from .records import Cell, ProblemRecord
from .verdicts import Outcome, Verdict
from .work.ladder import Subject, Trial
from .work.task import Entrant, Entry, Settings
from .worker import Failure, Worker

CALLS = 3  # the ladder's budget, in timeouts


def judge(
    worker: Worker, problem: Problem, optimum: Optimum, accuracy: float, timeout: float
) -> Cell:
    record = ProblemRecord(
        problem.name, problem.digest, problem.n, problem.d, problem.C, problem.is_sparse, None
    )
    entry = Entry(Entrant("", ""), (accuracy,), "")
    try:
        reason, uses_tol, detects = worker.load(problem)
    except Failure as e:
        return entry.cell(record, accuracy, e.verdict, reason=e.reason, output=e.output)
    if problem.is_one_class:
        reason = "there is one class"
    elif optimum.outcome is Outcome.NON_SEPARABLE and not detects:
        reason = reason or "cannot detect non-separable data"
    elif optimum.beyond_float64(accuracy):
        reason = reason or f"an accuracy below {10 * optimum.floor:.2g} is beyond float64 here"
    if reason:
        return entry.cell(record, accuracy, Verdict.SKIPPED, reason=reason)
    settings = Settings((accuracy,), repeats=1, timeout=timeout, budget=CALLS * timeout)
    trial = Trial(Subject(problem, optimum, record), entry, worker, settings, uses_tol)
    cells = list(trial.climb())
    while trial.is_open:
        cells += trial.repeat()
    return cells[0]


def is_fault(cell: Cell) -> bool:
    return cell.verdict not in (Verdict.VERIFIED, Verdict.SKIPPED)


def sentence(cell: Cell) -> str:
    return f"{cell.verdict}: {cell.reason}" if cell.reason else cell.verdict
