"""The unit of work: one problem with all its solvers, done in one place so that ratios are fair."""

from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from marginbench.datasets import Problem
from marginbench.datasets.suite import Accuracy, Positive
from marginbench.datasets.targets import Source

from ..isolation.calls import Description, Given
from ..isolation.checkout import Checkout
from ..isolation.worker import WARM_UP
from ..store.records import Cell, ProblemRecord
from ..verdicts import ACCURACIES, TIMEOUT, Verdict

BUDGET = 3  # timeouts
CERTIFYING, CERTIFYING_TIMEOUTS = 600, 30  # seconds to build and prove a problem; the longer counts

Count = Annotated[int, Meta(ge=1)]


class Settings(Struct, frozen=True):
    accuracies: Annotated[tuple[Accuracy, ...], Meta(min_length=1)] = ACCURACIES
    repeats: Count = 5
    seed: Annotated[int, Meta(ge=0)] = 0
    timeout: Positive = TIMEOUT  # seconds for one call
    budget: float = BUDGET * TIMEOUT  # seconds of a ladder, after which it jumps to its last rung
    warm_up: Positive = WARM_UP
    memory: Positive | None = None  # GB for one solver; None shares half the machine's among jobs
    threads: Count = 1
    jobs: Count = 1
    traps: bool = False
    show_data: bool = False
    first_calls: bool = False  # no repeat stands in for one, so that all solvers are timed alike


class Entrant(Struct, frozen=True):
    """A solver as another process needs to know it."""

    name: str
    given: Given
    description: Description
    modules: frozenset[str] = frozenset()  # those that a pickle names
    libraries: frozenset[str] = frozenset()  # the top-level modules that were loaded with it
    checkout: Checkout | None = None  # the revision that it comes from, if it is one of several


class Entry(Struct, frozen=True):
    """The cells that one solver still owes on one problem."""

    entrant: Entrant
    accuracies: tuple[float, ...]
    key: str

    def cells(self, problem: ProblemRecord, verdict: Verdict, **more: Any) -> list[Cell]:
        return [
            Cell(problem.name, problem.digest, self.entrant.name, a, verdict, key=self.key, **more)
            for a in self.accuracies
        ]


class Instance(NamedTuple):
    """A problem, before it is built."""

    source: Source  # a generated one travels as its recipe
    is_fixed: bool = True  # the user chose its formulation
    pipeline: Entrant | None = None  # the solver whose earlier steps make its X


class Task(Struct, frozen=True):
    name: str
    key: str
    instance: Instance
    settings: Settings
    entries: list[Entry]

    @property
    def proof_seconds(self) -> float:
        return max(CERTIFYING, CERTIFYING_TIMEOUTS * self.settings.timeout)

    def record(self, problem: Problem | None = None) -> ProblemRecord:
        """What is known of the problem before it is certified, or even before it is built."""
        if not (p := problem):
            return ProblemRecord(self.name, "", 0, 0, None, False, None, key=self.key)
        record = ProblemRecord(self.name, p.digest, p.n, p.d, p.C, p.is_sparse, None, key=self.key)
        record.loss, record.intercept, record.weighted = p.loss, p.intercept, p.is_weighted
        record.generated = p.is_generated
        return record


class Inputs(NamedTuple):
    """The files behind a cell's `inputs`, for the command to remember."""

    hash: str
    paths: list[str]
