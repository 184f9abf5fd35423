"""A problem's formulation, in plain words and as the objective that was proved."""

from collections.abc import Callable

from marginbench.datasets import names

from ..store.records import ProblemRecord
from .replicates import parse


def words(problem: ProblemRecord) -> str:
    """How it differs from the default formulation. Problems are ranked apart if this differs."""
    options = parse(problem.name)[1]
    found = ["squared hinge"] * (problem.loss == "squared_hinge")
    if problem.intercept == "none":
        found.append("no intercept")
    elif problem.intercept != "free":
        found.append(f"penalised intercept (B = {names.word(problem.intercept)})")
    classes = options.get("class_weight") if problem.weighted else None
    if classes:
        found.append("balanced classes" if classes == "balanced" else f"class weights {classes}")
    if problem.weighted and (not classes or "sample_weight" in options):
        found.append("weighted rows")
    if steps := options.get("steps"):
        found.append(f"after {steps}")
    return ", ".join(found)


def is_default(problem: ProblemRecord) -> bool:
    """Whether it has the hinge, a free intercept and no weights."""
    return (problem.loss, problem.intercept, problem.weighted) == ("hinge", "free", False)


def objective(problem: ProblemRecord, maths: Callable[[str], str] = str) -> str:
    """A sentence, in which `maths` sets each formula. It holds no text of the user's."""
    total, score = "½‖w‖²", "w·xᵢ" if problem.intercept == "none" else "(w·xᵢ + b)"
    if not isinstance(problem.intercept, str):
        total += " + ½b²" if problem.intercept == 1 else f" + ½(b/{names.word(problem.intercept)})²"
    if problem.C is None:
        rows = "every row of positive weight" if problem.weighted else "every row"
        return f"Minimise {maths(total)} subject to {maths(f'yᵢ {score} ≥ 1')} for {rows}."
    loss = f"max(0, 1 − yᵢ {score})" + "²" * (problem.loss == "squared_hinge")
    if problem.weighted:
        weight = f"{maths('sᵢ')} is the row's weight times its class's"
        return f"Minimise {maths(f'{total} + C Σ sᵢ {loss}')}, where {weight}."
    return f"Minimise {maths(f'{total} + C Σ {loss}')}."
