"""Suites: lists of problems with the settings to run them by. Built-in ones are TOML files too."""

import math
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from . import names
from .errors import InputError, unknown
from .files import load, read_text
from .files.options import Options
from .generate import defaults, generate, resolve
from .problem import Problem, penalty

SUITES = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.toml"))}
MAX_PROBLEMS = 10_000

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Accuracy = Annotated[float, Meta(gt=0, lt=1)]
NotEmpty = Meta(min_length=1)


class Recipe(msgspec.Struct, frozen=True):
    """How to make a problem. It is small, so it can be listed, filtered and sent elsewhere."""

    name: str  # a generator's full name, unless there is a file
    file: str | None = None
    options: dict[str, Any] = {}  # the keywords of `load`

    def build(self) -> Problem:
        if self.file is None:
            return generate(self.name)
        problem = load(self.file, **self.options)
        problem.name = self.name
        return problem


class Suite(msgspec.Struct, forbid_unknown_fields=True):
    """A suite's file. A setting left as None takes the run's default."""

    problems: Annotated[list[dict[str, Any]], NotEmpty]
    description: str = ""
    C: float | str | list[float | str] | None = None  # for the entries that give none
    solvers: Annotated[list[str], NotEmpty] | None = None
    accuracies: Annotated[list[Accuracy], NotEmpty] | None = None
    timeout: Positive | None = None  # seconds for one call
    budget: Positive | None = None  # seconds for one solver's ladder on one problem
    memory: Positive | None = None  # GB for one solver
    repeats: Annotated[int, Meta(ge=1)] | None = None
    traps: bool = False  # run solvers raw as well, and on data that they cannot tell is inseparable

    def recipes(self, seed: int = 0) -> Iterator[Recipe]:
        """A recipe for each point of each entry's grid; `seed` is added to each generator's."""
        recipes: list[Recipe] = []
        for number, entry in enumerate(self.problems, 1):
            try:
                entry = entry if self.C is None else {"C": self.C} | entry
                points = _grid(entry, room=MAX_PROBLEMS - len(recipes))
                recipes += [_recipe(point, seed) for point in points]
            except InputError as error:
                raise InputError(f"problem {number}: {error}") from None
        return _distinct(recipes)


def read_suite(name: str | Path) -> Suite:
    """A built-in suite, or one in a TOML file, whose paths start from its own folder."""
    path = SUITES.get(str(name), Path(name))
    if path.suffix.lower() != ".toml":
        raise unknown("suite", str(name), SUITES)
    text, folder = read_text(path), path.absolute().parent
    try:
        table = tomllib.loads(text)
        for key in sorted(table.keys() - Suite.__struct_fields__):
            raise unknown("key", key, Suite.__struct_fields__)
        suite = msgspec.convert(table, Suite)
        for entry in suite.problems:
            if "file" in entry:
                files = _as("file", entry["file"], str | list[str])
                files = [files] if isinstance(files, str) else files
                entry["file"] = [str(folder / Path(file).expanduser()) for file in files]
        if suite.solvers:
            suite.solvers = [_from_folder(spec, folder) for spec in suite.solvers]
        suite.recipes()
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return suite


def _grid(entry: dict[str, Any], room: int) -> Iterator[dict[str, Any]]:
    """Every combination of an entry's lists, but for `drop`, whose list is one value."""
    axes = {k: v if isinstance(v, list) and k != "drop" else [v] for k, v in entry.items()}
    for key, values in axes.items():
        if key != "C" and key in Suite.__struct_fields__:
            raise InputError(f"{key} is for the whole suite; put it above the first problem")
        if not values:
            raise InputError(f"{key} is an empty list, which leaves no problem")
    if (size := math.prod(map(len, axes.values()))) > room:
        lists = " × ".join(key for key, values in axes.items() if len(values) > 1)
        raise InputError(
            f"{lists or 'it'} gives {size:,} problems; a suite may have {MAX_PROBLEMS:,} in all"
        )
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _recipe(entry: dict[str, Any], seed: int) -> Recipe:
    if ("generator" in entry) == ("file" in entry):
        found = ", ".join(entry) or "nothing"
        raise InputError(f"it needs either `generator` or `file`; found {found}")
    if "C" in entry:
        entry["C"] = _penalty(entry["C"])
    if "file" in entry:
        return _file_recipe(entry.pop("file"), entry)
    family, arguments, _ = resolve(_as("generator", entry.pop("generator"), str), **entry)
    if "seed" in defaults(family):
        arguments["seed"] += seed
    return Recipe(resolve(family, **arguments)[2])


def _file_recipe(file: str, options: dict[str, Any]) -> Recipe:
    Options.of({key: value for key, value in options.items() if key != "C"})
    if not Path(file).is_file():
        raise InputError(f"file: there is no file {file}")
    options = {"C": None} | options
    shown = {
        key: "+".join(map(str, value)) if isinstance(value, list) else value
        for key, value in options.items()
        if value is not None
    }
    return Recipe(names.spell(Path(file).name, shown), file, options)


def _penalty(C: Any) -> float | None:
    try:
        return penalty(None if C == "hard" else C)
    except InputError:
        raise InputError(f'C must be "hard" or a positive number, not {C!r}') from None


def _as(key: str, value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{key}: {error}") from None


def _distinct(recipes: list[Recipe]) -> Iterator[Recipe]:
    """Each problem once. Files of one name are told apart by their folders."""
    namesakes: dict[str, dict[str | None, Recipe]] = {}
    for recipe in recipes:
        namesakes.setdefault(recipe.name, {})[recipe.file] = recipe
    distinct: list[Recipe] = []
    for group in namesakes.values():
        folders = {file: Path(file or "").absolute().parent for file in group}
        top = os.path.commonpath(list(folders.values()))
        for file, recipe in group.items():
            prefix = "".join(f"{part}/" for part in folders[file].relative_to(top).parts)
            distinct.append(msgspec.structs.replace(recipe, name=prefix + recipe.name))
    return iter(distinct)


def _from_folder(spec: str, folder: Path) -> str:
    """A solver's spec, with the files that it names taken from the suite's folder."""
    if not (match := re.fullmatch(r"([\w.+-]+=)?(.+?)(\[[^\[\]]*\])?", spec.strip(), re.DOTALL)):
        raise InputError("solvers: a name is empty")
    name, target, options = match.groups("")
    if "{data}" in target:
        words = shlex.split(target)
        is_ours = [os.path.isfile(folder / word) for word in words]  # noqa: PTH113 (never raises)
        is_ours[0] &= "/" in words[0]  # a bare program is looked up on the PATH
        target = shlex.join(
            str(folder / word) if ours else word for word, ours in zip(words, is_ours, strict=True)
        )
    elif ".py:" in target:
        target = str(folder / Path(target).expanduser())
    return name + target + options
