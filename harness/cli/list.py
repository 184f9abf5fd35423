"""`marginbench list`"""

from contextlib import closing

import click


@click.command()
def command() -> None:
    """Show the solvers, suites and generators."""
    from marginbench.datasets import InputError, names
    from marginbench.datasets.generators import GENERATORS, defaults
    from marginbench.datasets.suite import SUITES, read_suite
    from marginbench.solvers.registry import available
    from marginbench.solvers.spec import Spec

    from ..isolation.imports import Imports
    from ..isolation.worker import WARM_UP

    def about(name: str) -> str:
        try:
            found = imports.describe(Spec.parse(name), WARM_UP)
        except InputError as error:
            return str(error)
        return found.missing or found.about

    page = click.HelpFormatter(max_width=100)
    with page.section("Solvers"), closing(Imports()) as imports:
        page.write_dl([(name, about(name)) for name in available()])
    with page.section("Suites"):
        page.write_dl([(name, read_suite(name).description) for name in SUITES])
    with page.section("Generators, with their defaults"):
        rows = [(names.spell(k, defaults(k)), _first_line(make)) for k, make in GENERATORS.items()]
        page.write_dl(rows, col_max=4)
    click.echo(page.getvalue(), nl=False)


def _first_line(thing: object) -> str:
    return (thing.__doc__ or "").strip().partition("\n")[0]
