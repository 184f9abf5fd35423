"""The far side of `worker.py`: what runs in a solver's own process."""

import ctypes
import gc
import os
import pickle
import reprlib
import resource
import sys
import time
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import psutil
from scipy import sparse

from marginbench.datasets import Problem
from marginbench.solvers import Answer, Solver, get
from marginbench.solvers.solver import NotInstalled

from . import forkserver
from .shared import Layout, View

_solvers: dict[str | bytes, Solver] = {}
_solver: Solver
_view: View | None = None
_trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)  # only glibc has it


class Declared(NamedTuple):
    """What a solver says of itself and one problem."""

    skip_reason: str | None
    uses_tol: bool
    detects_non_separable: bool


class Call(NamedTuple):
    answer: Any  # whatever the solver returned, for the checker to judge
    seconds: float
    peak_bytes: int  # beyond the problem and the loaded libraries
    waited: float  # the part of the seconds spent waiting for a core


class Compiler:
    """Listens to numba, which compiles, or loads its cache, whenever a kernel is first reached."""

    def __init__(self) -> None:
        self.depth = 0
        self.is_listening = self.has_run = False
        self.is_excused = True

    def listen(self) -> None:
        if not self.is_listening and "numba" in sys.modules:
            from numba.core import event

            methods = {"on_start": lambda *_: self._step(1), "on_end": lambda *_: self._step(-1)}
            event.register("numba:compiler_lock", type("Listener", (event.Listener,), methods)())
            self.is_listening = True
        self.has_run = False

    def _step(self, change: int) -> None:
        was_compiling, self.depth, self.has_run = self.depth > 0, self.depth + change, True
        if self.is_excused and was_compiling != (self.depth > 0):
            forkserver.tell("compiling", self.depth > 0)


_compiler = Compiler()


def preload(*specs: str | bytes) -> int:
    """Import solvers, each a spec or a pickle. Returns the number of threads."""
    for spec in specs:
        with suppress(NotInstalled):
            _find(spec)
    return forkserver.settle()


def load(spec: str | bytes, layout: Layout) -> tuple[Declared, int]:
    """Take a problem. Returns the declarations, and the bytes in use."""
    global _solver, _view
    _view = View(forkserver.descriptors()[0], layout)
    try:
        _solver = _find(spec)
    except NotInstalled as error:  # on this worker of a cluster
        return Declared(str(error), False, False), 0
    reason = _solver.skip_reason(_view.problem())
    if not reason:
        _view.is_intact()
    declared = Declared(reason and str(reason), _solver.uses_tol, _solver.detects_non_separable)
    return declared, _in_use()


def unload() -> int:
    global _view
    _view = None
    return _in_use()


def warm_up() -> int:
    """Solve a tiny problem of the same kind, so that late imports and compilation are done."""
    assert _view
    problem = _view.problem()
    y = np.resize([1.0, -1.0], min(max(problem.n, 2), 24))
    X = np.random.default_rng(0).uniform(-1, 1, (len(y), min(problem.d, 3)))
    X[:, 0] += 2 * y
    tiny = Problem(sparse.csr_array(X) if problem.is_sparse else X, y, problem.C and 1.0, "warm-up")
    _compiler.listen()
    with suppress(Exception):  # what it does on the real problem is what counts
        if not _solver.skip_reason(tiny):
            _solver(tiny, 1e-2)
    gc.freeze()
    return _in_use()


def call(tol: float) -> tuple[Call, bool]:
    """The call, with the whole process's peak, and whether the input is intact."""
    assert _view
    done = _timed(_view.problem(), tol)
    if _compiler.has_run and _compiler.is_excused and _view.is_intact():
        forkserver.tell("compiling", False)
        done = _timed(_view.problem(), tol)
        _compiler.is_excused = not _compiler.has_run  # to compile on every call is its own cost
    return done, _view.is_intact()


def is_intact() -> bool:
    return _view is None or _view.is_intact()


def _timed(problem: Problem, tol: float) -> Call:
    _compiler.listen()
    with suppress(OSError):  # on Linux the peak starts again from here
        os.write(_opened("/proc/self/clear_refs", os.O_WRONLY), b"5")
    d, waited = problem.d, _waited()
    start = time.perf_counter()
    answer = _solver(problem, tol)
    seconds = time.perf_counter() - start
    waited = _waited() - waited
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    # A wait longer than the call came just outside it.
    return Call(_portable(answer, d), seconds, peak, waited if waited < seconds else 0.0)


def _waited() -> float:
    """The seconds that this thread has been ready to run with no core free, where Linux tells."""
    try:
        return int(os.pread(_opened("/proc/self/schedstat", os.O_RDONLY), 99, 0).split()[1]) / 1e9
    except OSError:
        return 0.0


# Only a forked child calls these two, so what they keep is its own.
_opened = cache(os.open)
_self = cache(psutil.Process)


def _find(spec: str | bytes) -> Solver:
    if spec not in _solvers:
        _solvers[spec] = get(spec) if isinstance(spec, str) else pickle.loads(spec)
    return _solvers[spec]


def _in_use() -> int:
    _trim(0)  # freed memory that the allocator keeps would hide the next peak
    return _self().memory_info().rss


def _portable(answer: Any, d: int) -> Any:
    """The answer in plain types, so that the checker's process runs none of the solver's code."""
    if not isinstance(answer, Answer):
        return _Namesake(type(answer).__name__)
    w, b = _numbers(answer.w, d), _numbers(answer.b, d)
    return Answer(w, b, bool(answer.converged), bool(answer.separable))


class _Namesake:
    """Arrives as an empty object whose type has this name, which is all the checker reports."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return _namesake, (self.name,)


def _namesake(name: str) -> object:
    return type(name, (), {"__reduce__": lambda _: (_namesake, (name,))})()


def _numbers(value: Any, d: int) -> Any:
    if value is None or type(value) in (float, int):
        return value
    if type(value) is np.float64:
        return float(value)
    with suppress(Exception):
        array = value.toarray() if sparse.issparse(value) else np.asarray(value)
        array = array.astype(float) if array.dtype == object else array
        if array.size <= max(10**6, 2 * d):
            return array
    return reprlib.repr(value)
