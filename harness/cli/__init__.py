"""The command line. Commands import their work when they run, so that `--help` is instant."""

import sys
from importlib import import_module

import click

from ..verdicts import Unchecked

COMMANDS = ["run", "solve", "check", "report", "compare", "shrink", "list"]


class Commands(click.Group):
    """Each command is the `command` of the module that bears its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f".{name}", __name__).command if name in COMMANDS else None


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
        sys.exit(1 if isinstance(error, Unchecked) else 2)
