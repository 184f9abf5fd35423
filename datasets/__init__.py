"""Problems: made by hand, generated, read from files or listed in suites."""

from .errors import InputError
from .files import load
from .generators import generate
from .problem import Problem

__all__ = ["InputError", "Problem", "generate", "load"]
