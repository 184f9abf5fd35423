"""A run: plan it, reuse the cells that still hold, and have the rest done."""

import os
import platform
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from marginbench.datasets import InputError, Problem, load
from marginbench.datasets.errors import unknown

from .. import store
from ..store.records import COLUMNS, Cell, ProblemRecord, rows
from ..verdicts import Verdict
from . import fingerprint, freshness
from .plan import Files, Group, listed, make_plan
from .pool import do_here
from .task import Entry, Inputs, Task

if TYPE_CHECKING:
    from pandas import DataFrame

NUMBERS: tuple[str, ...] = (
    "error",
    "seconds",
    "fastest",
    "slowest",
    "tol",
    "margin",
    "proved_margin",
    "C",
)
NUMBERS += ("test_accuracy", "proved_test_accuracy")


def run(
    targets: Any = "quick",
    solvers: Any = None,
    *,
    C: Any = None,
    accuracies: float | Iterable[float] | None = None,
    repeats: int | None = None,
    seed: int = 0,
    timeout: float | None = None,
    budget: float | None = None,
    warm_up: float | None = None,
    memory: float | None = None,
    threads: int = 1,
    jobs: int = 1,
    scheduler: str | None = None,
    show_data: bool = False,
    filter: str | Iterable[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    **reading: Any,
) -> "DataFrame":
    """Time solvers on problems. Returns a row for each problem, solver and accuracy.

    A target is a suite, a data file, a generator's name, or a Problem. A solver is a spec,
    a function or an estimator. Each may be a list. With `out`, the run is stored in that folder and
    resumed from it. Other keywords are those of `load`. See docs/running.md.
    """
    import pandas as pd

    for key in sorted(reading.keys() - signature(load).parameters.keys()):
        raise unknown("keyword", key, [*signature(run).parameters, *signature(load).parameters])
    given: dict[str, Any] = {"accuracies": listed(accuracies) or None, "repeats": repeats}
    given |= {"timeout": timeout, "budget": budget, "warm_up": warm_up, "memory": memory}
    given |= {"seed": seed, "threads": threads, "jobs": jobs, "show_data": show_data}
    groups = make_plan(targets, solvers, C, filter, reading, given)
    with closing(Session(groups, "marginbench.harness.run(...)", scheduler)) as session:
        if out is None:
            finished = session.start.run(session.records())
        else:
            with store.Writer(Path(out)) as writer:
                for _ in session.records(writer):
                    pass
                finished = store.read_run(out)
    return pd.DataFrame(rows(finished), columns=COLUMNS).astype(dict.fromkeys(NUMBERS, float))


class Session:
    """One start or resumption. To make one reads every file and reaches the cluster."""

    def __init__(
        self,
        groups: list[Group],
        command: str,
        scheduler: str | None = None,
        files: Files | None = None,
    ) -> None:
        self._files, self._cluster, self._stack = files or Files(), None, ExitStack()
        self.reused = 0
        with ExitStack() as stack:
            libraries, host = fingerprint.libraries(groups), platform.node()
            if scheduler is None:
                sites = [fingerprint.site(libraries)]
            else:
                if groups[0].settings.jobs > 1:
                    raise InputError("jobs is for this machine; on a cluster the workers decide")
                from .cluster import Cluster

                entrants = {e.name: e for group in groups for e in group.entrants}.values()
                self._cluster = stack.enter_context(closing(Cluster(scheduler, entrants)))
                sites, host = self._cluster.sites(libraries), "cluster"
                for group in groups:
                    group.settings = replace(group.settings, jobs=self._cluster.jobs)
            plan = [fingerprint.part(group, sites, host, self._files) for group in groups]
            self._stack = stack.pop_all()
        self._groups, self._is_mixed = groups, len(sites) > 1
        self.start = store.Start(
            store.FORMAT,
            command,
            datetime.now().astimezone().isoformat(timespec="seconds"),
            _overall(plan) | ({"scheduler": scheduler} if scheduler else {}),
            sites[0].machine,
            dict(sorted(sites[0].versions.items())),
            plan,
        )

    def records(self, writer: store.Writer | None = None) -> Iterator[ProblemRecord | Cell]:
        """Every cell of the run, once: those reused, then each new record after it is stored."""
        done: set[tuple[str, str, float]] = set()
        proved: set[str] = set()
        if writer:
            planned = self.start.current(store.records(writer.folder))
            inputs = {old.inputs for old in planned if isinstance(old, Cell)} - {""}
            self.start.stale = self._stale(inputs)
            for old in self.start.current(store.records(writer.folder)):
                if isinstance(old, ProblemRecord):
                    proved.update([old.name] if old.outcome else [])
                elif (
                    old.verdict is not Verdict.UNCHECKED
                    and old.problem in proved
                    and (which := (old.problem, old.solver, old.accuracy)) not in done
                ):
                    done.add(which)
                    self.reused += 1
                    yield old
            writer.add(self.start)
        tasks, jobs = self._tasks(done), self._groups[0].settings.jobs
        work = self._cluster.do(tasks) if self._cluster else do_here(tasks, jobs)
        self._stack.callback(work.close)
        for record in work:
            if isinstance(record, Inputs):
                if writer:
                    freshness.remember(*record)
                continue
            if writer and (isinstance(record, Cell) or record.name not in proved):
                writer.add(record)
            yield record

    def close(self) -> None:
        self._stack.close()

    def _stale(self, hashes: set[str]) -> frozenset[str]:
        """Those whose files are no longer as they were, anywhere that cells are done."""
        lists = {hash: paths for hash in hashes if (paths := freshness.recall(hash)) is not None}
        every = sorted({path for paths in lists.values() for path in paths})
        found = self._cluster.stamps(every) if self._cluster else [freshness.stamps(every)]
        now = {
            freshness.digest(map(at.__getitem__, paths)) for paths in lists.values() for at in found
        }
        return frozenset(hashes - now)

    def _tasks(self, done: set[tuple[str, str, float]]) -> Iterator[Task]:
        for group, part in zip(self._groups, self.start.plan, strict=True):
            every = group.settings.accuracies
            for name, instance in group.problems.items():
                entries = [
                    Entry(entrant, owed, part.key(name, entrant.name))
                    for entrant in group.entrants
                    if (owed := tuple(a for a in every if (name, entrant.name, a) not in done))
                ]
                if not entries:
                    continue
                if self._is_mixed:  # a problem's times must all come from one kind of machine
                    entries = [Entry(e, every, part.key(name, e.name)) for e in group.entrants]
                if not isinstance(source := instance.source, Problem) and source.file:
                    instance = instance._replace(source=self._files.problem(source))
                yield Task(name, part.problems[name], instance, group.settings, entries)


def _overall(plan: list[store.Part]) -> dict[str, Any]:
    """One set of settings for a report. Where suites differ, it has the most generous."""
    overall = {
        key: max((part.settings[key] for part in plan), key=lambda value: value or 0)
        for key in plan[0].settings
    }
    accuracies = {a for part in plan for a in part.settings["accuracies"]}
    return overall | {"accuracies": sorted(accuracies, reverse=True)}
