"""What the fixtures do: judge a solver in its own process, and time it if it is right."""

import math
from pathlib import Path
from typing import Any

import pytest
from threadpoolctl import threadpool_limits

from marginbench.datasets import InputError, Problem
from marginbench.solvers import get
from marginbench.solvers.solver import NotInstalled

from ..checking.checker import check
from ..checking.optimum import certify
from ..isolation.sources import pickled
from ..isolation.worker import Worker
from ..running.single import is_fault, judge, sentence
from ..store.records import Cell
from ..verdicts import Verdict

KEPT = 16  # idle processes, so that each solver is imported once and not for every test
MAX_ROUNDS = 200  # each costs a check


class Verifier:
    def __init__(self) -> None:
        self._workers: dict[tuple[str | bytes, Path], Worker] = {}

    def __call__(
        self, solver: Any, problem: Problem, accuracy: float = 1e-6, timeout: float = 10
    ) -> Cell:
        __tracebackhide__ = True
        if not (0 < accuracy < 1 and timeout > 0):
            raise InputError("accuracy must be between 0 and 1, and timeout above 0")
        try:
            name = get(solver).name
        except NotInstalled as error:
            pytest.skip(f"{solver} is {error}")
        cell = judge(self._worker(solver), problem, certify(problem), accuracy, timeout)
        if cell.verdict is Verdict.SKIPPED:
            pytest.skip(f"{name}: {cell.reason}")
        if is_fault(cell):
            tol = f", tol {cell.tol:g}" if cell.tol else ""
            where = f"{name} on {problem!r}, accuracy {accuracy:g}{tol}"
            pytest.fail(f"{sentence(cell)}\n{where}\n{cell.output}".rstrip(), pytrace=False)
        cell.solver = name
        return cell

    def benchmark(
        self,
        benchmark: Any,
        config: pytest.Config,
        solver: Any,
        problem: Problem,
        accuracy: float = 1e-6,
        timeout: float = 10,
    ) -> Cell:
        """Time the cheapest `tol` that passes, in this process, as pytest-benchmark must."""
        __tracebackhide__ = True
        cell = self(solver, problem, accuracy, timeout)
        solve, optimum, tol = get(solver), certify(problem), cell.tol or 0.0
        answers: list[Any] = []

        def check_round() -> None:
            result = check(problem, answers.pop(), optimum)
            if not result.passes(accuracy):
                pytest.fail(f"a timed call was {result.verdict(accuracy)}: {result.reason}", False)

        rounds = math.ceil(float(config.getoption("benchmark_max_time")) / cell.samples[0])
        benchmark.extra_info.update(accuracy=accuracy, tol=tol, error=cell.error)
        try:
            with threadpool_limits(1):
                benchmark.pedantic(
                    lambda: answers.append(solve(problem, tol)),
                    teardown=check_round,
                    rounds=max(min(rounds, MAX_ROUNDS), config.getoption("benchmark_min_rounds")),
                    warmup_rounds=1,
                )
        except BaseException:
            # The flag keeps it out of saved results, and having no times out of the table.
            benchmark.has_error = True
            if benchmark.stats is not None:
                benchmark.stats.stats.data.clear()
            raise
        return cell

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _worker(self, solver: Any) -> Worker:
        # By its pickle, so that a closure or an estimator that has changed is sent again.
        spec = solver if isinstance(solver, str) else pickled(solver)[0]
        key = spec, Path.cwd()
        self._workers[key] = self._workers.pop(key) if key in self._workers else Worker(spec)
        if len(self._workers) > KEPT:
            self._workers.pop(next(iter(self._workers))).close()
        return self._workers[key]
