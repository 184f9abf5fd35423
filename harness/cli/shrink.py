"""`marginbench shrink`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .reading import file_options, read

if TYPE_CHECKING:
    from marginbench.datasets import Problem

SECONDS = click.FloatRange(0, min_open=True)


@click.command()
@click.argument("source", metavar="FILE|GENERATOR")
@click.option("--solver", "spec", required=True, metavar="NAME", help="The solver at fault.")
@click.option(
    "--C", "C", type=float, help="The penalty. Default: a hard margin, or the generator's."
)
@click.option(
    "--accuracy",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=1e-6,
    show_default=True,
    help="The error above which an answer is inaccurate.",
)
@click.option("--timeout", type=SECONDS, default=10, show_default=True, help="Seconds for a call.")
@click.option("--budget", type=SECONDS, default=60, show_default=True, help="Seconds to search.")
@click.option(
    "-o",
    "--out",
    required=True,
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="The CSV file to write.",
)
@file_options
def command(
    source: str,
    spec: str,
    C: float | None,
    accuracy: float,
    timeout: float,
    budget: float,
    out: Path,
    reading: dict[str, Any],
) -> None:
    """Make a tiny problem on which a solver has the same fault.

    Prints the true answer on standard error, and a test to paste on standard output.
    """
    from rich.console import Console

    from marginbench.datasets import InputError
    from marginbench.solvers import get

    from ..isolation.worker import Worker
    from ..regression.reduction import Reduction, as_test, truth, write_csv
    from ..running.single import is_fault, sentence

    if not (accuracy > 0 and timeout > 0 and budget > 0):
        raise InputError("--accuracy, --timeout and --budget must be numbers")
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: the file to write must end in .csv")
    if not out.parent.is_dir():
        raise InputError(f"{out}: there is no folder {out.parent}")
    if out.exists() and os.path.exists(source) and out.samefile(source):  # noqa: PTH110
        raise InputError(f"{out} is the input; write the small problem to another file")
    name, problem = get(spec).name, _problem(source, C, reading)

    with Worker(spec) as worker, Console(stderr=True).status("Shrinking") as status:
        search = Reduction(worker, problem, accuracy, timeout)
        if not is_fault(search.first.cell):
            raise InputError(f"nothing to shrink: {name} is {sentence(search.first.cell)}")
        is_done = search.run(budget, lambda p: status.update(f"Shrinking: {p.n:,} × {p.d:,}"))
        small, optimum, cell = search.best
        is_steady = not is_done or search.examine(small).kind == search.best.kind
    write_csv(small, out)

    def say(line: str) -> None:
        click.echo(line, err=True)

    say(f"Before: {problem.n:,} × {problem.d:,}, {sentence(search.first.cell)}")
    say(f"After:  {small.n:,} × {small.d:,}, {sentence(cell)}")
    say(f"Truth:  {truth(optimum)}")
    say(
        f"Wrote {out} after {search.tries:,} tries"
        + (f"; use it with --C {small.C!r}." if small.C else ".")
    )
    if not is_done:
        say("The search was cut short; shrink that file to go on, or raise --budget.")
    if not is_steady:
        say("The fault did not show on a second try, so the solver is not deterministic.")
    if small.is_sparse:
        say("The fault was seen on sparse data, and a CSV file is read as dense; use the test.")
    click.echo("\n" + as_test(small, out, spec, accuracy, timeout))


def _problem(source: str, C: float | None, reading: dict[str, Any]) -> "Problem":
    from marginbench.datasets import InputError, generate, names
    from marginbench.datasets.errors import unknown
    from marginbench.datasets.generators import GENERATORS

    family = names.parse(source)[0] if not os.path.isfile(source) else ""  # noqa: PTH113
    if family not in GENERATORS:
        if family.replace("-", "").isalpha():
            raise unknown("file or generator", family, GENERATORS)
        return read(source, C, reading)
    if reading:
        raise InputError(f"--{next(iter(reading)).replace('_', '-')} is for files, not generators")
    return generate(source) if C is None else generate(source, C=C)
