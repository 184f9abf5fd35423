"""The far side of `worker.py`: what runs in a solver's own process."""

import ctypes
import inspect
import math
import mmap
import os
import pickle
import resource
import sys
import time
from contextlib import nullcontext, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from marginbench.datasets import InputError, Problem
from marginbench.solvers import Solver, get
from marginbench.solvers.scope import Scope
from marginbench.solvers.solver import NotInstalled
from marginbench.solvers.spec import Kind, Spec

from . import forkserver, inputs
from .iterates import Pass
from .portable import portable
from .shared import Layout, View
from .warming import Late, Loader, disguised, other_problem

Given = Spec | bytes  # a solver: its spec, or its pickle

WARM_UP_TOL, WARM_UP_ITERATES = 1e-2, 3
BRIEF = 0.02  # seconds from which a call's cold start is a small part of it
NAP, NAPS = 0.01, 30  # seconds, and how many, while other threads are busy
# Once it has freed so many bytes at once, as any working session has, glibc reuses memory up to
# that size. Until then it hands it back after each call, and some solvers take 40% longer.
LARGE_ARRAY = 31 * 2**20

_solvers: dict[str | bytes, Solver] = {}
_solver: Solver
_view: View
_other: Problem
_rehearsed: Problem | None = None  # to be solved again just before the first call
_pass: Pass
_loader = Loader()
_trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)  # only glibc has it


class Description(NamedTuple):
    """What other processes need to know of a solver, which they never import."""

    name: str
    missing: str = ""  # how to install it, if it is not installed
    about: str = ""
    scope: Scope = Scope()
    steps: str = ""
    uses_tol: bool = True
    detects_non_separable: bool = True
    compiles_per_shape: bool = False
    yields: bool = False
    has_own_reach: bool = False  # the user's code sees a problem before it is timed on it
    files: tuple[Path, ...] = ()


class RunUp(NamedTuple):
    """The calls made before a brief one is timed: so many, unless they have taken so long."""

    calls: int
    seconds: float


PRIMING = RunUp(3, 5e-3)  # after a fork, to copy the pages that a call writes to
WARMING = RunUp(15, 12e-3)  # after a pause, until caches and branch predictors are as in a loop


class Call(NamedTuple):
    answer: Any  # whatever the solver returned, for the checker to judge
    seconds: float
    waited: float = 0.0  # the part of the seconds spent waiting for a core
    faults: int = 0  # pages that it touched for the first time
    peak_bytes: int = 0  # beyond the problem and the loaded libraries


class Report(NamedTuple):
    """What became of a request that ran the solver."""

    calls: list[Any]  # of Call, or of Iterate
    is_intact: bool
    late: Late | None
    inputs: set[str]


def is_builtin(given: Given) -> bool:
    return isinstance(given, Spec) and given.kind is Kind.BUILTIN


def describe(given: Given) -> Description | InputError:
    """Import a solver."""
    try:
        solver = _find(given)
    except NotInstalled as error:
        return Description(str(given), missing=str(error))
    except InputError as error:
        return InputError(str(error))
    function = getattr(solver.function, "solver", solver).function
    about = function.__doc__ or getattr(inspect.getmodule(function), "__doc__", None) or ""
    same = {key: getattr(solver, key) for key in Description._fields if hasattr(solver, key)}
    has_own_reach = bool(solver.reach) and not is_builtin(given)
    return Description(about=about.strip().partition("\n")[0], has_own_reach=has_own_reach, **same)


def libraries() -> set[str]:
    return {name.partition(".")[0] for name in sys.modules}


def load(given: Given, layout: Layout) -> int:
    """Take a problem, which none of the solver's code sees yet. Returns the warm-up's rows."""
    global _solver, _view, _other
    _view, _solver = View(forkserver.descriptors()[0], layout), _find(given)
    _other = other_problem(_view.problem(), _solver)
    return _other.n


def skip_reason(is_fixed: bool) -> str | None:
    reason = _solver.skip_reason(_view.problem(), is_fixed)
    return str(reason) if reason else None


def transformed(held_out: Any) -> tuple[Any, Any]:
    """What a Pipeline's earlier steps make of X and of any held-out X, in plain types."""
    assert _solver.transform
    test = None if held_out is None else Problem(held_out, np.ones(held_out.shape[0]))
    made = _solver.transform(_view.problem().replace(test=test))
    return made.X, made.test and made.test.X


def warm_up() -> None:
    """Solve other data, so that late imports and compilation are done."""
    _loader.start()
    with inputs.watching_native_code():
        _solve(_other, WARM_UP_TOL)


def settle(late: list[Late]) -> tuple[bool, set[str]]:
    """End the warm-up. Returns whether a fork of this process would be whole, and its inputs."""
    _loader.start()
    with getattr(_solver.function, "home", nullcontext()):
        for item in late:
            item.load()
    if _solver.stage:
        _solver.stage(_view.problem())
    np.empty(LARGE_ARRAY, np.uint8)
    _trim(0)  # freed memory that the allocator keeps would hide the next peak
    return forkserver.has_one_thread() and not forkserver.has_children(), inputs.news()


def prime(should_warm_up: bool, is_excused: bool, serial: int) -> tuple[int, bool]:
    """Make a fork ready for a call. Returns the bytes in use, and whether it warmed up briefly."""
    _loader.is_excused = is_excused
    if random := sys.modules.get("numpy.random"):  # or every fork would draw the same numbers
        random.seed([random.randint(2**31), serial])
    _loader.start()
    waited = _waited()
    with inputs.watching_native_code():
        seconds = _run_up(_other, WARM_UP_TOL, PRIMING) if should_warm_up else 0.0
    is_brief = seconds - (_waited() - waited) < BRIEF
    return _ready(), is_brief


def rehearse(tol: float) -> int:
    """Touch the code and memory that a call will need. Returns the bytes in use."""
    global _rehearsed
    other = disguised(_view.problem())
    with inputs.watching_native_code():
        _rehearsed = other if _solve(other, tol) < BRIEF else None
    return _ready()


def call(tol: float, count: int) -> Report:
    """Time this many calls, back to back."""
    global _rehearsed
    _begin()
    problems, calls = [_view.problem() for _ in range(count)], []
    waited, first = _waited(), _idle()
    with inputs.watching_native_code():
        if other := _rehearsed:  # the wait for this request has left the caches cold
            _rehearsed = None
            _run_up(other, tol, WARMING)
        for problem in problems:
            faults, idle = _usage().ru_minflt, _idle()
            start = time.perf_counter()
            answer = _solver.function(problem, tol, **_solver.options)
            seconds = time.perf_counter() - start
            idle = _idle() - idle
            faults = _usage().ru_minflt - faults
            calls.append(Call(portable(answer, problem.d), seconds, 0.0, faults, _peak()))
    # It is the last call that is reported. Its share of the wait is that of the time off a core.
    if (waited := _waited() - waited) and (whole := _idle() - first) > 0:
        calls[-1] = calls[-1]._replace(waited=max(0, min(idle, waited * idle / whole)))
    return _report(calls)


def begin_pass() -> None:
    """Start a solver that yields its iterates."""
    global _pass
    _begin()
    _pass = Pass(_solver, _view.problem())


def advance(quiet: int, timeout: float) -> Report:
    """Its next iterates. See `Pass.advance`."""
    _loader.start()
    with inputs.watching_native_code():
        iterates = _pass.advance(quiet, timeout)
    return _report([i._replace(peak_bytes=_peak()) for i in iterates], is_quick=True)


def is_intact() -> bool:
    return _view.is_intact()


def fault_seconds() -> float:
    """What it costs here to touch a page for the first time."""
    pages, least = 256, math.inf
    for _ in range(3):
        with mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
            start = time.perf_counter()
            np.frombuffer(memory, np.uint8)[:: mmap.PAGESIZE] = 1
            least = min(least, time.perf_counter() - start)
    return least / pages


def _solve(other: Problem, tol: float) -> float:
    """Returns the seconds. What comes of it is no matter: the real problem is what counts."""
    start = time.perf_counter()
    with suppress(Exception):
        if not _solver.skip_reason(other):
            if _solver.yields:
                list(islice(_solver.function(other, **_solver.options), WARM_UP_ITERATES))
            else:
                _solver(other, tol)
    return time.perf_counter() - start


def _run_up(other: Problem, tol: float, most: RunUp) -> float:
    """Solve it a few times. Returns the last one's seconds."""
    seconds = [0.0]
    while len(seconds) <= most.calls and sum(seconds) < most.seconds:
        seconds.append(_solve(other, tol))
    return seconds[-1]


def _ready() -> int:
    """Returns the bytes in use."""
    if _self().num_threads() > 1:
        _let_threads_rest()
    _view.is_intact()
    return _self().memory_info().rss


def _let_threads_rest() -> None:
    """In a fork each BLAS starts its threads anew, and they spin on the cores before they sleep."""
    for _ in range(NAPS):
        before = time.process_time()
        time.sleep(NAP)
        if time.process_time() - before < NAP / 10:
            return


def _begin() -> None:
    _loader.start()
    with suppress(OSError):  # on Linux the peak starts again from here
        os.write(_opened("/proc/self/clear_refs", os.O_WRONLY), b"5")


def _report(calls: Any, is_quick: bool = False) -> Report:
    is_intact = is_quick or _view.is_intact()
    found = inputs.news() | ({inputs.UNKNOWN} if forkserver.has_children() else set())
    return Report(calls, is_intact, _loader.late() if _loader.is_excused else None, found)


def _usage() -> resource.struct_rusage:
    return resource.getrusage(resource.RUSAGE_SELF)


def _peak() -> int:
    return _usage().ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _waited() -> float:
    """The seconds that this thread has been ready to run with no core free, where Linux tells."""
    try:
        return int(os.pread(_opened("/proc/self/schedstat", os.O_RDONLY), 99, 0).split()[1]) / 1e9
    except OSError:
        return 0.0


def _idle() -> float:
    """A clock that runs while this thread is asleep or waits for a core."""
    return time.perf_counter() - time.thread_time()


# Only a process that is never forked calls these two, so what they keep is its own.
_opened = cache(os.open)
_self = cache(psutil.Process)


def _find(given: Given) -> Solver:
    if (key := given if isinstance(given, bytes) else str(given)) not in _solvers:
        if not is_builtin(given):
            inputs.watch()
        _solvers[key] = pickle.loads(given) if isinstance(given, bytes) else get(given)
    return _solvers[key]
