"""The options that say which problem is meant, the same for every command."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from .reading import file_options, read

if TYPE_CHECKING:
    from marginbench.datasets import Problem
    from marginbench.datasets.recipe import Recipe

TARGET = "FILE|GENERATOR"
SECONDS = click.FloatRange(0, min_open=True)
OPTIONS: dict[str, dict[str, Any]] = {
    "loss": {"metavar": "hinge|squared_hinge", "help": "[hinge, or the solver's own]"},
    "intercept": {
        "metavar": "free|none|B",
        "help": "B is a constant column, so b costs ½(b/B)². [free, or the solver's own]",
    },
    "class_weight": {
        "metavar": "balanced|LABEL=WEIGHT",
        "multiple": True,
        "help": "Multiplies C for a class. Repeatable.",
    },
    "scale": {
        "metavar": "standard|minmax|unit-rows",
        "help": "Scale the columns or the rows first. It is fitted on the training rows.",
    },
}

penalty_option = click.option(
    "--C", "C", metavar="VALUE", help="A number, or hard. [hard, or the generator's]"
)


def problem_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add these and the options for files, and pass those that were given as `options`."""

    @wraps(command)
    def gathered(*args: Any, reading: dict[str, Any], **keywords: Any) -> Any:
        given = {name: keywords.pop(name) for name in OPTIONS}
        given["class_weight"] = ",".join(given["class_weight"]) or None
        chosen = {name: value for name, value in given.items() if value is not None}
        return command(*args, options=reading | chosen, **keywords)

    for name, settings in reversed(OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(gathered)
    return file_options(gathered)


def recipe_for(target: str, C: str | None, options: dict[str, Any]) -> "Recipe":
    from marginbench.datasets import names
    from marginbench.datasets.targets import find_one

    return find_one(target, options if C is None else options | {"C": names.value(C)})


def build(recipe: "Recipe") -> "Problem":
    """The problem. For a file, it says on standard error what was read."""
    return (
        recipe.complete(read(recipe.file, None, recipe.reading)) if recipe.file else recipe.build()
    )
