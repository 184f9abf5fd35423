"""The options and the progress bar of every command that reads a data file."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from marginbench.datasets import Problem

# Each is the keyword of `load` with the same name.
OPTIONS: dict[str, dict[str, Any]] = {
    "label": {"metavar": "COLUMN", "help": "The label column: its name, or its number from 1."},
    "drop": {"metavar": "COLUMN", "multiple": True, "help": "Leave a column out. Repeatable."},
    "drop_incomplete": {"is_flag": True, "help": "Leave out rows with a missing cell."},
    "one_hot": {"is_flag": True, "help": "Make a 0/1 feature of each value of a text column."},
    "positive": {"metavar": "CLASS", "help": "The class that is +1; all others are -1."},
}


def file_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass those that were given as one keyword, `reading`."""

    @wraps(command)
    def gathered(*args: Any, **keywords: Any) -> Any:
        values = {name: keywords.pop(name) for name in OPTIONS}
        given = {name: v for name, v in values.items() if v not in (None, False, ())}
        return command(*args, reading=given, **keywords)

    for name, settings in reversed(OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(gathered)
    return gathered


def read(path: str | Path, C: float | None, reading: dict[str, Any]) -> "Problem":
    """Load a file, and say on standard error what was read."""
    from marginbench.datasets import load

    problem = load(path, C, **reading)
    click.echo(problem.summary, err=True)
    return problem
