"""Solvers by name. A built-in one is a module in `builtin/`, imported only when it is asked for."""

import importlib
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from marginbench.datasets.errors import InputError, unknown

from .plugins.function import from_object, from_source
from .plugins.imports import Home
from .plugins.program import from_command
from .solver import NotInstalled, Solver
from .spec import BUILTIN, Kind, Spec

GROUP = "marginbench.solvers"


def available() -> list[str]:
    """The names of the built-in solvers, then of those that installed packages offer."""
    return list(dict.fromkeys([*BUILTIN, *sorted(entry_points(group=GROUP).names)]))


def get(spec: Any) -> Solver:
    """The solver for a spec such as `svc[raw]` or `my.py:solve`, a function or an estimator."""
    if isinstance(spec, str | Spec):
        spec = Spec.parse(spec) if isinstance(spec, str) else spec
        found = _find(spec)
        found = replace(found, name=spec.alias or found.name).with_options(spec.options)
    else:
        found = from_object(spec)
    if found.refusal:
        raise InputError(found.refusal)
    return found


def _find(spec: Spec) -> Solver:
    if spec.kind is Kind.BUILTIN:
        return _builtin(spec.source)
    if spec.kind is Kind.COMMAND:
        return from_command(spec)
    if spec.kind is not Kind.ENTRY_POINT:
        return from_source(spec.source, spec.attribute, spec.options, Path.cwd())
    for entry in entry_points(group=GROUP, name=spec.source):
        found = from_source(entry.module, entry.attr or "solve", spec.options)
        return replace(found, name=spec.source)
    raise unknown("solver", spec.source, available())


def _builtin(name: str) -> Solver:
    if not Home.depth:  # else a plug-in is asking, and needs its modules
        Home.leave()  # a plug-in's neighbour may be named like a library
    try:
        module = importlib.import_module(f".builtin.{name.replace('-', '_')}", __package__)
    except ModuleNotFoundError as error:
        raise NotInstalled(f"not installed: pip install {error.name}") from None
    return replace(module.solve, name=name)
