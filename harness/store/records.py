"""What a run records: all that a report or a comparison may know."""

from collections.abc import Iterator
from statistics import median
from typing import Any

from msgspec import Struct

from ..verdicts import Outcome, Verdict


class Picture(Struct, omit_defaults=True):
    """A few hundred rows to draw: the rows themselves when d = 2, else their projections on w."""

    points: list[list[float]]
    labels: list[int]
    weights: list[float]  # α, or for non-separable data the weights of the hulls' common point
    projected: bool = False


class ProblemRecord(Struct, omit_defaults=True):
    name: str
    digest: str  # of the data and C
    n: int
    d: int
    C: float | None
    sparse: bool
    outcome: Outcome | None  # None: it could not be certified
    margin: float | None = None
    objective: float | None = None
    w: list[float] | None = None  # only when d = 2
    b: float | None = None
    picture: Picture | None = None  # like w and b, kept for users' data only under --show-data
    generated: bool = False  # its name makes it again
    key: str = ""  # of its data, its settings and the machine
    loss: str = "hinge"
    intercept: str | float = "free"  # or "none", or B for the penalty ½(b/B)²
    weighted: bool = False  # it has sample or class weights, which its name tells apart
    test_accuracy: float | None = None  # the share of held-out rows that the optimum gets right


class Rung(Struct, omit_defaults=True):
    """One call on the ladder of tolerances."""

    tol: float
    seconds: float
    error: float | None  # None: there was no hyperplane to measure
    converged: bool = True
    gap: float | None = None  # how far its objective is above the proved one, as a share of that
    violation: float | None = None  # of the worst constraint, under a hard margin
    iteration: int | None = None  # for a solver that yields its iterates, whose tol is 0


class Cell(Struct, omit_defaults=True):
    """One (problem, solver, accuracy)."""

    problem: str
    digest: str
    solver: str
    accuracy: float
    verdict: Verdict
    reason: str = ""  # why it is not verified, in a sentence
    samples: list[float] = []  # seconds of each checked repeat; empty unless verified
    tol: float | None = None  # the rung that was timed, or else the most accurate one
    error: float | None = None
    converged: bool | None = None  # whether the solver claimed success on that rung
    margin: float | None = None  # 2/‖w‖ of that answer
    line: list[float] | None = None  # w1, w2, b of that answer, when d = 2
    peak_bytes: int | None = None
    output: str = ""  # the end of what a failing solver printed
    ladder: list[Rung] = []
    waits: list[float] = []  # the part of each sample spent waiting for a core; empty if none was
    first_calls: bool = False  # whether the samples are first calls, and not repeats
    host: str = ""
    machine: str = ""  # a hash of the kind of machine
    # CPU seconds of a fixed workload, after each sample; format 1 has one value for them all
    calibration: list[float] | float | None = None
    key: str = ""  # of all that it depends on; a run reuses a cell with the same key
    inputs: str = ""  # a hash of the files that the solver read, which must be the same too
    test_accuracy: float | None = None  # the share of held-out rows that this answer gets right
    mismatch: bool = False  # it solves another formulation, so its miss is no false claim

    @property
    def seconds(self) -> float | None:
        return median(self.samples) if self.samples else None

    @property
    def revision(self) -> str:
        """In a run of revisions, whose solvers are named SOLVER@LABEL: the label."""
        return self.solver.rpartition("@")[2]

    @property
    def unrevised(self) -> str:
        """And the solver's name without it."""
        return self.solver.rpartition("@")[0]


class Revision(Struct, omit_defaults=True):
    """A commit or the working tree, in a run of `regress`."""

    position: int  # in the range, from 0 for the oldest
    label: str
    subject: str = ""
    reason: str = ""  # why it cannot be run


class Run(Struct):
    """A run folder, read."""

    command: str
    started: str  # ISO 8601
    settings: dict[str, Any]  # accuracies, repeats, seed, timeout, threads, jobs, ...
    machine: dict[str, Any]  # cpu, cores, memory, system, python
    versions: dict[str, str]
    problems: list[ProblemRecord]
    cells: list[Cell]
    planned: int  # cells that a finished run has
    revisions: list[Revision] = []


FORMULATION = ("loss", "intercept", "weighted")
COLUMNS = (
    *("problem", "solver", "accuracy", "verdict", "error", "seconds", "fastest", "slowest"),
    *("repeats", "tol", "converged", "peak_bytes", "margin", "proved_margin", "outcome"),
    *("n", "d", "C", "reason", "host", "digest", *FORMULATION),
    *("test_accuracy", "proved_test_accuracy"),
)


def rows(run: Run) -> Iterator[dict[str, Any]]:
    """A row for each cell, with the keys COLUMNS: the table of `run` and of the CSV report."""
    problems = {(p.name, p.digest): p for p in run.problems}
    for cell in run.cells:
        problem = problems[cell.problem, cell.digest]
        derived = {
            "verdict": str(cell.verdict),
            "fastest": min(cell.samples, default=None),
            "slowest": max(cell.samples, default=None),
            "repeats": len(cell.samples),
            "proved_test_accuracy": problem.test_accuracy,
            "proved_margin": problem.margin,
            "outcome": problem.outcome and str(problem.outcome),
            **{key: getattr(problem, key) for key in ("n", "d", "C", *FORMULATION)},
        }
        yield {key: derived[key] if key in derived else getattr(cell, key) for key in COLUMNS}
