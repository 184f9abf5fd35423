"""Suites: lists of problems with the settings to run them by. Built-in ones are TOML files too."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import msgspec

from . import names
from .errors import InputError, unknown
from .files import load
from .generate import defaults, generate, resolve
from .problem import Problem, penalty

SUITES = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.toml"))}

Positive = Annotated[float, msgspec.Meta(gt=0)]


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

    problems: Annotated[list[dict[str, Any]], msgspec.Meta(min_length=1)]
    description: str = ""
    solvers: list[str] | None = None
    accuracies: list[Positive] | None = None
    timeout: Positive | None = None  # seconds for one call
    budget: Positive | None = None  # seconds for one solver's ladder on one problem
    memory: Positive | None = None  # GB for one solver
    repeats: Annotated[int, msgspec.Meta(ge=1)] | None = None
    traps: bool = False  # run solvers raw as well, and on data that they cannot tell is inseparable

    def recipes(self, seed: int = 0) -> Iterator[Recipe]:
        """A recipe for each point of each entry's grid; `seed` is added to each generator's."""
        for entry in self.problems:
            fixed = {key: entry[key] for key in ("drop",) if key in entry}  # a list, yet no grid
            axes = {
                k: v if isinstance(v, list) else [v] for k, v in entry.items() if k not in fixed
            }
            for values in product(*axes.values()):
                yield _recipe(dict(zip(axes, values, strict=True)) | fixed, seed)


def read_suite(name: str | Path) -> Suite:
    """A built-in suite, or one in a TOML file, whose paths start from its own folder."""
    path = SUITES.get(str(name), Path(name))
    if path.suffix.lower() != ".toml":
        raise unknown("suite", str(name), SUITES)
    try:
        suite = msgspec.toml.decode(path.read_text("utf-8-sig"), type=Suite)
        for entry in suite.problems:
            if isinstance(entry.get("file"), str):
                entry["file"] = str(path.parent / entry["file"])
        list(suite.recipes())
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    return suite


def _recipe(entry: dict[str, Any], seed: int) -> Recipe:
    if ("generator" in entry) == ("file" in entry):
        raise InputError(f"a problem needs either `generator` or `file`; found {', '.join(entry)}")
    if "file" in entry:
        file = entry.pop("file")
        entry["C"] = C = penalty(None if entry.get("C") == "hard" else entry.get("C"))
        return Recipe(names.spell(Path(file).name, {"C": C} if C else {}), file, entry)
    family, arguments, _ = resolve(str(entry.pop("generator")), **entry)
    if "seed" in defaults(family):
        arguments["seed"] += seed
    return Recipe(resolve(family, **arguments)[2])
