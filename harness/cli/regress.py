"""`marginbench regress`"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .compare import Section, comparison_options, show, tally
from .problems import problem_options
from .run import TARGETS, data_files, plan_options, planner, stop_on_signals, stored_command

if TYPE_CHECKING:
    from ..regression.git import Commit
    from ..regression.regress import Finding, History
    from ..regression.revisions import Round

REPEATS = 15  # fewer find only large slowdowns
SUBJECT = 100  # characters of one that are shown
MOST_LISTED = 10  # of the revisions that cannot be run
NOT_BUILT = "Files that git ignores are in no revision; if the solver needs any, give --build."


@click.command("regress")
@click.argument("targets", nargs=-1, metavar=TARGETS)
@click.option(
    "--solver", "solvers", multiple=True, metavar="SPEC", help="Repeatable. [the suite's]"
)
@click.option(
    "--against",
    required=True,
    metavar="REVISION|A..B",
    help="A revision to compare the working tree with, or a range of commits to search.",
)
@click.option("--build", metavar="COMMAND", help="A shell command that prepares each revision.")
@comparison_options
@click.option("--repeats", default=REPEATS, help=f"Timed calls for each cell. [{REPEATS}]")
@plan_options
@click.option("--out", type=Path, metavar="DIR", help="The run folder. [new, in the user's cache]")
@problem_options
def command(
    against: str, build: str | None, threshold: float, format: str, out: Path | None, **given: Any
) -> None:
    """Find the commits that broke or slowed a solver of this git repository.

    The exit status is 1 on a regression, and 2 if nothing could be compared.
    """
    stop_on_signals()

    from .. import store
    from ..regression.compare import check_threshold
    from ..regression.git import Repository
    from ..regression.regress import regress
    from ..regression.revisions import Revisions
    from ..report.formatting import plain

    def say(text: str) -> None:
        click.echo(plain(text), err=True)

    check_threshold(threshold)
    repository = Repository(Path.cwd())
    commits = repository.commits(against)
    is_same = not commits[-1].hash and repository.is_unchanged(commits[0])
    if out:
        with store.Writer(out):  # to refuse it now, rather than after the run
            pass
    # A short first call is slower than its repeats, so each revision must be timed on the same.
    plan = planner(**given, first_calls=True)
    with closing(Revisions(repository, commits, build, plan, data_files(), say)) as revisions:
        history, broken = regress(revisions, threshold), revisions.broken
    standing = [f for f in history.findings if f.change.is_regression and f.gone is None]
    is_whole = bool(history.compared) and len(commits) - 1 not in broken
    summary = [_headline(history, standing, commits, broken), *_scope(history, commits, threshold)]
    summary += [f"The working tree is the same as {commits[0].label}."] * is_same
    summary += [NOT_BUILT] * (not (history.compared or build))
    show(format, summary, [*_changes(history, commits), *_broken(broken, commits)])
    if history.round:
        report = _store(history.round, commits, broken, out)
        click.echo(f"Report: {report}", err=format == "markdown")
    sys.exit(1 if standing else 0 if is_whole else 2)


def _headline(
    history: "History", standing: list["Finding"], commits: list["Commit"], broken: dict[int, str]
) -> str:
    if standing:
        return f"{tally(Counter(finding.change.kind for finding in standing))}."
    if not history.round:
        return "Nothing was compared: there are no two revisions that can be run."
    if not history.compared:
        return "Nothing was compared: no cell was verified before the last revision."
    if len(commits) - 1 in broken:
        last = commits[max(history.round.cells)].label
        return f"{commits[-1].label} was not compared; there is no regression up to {last}."
    had_one = any(finding.change.is_regression for finding in history.findings)
    return "No regression is left." if had_one else "No regression."


def _scope(history: "History", commits: list["Commit"], threshold: float) -> Iterator[str]:
    from ..report.formatting import count, cut

    if not history.round:
        return
    first, *_, last = run = history.round.cells
    if history.compared:
        yield (
            f"{count(history.compared, 'cell')} compared from {commits[first].label} to"
            f" {commits[last].label}, with times judged against {threshold:g}x and the noise."
        )
    else:
        for cell in history.round.cells[first][:1]:
            yield f"At {commits[first].label}, {cell.problem} is {cell.verdict}: {cut(cell.reason)}"
    if len(commits) > 2:
        yield f"{len(run)} of the {len(commits):,} revisions took part in the last run."


def _changes(history: "History", commits: list["Commit"]) -> Iterator[Section]:
    """By commit. An improvement is not searched for, so it is shown only if its commit is known."""
    from msgspec import structs

    spans = defaultdict(list)
    for finding in history.findings:
        change = finding.change
        if change.is_regression or finding.at == finding.before + 1:
            note = "" if finding.gone is None else f"gone by {commits[finding.gone].label}"
            old = structs.replace(change.old, solver=change.old.unrevised)
            spans[finding.at, finding.before].append(replace(change, old=old, note=note))
    for (at, before), changes in sorted(spans.items()):
        title = _name(commits[at])
        if at > before + 1:
            title = (
                f"One of the {at - before:,} commits from {commits[before + 1].label} to {title}"
            )
        yield Section(title if commits[at].hash else "", changes)


def _broken(broken: dict[int, str], commits: list["Commit"]) -> Iterator[Section]:
    from ..report.formatting import cut

    for k in sorted(broken)[-MOST_LISTED:]:
        yield Section(f"Stepped over {_name(commits[k])}: {cut(broken[k])}", [])
    if more := max(0, len(broken) - MOST_LISTED):
        yield Section(f"Stepped over {more:,} more before those.", [])


def _name(commit: "Commit") -> str:
    from ..report.formatting import cut

    return f"{commit.label} ({cut(commit.subject, SUBJECT)})" if commit.subject else commit.label


def _store(
    found: "Round", commits: list["Commit"], broken: dict[int, str], out: Path | None
) -> Path:
    """Write the run folder, by default outside the repository. Returns its report."""
    from platformdirs import user_cache_path

    from .. import store
    from ..report import render
    from ..running.privacy import without_paths
    from ..store.records import Revision

    found.start.command = stored_command()
    found.start.revisions = [
        Revision(k, commits[k].label, without_paths(commits[k].subject), broken.get(k, ""))
        for k in sorted({*found.cells, *broken})
    ]
    folder = out or store.new_folder(user_cache_path("marginbench") / "regress")
    with store.Writer(folder) as writer:
        for record in (found.start, *found.records):
            writer.add(record)
        render(store.read_run(folder), "html", folder / store.REPORT)
    return folder / store.REPORT
