"""`marginbench check`"""

import json
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from ..verdicts import ACCURACY, Verdict
from .facts import describe, in_words
from .problems import TARGET, build, penalty_option, problem_options, recipe_for
from .progress import proved

if TYPE_CHECKING:
    from marginbench.datasets import Problem
    from marginbench.solvers import Answer

    from ..proof.certificate import Stored


@click.command()
@click.argument("target", metavar=TARGET)
@click.argument("answer")
@penalty_option
@click.option("--accuracy", type=float, default=ACCURACY, help="The error allowed. [1e-6]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@problem_options
def command(
    target: str, answer: str, C: str | None, accuracy: float, as_json: bool, options: dict[str, Any]
) -> None:
    """Check an ANSWER to a problem.

    ANSWER is JSON such as {"w": [1, 2], "b": 0}, a linear model of LIBSVM, LIBLINEAR or SVMlight,
    or a certificate from `solve`. The exit status is 1 if it does not pass.
    """
    from marginbench.datasets import InputError
    from marginbench.datasets.files import read_text
    from marginbench.datasets.files.source import blamed
    from marginbench.solvers.plugins.model_file import formulation_of
    from marginbench.solvers.plugins.program import read_answer

    from ..proof import certificate

    if not 0 < accuracy < float("inf"):
        raise InputError(f"--accuracy must be a positive number, not {accuracy:g}")
    recipe, text, document = recipe_for(target, C, options), read_text(answer), None
    with suppress(ValueError):
        document = json.loads(text)
    with blamed(answer):
        is_proof = isinstance(document, dict) and document.get("format") == certificate.FORMAT
        stored = certificate.parse(document) if document and is_proof else None
        # What the file says that it is for holds, unless the options say otherwise.
        said = stored.options if stored else formulation_of(text)
        recipe = recipe.with_options(**said | recipe.objective)
    problem = build(recipe)
    if stored:
        facts, words = _certificate(problem, stored)
    else:
        with blamed(answer):
            claim = read_answer(text, problem)
        facts, words = _answer(problem, claim, accuracy)
    facts |= {"C": stored.C if stored else problem.C, **problem.formulation.options}
    click.echo(json.dumps(facts) if as_json else words)
    sys.exit(0 if facts["verdict"] in (Verdict.VERIFIED, Verdict.SKIPPED) else 1)


def _answer(problem: "Problem", answer: "Answer", accuracy: float) -> tuple[dict[str, Any], str]:
    from ..checking.checker import check

    result = check(problem, answer, proved(problem))
    verdict, reason, optimum = result.verdict(accuracy), result.reason, result.optimum
    if verdict is Verdict.UNCHECKED:
        reason = result.summary(accuracy)
    if optimum.beyond_float64(accuracy):
        reason += (
            f" An accuracy of {accuracy:g} is beyond float64 for the scores here: the optimum, once"
            f" rounded, has an error of {optimum.floor:.1g}."
        )
    facts = {"verdict": verdict, "accuracy": accuracy, "error": result.error, "reason": reason}
    facts |= {"outcome": optimum.outcome, "margin": result.margin, "true_margin": optimum.margin}
    words = f"{verdict} at {accuracy:g}. {reason}"
    if options := problem.formulation.options:
        words += f" The problem has {', '.join(f'{k} {v}' for k, v in options.items())}."
    if result.test_accuracy is not None:
        facts |= {
            "test_accuracy": result.test_accuracy,
            "true_test_accuracy": optimum.test_accuracy,
        }
        words += f" It gets {result.test_accuracy:.2%} of the held-out rows right"
        words += f", and the optimum {optimum.test_accuracy:.2%}." if optimum.test_accuracy else "."
    return facts, words


def _certificate(problem: "Problem", stored: "Stored") -> tuple[dict[str, Any], str]:
    from ..checking.optimum import prove
    from ..proof.certificate import restore
    from ..proof.verify import Refused

    try:
        shown = describe(prove(problem, restore(problem, stored)))
    except (Refused, OverflowError) as refusal:
        cause = refusal if isinstance(refusal, Refused) else "its numbers overflow float64"
        reason = f"The certificate is refused: {cause}."
        return {"verdict": Verdict.WRONG, "reason": reason}, f"wrong. {reason}"
    reason = f"The certificate holds, for {f'C = {problem.C:g}' if problem.C else 'a hard margin'}."
    facts = {"verdict": Verdict.VERIFIED, "reason": reason, **shown}
    return facts, f"verified. {reason}\n{in_words(shown, problem)}"
