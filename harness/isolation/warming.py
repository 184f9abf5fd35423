"""Getting a solver's process ready with other data, so that no time includes what is done once."""

import gc
import importlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from marginbench.datasets import Problem
from marginbench.datasets.arrays import with_columns
from marginbench.solvers import Solver

from . import forkserver

ROWS, COLUMNS = 23, 3  # of the usual warm-up problem


def other_problem(problem: Problem, solver: Solver) -> Problem:
    """A tiny problem of the same kind and another shape, unless the solver needs the shape."""
    n, d = problem.n, problem.d
    if not solver.compiles_per_shape:
        n, d = min(ROWS, solver.max_n or ROWS), min(d, COLUMNS)
        n += (n == problem.n) * (1 if n < 3 else -1)
    rng, y = np.random.default_rng(0), np.resize([1.0, -1.0], n)
    if problem.is_sparse and solver.compiles_per_shape:  # the stored entries are part of it
        X = problem.X.copy()
        X.data = rng.uniform(1, 2, X.nnz) * np.repeat(y, np.diff(X.indptr))
    else:
        X = rng.uniform(-1, 1, (n, d))
        X[:, 0] += 2 * y
    return Problem(
        *(sparse.csr_array(X) if problem.is_sparse else X, y, problem.C and 1.0, "warm-up"),
        loss=problem.loss,
        intercept=problem.intercept,
        sample_weight=None if problem.sample_weight is None else rng.uniform(1, 2, n),
        class_weight=problem.class_weight and "balanced",
    )


def disguised(problem: Problem) -> Problem:
    """A problem that takes the same work, but that nothing kept of its solve would fit.

    Its rows are shuffled and mirrored, so its w points the other way, and one row comes twice. Past
    the few columns for which solvers have special methods, the copy has a column of its own: a
    singular Gram matrix would send them another way.
    """
    order = np.random.default_rng(0).permutation(problem.n + 1)
    other = problem.take(order % problem.n)
    X = -other.X
    if problem.d > COLUMNS:
        X = with_columns(X, (order == problem.n)[:, None] * abs(problem.X[:1]).max())
    return other.replace(X=X, name="warm-up")


class Late(NamedTuple):
    """What a call had to load, as the warm-up never reached it. It holds nothing of the data."""

    modules: list[str]
    kernels: bytes  # numba's signatures by function; a pickle, as they may name the user's types

    def load(self) -> None:
        for name in self.modules:
            with suppress(Exception):
                importlib.import_module(name)
        with suppress(Exception):
            wanted = pickle.loads(self.kernels)
            for key, kernel in _kernels() if wanted else ():
                for signature in wanted.get(key, ()):
                    with suppress(Exception):
                        kernel.compile(signature)


class Loader:
    """Notices imports, and listens to numba, which compiles or loads a kernel once reached."""

    def __init__(self) -> None:
        self.depth = self.modules = 0
        self.is_listening = self.has_compiled = False
        self.is_excused = True  # whether the clock of the timeout waits for the compiler

    def start(self) -> None:
        if not self.is_listening and "numba" in sys.modules:
            from numba.core import event

            methods = {"on_start": lambda *_: self._step(1), "on_end": lambda *_: self._step(-1)}
            event.register("numba:compiler_lock", type("Listener", (event.Listener,), methods)())
            self.is_listening = True
        self.has_compiled, self.modules = False, len(sys.modules)

    def late(self) -> Late | None:
        """What was loaded since `start`."""
        modules = list(sys.modules)[self.modules :] if len(sys.modules) > self.modules else []
        if not (modules or self.has_compiled):
            return None
        kernels = {key: k.signatures for key, k in _kernels() if k.signatures}
        with suppress(Exception):
            return Late(modules, pickle.dumps(kernels))
        return Late(modules, b"")

    def _step(self, change: int) -> None:
        was_compiling, self.depth, self.has_compiled = self.depth > 0, self.depth + change, True
        if self.is_excused and was_compiling != (self.depth > 0):
            forkserver.tell("compiling", self.depth > 0)


def _kernels() -> Iterator[tuple[tuple[str, str], Any]]:
    if module := sys.modules.get("numba.core.dispatcher"):
        gc.unfreeze()  # or those from before the fork are not listed
        for kernel in gc.get_objects():
            if issubclass(type(kernel), module.Dispatcher):
                yield (kernel.py_func.__module__, kernel.py_func.__qualname__), kernel
