"""A pool of processes that each do one task at a time.

Even the checker runs in one, so that Ctrl-C never waits for compiled code, and a problem that
defeats it costs only that problem's cells.
"""

import math
import queue
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from ..isolation.process import Child, Failure, ForkServer
from ..store.records import Cell, ProblemRecord
from ..verdicts import Verdict
from . import privacy
from .task import Inputs, Task

Record = ProblemRecord | Cell | Inputs


class Slot:
    """One process of the pool."""

    def __init__(self) -> None:
        self.server = ForkServer()
        self._child: Child | None = None
        self._is_interrupted = False

    def do(self, task: Task) -> Iterator[Record]:
        """The problem's record, then every cell, each as soon as it is decided."""
        if not (self._child and self._child.is_alive):
            self._child = Child(self.server)
        self._child.send(_do, task)
        record, done = task.record(), set()
        limit = task.proof_seconds
        deadline = time.monotonic() + limit
        try:
            while True:
                match self._child.receive(deadline):
                    case None:
                        raise self._child.fail(Verdict.TIMEOUT, f"no proof within {limit:g} s")
                    case "built", built:
                        record = built
                    case "problem", proved:
                        record, deadline = proved, math.inf
                        yield proved
                    case "cell", cell:
                        done.add((cell.solver, cell.accuracy))
                        yield cell
                    case "inputs", inputs:
                        yield inputs
                    case "unchecked", cause:
                        self._child.wait()
                        raise Failure(Verdict.UNCHECKED, cause)
                    case "fatal", error:
                        raise error
                    case _:
                        return
        except Failure as failure:
            if self._is_interrupted:
                raise
            if record.outcome is None:
                yield record
            else:  # its workers may be in any state
                self._child.close()
            for cell in unchecked(task, record, failure.reason, failure.output):
                if (cell.solver, cell.accuracy) not in done:
                    yield cell

    def interrupt(self) -> None:
        self._is_interrupted = True
        self.server.interrupt()

    def close(self) -> None:
        self.server.close()
        if self._child:
            self._child.close()


def unchecked(task: Task, record: ProblemRecord, cause: str, output: str = "") -> Iterator[Cell]:
    reason, output = map(privacy.without_paths, (f"could not be checked: {cause}", output))
    for entry in task.entries:
        yield from entry.cells(record, Verdict.UNCHECKED, reason=reason, output=output)


def do_here(tasks: Iterable[Task], jobs: int) -> Generator[Record, None, None]:
    """Do the tasks on this machine. The next is only made when a slot is free for it."""
    events: queue.SimpleQueue[Record | Slot | BaseException] = queue.SimpleQueue()

    def relay(slot: Slot, task: Task) -> None:
        try:
            for record in slot.do(task):
                events.put(record)
            events.put(slot)
        except BaseException as error:
            events.put(error)

    slots: list[Slot] = []
    idle: list[Slot] = []
    waiting, threads = iter(tasks), ThreadPoolExecutor(jobs)
    try:
        while True:
            while (idle or len(slots) < jobs) and (task := next(waiting, None)):
                if not idle:
                    slots.append(Slot())
                    idle.append(slots[-1])
                threads.submit(relay, idle.pop(), task)
            if len(idle) == len(slots):
                return
            match events.get():
                case Slot() as slot:
                    idle.append(slot)
                case BaseException() as error:
                    raise error
                case record:
                    yield record
    finally:
        for slot in slots:
            slot.interrupt()
        threads.shutdown()
        for slot in slots:
            slot.close()


def _do(task: Task) -> None:
    """Only this process pays for the checker's imports."""
    import_module(".executor", __package__).do(task)
