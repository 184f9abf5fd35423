"""The run folder: three files of JSON lines, which are only ever added to (docs/run-folder.md)."""

import codecs
import fcntl
import json
import os
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from marginbench.datasets import InputError

from .records import Cell, ProblemRecord, Revision, Run

FORMAT = 2
STARTS, PROBLEMS, CELLS, REPORT = "run.jsonl", "problems.jsonl", "cells.jsonl", "report.html"

T = TypeVar("T")


class Part(msgspec.Struct):
    """Every problem with every solver, at each accuracy of the settings. Names map to keys."""

    settings: dict[str, Any]
    solvers: dict[str, str]
    problems: dict[str, str]

    def key(self, problem: str, solver: str) -> str:
        return f"{self.problems[problem]}-{self.solvers[solver]}"


class Versioned(msgspec.Struct):
    format: int


class Start(Versioned):
    """One start or resumption. The last one says which of the stored cells make up the run."""

    command: str
    started: str
    settings: dict[str, Any]
    machine: dict[str, Any]
    versions: dict[str, str]
    plan: list[Part]
    stale: frozenset[str] = frozenset()  # the `inputs` of cells whose solver's files have changed
    revisions: list[Revision] = []

    @property
    def planned(self) -> int:
        return sum(
            len(p.problems) * len(p.solvers) * len(p.settings["accuracies"]) for p in self.plan
        )

    def __post_init__(self) -> None:
        if not all(isinstance(part.settings.get("accuracies"), list | tuple) for part in self.plan):
            raise ValueError("a part of the plan has no accuracies")

    def run(self, records: Iterator[ProblemRecord | Cell]) -> Run:
        """The run made of the latest of these records that belong, in the order of the plan."""
        problems: dict[str, ProblemRecord] = {}
        cells: dict[tuple[str, str, float], Cell] = {}
        for record in self.current(records):
            if isinstance(record, Cell):
                cells[record.problem, record.solver, record.accuracy] = record
            else:
                problems[record.name] = record
        kept = [problems[name] for part in self.plan for name in part.problems if name in problems]
        ordered = [
            cell
            for part in self.plan
            for name in part.problems
            for solver in part.solvers
            for accuracy in part.settings["accuracies"]
            if (cell := cells.get((name, solver, accuracy)))
            if name in problems
        ]
        for cell in ordered:  # a cluster's workers may round a generated problem differently
            cell.digest = problems[cell.problem].digest
        facts = self.command, self.started, self.settings, self.machine, self.versions
        return Run(*facts, kept, ordered, self.planned, self.revisions)

    def current(self, records: Iterator[ProblemRecord | Cell]) -> Iterator[ProblemRecord | Cell]:
        """Those that this start planned, and that nothing has made stale."""
        parts = {name: part for part in self.plan for name in part.problems}
        for record in records:
            if isinstance(record, ProblemRecord):
                if (part := parts.get(record.name)) and record.key == part.problems[record.name]:
                    yield record
            elif (
                (part := parts.get(record.problem))
                and record.solver in part.solvers
                and record.key == part.key(record.problem, record.solver)
                and record.inputs not in self.stale
                and record.accuracy in part.settings["accuracies"]
            ):
                yield record


def read_run(folder: str | os.PathLike[str]) -> Run:
    """A run, finished or not."""
    folder = Path(folder)
    if not (start := _last_start(folder)):
        cause = f"it has no run in {STARTS}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a run folder: {cause}")
    return start.run(records(folder))


def records(folder: Path) -> Iterator[ProblemRecord | Cell]:
    yield from _read(folder / PROBLEMS, ProblemRecord)
    yield from _read(folder / CELLS, Cell)


def new_folder(parent: Path) -> Path:
    """An empty folder, named for the time."""
    parent.mkdir(parents=True, exist_ok=True)
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    for k in count(1):
        try:
            (folder := parent / (stamp if k == 1 else f"{stamp}_{k}")).mkdir()
        except FileExistsError:
            continue
        break
    return folder


class Writer:
    """Holds a folder's lock, and adds each record with one write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, not a folder")
        for name in (PROBLEMS, CELLS, REPORT):
            if (folder / name).exists() and not (folder / STARTS).exists():
                raise InputError(
                    f"{folder} has a {name} that is not a run's; choose another folder"
                )
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            starts = stack.enter_context((folder / STARTS).open("ab", buffering=0))
            try:
                fcntl.flock(starts, fcntl.LOCK_EX | fcntl.LOCK_NB)  # it ends with the process
            except BlockingIOError:
                raise InputError(f"{folder} is in use by another run") from None
            _last_start(folder)
            self._files: dict[type, Any] = {Start: starts}
            for kind, name in (ProblemRecord, PROBLEMS), (Cell, CELLS):
                self._files[kind] = stack.enter_context((folder / name).open("ab", buffering=0))
            for file in self._files.values():
                _mend(Path(file.name))
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def add(self, record: Start | ProblemRecord | Cell) -> None:
        file, line = self._files[type(record)], _encode(record) + b"\n"
        try:
            while line:  # a full disk takes a part, and refuses the rest
                line = line[file.write(line) :]
        except OSError as error:
            raise OSError(error.errno, error.strerror, file.name) from None


def _encode(record: Any) -> bytes:
    try:
        return msgspec.json.encode(record, enc_hook=lambda scalar: scalar.item())  # NumPy's
    except UnicodeEncodeError:  # a file name that is not UTF-8
        return json.dumps(msgspec.to_builtins(record), ensure_ascii=False).encode(errors="replace")


def _last_start(folder: Path) -> Start | None:
    newest = max((start.format for start in _read(folder / STARTS, Versioned)), default=FORMAT)
    if newest > FORMAT:
        raise InputError(
            f"{folder} has format version {newest}, from a newer marginbench;"
            f" this one reads up to version {FORMAT}, so upgrade it"
        )
    return next(iter(deque(_read(folder / STARTS, Start), maxlen=1)), None)


def _read(path: Path, kind: type[T]) -> Iterator[T]:
    if not path.is_file():
        return
    decoder = msgspec.json.Decoder(kind)
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip() and not _is_torn(line):
                try:
                    yield decoder.decode(line.removeprefix(codecs.BOM_UTF8))
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise InputError(f"{path}, line {number}, is damaged: {error}") from None


def _is_torn(line: bytes) -> bool:
    """Whether it is a last line that was cut short."""
    if line.endswith(b"\n"):
        return False
    try:
        msgspec.json.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return True
    return False


def _mend(path: Path) -> None:
    """Make the file end with a whole line."""
    with path.open("r+b") as file:
        for last in deque(file, maxlen=1):
            if _is_torn(last):
                file.truncate(file.tell() - len(last))
            elif not last.endswith(b"\n"):
                file.write(b"\n")
