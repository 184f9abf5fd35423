"""The unit of work: one problem with all its solvers, done in one place so that ratios are fair."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from marginbench.datasets import Problem
from marginbench.datasets.recipe import Recipe
from marginbench.datasets.suite import Accuracy, Positive

from ..isolation.worker import WARM_UP
from ..store.records import Cell, ProblemRecord
from ..verdicts import ACCURACIES, Verdict

Count = Annotated[int, Meta(ge=1)]


class Settings(Struct, frozen=True):
    accuracies: Annotated[tuple[Accuracy, ...], Meta(min_length=1)] = ACCURACIES
    repeats: Count = 5
    seed: Annotated[int, Meta(ge=0)] = 0
    timeout: Positive = 10.0  # seconds for one call
    budget: float = 30.0  # seconds for one solver's ladder
    warm_up: Positive = WARM_UP
    memory: Positive | None = None  # GB for one solver; None shares half the machine's among jobs
    threads: Count = 1
    jobs: Count = 1
    traps: bool = False


class Entrant(Struct, frozen=True):
    """A solver as another process needs to know it."""

    name: str
    spec: str | bytes  # for `solvers.get`, or a pickle
    files: frozenset[Path] = frozenset()  # its code
    imports: frozenset[str] = frozenset()  # the libraries that its code imports
    missing: str = ""  # how to install it, if it is not installed


class Entry(Struct, frozen=True):
    """The cells that one solver still owes on one problem."""

    entrant: Entrant
    accuracies: tuple[float, ...]
    key: str

    def cell(self, problem: ProblemRecord, accuracy: float, verdict: Verdict, **more: Any) -> Cell:
        name = self.entrant.name
        return Cell(problem.name, problem.digest, name, accuracy, verdict, key=self.key, **more)

    def cells(self, problem: ProblemRecord, verdict: Verdict, **more: Any) -> list[Cell]:
        return [self.cell(problem, accuracy, verdict, **more) for accuracy in self.accuracies]


class Task(Struct, frozen=True):
    name: str
    key: str
    source: Recipe | Problem  # a generated problem travels as its recipe
    settings: Settings
    entries: list[Entry]

    def record(self, problem: Problem | None = None) -> ProblemRecord:
        """What is known of the problem before it is certified, or even before it is built."""
        if not (p := problem):
            return ProblemRecord(self.name, "", 0, 0, None, False, None, key=self.key)
        record = ProblemRecord(self.name, p.digest, p.n, p.d, p.C, p.is_sparse, None, key=self.key)
        record.loss, record.intercept, record.weighted = p.loss, p.intercept, p.is_weighted
        record.generated = p.is_generated
        return record
