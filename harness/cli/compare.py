"""`marginbench compare`, and the list of changes that `regress` shares with it."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    from ..regression.compare import Change, Comparison, Kind

HEAD = ("change", "problem", "solver", "accuracy", "what")
MOST_ROWS = 200  # in Markdown, which has to fit in a comment on a pull request


class Section(NamedTuple):
    title: str  # users' text, or nothing
    changes: list["Change"]


def comparison_options(command: Callable[..., Any]) -> Callable[..., Any]:
    formats = click.Choice(["terminal", "markdown"])
    click.option("--format", type=formats, default="terminal")(command)
    beyond = "Slower means beyond this. [1.2]"
    return click.option("--threshold", default=1.2, metavar="RATIO", help=beyond)(command)


@click.command("compare")
@click.argument("old", type=Path)
@click.argument("new", type=Path)
@comparison_options
def command(old: Path, new: Path, threshold: float, format: str) -> None:
    """Exit 1 if a cell lost its verdict, went missing or became slower.

    The exit status is 2 if there was no verified cell to compare.
    """
    from ..regression.compare import compare
    from ..store import read_run

    found = compare(read_run(old), read_run(new), threshold)
    show(format, [*_summary(found, threshold)], [Section("", found.changes)] * bool(found.changes))
    sys.exit(1 if found.regressions else 0 if found.verified else 2)


def show(format: str, summary: list[str], sections: list[Section]) -> None:
    """The summary's first sentence is the headline."""
    for line in (_markdown if format == "markdown" else _terminal)(summary, sections):
        click.echo(line)


def tally(kinds: Counter["Kind"]) -> str:
    from ..report.formatting import count

    counts = ", ".join(f"{n:,} {kind}" for kind, n in kinds.items())
    return f"{count(kinds.total(), 'regression')}: {counts}" if kinds else "No regression"


def _terminal(summary: list[str], sections: list[Section]) -> Iterator[str]:
    from ..report.formatting import plain

    headline, *rest = map(plain, summary)
    yield headline
    for title, changes in sections:
        yield from ["", plain(title)] if title else [""]
        for change in changes:
            kind, problem, solver, accuracy, what = map(plain, _row(change))
            kind = click.style(kind.ljust(7), "red" if change.is_regression else "green")
            yield f"{kind}  {solver} on {problem} at {accuracy}: {what}"
    yield from [""] if sections and rest else []
    yield from rest


def _markdown(summary: list[str], sections: list[Section]) -> Iterator[str]:
    from ..report.documents import escape_markdown as escape

    headline, *rest = map(escape, summary)
    yield " ".join([f"**{headline}**", *rest])
    room = MOST_ROWS // max(1, sum(bool(changes) for _, changes in sections)) or 1
    for title, changes in sections:
        yield from ["", "### " * bool(changes) + escape(title)] if title else []
        if changes:
            yield from ("", f"| {' | '.join(HEAD)} |", "|---" * len(HEAD) + "|")
        for change in changes[:room]:
            yield f"| {' | '.join(map(escape, _row(change)))} |"
        if len(changes) > room:
            yield f"\nAnd {len(changes) - room:,} more."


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
    what += f" ({change.note})" if new and change.note else ""
    return change.kind, old.problem, old.solver, accuracy(old.accuracy), what


def _summary(found: "Comparison", threshold: float) -> Iterator[str]:
    from ..report.formatting import count

    kinds = Counter(change.kind for change in found.regressions)
    verdict = tally(kinds)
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
