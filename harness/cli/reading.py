"""The options and the progress bar of every command that reads a data file."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

if TYPE_CHECKING:
    from marginbench.datasets import Problem

# Each is the keyword of `load` with the same name.
OPTIONS: dict[str, dict[str, Any]] = {
    "label": {"metavar": "COLUMN", "help": "The label column: its name, or its number from 1."},
    "labels": {"metavar": "FILE", "help": "A file with a label for each row, one to a line."},
    "sample_weight": {"metavar": "COLUMN", "help": "The column that holds each row's weight."},
    "drop": {"metavar": "COLUMN", "multiple": True, "help": "Leave a column out. Repeatable."},
    "keep": {"metavar": "COLUMN", "multiple": True, "help": "A column is a feature. Repeatable."},
    "drop_incomplete": {"is_flag": True, "help": "Leave out rows with a missing cell."},
    "one_hot": {"is_flag": True, "help": "Make a 0/1 feature of each value of a text column."},
    "ignore_case": {"is_flag": True, "help": "Values that differ only in case are one value."},
    "positive": {"metavar": "CLASS", "help": "The class that is +1; all others are -1."},
    "negative": {
        "metavar": "CLASS",
        "help": "The class that is -1. With --positive, drop the rest.",
    },
    "header": {"default": None, "help": "Whether a table's first row names the columns."},
    "decimal": {"type": click.Choice(["point", "comma"]), "help": "A table's decimal mark."},
    "sheet": {"metavar": "SHEET", "help": "A workbook's sheet: its name, or its number from 1."},
    "zero_based": {"is_flag": True, "help": "LIBSVM indices count from 0, even if none is 0."},
    "test": {"metavar": "FILE", "help": "Held-out rows, which are read like the data file's."},
}


def file_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and pass those that were given as one keyword, `reading`."""

    @wraps(command)
    def gathered(*args: Any, **keywords: Any) -> Any:
        values = {name: keywords.pop(name) for name in OPTIONS}
        source = click.get_current_context().get_parameter_source
        given = {k: v for k, v in values.items() if source(k) is not ParameterSource.DEFAULT}
        return command(*args, reading=given, **keywords)

    for name, settings in reversed(OPTIONS.items()):
        flag = "--header/--no-header" if name == "header" else f"--{name.replace('_', '-')}"
        click.option(flag, **settings)(gathered)
    return gathered


def read(path: str | Path, C: float | None, reading: dict[str, Any]) -> "Problem":
    """Load a file, and say on standard error what was read."""
    from marginbench.datasets import load

    with _bar(Path(path).name) as progress:
        problem = load(path, C, progress=progress, **reading)
    click.echo(problem.summary, err=True)
    return problem


@contextmanager
def _bar(name: str) -> Iterator[Callable[[float], None]]:
    """Progress on standard error, once reading has taken long enough to be noticed."""
    due, bar = time.monotonic() + 0.5, None

    def show(share: float) -> None:
        nonlocal bar
        if bar is None and share < 1 and time.monotonic() > due:
            label = f"reading {name!r}"
            bar = stack.enter_context(click.progressbar(length=100, label=label, file=sys.stderr))
        if bar is not None:
            bar.update(round(100 * share) - bar.pos)

    with ExitStack() as stack:
        yield show
