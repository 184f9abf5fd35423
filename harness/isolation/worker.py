"""A solver in a process of its own, which is killed and replaced when it hangs, dies or swells.

with Worker("my.py:solve") as worker:
    if not worker.load(problem).skip_reason:
        answer = worker.call(tol=1e-6, timeout=10).answer  # or it raises Failure
"""

import math
import signal
import weakref
from collections.abc import Callable
from typing import Any, Self

from marginbench.datasets import Problem, names
from marginbench.solvers.spec import BUILTIN

from ..verdicts import Verdict
from . import calls
from .calls import Call, Declared
from .process import IMPORTING, Child, Failure, ForkServer
from .shared import Shared
from .sources import pickled

__all__ = ["Call", "ChangedInput", "Declared", "Failure", "Worker"]

WARM_UP = 15.0  # seconds, not counting numba's compiler
LEAK = 2**27  # bytes that a process may keep from one problem to the next
GRACE = 0.05  # seconds for the messages around a call


class ChangedInput(Failure):
    """The solver wrote to the problem's arrays."""


def is_builtin(spec: str | bytes) -> bool:
    return isinstance(spec, str) and names.parse(spec)[0].rpartition("=")[2] in BUILTIN


class Worker:
    """`solver` is whatever `solvers.get` takes; `memory` is in bytes, for one problem.

    Solvers that can live with each other's imports may share a `server`.
    """

    def __init__(
        self,
        solver: Any,
        threads: int = 1,
        memory: float = math.inf,
        warm_up: float = WARM_UP,
        server: ForkServer | None = None,
    ) -> None:
        self.memory, self.warm_up = memory, warm_up
        self._spec = solver if isinstance(solver, str | bytes) else pickled(solver)[0]
        self._threads, self._owns_server = threads, server is None
        self._server = server or ForkServer(threads)
        self._should_preload = self._should_warm_up = True
        self._child: Child | None = None
        self._shared: Shared | None = None
        self._warmed: set[tuple[bool, bool]] = set()
        self._loaded = self._rested = 0  # bytes in use with the problem, and at first without one

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def load(self, problem: Problem, shared: Shared | None = None) -> Declared:
        """Hand it a problem. Pass `shared` to give many workers one copy."""
        self._shared = shared or Shared(problem)
        if shared is None:
            weakref.finalize(self._shared, self._shared.file.close)
        self._kind = problem.C is None, problem.is_sparse
        return self._load()

    def call(self, tol: float, timeout: float = math.inf) -> Call:
        """Time one call. Whatever became of the last one, the solver is warm and its input true."""
        child = self.ready()
        # Comparing the input with the original is not the solver's time.
        slack = GRACE + sum(size for _, size in self._problem.layout[1]) / 1e9
        try:
            done, is_intact = self._ask(
                calls.call, tol, timeout=timeout + slack, memory=self._loaded + self.memory
            )
        except Failure as failure:
            if failure.verdict is Verdict.TIMEOUT:
                raise self._late(child, timeout) from None
            if child.is_alive and not self._ask(calls.is_intact):
                child.close()
            raise
        peak = max(done.peak_bytes, child.peak, self._loaded) - self._loaded
        if not is_intact:
            child.close()
            raise ChangedInput(Verdict.FAILED, "it changed its input; copy X and y first")
        if peak > self.memory:
            raise child.fail(Verdict.OUT_OF_MEMORY, "went past the memory limit")
        if done.seconds > timeout:
            raise self._late(child, timeout)
        return done._replace(peak_bytes=peak)

    def ready(self) -> Child:
        """Replace and warm up its process, if need be. `call` does this itself."""
        assert self._child, "load a problem first"
        if not self._child.is_alive:
            self._load()
        if self._should_warm_up and self._kind not in self._warmed:
            try:
                self._loaded = self._ask(
                    calls.warm_up, timeout=self.warm_up, memory=self._loaded + self.memory
                )
            except Failure:  # only the real calls are judged, and we do not wait for this again
                self._should_warm_up = False
                return self.ready()
            self._warmed.add(self._kind)
        return self._child

    @property
    def output(self) -> str:
        """The end of what the solver printed in its last call."""
        return self._child.output if self._child else ""

    def unload(self) -> None:
        """Let go of the problem, and of a process that has grown."""
        self._shared = None
        if self._child and self._child.is_alive:
            try:
                in_use = self._ask(calls.unload, timeout=self.warm_up)
            except Failure:
                in_use = math.inf
            self._rested = self._rested or in_use
            if in_use > self._rested + LEAK or in_use == math.inf:
                self._child.close()

    def close(self) -> None:
        if self._owns_server:
            self._server.close()
        if self._child:
            self._child.close()

    @property
    def _problem(self) -> Shared:
        assert self._shared, "load a problem first"
        return self._shared

    def _late(self, child: Child, timeout: float) -> Failure:
        return Failure(Verdict.TIMEOUT, f"no answer within {timeout:g} s", child.output)

    def _ask(self, function: Callable[..., Any], *arguments: Any, **limits: Any) -> Any:
        """Between requests it is stopped, so that no thread of its can disturb another's time."""
        assert self._child
        self._child.signal(signal.SIGCONT)
        try:
            self._child.send(function, *arguments, files=limits.pop("files", ()))
            return self._child.wait(**limits)
        except KeyboardInterrupt:
            self._child.close()
            raise
        finally:
            self._child.signal(signal.SIGSTOP)

    def _load(self) -> Declared:
        if not (self._child and self._child.is_alive):
            self._child, self._warmed, self._rested = self._fork(), set(), 0
        shared = self._problem
        declared, self._loaded = self._ask(
            calls.load, self._spec, shared.layout, files=[shared.file.fileno()], timeout=IMPORTING
        )
        return declared

    def _fork(self) -> Child:
        if self._should_preload and self._server.is_alive:
            self._should_preload = False
            # Threads do not survive a fork, so a plug-in that starts any is imported in the child.
            if self._server.ask(calls.preload, self._spec) > 1 and not is_builtin(self._spec):
                self._server.close()
        if not self._server.is_alive:
            self._server, self._owns_server = ForkServer(self._threads), True
        return Child(self._server)
