"""`marginbench report`"""

from pathlib import Path

import click

SUFFIXES = {".md": "markdown", ".html": "html", ".htm": "html", ".csv": "csv", ".tex": "latex"}


@click.command("report")
@click.argument("folder", type=Path, metavar="DIR")
@click.option(
    "--format",
    type=click.Choice(["terminal", *dict.fromkeys(SUFFIXES.values())], case_sensitive=False),
    help="[by the suffix of OUT, else terminal]",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, allow_dash=True),
    metavar="OUT",
    help="A file to write; Markdown's figures go beside it. [standard output]",
)
def command(folder: Path, format: str | None, out: str | None) -> None:
    """Report on a run folder, finished or not."""
    from marginbench.datasets import InputError

    from .. import store
    from ..report import render

    path = None if out in (None, "-") else Path(out or "")
    if path and path.resolve().name in (store.STARTS, store.PROBLEMS, store.CELLS):
        raise InputError(
            f"{path} is the name of a run's own records; choose another for the report"
        )
    suffix = path.suffix.lower() if path else ""
    render(store.read_run(folder), format or SUFFIXES.get(suffix, "terminal"), path)
