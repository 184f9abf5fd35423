"""What a run is to do, worked out and checked before anything runs."""

import os
import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import msgspec

from marginbench.datasets import InputError, Problem, load, names
from marginbench.datasets.recipe import Recipe
from marginbench.datasets.suite import Positive, Suite
from marginbench.datasets.targets import Source, find
from marginbench.solvers import registry
from marginbench.solvers.solver import NotInstalled
from marginbench.solvers.spec import BUILTIN, Spec

from ..isolation import sources
from ..isolation.worker import is_builtin
from .task import Entrant, Settings

Reader = Callable[[str, dict[str, Any]], Problem]


@dataclass
class Group:
    """Problems that share their solvers and settings: a suite, or the targets that are none."""

    settings: Settings
    entrants: list[Entrant]
    problems: dict[str, Source]


class Files:
    """Reads each file once to check it, and again at its turn, so that only one is held."""

    def __init__(self, read: Reader | None = None) -> None:
        self._first_read = read or (lambda file, options: load(file, **options))
        self._digests: dict[str, str] = {}
        self._held: tuple[str, Problem] | None = None

    def problem(self, recipe: Recipe) -> Problem:
        assert recipe.file
        options = recipe.reading
        which = repr((recipe.file, options))
        if not self._held or self._held[0] != which:
            self._held = None
            is_new = which not in self._digests
            data = (
                self._first_read(recipe.file, options) if is_new else load(recipe.file, **options)
            )
            if self._digests.setdefault(which, data.digest) != data.digest:
                raise InputError(f"{recipe.file} changed during the run")
            self._held = which, data
        return recipe.complete(self._held[1])


def make_plan(
    targets: Any,
    solvers: Any,
    C: Any,
    patterns: Any,
    reading: dict[str, Any],
    given: dict[str, Any],
) -> list[Group]:
    """`given` holds the fields of Settings that the user set, which outrank a suite's."""
    given = {key: value for key, value in given.items() if value is not None}
    seed, roster, patterns = _settings(None, given).seed, Roster(), listed(patterns)
    groups: list[Group] = []
    taken: dict[str, tuple[Source, Group]] = {}
    for suite, found in find(listed(targets), reading, listed(C), seed):
        settings = _settings(suite, given)
        specs = listed(solvers) or (suite and solvers_of(suite)) or BUILTIN
        group = Group(settings, roster.entrants(specs, settings.traps), {})
        for source in found:
            name = source.name or "problem"
            if patterns and not any(_matches(pattern, name) for pattern in patterns):
                continue
            earlier, home = taken.get(name, (None, group))
            if earlier != source or (home.settings, home.entrants) != (settings, group.entrants):
                name = _unused(name, taken)
                taken[name], group.problems[name] = (source, group), source
        groups += [group] if group.problems else []
    if not groups:
        shown = " or ".join(map(repr, patterns))
        raise InputError(f"no problem's name contains {shown}" if shown else "no problem to run")
    return groups


def solvers_of(suite: Suite) -> list[str]:
    """Its specs, with the files that they name taken from the suite's folder."""

    def found(word: str) -> str:
        path = os.path.join(suite.folder, os.path.expanduser(word))  # noqa: PTH111, PTH118
        return path if os.path.isfile(path) else word  # noqa: PTH113 (these never raise)

    return [str(s.with_paths(found)) for text in suite.solvers or () for s in Spec.sweep(text)]


def listed(value: Any) -> list[Any]:
    """None, one value or many, as a list. An estimator may be iterable, yet is one value."""
    is_many = (
        isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "fit")
    )
    return list(value) if is_many else [] if value is None else [value]


class Roster:
    """The run's solvers, each loaded once and under a name of its own."""

    def __init__(self) -> None:
        self._known: dict[Any, Entrant] = {}
        self._names: dict[str, Entrant] = {}

    def entrants(self, given: Sequence[Any], with_raw: bool) -> list[Entrant]:
        specs: list[Any] = []
        for item in given:
            item = os.fspath(item) if isinstance(item, os.PathLike) else item
            for spec in map(str, Spec.sweep(item)) if isinstance(item, str) else [item]:
                specs.append(spec)
                if with_raw and is_builtin(spec):
                    bare, options = names.parse(spec)
                    specs.append(names.spell(bare, {"raw": True} | options))
        return list({entrant.name: entrant for entrant in map(self._entrant, specs)}.values())

    def _entrant(self, given: Any) -> Entrant:
        if (identity := given if isinstance(given, str) else id(given)) not in self._known:
            entrant = _entrant(given)
            if self._names.get(entrant.name) != entrant:
                entrant = msgspec.structs.replace(entrant, name=_unused(entrant.name, self._names))
            self._known[identity] = self._names[entrant.name] = entrant
        return self._known[identity]


def _entrant(given: Any) -> Entrant:
    try:
        solver = registry.get(given)
    except NotInstalled as error:
        return Entrant(given, given, missing=str(error))
    spec, modules = (given, set()) if isinstance(given, str) else sources.pickled(solver)
    if is_builtin(spec):
        modules.add(sources.builtin_module(names.parse(given)[0].rpartition("=")[2]))
        spec = names.spell(*names.parse(given))
    files, imports = sources.trace(solver.files, modules)
    return Entrant(solver.name, spec, frozenset(files), frozenset(imports))


def _settings(suite: Suite | None, given: dict[str, Any]) -> Settings:
    fields = {key: getattr(suite, key, None) for key in Settings.__struct_fields__}
    own = {key: value for key, value in fields.items() if value is not None}
    values = own | given
    for field in msgspec.structs.fields(Settings):
        if field.name in values:
            value = values[field.name]
            value = [_plain(v) for v in value] if field.name == "accuracies" else _plain(value)
            try:
                kind = Positive if field.name == "budget" else field.type
                values[field.name] = msgspec.convert(value, kind)
            except msgspec.ValidationError as error:
                cause = str(error).partition(" - at")[0].lower().replace("`", "")
                raise InputError(f"{field.name} cannot be {value!r}: {cause}") from None
    usual = Settings()
    if "budget" not in given:  # it keeps its proportion to the timeout
        timeout = own.get("timeout", usual.timeout)
        calls = own["budget"] / timeout if "budget" in own else usual.budget / usual.timeout
        values["budget"] = calls * values.get("timeout", timeout)
    values["accuracies"] = tuple(
        sorted({*values.get("accuracies", usual.accuracies)}, reverse=True)
    )
    return Settings(**values)


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value  # a NumPy scalar


def _matches(pattern: str, name: str) -> bool:
    """Names are full of brackets, so only `*` is special."""
    return bool(re.search(".*".join(map(re.escape, pattern.split("*"))), name))


def _unused(name: str, taken: Container[str]) -> str:
    return next(n for n in chain([name], (f"{name}#{k}" for k in count(2))) if n not in taken)
