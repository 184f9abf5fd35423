"""What the fixtures do: judge a solver in its own process, and time it if it is right."""

import math
from pathlib import Path
from typing import Any

import pytest

from marginbench.datasets import InputError, Problem
from marginbench.solvers.solver import NotInstalled

from ..checking.certify import certify
from ..isolation.calls import WARMING
from ..isolation.imports import prepared
from ..isolation.worker import Worker
from ..running.single import evaluate, own_problem, worker_for
from ..running.trial import Subject
from ..store.records import Cell
from ..verdicts import ACCURACY, TIMEOUT, Verdict

KEPT = 16  # idle processes, so that each solver is imported once and not for every test
MAX_ROUNDS = 200  # each costs a check


class Verifier:
    def __init__(self) -> None:
        self._workers: dict[tuple[str | bytes, Path], Worker] = {}

    def __call__(
        self, solver: Any, problem: Problem, accuracy: float = ACCURACY, timeout: float = TIMEOUT
    ) -> Cell:
        __tracebackhide__ = True
        return self._verified(solver, problem, accuracy, timeout, repeats=1)

    def benchmark(
        self,
        benchmark: Any,
        config: pytest.Config,
        solver: Any,
        problem: Problem,
        accuracy: float = ACCURACY,
        timeout: float = TIMEOUT,
    ) -> Cell:
        """Time it as a run does, and give pytest-benchmark those samples for its rounds."""
        __tracebackhide__ = True
        cell = self(solver, problem, accuracy, timeout)
        if benchmark.enabled:
            turn = max(cell.samples[0], WARMING.seconds)
            rounds = min(
                math.ceil(float(config.getoption("benchmark_max_time")) / turn), MAX_ROUNDS
            )
            rounds = max(rounds, config.getoption("benchmark_min_rounds"))
            cell = self._verified(solver, problem, accuracy, timeout, rounds)
        benchmark.extra_info.update(accuracy=accuracy, tol=cell.tol, error=cell.error)
        benchmark.pedantic(lambda: None, rounds=len(cell.samples))
        if benchmark.stats:
            benchmark.stats.stats.data[:] = cell.samples
        return cell

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _verified(
        self, solver: Any, problem: Problem, accuracy: float, timeout: float, repeats: int
    ) -> Cell:
        __tracebackhide__ = True
        if not (0 < accuracy < 1 and timeout > 0):
            raise InputError("accuracy must be between 0 and 1, and timeout above 0")
        worker = self._worker(solver, timeout)
        try:
            problem, _ = own_problem(worker, problem)
        except NotInstalled as error:
            pytest.skip(str(error))
        judged = evaluate(worker, Subject(problem, certify(problem)), accuracy, timeout, repeats)
        cell = judged.cell
        if cell.verdict is Verdict.SKIPPED:
            pytest.skip(f"{cell.solver}: {cell.reason}")
        if judged.is_fault:
            tol = f", tol {cell.tol:g}" if cell.tol else ""
            where = f"{cell.solver} on {problem!r}, accuracy {accuracy:g}{tol}"
            pytest.fail(f"{judged}\n{where}\n{cell.output}".rstrip(), pytrace=False)
        return cell

    def _worker(self, solver: Any, timeout: float) -> Worker:
        # By its pickle, so that a closure or an estimator that has changed is sent again.
        given = prepared(solver)
        key = given if isinstance(given, bytes) else str(given), Path.cwd()
        self._workers[key] = (
            self._workers.pop(key) if key in self._workers else worker_for(given, timeout)
        )
        if len(self._workers) > KEPT:
            self._workers.pop(next(iter(self._workers))).close()
        return self._workers[key]
