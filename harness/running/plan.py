"""What a run is to do, worked out and checked before anything runs."""

import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import msgspec

from marginbench.datasets import InputError, Problem, load, names
from marginbench.datasets.recipe import PATHS, Recipe
from marginbench.datasets.suite import Positive, Suite
from marginbench.datasets.targets import Source, find, is_fixed, under
from marginbench.solvers.spec import BUILTIN

from .roster import Roster, solvers_of, unused
from .task import Entrant, Instance, Settings

Reader = Callable[[str, dict[str, Any]], Problem]


@dataclass
class Group:
    """Problems that share their solvers and settings: a suite, or the targets that are none."""

    settings: Settings
    entrants: list[Entrant]
    problems: dict[str, Instance]


class Files:
    """Reads each file once to check it, and again at its turn, so that only one is held."""

    def __init__(self, read: Reader | None = None) -> None:
        self._first_read = read or (lambda file, options: load(file, **options))
        self._digests: dict[bytes, str] = {}
        self._held: tuple[bytes, Problem] | None = None

    def problem(self, recipe: Recipe) -> Problem:
        assert recipe.file
        options = recipe.reading
        which = pickle.dumps((recipe.file, options))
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
    enter: Callable[[Sequence[Any], Settings], list[Entrant]] | None = None,
) -> list[Group]:
    """`given` holds the fields of Settings that the user set, which outrank a suite's.

    `enter` makes a group's entrants from its solvers, in place of `Roster.entrants`.
    """
    given = {key: value for key, value in given.items() if value is not None}
    seed, patterns = _settings(None, given).seed, listed(patterns)
    groups: list[Group] = []
    taken: dict[str, tuple[Instance, Group]] = {}
    found = list(find(listed(targets), reading, listed(C), seed))
    with closing(Roster()) as roster:
        for suite, sources in found:
            settings = _settings(suite, given)
            specs = listed(solvers) or (suite and solvers_of(suite)) or BUILTIN
            group = Group(settings, (enter or roster.entrants)(specs, settings), {})
            for name, instance in _instances(sources, group.entrants):
                if patterns and not any(_matches(pattern, name) for pattern in patterns):
                    continue
                earlier, home = taken.get(name, (None, group))
                is_alike = (home.settings, home.entrants) == (settings, group.entrants)
                if not (earlier and _is_same(earlier, instance)) or not is_alike:
                    name = unused(name, taken)
                    taken[name], group.problems[name] = (instance, group), instance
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


def _instances(sources: list[Source], entrants: list[Entrant]) -> Iterator[tuple[str, Instance]]:
    """Each source under every formulation that one of the solvers calls its own."""
    kinds = {repr((e.description.scope.own, e.description.steps and e.name)): e for e in entrants}
    for source in sources:
        own = {}
        for entrant in kinds.values():
            fitted = under(source, entrant.description.scope.own)
            name, steps = fitted.name or "problem", entrant.description.steps
            name = names.with_options(name, {"steps": steps}) if steps else name
            instance = Instance(fitted, is_fixed(source), entrant if steps else None)
            own[name, steps and entrant.name] = name, instance
        yield from own.values()


def _is_same(a: Instance, b: Instance) -> bool:
    """Of two with one name. Recipes may spell the same options differently."""
    if isinstance(a.source, Recipe) and isinstance(b.source, Recipe):
        return (a.source.file, a.pipeline) == (b.source.file, b.pipeline) and all(
            a.source.options.get(key) == b.source.options.get(key) for key in PATHS
        )
    return a == b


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
