"""What a run is to do, worked out and checked before anything runs."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec

from marginbench.datasets import InputError, Problem, load, names
from marginbench.datasets.errors import unknown
from marginbench.datasets.generate import GENERATORS
from marginbench.datasets.suite import SUITES, Positive, Recipe, Suite, read_suite
from marginbench.solvers import registry
from marginbench.solvers.solver import NotInstalled

from ..worker import is_builtin
from . import sources
from .task import Entrant, Settings

Reader = Callable[[str, dict[str, Any]], Problem]
Source = Recipe | Problem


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
        options = {key: value for key, value in recipe.options.items() if key != "C"}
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
        return self._held[1].with_C(recipe.options.get("C"))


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
    for suite, found in _targets(listed(targets), listed(C), reading, seed):
        settings = _settings(suite, given)
        specs = listed(solvers) or (suite and suite.solvers) or registry.BUILTIN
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
            for spec in registry.expand(item) if isinstance(item, str) else [item]:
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


def _targets(
    targets: list[Any], C: list[Any], reading: dict[str, Any], seed: int
) -> Iterator[tuple[Suite | None, list[Source]]]:
    entries: list[dict[str, Any]] = []
    objects: list[Source] = []
    suites: list[Suite] = []
    reading = {k: list(v) if isinstance(v, tuple) else v for k, v in reading.items()}
    for target in targets:
        if isinstance(target, Problem):
            objects += [_with_C(target, value) for value in C] or [target]
        elif isinstance(target, Recipe):
            objects.append(target)
        elif not isinstance(target, str | os.PathLike):
            raise InputError(
                f"a target is a name, a path or a Problem, not {type(target).__name__}"
            )
        elif target in SUITES or (name := str(Path(target).expanduser())).lower().endswith(".toml"):
            suites.append(read_suite(target if target in SUITES else name))
        elif Path(name).is_file():
            entries.append({"file": name} | reading)
        elif names.parse(name)[0] in GENERATORS:
            entries.append({"generator": name})
        elif Path(name).is_dir():
            raise InputError(f"{name} is a folder; name a data file, a suite or a generator")
        elif re.search(r"[./]", name.partition("[")[0]):
            raise InputError(f"{name}: no such file")
        else:
            raise unknown(
                "suite, generator or file", name.partition("[")[0], [*SUITES, *GENERATORS]
            )
    if C and not (entries or objects):
        raise InputError("C applies to files and generators; a suite sets its own")
    if reading and not any("file" in entry for entry in entries):
        raise InputError(f"{', '.join(reading)}: only for a data file that is named directly")
    for suite in suites:
        yield suite, list(suite.recipes(seed))
    try:
        recipes = list(Suite(entries, C=C or None).recipes(seed))
    except InputError as error:
        raise InputError(re.sub(r"^problem \d+: ", "", str(error))) from None
    if recipes or objects:
        yield None, [*recipes, *objects]


def _with_C(problem: Problem, C: Any) -> Problem:
    other = problem.with_C(None if C == "hard" else C)
    bare, options = names.parse(problem.name or "problem")
    other.name = names.spell(bare, options | {"C": other.C or "hard"})
    return other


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
