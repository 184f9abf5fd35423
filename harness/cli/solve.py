"""`marginbench solve`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..verdicts import Outcome, Verdict
from .reading import file_options, read

if TYPE_CHECKING:
    from marginbench.datasets import Problem
    from marginbench.solvers import Answer

    from ..checking.optimum import Optimum

TIMEOUT = 10.0
SHOWN = 12  # entries of a list that plain output prints
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.argument("file")
@click.option("--C", "C", type=float, help="The soft margin's penalty.  [default: hard margin]")
@click.option("--solver", metavar="NAME", help="Also run this solver, and check it at 1e-6.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, which `check` reads.")
@click.option("--plot", type=OUTPUT, metavar="IMAGE", help="Draw the data and the margin.")
@click.option("--certificate", type=OUTPUT, metavar="OUT", help="Write the proof as JSON.")
@file_options
def command(
    file: str,
    C: float | None,
    solver: str | None,
    as_json: bool,
    plot: Path | None,
    certificate: Path | None,
    reading: dict[str, Any],
) -> None:
    """Prove the optimum of the problem in FILE."""
    from marginbench.datasets import InputError

    from ..checking.optimum import certify
    from ..proof.certificate import dumps

    for out in filter(None, (plot, certificate)):
        if out.exists() and Path(file).exists() and out.samefile(file):
            raise InputError(f"{out} is the data file, and would be overwritten")
    problem = read(file, C, reading)
    optimum = certify(problem)
    facts, answer = describe(optimum), None
    if solver:
        facts["solver"], answer = _attempt(solver, problem, optimum)
    if certificate:
        certificate.write_bytes(dumps(problem, optimum.certificate))
    if plot:
        from ..report.geometry import save_plot

        save_plot(problem, optimum, plot, answer)
    click.echo(json.dumps(facts) if as_json else in_words(facts, problem))


def describe(optimum: "Optimum") -> dict[str, Any]:
    """What was proved, ready for JSON. Rows count from 1."""
    facts: dict[str, Any] = {"outcome": optimum.outcome}
    rows = (optimum.support + 1).tolist()
    if optimum.outcome is Outcome.NON_SEPARABLE:
        return facts | {"conflict": rows, "weights": optimum.weights.tolist()}
    if optimum.w is None:
        return facts
    numbers = {key: getattr(optimum, key) for key in ("b", "b_interval", "margin", "objective")}
    return facts | {"w": optimum.w.tolist(), **numbers, "support": rows}


def in_words(facts: dict[str, Any], problem: "Problem") -> str:
    lines = {"outcome": f"{facts['outcome']} (proved)"}
    if facts["outcome"] is Outcome.ONE_CLASS:
        lines["why"] = f"every row has the label {problem.labels[0]!r}, so there is no hyperplane"
    elif facts["outcome"] is Outcome.NON_SEPARABLE:
        plus, minus = (
            _some([row for row in facts["conflict"] if problem.y[row - 1] == y]) for y in (1, -1)
        )
        lines["why"] = "one point lies in the convex hulls of both these sets of data rows"
        lines |= {"rows of +1": plus, "rows of -1": minus}
        lines["next"] = "allow a soft margin, for example with --C 1"
    else:
        low, high = facts["b_interval"]
        lines["margin"] = f"{facts['margin']:.10g}" if facts["margin"] else "none, as w = 0"
        lines["objective"] = f"{facts['objective']:.10g}"
        lines["w"] = _some([f"{v:.10g}" for v in facts["w"]])
        lines["b"] = f"{facts['b']:.10g}"
        if low < high:
            lines["b"] += f" (any from {low:.10g} to {high:.10g} is optimal)"
        lines["support"] = f"{len(facts['support']):,} of {problem.n:,} rows"
    if tried := facts.get("solver"):
        lines[tried["name"]] = f"{tried['verdict']}: {tried['reason']}"
    return "\n".join(f"{key:<11} {text}" for key, text in lines.items())


def _some(items: list[Any]) -> str:
    more = f", ... ({len(items):,} in all; --json lists them)" if len(items) > SHOWN else ""
    return ", ".join(map(str, items[:SHOWN])) + more


def _attempt(
    spec: str, problem: "Problem", optimum: "Optimum"
) -> tuple[dict[str, Any], "Answer | None"]:
    """The solver's first answer that passes as its tolerance tightens, or else its last."""
    from marginbench.solvers import get

    from ..checking.checker import check
    from ..isolation.worker import Failure, Worker

    facts: dict[str, Any] = {"name": get(spec).name}
    answer = None
    with Worker(spec) as worker:
        if why := "one class" if problem.is_one_class else worker.load(problem).skip_reason:
            return facts | {"verdict": Verdict.SKIPPED, "reason": why}, None
        for tol in 1e-4, 1e-7, 1e-10:
            try:
                answer = worker.call(tol, TIMEOUT).answer
            except Failure as failure:
                return {"verdict": failure.verdict, "reason": failure.reason} | facts, answer
            result = check(problem, answer, optimum)
            w = None if result.w is None else result.w.tolist()
            facts |= {"verdict": result.verdict(), "error": result.error, "reason": result.reason}
            facts |= {"w": w, "b": result.b if w else None}
            answer = answer if w else None
            if result.passes():
                break
    return facts, answer
