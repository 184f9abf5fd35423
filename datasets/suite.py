"""Suites: lists of problems with the settings to run them by. Built-in ones are TOML files too."""

import math
import os
import tomllib
from collections.abc import Iterator
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from . import names
from .errors import InputError, naming, unknown
from .files import read_text
from .formulation import Formulation
from .generators import defaults
from .recipe import OBJECTIVE, Recipe, from_folder

SUITES = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.toml"))}
MAX_PROBLEMS = 10_000
COLUMNS = ("drop", "keep")
SHARED = (*OBJECTIVE, "sample_weight", "scale")

Positive = Annotated[float, Meta(gt=0, le=1e6)]
Accuracy = Annotated[float, Meta(gt=0, lt=1)]
NotEmpty = Meta(min_length=1)


class Suite(msgspec.Struct, forbid_unknown_fields=True):
    """A suite's file. A setting left as None takes the run's default."""

    problems: Annotated[list[dict[str, Any]], NotEmpty]
    description: str = ""
    # These six are for the entries that give none.
    C: float | str | list[float | str] | None = None
    loss: str | list[str] | None = None
    intercept: float | str | list[float | str] | None = None
    class_weight: Any = None
    sample_weight: str | int | None = None
    scale: str | list[str] | None = None
    solvers: Annotated[list[str], NotEmpty] | None = None
    accuracies: Annotated[list[Accuracy], NotEmpty] | None = None
    timeout: Positive | None = None  # seconds for one call
    budget: Positive | None = None  # seconds for one solver's ladder on one problem
    memory: Positive | None = None  # GB for one solver
    repeats: Annotated[int, Meta(ge=1)] | None = None
    traps: bool = False  # run solvers raw as well, and on data that they cannot tell is inseparable
    folder: str = ""  # where its paths start from

    def recipes(self, seed: int = 0) -> list[Recipe]:
        """A recipe for each point of each entry's grid, with `seed` added to each generator's.

        A suite fixes the formulation: the default, unless it says otherwise.
        """
        recipes: list[Recipe] = []
        shared = {key: value for key in SHARED if (value := getattr(self, key)) is not None}
        for number, entry in enumerate(self.problems, 1):
            with naming(f"problem {number}"):
                points = _grid(shared | entry, room=MAX_PROBLEMS - len(recipes))
                recipes += [_recipe(point, seed, Path(self.folder)) for point in points]
        return distinct(recipes)


KEYS = [key for key in Suite.__struct_fields__ if key != "folder"]


def read_suite(name: str | Path) -> Suite:
    """A built-in suite, or one in a TOML file, whose paths start from its own folder."""
    path = SUITES.get(str(name), Path(name))
    if path.suffix.lower() != ".toml":
        raise unknown("suite", str(name), SUITES)
    text = read_text(path)
    try:
        table = tomllib.loads(text)
        for key in sorted(table.keys() - KEYS):
            raise unknown("key", key, KEYS)
        suite = msgspec.convert(table | {"folder": str(path.absolute().parent)}, Suite)
        suite.recipes()
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return suite


def _grid(entry: dict[str, Any], room: int) -> Iterator[dict[str, Any]]:
    """Every combination of an entry's lists. A list of columns is one value."""
    axes = {k: v if isinstance(v, list) and k not in COLUMNS else [v] for k, v in entry.items()}
    for key, values in axes.items():
        if key in KEYS and key not in SHARED:
            raise InputError(f"{key} is for the whole suite; put it above the first problem")
        if not values:
            raise InputError(f"{key} is an empty list, which leaves no problem")
    if (size := math.prod(map(len, axes.values()))) > room:
        lists = " × ".join(key for key, values in axes.items() if len(values) > 1)
        raise InputError(
            f"{lists or 'it'} gives {size:,} problems; a suite may have {MAX_PROBLEMS:,} in all"
        )
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _recipe(entry: dict[str, Any], seed: int, folder: Path) -> Recipe:
    if ("generator" in entry) == ("file" in entry):
        found = ", ".join(entry) or "nothing"
        raise InputError(f"it needs either `generator` or `file`; found {found}")
    if "file" in entry:
        file = folder / Path(_as("file", entry.pop("file"), str)).expanduser()
        return Recipe(file=str(file), options=asdict(Formulation()) | from_folder(entry, folder))
    family, given = names.parse(_as("generator", entry.pop("generator"), str))
    return seeded(Recipe(family, options=asdict(Formulation()) | given | entry), seed)


def seeded(recipe: Recipe, seed: int) -> Recipe:
    """The recipe with `seed` added to its generator's, if that has one."""
    if recipe.generator and "seed" in defaults(recipe.generator):
        return recipe.with_options(seed=int(recipe.options.get("seed", 0)) + seed)
    return recipe


def _as(key: str, value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{key}: {error}") from None


def distinct(recipes: list[Recipe]) -> list[Recipe]:
    """Each problem once. Files of one name are told apart by their folders."""
    namesakes: dict[str, dict[str | None, Recipe]] = {}
    for recipe in recipes:
        namesakes.setdefault(recipe.name, {})[recipe.file] = recipe
    found: list[Recipe] = []
    for group in namesakes.values():
        folders = {file: Path(file or "").absolute().parent for file in group}
        top = os.path.commonpath(list(folders.values()))
        for file, recipe in group.items():
            prefix = "".join(f"{part}/" for part in folders[file].relative_to(top).parts)
            found.append(msgspec.structs.replace(recipe, prefix=prefix))
    return found
