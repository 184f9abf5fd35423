"""A solver in processes of its own, which are killed and replaced when they hang, die or swell.

    fork server    has imported the solver
    └ template     has warmed it on other data, and never runs it on the problem
      └ fork       makes one first call on the problem, and then repeats of it

So a first call has the libraries and compiled code in place, and nothing kept from the problem.
Where the solver keeps threads or processes, which a fork would lose, each template serves once.
"""

import math
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from itertools import count
from typing import Any, Self, TypeVar

from marginbench.datasets import Problem
from marginbench.solvers.spec import Kind, Spec

from ..verdicts import Verdict
from . import calls, inputs
from .calls import Call, Description, Report
from .imports import Imports, prepared
from .iterates import QUIET_TIME, SPACING, Iterate
from .process import Child, Failure, PausedChild
from .shared import Shared
from .warming import Late

WARM_UP = 15.0  # seconds, not counting numba's compiler
IMPORTING = 2  # warm-ups that an import may take, and never fewer than of the usual length
GRACE = 0.05  # seconds for the messages around a call
BANDWIDTH = 1e9  # bytes a second, at least, for comparing the input with the original
COPYING = 10  # how many times as long as its iterates their copies may take
SHORT, SMALL = 0.2, 2**25  # seconds of a call, and bytes of its data, up to which it is rehearsed
REHEARSING = 10  # how many times as long as the call its rehearsal may take
LIBRARIES = 2**30  # bytes that a warm-up may load

Timed = TypeVar("Timed", Call, Iterate)


class ChangedInput(Failure):
    """The solver wrote to the problem's arrays."""


def import_limit(warm_up: float) -> float:
    return IMPORTING * max(warm_up, WARM_UP)


class Worker:
    """`solver` is whatever `solvers.get` takes; `memory` is in bytes, for one problem."""

    def __init__(
        self,
        solver: Any,
        memory: float = math.inf,
        warm_up: float = WARM_UP,
        imports: Imports | None = None,
    ) -> None:
        self.memory, self.warm_up, self.given = memory, warm_up, prepared(solver)
        self._imports, self._owns_imports = imports or Imports(), imports is None
        self._description: Description | None = None
        self._template: Child | None = None
        self._child: Child | None = None
        self._shared: Shared | None = None
        self._inputs: set[str] = set()
        self._late: list[Late] = []
        self._serial = count()
        self._warmed: dict[object, int] = {}  # the kinds that the template has met, and their rows
        self._settled: int | None = None  # how much of `_late` it has, if it has the problem
        self._is_loaded = self._is_forkable = False
        self._in_use = 0  # bytes, before the first call
        self._should_warm_up = self._should_prime = self._is_excused = True
        self._should_rehearse = False
        self.fault_seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def description(self) -> Description:
        if not self._description:
            self._description = self._imports.describe(self.given, import_limit(self.warm_up))
        return self._description

    @property
    def inputs(self) -> set[str]:
        """The files that it has read so far."""
        unknown = {inputs.UNKNOWN} if self._is_program else set()
        return self._imports.inputs | self._inputs | unknown

    @property
    def output(self) -> str:
        """The end of what the solver printed in its last call."""
        return self._child.output if self._child else ""

    @property
    def core(self) -> int | None:
        """Where its last call ran, if the system tells."""
        return self._child.core if self._child else None

    def load(self, problem: Problem, shared: Shared | None = None) -> None:
        """Hand it a problem. Pass `shared` to give many workers one copy."""
        self.unload()
        self._shared = shared or Shared(problem)
        if shared is None:
            weakref.finalize(self._shared, self._shared.file.close)
        size = sum(size for _, size in self._shared.layout[1])
        self._reading = size / BANDWIDTH
        # A program starts anew for each call, and a compiler would start anew for another shape.
        is_able = not (self._is_program or self.description.compiles_per_shape)
        self._should_rehearse = is_able and size + 8 * problem.d < SMALL
        p = problem
        self._kind = p.is_hard, p.is_sparse, p.is_weighted, p.loss, p.intercept
        # What it has kept of a warm-up must not fit the problem.
        if self._template and (self.description.compiles_per_shape or p.n in self._warmed.values()):
            self._template.close()
        self._is_loaded, self._settled = False, None

    def skip_reason(self, is_fixed: bool) -> str | None:
        if self.description.missing:  # on this worker of a cluster
            return self.description.missing
        if self.description.has_own_reach:
            return self._aside(calls.skip_reason, is_fixed)
        return self._loaded_template().ask(calls.skip_reason, is_fixed)

    def transformed(self, problem: Problem) -> Problem:
        """The problem on the X that a Pipeline's earlier steps make.

        They see the held-out rows without their labels, in a process that solves nothing.
        """
        self.load(problem)
        X, held_out = self._aside(calls.transformed, problem.test and problem.test.X)
        test = problem.test and problem.test.replace(X=held_out, features=None)
        return problem.replace(X=X, features=None, test=test)

    def first(self, tol: float, timeout: float, expected: float = math.inf) -> Call:
        """Time a first call on the problem, in a new process.

        One that is `expected` to take few seconds is rehearsed, or it would mostly time the fork.
        """

        def run() -> Report:
            if expected < SHORT and self._should_rehearse:
                self._rehearse(tol, expected)
            return self._run(timeout, timeout, calls.call, tol, 1)

        return self._in_time(self._fresh(run).calls[0], timeout)

    def again(self, tol: float, timeout: float, count: int) -> list[Call]:
        """Time more calls, back to back, in the process of the last `first`."""
        report = self._run(timeout, timeout + (count - 1) * GRACE, calls.call, tol, count)
        return [self._in_time(call, timeout) for call in report.calls]

    def iterates(self, is_first: bool, quiet: int, timeout: float) -> Iterator[Iterate]:
        """A pass of a solver that yields. Call `end_pass` after the last iterate that is wanted."""
        left, copying = timeout, COPYING * max(QUIET_TIME, (SPACING - 1) * timeout)

        def advance() -> Report:
            return self._run(timeout, left + copying, calls.advance, quiet, timeout)

        def begin() -> Report:
            assert self._child
            self._child.ask(calls.begin_pass, timeout=timeout + GRACE)
            return advance()

        report = self._fresh(begin) if is_first else begin()
        while report.calls:
            for iterate in report.calls:
                yield self._in_time(iterate, timeout)
            if iterate.is_last:
                return
            left, report = timeout - iterate.seconds, advance()
            self._late += filter(None, [report.late])

    def end_pass(self) -> None:
        if self._child and self.can_repeat and not self._child.ask(calls.is_intact):
            raise self._changed()

    @property
    def can_repeat(self) -> bool:
        return bool(self._child and self._child.is_alive)

    def unload(self) -> None:
        if self._child:
            self._child.close()

    def close(self) -> None:
        if self._owns_imports:
            self._imports.close()
        for process in filter(None, (self._child, self._template)):
            process.close()

    @property
    def _is_program(self) -> bool:
        return isinstance(self.given, Spec) and self.given.kind is Kind.COMMAND

    def _rehearse(self, tol: float, expected: float) -> None:
        assert self._child
        limit, memory = REHEARSING * (expected + GRACE), self._in_use + self.memory + LIBRARIES
        try:
            self._in_use = self._child.ask(calls.rehearse, tol, timeout=limit, memory=memory)
        except Failure:  # only the real calls are judged
            self._should_rehearse = False
            self._fork()

    def _fresh(self, run: Callable[[], Report]) -> Report:
        """A first call. If it had to import or compile, the template does so and it is redone."""
        self._fork()
        if (report := run()).late:
            self._late.append(report.late)
            self._fork()
            if (report := run()).late:  # to load something on every call is its own cost
                self._is_excused = False
        return report

    def _run(self, timeout: float, limit: float, *request: Any) -> Report:
        """Have the solver run, and hold it to the limits."""
        child = self._child
        assert child
        limit += GRACE + self._reading
        try:
            report: Report = child.ask(*request, timeout=limit, memory=self._in_use + self.memory)
        except Failure as failure:
            if child.is_alive:  # it raised
                self._inputs |= child.ask(inputs.news)
                child.close()
            if failure.verdict is Verdict.TIMEOUT:
                raise self._overran(timeout) from None
            raise
        self._inputs |= report.inputs
        if not report.is_intact:
            raise self._changed()
        for k, call in enumerate(report.calls):
            peak = max(call.peak_bytes, child.peak, self._in_use) - self._in_use
            if peak > self.memory:
                raise child.fail(Verdict.OUT_OF_MEMORY, "went past the memory limit")
            report.calls[k] = call._replace(peak_bytes=peak)
        return report

    def _in_time(self, call: Timed, timeout: float) -> Timed:
        if call.seconds > timeout:
            raise self._overran(timeout)
        return call

    def _overran(self, timeout: float) -> Failure:
        self.unload()
        return Failure(Verdict.TIMEOUT, f"no answer within {timeout:g} s", self.output)

    def _changed(self) -> Failure:
        self.unload()
        return ChangedInput(Verdict.FAILED, "it changed its input; copy X and y first")

    def _fork(self) -> None:
        """Replace the process that makes the calls."""
        # A large process takes as long to end as to fork, so the two go on at once.
        with self._child.ending() if self._child else nullcontext():
            template = self._warm_template()
            if self._is_forkable:
                self._child = PausedChild(template)
            else:
                self._child, self._template = template, None
        should_prime = self._should_warm_up and self._should_prime and self._is_forkable
        request = calls.prime, should_prime, self._is_excused, next(self._serial)
        limits: dict[str, Any] = {"timeout": self.warm_up + self._reading} if should_prime else {}
        try:
            self._in_use, is_brief = self._child.ask(*request, **limits)
        except Failure:
            if not should_prime:
                raise
            self._should_prime = False
            self._fork()
        else:
            self._should_prime &= is_brief

    def _warm_template(self) -> Child:
        template = self._loaded_template()
        try:
            if self._should_warm_up and self._kind not in self._warmed:
                memory = template.watched.memory_info().rss + LIBRARIES + self.memory
                template.ask(calls.warm_up, timeout=self.warm_up, memory=memory)
                self._warmed[self._kind] = self._warm_up_rows
        except Failure:  # only the real calls are judged, and we do not wait for this again
            self._should_warm_up = False
            return self._warm_template()
        if self._settled != len(self._late):
            self.unload()  # or it would pass for a child that the solver keeps
            try:
                self._is_forkable, found = template.ask(calls.settle, self._late)
            except Failure:
                if not self._late:
                    raise
                self._late, self._is_excused = [], False
                return self._warm_template()
            self._settled, self._inputs = len(self._late), self._inputs | found
            self.fault_seconds = self.fault_seconds or template.ask(calls.fault_seconds)
        return template

    def _loaded_template(self) -> Child:
        if not (self._template and self._template.is_alive):
            self._template, self._warmed = self._imports.fork(), {}
            self._is_loaded, self._settled = False, None
        if not self._is_loaded:
            self._warm_up_rows, self._is_loaded = self._load(self._template), True
        return self._template

    def _aside(self, *request: Any) -> Any:
        """Run the solver's own code on the problem, in a process that is then thrown away."""
        with closing(self._imports.fork()) as process:
            self._load(process)
            found = process.ask(*request)
            self._inputs |= process.ask(inputs.news)
        return found

    def _load(self, process: Child) -> int:
        assert self._shared, "load a problem first"
        files = [self._shared.file.fileno()]
        return process.ask(calls.load, self.given, self._shared.layout, files=files)
