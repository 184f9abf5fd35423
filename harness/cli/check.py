"""`marginbench check`"""

import json
import sys
from typing import TYPE_CHECKING, Any

import click

from ..verdicts import Verdict
from .reading import file_options, read
from .solve import describe, in_words

if TYPE_CHECKING:
    from marginbench.datasets import Problem
    from marginbench.solvers import Answer

    from ..proof.certificate import Stored


@click.command()
@click.argument("file")
@click.argument("answer")
@click.option("--C", "C", type=float, help="The soft margin's penalty.  [default: hard margin]")
@click.option("--accuracy", type=float, default=1e-6, show_default=True, help="The error allowed.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@file_options
def command(
    file: str, answer: str, C: float | None, accuracy: float, as_json: bool, reading: dict[str, Any]
) -> None:
    """Check an ANSWER to the problem in FILE.

    ANSWER is JSON such as {"w": [1, 2], "b": 0}, a linear LIBSVM or LIBLINEAR model, or a
    certificate from `solve`. The exit status is 1 if it does not pass.
    """
    from marginbench.datasets import InputError

    from ..proof.certificate import Stored
    from .answers import read_claim

    if not 0 < accuracy < float("inf"):
        raise InputError(f"--accuracy must be a positive number, not {accuracy:g}")
    problem = read(file, C, reading)
    claim = read_claim(answer, problem)
    if isinstance(claim, Stored):  # it says which C it is for
        facts, words = _certificate(problem.replace(C=C or claim.C), claim)
    else:
        facts, words = _answer(problem, claim, accuracy)
    click.echo(json.dumps(facts) if as_json else words)
    sys.exit(0 if facts["verdict"] in (Verdict.VERIFIED, Verdict.SKIPPED) else 1)


def _answer(problem: "Problem", answer: "Answer", accuracy: float) -> tuple[dict[str, Any], str]:
    from ..checking.checker import check

    result = check(problem, answer)
    verdict, reason, optimum = result.verdict(accuracy), result.reason, result.optimum
    if optimum.beyond_float64(accuracy):
        reason += (
            f" An accuracy of {accuracy:g} is beyond float64 here: the optimum itself, once"
            f" rounded, has an error of {optimum.floor:.1g}."
        )
    facts = {"verdict": verdict, "accuracy": accuracy, "error": result.error, "reason": reason}
    facts |= {"outcome": optimum.outcome, "margin": result.margin, "true_margin": optimum.margin}
    return facts, f"{verdict} at {accuracy:g}. {reason}"


def _certificate(problem: "Problem", stored: "Stored") -> tuple[dict[str, Any], str]:
    from ..checking.optimum import prove
    from ..proof.certificate import restore
    from ..proof.verify import Refused

    try:
        proved = describe(prove(problem, restore(problem, stored)))
    except Refused as refusal:
        reason = f"The certificate is refused: {refusal}."
        return {"verdict": Verdict.WRONG, "reason": reason}, f"wrong. {reason}"
    reason = f"The certificate holds, for {f'C = {problem.C:g}' if problem.C else 'a hard margin'}."
    facts = {"verdict": Verdict.VERIFIED, "reason": reason, **proved}
    return facts, f"verified. {reason}\n{in_words(proved, problem)}"
