"""A repository's revisions as the solvers of one run. Each is prepared when it is first needed."""

import os
import subprocess
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from marginbench.datasets import InputError
from marginbench.solvers.spec import Spec

from ..isolation import forkserver
from ..isolation.calls import is_builtin
from ..isolation.checkout import Checkout
from ..isolation.places import OURS
from ..isolation.process import Child, Failure, ForkServer
from ..running import privacy
from ..running.plan import Files, Group
from ..running.roster import Roster
from ..running.runner import Session
from ..running.task import Entrant, Settings
from ..store import Start
from ..store.records import Cell, ProblemRecord
from ..verdicts import Verdict
from .git import Commit, Repository

BUILDING = 3600  # seconds for one revision
NO_FILES = Commit("", "no-files")  # the control: a solver of the repository's cannot run there
ANSWERED = (Verdict.VERIFIED, Verdict.INACCURATE, Verdict.WRONG)
OWN_COPY = "install the project with `pip install -e`, or see docs/regress.md"


class Unrunnable(InputError):
    """A revision that cannot be exported, built or imported."""


@dataclass
class Round:
    """One run, in which some revisions took turns."""

    start: Start
    records: list[ProblemRecord | Cell]
    cells: dict[int, list[Cell]]  # by revision, from the oldest


class Revisions:
    """A revision is its place in `commits`. `plan` is `make_plan`, short only of its `enter`."""

    def __init__(
        self,
        repository: Repository,
        commits: list[Commit],
        build: str | None,
        plan: Callable[..., list[Group]],
        files: Files,
        say: Callable[[str], None],
    ) -> None:
        self.commits, self._repository, self._build = commits, repository, build
        self._plan, self._files, self._say = plan, files, say
        self.broken: dict[int, str] = {}  # why each cannot be run
        self._tried: set[int] = set()
        self._rosters: dict[Commit, Roster] = {}
        self._checkouts: dict[Commit, Checkout] = {}
        # A fork server ends its descendants and removes its folder even if we are killed.
        self._keeper = ForkServer()
        self._scratch = Path(self._keeper.ask(forkserver.temporary)).resolve()

    def close(self) -> None:
        self._keeper.close()

    def can_run(self, k: int) -> bool:
        if k not in self._tried:
            self._tried.add(k)
            try:
                self._plan(enter=partial(self._entrants, [self.commits[k]]))
            except Unrunnable as error:
                self._break(k, str(error))
        if k not in self.broken and (stray := self._checkouts[self.commits[k]].stray()):
            if self._checkouts[self.commits[k]].replaces(stray):
                name = stray.relative_to(self._repository.root)
                cause = f"the working tree's {name}, not its own; look for an absolute path"
            else:
                cause = f"an installed copy of {stray.name}, not its own; {OWN_COPY}"
            self._break(k, f"it uses {cause}")
        return k not in self.broken

    def run(self, revisions: Iterable[int], problems: Collection[str] = ()) -> Round | None:
        """Those that can be run, on these problems or on all. None unless two can."""
        chosen = list(filter(self.can_run, sorted(revisions)))
        if len(chosen) < 2:
            return None
        commits = [self.commits[k] for k in chosen]
        self._say(f"timing {', '.join(commit.label for commit in commits)}")
        start, records = self._do(self._plan(enter=partial(self._entrants, commits)), problems)
        if (sound := list(filter(self.can_run, chosen))) != chosen:
            return self.run(sound, problems)
        cells = start.run(iter(records)).cells
        own = {k: [c for c in cells if c.revision == self.commits[k].label] for k in chosen}
        return Round(start, records, own)

    def check_not_idle(self, found: Round) -> None:
        """Refuse a solver that answers with no file of the repository: no commit can change it."""
        cells = [c for own in found.cells.values() for c in own if c.samples]
        easiest = {c.unrevised: c.problem for c in sorted(cells, key=lambda c: -c.samples[0])}
        entered: list[Entrant] = []

        def importable(solvers: Sequence[Any], settings: Settings) -> list[Entrant]:
            count = len(entered)
            for spec in _specs(solvers):
                with suppress(Unrunnable):
                    entered.extend(self._entrants([NO_FILES], [spec], settings))
            return entered[count:]

        try:
            groups = self._plan(enter=importable)
        except InputError:
            if entered:
                raise
            return
        for group in groups:
            group.settings = replace(group.settings, repeats=1)
        _, records = self._do(groups, easiest.values())
        answers = [r for r in records if isinstance(r, Cell) and r.verdict in ANSWERED]
        # If it is seen to fall back on another copy, so is any revision that does.
        if answers and not self._checkouts[NO_FILES].stray():
            raise _idle(answers[0].unrevised)

    def _do(
        self, groups: list[Group], problems: Collection[str]
    ) -> tuple[Start, list[ProblemRecord | Cell]]:
        for group in groups if problems else ():
            group.problems = {name: p for name, p in group.problems.items() if name in problems}
        with closing(Session(groups, "", files=self._files)) as session:
            return session.start, list(session.records())

    def _break(self, k: int, reason: str) -> None:
        reason = reason.replace(f"{self._checkout(self.commits[k]).root}{os.sep}", "")
        self.broken[k] = privacy.without_paths(reason)
        self._say(f"{self.commits[k].label} cannot be run: {self.broken[k]}")

    def _entrants(
        self, commits: list[Commit], solvers: Sequence[Any], settings: Settings
    ) -> list[Entrant]:
        specs = _specs(solvers)
        return [entrant for commit in commits for entrant in self._own(commit, specs, settings)]

    def _own(self, commit: Commit, specs: list[Spec], settings: Settings) -> list[Entrant]:
        if commit not in self._checkouts:
            self._checkouts[commit] = self._prepare(commit)
            self._rosters[commit] = Roster(self._checkouts[commit])
        checkout = self._checkouts[commit]
        for spec in filter(is_builtin, specs):
            if not checkout.replaces(OURS / "solvers" / "builtin"):
                raise _idle(f"the built-in {spec.source}")
        try:
            with closing(self._rosters[commit]) as roster:
                found = roster.entrants([checkout.spec(spec) for spec in specs], settings)
        except InputError as error:
            hint = "its solvers/ is broken, or not in the present layout: "
            raise Unrunnable(hint * all(map(is_builtin, specs)) + str(error)) from None
        for entrant in found:
            if "marginbench" in entrant.description.missing:
                raise Unrunnable(f"it has no built-in solver {entrant.name} in the present layout")
            checkout.note_scripts(entrant.description.files)
        return [replace(entrant, name=f"{entrant.name}@{commit.label}") for entrant in found]

    def _checkout(self, commit: Commit) -> Checkout:
        return Checkout(self._repository.root, Path.cwd(), self._scratch / commit.label)

    def _prepare(self, commit: Commit) -> Checkout:
        if self._scratch.is_relative_to(self._repository.root):
            raise InputError("the temporary folder is inside the repository; set TMPDIR to another")
        checkout = self._checkout(commit)
        if commit == NO_FILES:
            return checkout.built()
        self._say(f"preparing {commit.label} {commit.subject}")
        with closing(Child(self._keeper)) as child:
            try:
                request = _prepare, self._repository, commit, checkout, self._build
                cause = child.ask(*request, timeout=BUILDING)
            except Failure as failure:
                cause = f"it could not be prepared: {failure}"
            if cause:
                lines = child.output.strip().splitlines()
                for line in lines:
                    self._say(f"  {line}")
                said = [line for line in lines if "error" in line.lower()][:1] or lines[-1:]
                raise Unrunnable(": ".join([cause, *said]))
        return checkout.built()


def _prepare(repository: Repository, commit: Commit, checkout: Checkout, build: str | None) -> str:
    """Export and build it. Returns why that failed, if it did."""
    try:
        repository.export(commit, checkout.root)
    except InputError as error:
        return f"it cannot be exported: {error}"
    checkout.create()
    where: dict[str, Any] = {"cwd": checkout.folder, "env": checkout.environment()}
    status = subprocess.call(checkout.moved(build), shell=True, **where) if build else 0
    return f"the build exited with status {status}" if status else ""


def _specs(solvers: Sequence[str | Spec]) -> list[Spec]:
    return [one for s in solvers for one in (Spec.sweep(s) if isinstance(s, str) else [s])]


def _idle(solver: str) -> InputError:
    return InputError(
        f"{solver} needs no file of this repository, so every revision would run the same code."
        f" Give --solver a file, module or program of the repository; if it is one, {OWN_COPY}"
    )
