"""What the fixtures do: judge a solver in its own process, and time it if it is right."""

import math
from pathlib import Path
from typing import Any

import pytest
from threadpoolctl import threadpool_limits

from marginbench.datasets import InputError, Problem
from marginbench.solvers import get
from marginbench.solvers.solver import NotInstalled

from ..checker import check
from ..optimum import certify
from ..trial import Finding, trial
from ..verdicts import Verdict
from ..work.sources import pickled
from ..worker import Worker

KEPT = 16  # idle processes, so that each solver is imported once and not for every test
MAX_ROUNDS = 200  # each costs a check


class Verifier:
    def __init__(self) -> None:
        self._workers: dict[tuple[str | bytes, Path], Worker] = {}

    def __call__(
        self, solver: Any, problem: Problem, accuracy: float = 1e-6, timeout: float = 10
    ) -> Finding:
        __tracebackhide__ = True
        if not (0 < accuracy < 1 and timeout > 0):
            raise InputError("accuracy must be between 0 and 1, and timeout above 0")
        try:
            name = get(solver).name
        except NotInstalled as error:
            pytest.skip(f"{solver} is {error}")
        found = trial(self._worker(solver), problem, certify(problem), accuracy, timeout)
        if found.verdict is Verdict.SKIPPED:
            pytest.skip(f"{name}: {found.cause or f'{accuracy:g} is beyond float64'}")
        if found.is_fault:
            output = f"\n\nIts output ended with:\n{found.output}" if found.output.strip() else ""
            pytest.fail(f"{found}\n{name} on {problem!r}, accuracy {accuracy:g}{output}", False)
        return found

    def benchmark(
        self,
        benchmark: Any,
        config: pytest.Config,
        solver: Any,
        problem: Problem,
        accuracy: float = 1e-6,
        timeout: float = 10,
    ) -> Finding:
        """Time the loosest `tol` that passes, in this process, as pytest-benchmark must."""
        __tracebackhide__ = True
        found = self(solver, problem, accuracy, timeout)
        assert found.result
        assert found.tol
        solve, optimum, tol, answers = get(solver), found.result.optimum, found.tol, []

        def check_round() -> None:
            result = check(problem, answers.pop(), optimum)
            if not result.passes(accuracy):
                pytest.fail(f"a timed call was {result.verdict(accuracy)}: {result.reason}", False)

        rounds = math.ceil(float(config.getoption("benchmark_max_time")) / found.seconds)
        benchmark.extra_info.update(accuracy=accuracy, tol=tol, error=found.result.error)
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
        return found

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _worker(self, solver: Any) -> Worker:
        # By its pickle, so that a closure or an estimator that has changed is sent again.
        spec = solver if isinstance(solver, str) else pickled(solver)[0]
        key = spec, Path.cwd()
        self._workers[key] = self._workers.pop(key, None) or Worker(spec)
        if len(self._workers) > KEPT:
            self._workers.pop(next(iter(self._workers))).close()
        return self._workers[key]
