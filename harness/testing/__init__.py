"""The pytest plug-in. Every pytest run imports this file, so all work is imported on first use."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from marginbench.datasets import Problem

    from .verifier import Verifier


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "marginbench(*sources, xfail=(), invariances=False, **options): run the test on each"
        " `problem` of these suites, generators or files",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker("marginbench"):
        from .cases import parametrize

        parametrize(metafunc, *marker.args, **marker.kwargs)


@pytest.fixture
def problem(request: pytest.FixtureRequest) -> "Problem":
    """Each problem that the test's `marginbench` marker names."""
    if not hasattr(request, "param"):
        pytest.fail('`problem` needs a marker such as @pytest.mark.marginbench("smoke")', False)
    return request.param.build()


@pytest.fixture(scope="session")
def verify() -> Iterator["Verifier"]:
    """`verify(solver, problem, accuracy=1e-6)` fails unless the solver finds the optimum."""
    from .verifier import Verifier

    verifier = Verifier()
    yield verifier
    verifier.close()


@pytest.fixture
def verified_benchmark(
    benchmark: Any, verify: "Verifier", pytestconfig: pytest.Config
) -> Callable[..., Any]:
    """Like `verify`, and then pytest-benchmark times the solver, every answer being checked."""
    return partial(verify.benchmark, benchmark, pytestconfig)
