"""Doing a task: build the problem, certify it, and take its solvers through their trials in turn.

This runs in a process of the pool, and tells its owner each record as it is made.
"""

import platform
import resource
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache, partial

from msgspec.structs import replace

from marginbench.datasets import InputError, Problem
from marginbench.datasets.files.source import memory

from ..checking.certify import Certifier
from ..checking.optimum import Optimum
from ..checking.projection import picture
from ..isolation.forkserver import tell
from ..isolation.imports import Imports, family
from ..isolation.process import Failure
from ..isolation.shared import Shared
from ..isolation.worker import Worker
from ..store.records import Cell, ProblemRecord
from ..verdicts import Unchecked, Verdict
from . import machine, privacy
from .freshness import Ledger
from .passes import trial_for
from .task import Entrant, Entry, Inputs, Task
from .trial import Subject, Trial

OPEN_FILES = 10240  # each worker of a long sweep takes a few
NEEDS_STEPS = "its earlier steps make another X, so it runs on the problem with steps in its name"


class Executor:
    """The workers, which last from one task to the next."""

    def __init__(self) -> None:
        self.workers: dict[str, Worker] = {}
        self.imports: dict[object, Imports] = {}
        self.ledger, self.certify, self.calibration = Ledger(), Certifier(), machine.Calibration()
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, OPEN_FILES), most))

    def do(self, task: Task) -> None:
        self.task = task
        with ThreadPoolExecutor() as threads:  # the imports go on beside the proof
            imported = threads.map(_describe, self._hire())
            if task.instance.pipeline:
                list(imported)
            self.problem = problem = self._build()
            tell("built", record := task.record(problem))
            optimum = self.certify(
                problem, True, task.proof_seconds / 2, key=problem.replace(C=None).digest
            )
            list(imported)
        self.record = self._proved(record, optimum)
        tell("problem", self.record)
        with closing(Shared(problem)) as shared:
            hide = str if self._is_public else partial(privacy.without_entries, problem=problem)
            subject = Subject(
                problem, optimum, task.instance.is_fixed, shared, hide, self.calibration
            )
            trials = [
                (entry, trial) for entry in task.entries if (trial := self._enter(entry, subject))
            ]
            for _, trial in trials:
                trial.climb()
            while trials:
                trials = [(entry, trial) for entry, trial in trials if self._turn(entry, trial)]
                trials = trials[1:] + trials[:1]  # so that none is always first

    def _hire(self) -> list[list[Worker]]:
        """Set the workers' limits. Returns the new ones, by the fork server that they share."""
        settings, new = self.task.settings, defaultdict(list)
        entrants = [entry.entrant for entry in self.task.entries]
        for entrant in filter(None, [*entrants, self.task.instance.pipeline]):
            if entrant.description.missing:
                continue
            if entrant.name not in self.workers:
                if (key := (family(entrant.given), entrant.checkout)) not in self.imports:
                    self.imports[key] = Imports(settings.threads, entrant.checkout)
                self.workers[entrant.name] = Worker(entrant.given, imports=self.imports[key])
                new[key].append(self.workers[entrant.name])
            worker = self.workers[entrant.name]
            worker.memory = settings.memory * 1e9 if settings.memory else _memory() / settings.jobs
            worker.warm_up = max(settings.warm_up, settings.timeout)
        return list(new.values())

    def _build(self) -> Problem:
        source, _, pipeline = self.task.instance
        problem = source if isinstance(source, Problem) else source.build()
        if not pipeline:
            return problem
        try:
            return self.workers[pipeline.name].transformed(problem)
        except Failure as failure:
            said = privacy.without_entries(failure.reason, problem)
            raise Unchecked(f"the earlier steps of {pipeline.name} failed: {said}") from None

    def _proved(self, record: ProblemRecord, optimum: Optimum) -> ProblemRecord:
        record = replace(record, outcome=optimum.outcome, test_accuracy=optimum.test_accuracy)
        if not optimum.is_loose:
            record.margin, record.objective = optimum.margin, optimum.objective
        if self._is_public:
            record.picture = picture(self.problem, optimum)
            if record.d == 2 and optimum.w is not None:
                record.w, record.b = optimum.w.tolist(), optimum.b
        return record

    def _enter(self, entry: Entry, subject: Subject) -> Trial | None:
        """The entry's trial, unless its cells can be decided without one."""
        known = entry.entrant.description
        reason = NEEDS_STEPS if known.steps and not self.task.instance.pipeline else known.missing
        if reason:
            for cell in entry.cells(self.record, Verdict.SKIPPED, reason=reason):
                self._tell(cell, entry)
            return None
        return trial_for(
            subject, self.workers[entry.entrant.name], entry.accuracies, self.task.settings
        )

    def _turn(self, entry: Entry, trial: Trial) -> bool:
        """Let a solver take a sample. False once it needs no more, and its cells are told."""
        if trial.turn():
            return True
        trial.worker.unload()
        for accuracy in entry.accuracies:
            self._tell(trial.cell(accuracy), entry)
        return False

    def _tell(self, cell: Cell, entry: Entry) -> None:
        cell.problem, cell.digest = self.record.name, self.record.digest
        cell.solver, cell.key = entry.entrant.name, entry.key
        cell.host, cell.machine = platform.node(), machine.kind()
        cell.inputs = self._inputs(entry.entrant)
        cell.reason, cell.output = map(privacy.without_paths, (cell.reason, cell.output))
        if not self._is_public:
            cell.line = None
        tell("cell", cell)

    def _inputs(self, entrant: Entrant) -> str:
        paths = self.workers[entrant.name].inputs if entrant.name in self.workers else set()
        if entrant.checkout:
            entrant.checkout.note(paths)
        return self.ledger.hash(paths, lambda *found: tell("inputs", Inputs(*found)))

    @property
    def _is_public(self) -> bool:
        return self.problem.is_generated or self.task.settings.show_data


_executor = cache(Executor)


def do(task: Task) -> None:
    try:
        _executor().do(task)
    except Unchecked as error:
        tell("unchecked", str(error))
    except (InputError, OSError) as error:  # the user's or the machine's fault, which ends the run
        tell("fatal", error)


def _describe(workers: list[Worker]) -> None:
    for worker in workers:
        worker.description  # noqa: B018 (it imports the solver)


@cache
def _memory() -> float:
    return memory() / 2
