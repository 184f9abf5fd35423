"""Doing a task: build the problem, certify it, and take its solvers through their trials in turn.

This runs in a lane's process (see `lanes.py`), and tells its owner each record as it is made.
"""

import platform
import re
import resource
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import cache

from msgspec.structs import replace

from marginbench.datasets import InputError, Problem, names
from marginbench.datasets.files.source import memory

from ..checking.optimum import Optimum, certify
from ..checking.projection import picture
from ..isolation import calls
from ..isolation.forkserver import tell
from ..isolation.process import ForkServer
from ..isolation.shared import Shared
from ..isolation.worker import Worker, is_builtin
from ..store.records import Cell, ProblemRecord
from ..verdicts import Verdict
from . import machine
from .ladder import Subject, Trial
from .task import Entry, Task


class Bench:
    """The workers, which last from one task to the next."""

    def __init__(self) -> None:
        self.workers: dict[str | bytes, Worker] = {}
        self.calibration = machine.Calibration()
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with suppress(ValueError, OSError):  # each worker of a long sweep takes a few open files
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 10240), most))

    def do(self, task: Task) -> None:
        self._hire(task)
        problem = task.source if isinstance(task.source, Problem) else task.source.build()
        record = task.record(problem)
        tell("built", record)
        optimum = certify(problem)
        tell("problem", record := _proved(record, problem, optimum))
        subject = Subject(problem, optimum, record)
        with closing(Shared(problem)) as shared:
            trials = [
                t for entry in task.entries for t in self._enter(task, subject, entry, shared)
            ]
            for trial in trials:
                self._tell(trial.climb())
            self.calibration.restart()
            while trials := [trial for trial in trials if trial.is_open]:
                for trial in trials:
                    self.calibration.tick()
                    self._tell(trial.repeat())
                trials.append(trials.pop(0))  # so that none is always first
        for worker in self.workers.values():
            worker.unload()

    def _hire(self, task: Task) -> None:
        """Start the imports. Built-in solvers share them, as do the solvers of one file."""
        families: dict[str | bytes, list[str | bytes]] = defaultdict(list)
        for entry in task.entries:
            if (spec := entry.entrant.spec) not in self.workers and not entry.entrant.missing:
                family = spec if isinstance(spec, bytes) else _source(spec)
                families["" if is_builtin(spec) else family].append(spec)
        for specs in families.values():
            server = ForkServer(task.settings.threads)
            server.begin(calls.preload, *specs)
            for spec in specs:
                self.workers[spec] = Worker(spec, task.settings.threads, server=server)

    def _enter(self, task: Task, subject: Subject, entry: Entry, shared: Shared) -> Iterator[Trial]:
        """The entry's trial, unless its cells can be decided without one."""
        settings = task.settings
        if missing := entry.entrant.missing:
            self._tell(entry.cells(subject.record, Verdict.SKIPPED, reason=missing))
            return
        worker = self.workers[entry.entrant.spec]
        worker.memory = settings.memory * 1e9 if settings.memory else _memory() / 2 / settings.jobs
        worker.warm_up = max(settings.warm_up, settings.timeout)
        trial = Trial(subject, entry, worker, settings)
        self._tell(trial.enter(shared))
        yield trial

    def _tell(self, cells: Iterable[Cell]) -> None:
        for cell in cells:
            cell.host, cell.machine = platform.node(), machine.kind()
            if cell.samples:
                cell.calibration = float(f"{self.calibration.seconds:.4g}")
            tell("cell", cell)


_bench, _memory = cache(Bench), cache(memory)


def do(task: Task) -> None:
    try:
        _bench().do(task)
    except (InputError, OSError) as error:  # the user's or the machine's fault, which ends the run
        tell("fatal", error)


def _proved(record: ProblemRecord, problem: Problem, optimum: Optimum) -> ProblemRecord:
    record = replace(record, outcome=optimum.outcome, picture=picture(problem, optimum))
    record.margin, record.objective = optimum.margin, optimum.objective
    if problem.d == 2 and optimum.w is not None:
        record.w, record.b = optimum.w.tolist(), optimum.b
    return record


def _source(spec: str) -> str:
    """The FILE of `NAME=FILE:FUNCTION[OPTIONS]`."""
    return re.sub(r"^[\w.+-]+=|:[\w.]+$", "", names.parse(spec)[0])
