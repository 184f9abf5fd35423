"""Solvers by name. A built-in one is a module in `builtin/`, imported only when it is asked for."""

import importlib
import pkgutil
import runpy
from collections.abc import Callable
from dataclasses import replace

from marginbench.datasets import names
from marginbench.datasets.errors import unknown

from . import builtin
from .answer import Answer
from .solver import NotInstalled, Solver

BUILTIN = [module.name.replace("_", "-") for module in pkgutil.iter_modules(builtin.__path__)]


def get(spec: str | Callable[..., Answer]) -> Solver:
    """The solver for a name such as `smo`, `svc[raw]` or `my.py:solve`, or for a function."""
    if not isinstance(spec, str):
        return spec if isinstance(spec, Solver) else Solver(spec, spec.__name__)
    name, options = names.parse(spec)
    if ":" in name:
        file, _, function = name.rpartition(":")
        return get(runpy.run_path(file)[function]).with_options(options)
    return _builtin(name).with_options(options)


def _builtin(name: str) -> Solver:
    if name not in BUILTIN:
        raise unknown("solver", name, BUILTIN)
    try:
        module = importlib.import_module(f"{builtin.__name__}.{name.replace('-', '_')}")
    except ModuleNotFoundError as error:
        raise NotInstalled(f"not installed: pip install {error.name}") from None
    return replace(module.solve, name=name)
