"""A run's solvers, each looked at once, in another process, and given a name of its own."""

import os
import sys
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

from marginbench.datasets import InputError
from marginbench.datasets.suite import Suite
from marginbench.solvers.spec import Kind, Spec

from ..isolation.calls import Given
from ..isolation.checkout import Checkout
from ..isolation.imports import Imports, family
from ..isolation.sources import pickled
from ..isolation.worker import import_limit
from . import privacy
from .task import Entrant, Settings


class Roster:
    def __init__(self, checkout: Checkout | None = None) -> None:
        self._checkout = checkout
        self._known: dict[str | int, Entrant] = {}
        self._imports: dict[object, Imports] = {}

    def entrants(self, solvers: Sequence[Any], settings: Settings) -> list[Entrant]:
        """`solvers` are specs, sweeps, functions and estimators."""
        each: list[Any] = []
        for item in solvers:
            item = os.fspath(item) if isinstance(item, os.PathLike) else item
            for one in Spec.sweep(item) if isinstance(item, str) else [item]:
                each.append(one)
                if settings.traps and isinstance(one, Spec) and one.kind is Kind.BUILTIN:
                    each.append(replace(one, options={"raw": True} | one.options))
        limit = import_limit(max(settings.warm_up, settings.timeout))
        return list({e.name: e for e in (self._entrant(one, limit) for one in each)}.values())

    def close(self) -> None:
        for imports in self._imports.values():
            imports.close()

    def _entrant(self, solver: Any, limit: float) -> Entrant:
        if (identity := str(solver) if isinstance(solver, Spec) else id(solver)) not in self._known:
            given: Given
            given, modules = (solver, set()) if isinstance(solver, Spec) else pickled(solver)
            if (key := family(given)) not in self._imports:
                self._imports[key] = Imports(checkout=self._checkout)
            imports = self._imports[key]
            try:
                description = imports.describe(given, limit)
            finally:
                print(imports.output, end="", file=sys.stderr)
                imports.output = ""
            names = {entrant.name for entrant in self._known.values()}
            name = unused(privacy.without_paths(description.name), names)
            libraries = frozenset(imports.libraries)
            self._known[identity] = Entrant(
                name, given, description, frozenset(modules), libraries, self._checkout
            )
        return self._known[identity]


def solvers_of(suite: Suite) -> list[Spec]:
    """Its specs, with the files that they name taken from the suite's folder."""

    def found(word: str) -> str:
        path = os.path.join(suite.folder, os.path.expanduser(word))  # noqa: PTH111, PTH118
        return path if os.path.isfile(path) else word  # noqa: PTH113 (these never raise)

    try:
        return [spec.with_paths(found) for text in suite.solvers or () for spec in Spec.sweep(text)]
    except InputError as error:
        raise InputError(f"the suite's solvers: {error}") from None


def unused(name: str, taken: Container[str]) -> str:
    return next(n for n in chain([name], (f"{name}#{k}" for k in count(2))) if n not in taken)
