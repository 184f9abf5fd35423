"""Interchangeable solvers. Importing this package imports no solver library."""

from .answer import Answer
from .registry import get
from .solver import Solver, solver

__all__ = ["Answer", "Solver", "get", "solver"]
