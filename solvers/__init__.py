"""Interchangeable solvers. Importing this package imports no solver library."""

from .answer import Answer
from .plugins.function import solver
from .registry import get
from .solver import Solver

__all__ = ["Answer", "Solver", "get", "solver"]
