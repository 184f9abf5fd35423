"""The command line. Commands import their work when they run, so that `--help` is instant."""

import sys
from collections import Counter
from importlib import import_module
from typing import Any

import click

from ..verdicts import Unchecked

COMMANDS = ["run", "solve", "check", "report", "compare", "regress", "shrink", "list"]


class Commands(click.Group):
    """Each command is the `command` of the module that bears its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f".{name}", __name__).command if name in COMMANDS else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Of an option that is given twice, click would take the last and say nothing."""
        name, command, rest = found = super().resolve_command(ctx, args)
        if command:
            scratch = click.Context(command, ctx, name, resilient_parsing=True)
            for option, times in Counter(
                command.make_parser(scratch).parse_args([*rest])[2]
            ).items():
                if times > 1 and not (option.multiple or getattr(option, "is_flag", True)):
                    raise click.UsageError(f"{option.opts[-1]} is given twice, but takes one value")
        return found


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="marginbench")
def marginbench() -> None:
    """Compare linear SVM solvers, timing only answers proved to be the optimum."""


def main() -> None:
    try:
        marginbench()
    except Exception as error:
        from marginbench.datasets import InputError

        if not isinstance(error, InputError | OSError | Unchecked):
            raise
        click.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError | OSError) else 1)
