"""Interchangeable solvers. Importing this package imports no solver library."""

from typing import TYPE_CHECKING, Any

from marginbench.datasets.errors import NotSeparable

from .answer import Answer
from .plugins.function import solver
from .registry import get
from .solver import Solver

if TYPE_CHECKING:
    from .classifier import ExactSVC

__all__ = ["Answer", "ExactSVC", "NotSeparable", "Solver", "get", "solver"]


def __getattr__(name: str) -> Any:
    if name != "ExactSVC":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .classifier import ExactSVC  # which imports scikit-learn and numba

    return ExactSVC
