"""`marginbench compare`"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..regression.compare import Change, Comparison

HEAD = ("change", "problem", "solver", "accuracy", "what")
MOST_ROWS = 200  # in Markdown, which has to fit in a comment on a pull request


@click.command("compare")
@click.argument("old", type=Path)
@click.argument("new", type=Path)
@click.option("--threshold", default=1.2, metavar="RATIO", help="Slower means beyond this. [1.2]")
@click.option("--format", type=click.Choice(["terminal", "markdown"]), default="terminal")
def command(old: Path, new: Path, threshold: float, format: str) -> None:
    """Exit 1 if a cell lost its verdict, went missing or became slower."""
    from ..regression.compare import compare
    from ..store import read_run

    found = compare(read_run(old), read_run(new), threshold)
    for line in (_markdown if format == "markdown" else _terminal)(found, threshold):
        click.echo(line)
    sys.exit(1 if found.regressions else 0)


def _terminal(found: "Comparison", threshold: float) -> Iterator[str]:
    from ..report.formatting import plain

    for change in found.changes:
        kind, problem, solver, accuracy, what = map(plain, _row(change))
        color = "red" if change.is_regression else "green"
        yield f"{click.style(kind.ljust(7), color)}  {solver} on {problem} at {accuracy}: {what}"
    yield from [""] if found.changes else []
    yield from _summary(found, threshold)


def _markdown(found: "Comparison", threshold: float) -> Iterator[str]:
    from ..report.documents import escape_markdown as escape

    headline, *rest = _summary(found, threshold)
    yield " ".join([f"**{headline}**", *rest])
    if found.changes:
        yield from ("", f"| {' | '.join(HEAD)} |", "|---" * len(HEAD) + "|")
    for change in found.changes[:MOST_ROWS]:
        yield f"| {' | '.join(map(escape, _row(change)))} |"
    if len(found.changes) > MOST_ROWS:
        yield f"\nAnd {len(found.changes) - MOST_ROWS:,} more."


def _row(change: "Change") -> tuple[str, ...]:
    from ..report.formatting import accuracy, ms

    old, new, what = change.old, change.new, change.note
    if new and change.ratio:
        factor = max(change.ratio, 1 / change.ratio)
        what = f"{factor:.2f}x {change.kind}, from {ms(old.seconds)} ms to {ms(new.seconds)} ms"
    elif new:
        what = f"was {old.verdict}, now {new.verdict}. {new.reason}".strip()
    return change.kind, old.problem, old.solver, accuracy(old.accuracy), what


def _summary(found: "Comparison", threshold: float) -> Iterator[str]:
    from ..report.formatting import count

    kinds = Counter(change.kind for change in found.regressions)
    counts = ", ".join(f"{n:,} {kind}" for kind, n in kinds.items())
    yield f"{count(kinds.total(), 'regression')}: {counts}." if kinds else "No regression."
    yield f"{count(found.matched, 'cell')} matched" + (
        f", {found.added:,} new." if found.added else "."
    )
    if found.drift:
        yield (
            f"{count(found.timed, 'time')} judged against {threshold:g}x and the noise,"
            f" allowing for the machine's drift: a fixed job took {found.drift:.2f}x as long."
        )
    if found.untimed:
        which = "Some cells were judged by verdicts only" if found.timed else "Judged verdicts only"
        yield f"{which}: {found.untimed}."
