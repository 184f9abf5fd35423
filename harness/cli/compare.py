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
    """Exit 1 if a cell lost its verdict, went missing or became slower.

    The exit status is 2 if there was no verified cell to compare.
    """
    from ..regression.compare import compare
    from ..store import read_run

    found = compare(read_run(old), read_run(new), threshold)
    for line in (_markdown if format == "markdown" else _terminal)(found, threshold):
        click.echo(line)
    sys.exit(1 if found.regressions else 0 if found.verified else 2)


def _terminal(found: "Comparison", threshold: float) -> Iterator[str]:
    from ..report.formatting import plain

    headline, *rest = _summary(found, threshold)
    yield headline
    yield from [""] if found.changes else []
    for change in found.changes:
        kind, problem, solver, accuracy, what = map(plain, _row(change))
        color = "red" if change.is_regression else "green"
        yield f"{click.style(kind.ljust(7), color)}  {solver} on {problem} at {accuracy}: {what}"
    yield from [""] if found.changes else []
    yield from rest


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
    if change.times and change.ratio:
        before, after = change.times
        what = f"{max(change.ratio, 1 / change.ratio):.2f}x {change.kind}, from {ms(before)} ms"
        what += f" to {ms(after)} ms"
        if f"{change.drift:.2f}" != "1.00":
            what += f", which is {ms(after / change.drift)} ms after a drift of {change.drift:.2f}x"
    elif new:
        what = f"was {old.verdict}, now {new.verdict}. {new.reason}".strip()
    return change.kind, old.problem, old.solver, accuracy(old.accuracy), what


def _summary(found: "Comparison", threshold: float) -> Iterator[str]:
    from ..report.formatting import count

    kinds = Counter(change.kind for change in found.regressions)
    counts = ", ".join(f"{n:,} {kind}" for kind, n in kinds.items())
    verdict = f"{count(kinds.total(), 'regression')}: {counts}" if kinds else "No regression"
    if not (kinds or found.verified):
        yield "Nothing was compared: no cell that both runs have was verified in the old one."
    elif found.untimed:
        which = "some times were" if found.timed else "times were"
        verdict += "" if kinds else " in the verdicts"
        yield f"{verdict}; {which} not judged: {found.untimed}."
    else:
        yield f"{verdict}."
    yield f"{count(found.matched, 'cell')} matched" + (
        f", {found.added:,} new." if found.added else "."
    )
    if found.drift:
        yield (
            f"{count(found.timed, 'time')} judged against {threshold:g}x and the noise,"
            f" allowing for the machine's drift: a fixed job took {found.drift:.2f}x as long"
            " in the median."
        )
