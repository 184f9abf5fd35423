"""Solvers from users' Python code: a function, a declared solver or an estimator."""

import inspect
from collections.abc import Callable, Collection, Iterator
from dataclasses import fields, replace
from functools import reduce
from pathlib import Path
from typing import Any

from marginbench.datasets import InputError, Problem
from marginbench.datasets.errors import unknown

from ..answer import Answer
from ..solver import SCOPE, Solver
from .estimator import from_estimator
from .imports import import_source


def solver(**declared: Any) -> Callable[[Any], Solver]:
    """Declare what a function or estimator handles: `@solver(hard=False, loss="squared_hinge")`."""
    for key in sorted(declared.keys() - (known := {*SCOPE, *(f.name for f in fields(Solver))})):
        raise unknown("declaration", key, sorted(known))
    return lambda function: from_object(function).declaring(**declared)


def from_object(given: Any) -> Solver:
    if isinstance(given, Solver):
        return given
    if hasattr(given, "fit"):
        return from_estimator(given)
    if not callable(given):
        raise InputError(
            "a solver is a function (problem, tol) or an estimator with `fit`,"
            f" not {type(given).__name__}"
        )
    named = getattr(given, "func", given)  # a partial takes its function's name
    name = getattr(named, "__name__", type(named).__name__)
    yields = any(map(inspect.isgeneratorfunction, (given, type(given).__call__)))
    needed = ["problem"] if yields else ["problem", "tol"]
    try:
        inspect.signature(given).bind_partial(*needed)
    except TypeError:
        raise InputError(
            f"{name} must take ({', '.join(needed)}), but takes {inspect.signature(given)}"
        ) from None
    except ValueError:
        pass  # compiled functions often have no signature
    return Solver(given, name, yields=yields)


def from_source(source: str, attribute: str, options: Collection[str], *folders: Path) -> Solver:
    """The solver for `FILE.py:attribute` or `module:attribute`, named by the attribute."""
    if source.endswith(".py"):
        if not (path := Path(source).expanduser()).is_file():
            raise InputError(f"{source}: no such file")
        source = str(path.resolve())
    function = Imported(source, attribute, folders)
    for p in function.solver.parameters():
        is_required = p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        if is_required and p.name not in {*options, *function.solver.options}:
            raise InputError(
                f"{source}: {attribute} needs a value for {p.name};"
                " a solver is called with (problem, tol), or if it yields with (problem), and its"
                " options"
            )
    return replace(
        function.solver,
        function=function,
        name=attribute,
        files=(*function.files, *function.solver.files),
        keywords=function.solver.known_options(),
        reach=function.reach if function.solver.reach else None,
        transform=function.transform if function.solver.transform else None,
    )


class Imported:
    """A plug-in's function, called in its home. Another process imports it again."""

    def __init__(self, source: str, attribute: str, folders: tuple[Path, ...]) -> None:
        self.arguments = source, attribute, folders
        module, self.home = import_source(source, folders)
        self.files = (Path(file),) if (file := getattr(module, "__file__", None)) else ()
        try:
            self.solver = from_object(reduce(_member, attribute.split("."), module))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        if self.solver.yields:
            return self._iterates(*arguments, **options)
        with self.home:
            return self.solver.function(*arguments, **options)

    def _iterates(self, problem: Problem, /, **options: Any) -> Iterator[Answer]:
        with self.home:
            yield from self.solver.function(problem, **options)

    def reach(self, problem: Problem) -> str | None:
        with self.home:
            return self.solver.reach(problem) if self.solver.reach else None

    def transform(self, problem: Problem) -> Any:
        with self.home:
            return self.solver.transform and self.solver.transform(problem)

    def __reduce__(self) -> tuple[Any, ...]:
        return Imported, self.arguments


def _member(holder: Any, name: str) -> Any:
    if not hasattr(holder, name):
        raise unknown("name", name, (key for key in dir(holder) if not key.startswith("_")))
    return getattr(holder, name)
