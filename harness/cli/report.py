"""`marginbench report`"""

from pathlib import Path

import click

from ..report import FORMATS, render


@click.command("report")
@click.argument("folder", type=Path, metavar="DIR")
@click.option(
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="[by the suffix of OUT, else terminal]",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, allow_dash=True),
    metavar="OUT",
    help="A new file, or a report to replace. Figures go in a folder beside it. [standard output]",
)
def command(folder: Path, format: str | None, out: str | None) -> None:
    """Report on a run folder, finished or not."""
    from ..store import read_run

    render(read_run(folder), format, None if out == "-" else out)
