"""`marginbench run`"""

import shlex
import signal
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..verdicts import Verdict
from .problems import problem_options
from .reading import read

if TYPE_CHECKING:
    from ..running.plan import Files, Group
    from ..running.runner import Session
    from ..store import Writer

MOST_REPORTED = 10_000  # cells; a report holds them all in memory, which a run never does
TARGETS = "[SUITE | FILE | GENERATOR]..."
PLAN_OPTIONS = [
    click.option("--C", "C", multiple=True, metavar="VALUE", help="A number, or hard. Repeatable."),
    click.option(
        "--accuracy", "accuracies", type=float, multiple=True, help="Repeatable. [1e-1, 1e-3, 1e-6]"
    ),
    click.option(
        "-k", "--filter", "patterns", multiple=True, help="Only problems with this in their name."
    ),
    click.option("--seed", type=int, help="Added to each generator's seed. [0]"),
    click.option("--timeout", type=float, metavar="SECONDS", help="For one call. [10]"),
    click.option(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="Then a ladder jumps to its end. [3 timeouts]",
    ),
    click.option("--warm-up", type=float, metavar="SECONDS", help="For a solver's warm-up. [15]"),
    click.option(
        "--memory", type=float, metavar="GB", help="For one solver. [half of all, over jobs]"
    ),
    click.option("--threads", type=int, help="For each solver. [1]"),
    click.option("--show-data", is_flag=True, help="Keep rows of your data, for the pictures."),
]


def plan_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that `regress` shares."""
    for option in reversed(PLAN_OPTIONS):
        option(command)
    return command


@click.command("run")
@click.argument("targets", nargs=-1, metavar=TARGETS)
@click.option(
    "--solver", "solvers", multiple=True, metavar="SPEC", help="Repeatable. [all built-in]"
)
@click.option("--repeats", type=int, help="Timed calls for each cell. [5]")
@plan_options
@click.option("--jobs", type=int, help="Problems at a time, which affects timings. [1]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option(
    "--out",
    type=Path,
    metavar="DIR",
    help="The run folder; resumes if it exists. [new, in results/]",
)
@click.option("--strict", is_flag=True, help="Exit 1 if any cell fails, or none is verified.")
@problem_options
def command(scheduler: str | None, out: Path | None, strict: bool, **given: Any) -> None:
    """Time solvers on problems, checking every answer.

    With no target it runs the suite `quick`. A suite's own settings replace the defaults shown.
    """
    stop_on_signals()

    from .. import store
    from ..running.runner import Session

    groups, words = planner(**given)(), ["marginbench", *sys.argv[1:]]
    with closing(Session(groups, stored_command(), scheduler, data_files())) as session:
        folder = out or store.new_folder(Path("results"))
        with store.Writer(folder) as writer:
            try:
                verdicts = _follow(session, writer)
            except (KeyboardInterrupt, OSError):
                resume = shlex.join(words if out else [*words, "--out", str(folder)])
                click.echo(f"Stopped; finished cells are kept. To resume:\n  {resume}", err=True)
                raise
            session.close()
            _report(folder, verdicts)
    faults = verdicts.keys() - {Verdict.VERIFIED, Verdict.SKIPPED}
    if is_idle := strict and not faults and Verdict.VERIFIED not in verdicts:
        click.echo("Nothing was verified: every cell was skipped.", err=True)
    sys.exit(1 if Verdict.UNCHECKED in faults or (strict and faults) or is_idle else 0)


def planner(
    targets: tuple[str, ...],
    solvers: tuple[str, ...],
    C: tuple[str, ...],
    accuracies: tuple[float, ...],
    patterns: tuple[str, ...],
    options: dict[str, Any],
    **given: Any,
) -> Callable[..., list["Group"]]:
    """`make_plan`, with the command's options filled in."""
    from marginbench.datasets import names

    from ..running.plan import make_plan

    given["accuracies"] = accuracies or None
    penalties = [names.value(word) for word in C]
    return partial(make_plan, targets or "quick", solvers, penalties, patterns, options, given)


def data_files() -> "Files":
    """They say on standard error what was read."""
    from ..running.plan import Files

    return Files(lambda file, reading: read(file, None, reading))


def stored_command() -> str:
    from ..running import privacy

    return shlex.join(map(privacy.without_paths, ["marginbench", *sys.argv[1:]]))


def stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)


def _stop(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_DFL)  # a second one ends us at once, which is also safe
    click.get_current_context().call_on_close(lambda: sys.exit(128 + number))
    raise KeyboardInterrupt


def _follow(session: "Session", writer: "Writer") -> Counter[Verdict]:
    """Do the run under a progress bar."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    from ..store.records import Cell

    console, verdicts = Console(stderr=True), Counter[Verdict]()
    name = TextColumn("{task.description}", markup=False)
    with Progress(
        *(BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), name),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    ) as progress:
        bar = progress.add_task("starting", total=session.start.planned)
        for record in session.records(writer):
            if isinstance(record, Cell):
                verdicts[record.verdict] += 1
                progress.advance(bar)
            else:
                progress.update(bar, description="".join(filter(str.isprintable, record.name)))
    if session.reused:
        click.echo(f"Reused {session.reused:,} of {session.start.planned:,} cells.", err=True)
    return verdicts


def _report(folder: Path, verdicts: Counter[Verdict]) -> None:
    from ..report import render
    from ..store import REPORT, read_run

    if verdicts.total() > MOST_REPORTED:
        (folder / REPORT).unlink(missing_ok=True)  # an earlier start's would mislead
        click.echo(", ".join(f"{n:,} {verdict}" for verdict, n in verdicts.most_common()))
        click.echo(f"For the report: {shlex.join(['marginbench', 'report', str(folder)])}")
        return
    run = read_run(folder)
    render(run, "terminal")
    render(run, "html", folder / REPORT)
    click.echo(f"Report: {folder / REPORT}")
