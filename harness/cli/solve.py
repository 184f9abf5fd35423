"""`marginbench solve`"""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..verdicts import ACCURACY, TIMEOUT
from .facts import describe, in_words
from .problems import SECONDS, TARGET, build, penalty_option, problem_options, recipe_for
from .progress import proved

if TYPE_CHECKING:
    from ..running.single import Judged

OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.argument("target", metavar=TARGET)
@penalty_option
@click.option("--solver", metavar="SPEC", help="Also judge this solver, as `run` would.")
@click.option(
    "--accuracy",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=ACCURACY,
    help="For --solver. [1e-6]",
)
@click.option("--timeout", type=SECONDS, default=TIMEOUT, help="For one call of --solver. [10]")
@click.option("--patience", type=SECONDS, help="Seconds to search for a tight proof. [300]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, which `check` reads.")
@click.option("--plot", type=OUTPUT, metavar="IMAGE", help="Draw the data and the margin.")
@click.option("--certificate", type=OUTPUT, metavar="OUT", help="Write the proof as JSON.")
@problem_options
def command(
    target: str,
    C: str | None,
    solver: str | None,
    accuracy: float,
    timeout: float,
    patience: float | None,
    as_json: bool,
    plot: Path | None,
    certificate: Path | None,
    options: dict[str, Any],
) -> None:
    """Prove the optimum of a problem. The exit status is 1 if only some digits were proved."""
    from marginbench.datasets import InputError
    from marginbench.solvers import Answer

    from ..proof.certificate import dumps

    if not (accuracy > 0 and timeout > 0):
        raise InputError("--accuracy and --timeout must be numbers")
    recipe, answer = recipe_for(target, C, options), None
    for out in filter(recipe.reads, filter(None, (plot, certificate))):
        raise InputError(f"{out} is the data file, and would be overwritten")
    with ExitStack() as stack:
        if solver:
            from ..running.single import evaluate, own_problem, worker_for
            from ..running.trial import Subject

            worker = stack.enter_context(worker_for(solver, timeout))
            problem, is_fixed = own_problem(worker, recipe, build)
        else:
            problem = build(recipe)
        optimum = proved(problem, **{"patience": patience} if patience else {})
        facts = describe(optimum)
        if solver:
            judged = evaluate(worker, Subject(problem, optimum, is_fixed), accuracy, timeout)
            facts["solver"] = tried = _attempt(judged, accuracy)
            answer = Answer(tried["w"], tried["b"]) if tried.get("w") else None
    if certificate and not optimum.is_loose:
        certificate.write_bytes(dumps(problem, optimum.certificate))
    if plot:
        from ..report.geometry import save_plot

        save_plot(problem, optimum, plot, answer)
    click.echo(json.dumps(facts) if as_json else in_words(facts, problem))
    if optimum.is_loose:
        click.echo(
            "No tight proof was found"
            + ", so no certificate was written" * bool(certificate)
            + ".",
            err=True,
        )
        sys.exit(1)


def _attempt(judged: "Judged", accuracy: float) -> dict[str, Any]:
    cell, result = judged
    facts: dict[str, Any] = {"name": cell.solver, "verdict": cell.verdict, "reason": cell.reason}
    if result:
        facts |= {"reason": cell.reason or result.summary(accuracy), "error": cell.error}
        facts |= {"tol": cell.tol, "w": None, "b": None}
    if result and result.w is not None:
        facts |= {"w": result.w.tolist(), "b": result.b}
    return facts
