"""Importing a solver in a fork server, so that no import can end or hang the command itself."""

from contextlib import closing, nullcontext
from functools import partial
from typing import Any

from marginbench.datasets import InputError
from marginbench.solvers.spec import Kind, Spec

from ..verdicts import Verdict
from . import calls, forkserver, inputs
from .calls import Description, Given
from .checkout import Checkout
from .process import Child, Failure, ForkServer, PausedChild
from .sources import pickled


def prepared(solver: Any) -> Given:
    """Whatever `solvers.get` takes, in a form that can be sent to another process."""
    if isinstance(solver, Spec | bytes):
        return solver
    return Spec.parse(solver) if isinstance(solver, str) else pickled(solver)[0]


def family(given: Given) -> object:
    """Equal for solvers that can share a fork server: the built-in ones, or those of one file."""
    if isinstance(given, bytes):
        return given
    return given.kind if given.kind in (Kind.BUILTIN, Kind.COMMAND) else given.source


class Imports:
    """The fork server of one family of solvers."""

    def __init__(self, threads: int = 1, checkout: Checkout | None = None) -> None:
        self._start = partial(ForkServer, threads, checkout)
        self._server = self._start()
        self._can_share = True
        self.inputs: set[str] = set()  # the files that were read,
        self.libraries: set[str] = set()  # the top-level modules,
        self.output = ""  # and the end of what was printed

    def describe(self, given: Given, limit: float) -> Description:
        """Import a solver. Raises `InputError` if that fails in any way."""
        with nullcontext(self._alive()) if self._can_share else closing(self.fork()) as process:
            try:
                found = process.ask(calls.describe, given, timeout=limit)
            except Failure as failure:
                raise _import_error(given, failure) from None
            self.output += process.output
            if isinstance(found, InputError):
                raise found
            self.inputs |= process.ask(inputs.news)
            self.libraries |= process.ask(calls.libraries)
        # Threads do not survive a fork, so a solver that starts any is imported in each child.
        if self._can_share and not self._server.ask(forkserver.settle):
            self._can_share = False
            self._server.close()
        return found

    def fork(self) -> Child:
        return PausedChild(self._alive())

    def close(self) -> None:
        self._server.close()

    def _alive(self) -> ForkServer:
        if not self._server.is_alive:
            self._server = self._start()
        return self._server


def _import_error(given: Given, failure: Failure) -> InputError:
    name = given.source if isinstance(given, Spec) else "the solver's module"
    if failure.verdict is Verdict.TIMEOUT:
        return InputError(
            f"cannot import {name}: {failure.reason.replace('no answer', 'it did not finish')};"
            " if it is only slow, allow it a longer timeout"
        )
    said = "".join(f"; it printed: {line}" for line in failure.output.strip().splitlines()[-1:])
    return InputError(f"cannot import {name}: {failure.reason}{said}")
