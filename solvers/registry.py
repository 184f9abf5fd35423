"""Solvers by name. A built-in one is a module in `builtin/`, imported only when it is asked for.

A spec is `[NAME=]TARGET[OPTIONS]`. The target is a built-in name, an entry point's name,
`FILE.py:FUNCTION`, `module:function` or a command line with `{data}` in it.
"""

import importlib
import math
import pkgutil
import re
from dataclasses import replace
from importlib.metadata import entry_points
from itertools import product
from pathlib import Path
from typing import Any

from marginbench.datasets import InputError, names
from marginbench.datasets.errors import unknown

from . import builtin
from .imports import Home
from .plugin import from_object, from_source
from .program import FIELD, from_command
from .solver import NotInstalled, Solver

BUILTIN = [module.name.replace("_", "-") for module in pkgutil.iter_modules(builtin.__path__)]
GROUP = "marginbench.solvers"
MAX_SWEEP = 1000


def available() -> list[str]:
    """The names of the built-in solvers, then of those that installed packages offer."""
    return list(dict.fromkeys([*BUILTIN, *sorted(entry_points(group=GROUP).names)]))


def expand(spec: str) -> list[str]:
    """A spec for each combination in a sweep such as `svc[shrinking=true|false]`."""
    if not (match := re.fullmatch(r"(.+)\[([^\[\]]*\|[^\[\]]*)\]", spec.strip())):
        return [spec]
    axes = []
    for item in match[2].split(","):
        key, equals, values = item.partition("=")
        axes.append([key + equals + value.strip() for value in dict.fromkeys(values.split("|"))])
    if (count := math.prod(map(len, axes))) > MAX_SWEEP:
        raise InputError(f"{spec} sweeps {count:,} solvers; the limit is {MAX_SWEEP:,}")
    return [f"{match[1]}[{','.join(items)}]" for items in product(*axes)]


def get(spec: Any) -> Solver:
    """The solver for a spec such as `svc[raw]` or `my.py:solve`, a function or an estimator."""
    if not isinstance(spec, str):
        return from_object(spec)
    if len(expand(spec)) > 1:
        raise InputError(f"{spec} is a sweep, but one solver is needed here")
    target, options = names.parse(expand(spec)[0])
    named = re.fullmatch(r"([\w.+-]+)=(.+)", target)
    found = replace(_find(named[2], options), name=named[1]) if named else _find(target, options)
    return found.with_options(options)


def _find(target: str, options: dict[str, Any]) -> Solver:
    if target in BUILTIN:
        return _builtin(target)
    if "{data}" in target:
        return from_command(target, options)
    source, _, attribute = target.rpartition(":")
    if re.fullmatch(r"[\w.]+", attribute) and re.fullmatch(r".+\.py|\w[\w.]*", source):
        return from_source(source, attribute, options, Path.cwd())
    if target.endswith((".py", ".py:")):
        raise InputError(f"{target}: name the function too, as in {target.rstrip(':')}:solve")
    if FIELD.search(target) or " " in target or "/" in target:
        raise InputError(f"{target}: a command needs {{data}}, where the problem's file goes")
    for entry in entry_points(group=GROUP, name=target):
        return replace(from_source(entry.module, entry.attr or "solve", options), name=target)
    raise unknown("solver", target, available())


def _builtin(name: str) -> Solver:
    if not Home.depth:  # else a plug-in is asking, and needs its modules
        Home.leave()  # a plug-in's neighbour may be named like a library
    try:
        module = importlib.import_module(f"{builtin.__name__}.{name.replace('-', '_')}")
    except ModuleNotFoundError as error:
        raise NotInstalled(f"not installed: pip install {error.name}") from None
    return replace(module.solve, name=name)
