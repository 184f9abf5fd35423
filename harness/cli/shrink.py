"""`marginbench shrink`."""

from pathlib import Path
from typing import Any

import click

from ..verdicts import ACCURACY, TIMEOUT
from .problems import SECONDS, TARGET, build, penalty_option, problem_options, recipe_for


@click.command()
@click.argument("source", metavar=TARGET)
@click.option("--solver", "spec", required=True, metavar="NAME", help="The solver at fault.")
@penalty_option
@click.option(
    "--accuracy",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=ACCURACY,
    show_default=True,
    help="The error above which an answer is inaccurate.",
)
@click.option(
    "--timeout", type=SECONDS, default=TIMEOUT, show_default=True, help="Seconds for a call."
)
@click.option("--budget", type=SECONDS, default=60, show_default=True, help="Seconds to search.")
@click.option(
    "-o",
    "--out",
    required=True,
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="The CSV file to write.",
)
@problem_options
def command(
    source: str,
    spec: str,
    C: str | None,
    accuracy: float,
    timeout: float,
    budget: float,
    out: Path,
    options: dict[str, Any],
) -> None:
    """Make a tiny problem on which a solver has the same fault.

    Prints the true answer on standard error, and a test to paste on standard output.
    """
    from rich.console import Console

    from marginbench.datasets import InputError

    from ..regression.reduction import Reduction, as_options, as_test, truth, write_csv
    from ..running.single import own_problem, worker_for

    if not (accuracy > 0 and timeout > 0 and budget > 0):
        raise InputError("--accuracy, --timeout and --budget must be numbers")
    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: the file to write must end in .csv")
    if not out.parent.is_dir():
        raise InputError(f"{out}: there is no folder {out.parent}")
    recipe = recipe_for(source, C, options)
    if recipe.reads(out):
        raise InputError(f"{out} is the input; write the small problem to another file")
    with worker_for(spec, timeout) as worker:
        problem, is_fixed = own_problem(worker, recipe, build)
        with Console(stderr=True).status("Shrinking") as status:
            search = Reduction(worker, problem, is_fixed, accuracy, timeout)
            if not search.first.judged.is_fault:
                name = worker.description.name
                raise InputError(f"nothing to shrink: {name} is {search.first.judged}")
            is_done = search.run(budget, lambda p: status.update(f"Shrinking: {p.n:,} × {p.d:,}"))
            small, optimum, judged = search.best
            is_steady = not is_done or search.examine(small).kind == search.best.kind
    write_csv(small, out)

    def say(line: str) -> None:
        click.echo(line, err=True)

    say(f"Before: {problem.n:,} × {problem.d:,}, {search.first.judged}")
    say(f"After:  {small.n:,} × {small.d:,}, {judged}")
    say(f"Truth:  {truth(optimum)}")
    say(
        f"Wrote {out} after {search.tries:,} tries"
        + (f"; use it with {needed}." if (needed := as_options(small)) else ".")
    )
    if not is_done:
        say("The search was cut short; shrink that file to go on, or raise --budget.")
    if not is_steady:
        say("The fault did not show on a second try, so the solver is not deterministic.")
    if small.is_sparse:
        say("The fault was seen on sparse data, and a CSV file is read as dense; use the test.")
    click.echo("\n" + as_test(small, out, spec, accuracy, timeout))
