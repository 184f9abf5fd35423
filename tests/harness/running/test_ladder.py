"""The search for a rung, on solvers that are only a formula."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marginbench.harness.isolation.process import Failure
from marginbench.harness.running import ladder
from marginbench.harness.running.history import Attempt, Step
from marginbench.harness.verdicts import LADDER, Verdict


def climb(errors, times, accuracy, budget):
    steps = []
    while tol := ladder.next_tol(
        steps, LADDER, accuracy, 1.0, sum(step.opening.seconds for step in steps) >= budget
    ):
        k = LADDER.index(tol)
        assert tol not in [step.tol for step in steps]
        result = SimpleNamespace(error=errors[k], meets=lambda a, k=k: errors[k] <= a)
        late = Attempt(failure=Failure(Verdict.TIMEOUT, ""))
        call = late if times[k] > 1 else Attempt(result, seconds=times[k])
        steps = sorted([*steps, Step(tol, call)], key=lambda step: -step.tol)
    return steps


@given(
    st.lists(st.floats(0, 3), min_size=12, max_size=12),
    st.floats(1e-4, 0.9),
    st.floats(1, 4),
    st.sampled_from([1e-9, 0.5, 1e9]),
)
def test_a_rung_that_passes_within_the_timeout_is_found(falls, first, growth, budget):
    errors = [10 ** -sum(falls[: k + 1]) for k in range(12)]
    times = [first * growth**k for k in range(12)]
    fit = [k for k in range(12) if errors[k] <= 1e-6 and times[k] <= 1]
    found = ladder.chosen(climb(errors, times, 1e-6, budget), 1e-6)
    assert bool(found) == bool(fit)
    if fit and budget > 1:  # and then it is the cheapest, or as good as
        assert found.opening.seconds <= 1.1 * times[fit[0]]


@pytest.mark.parametrize("slope", [0, 0.5, 1])
def test_rungs_are_skipped_by_the_trend(slope):
    errors = [10 ** -(slope * (k + 1)) for k in range(12)]
    assert len(climb(errors, [1e-3] * 12, 1e-6, 1e9)) <= 4
