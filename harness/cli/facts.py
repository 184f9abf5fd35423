"""What was proved, as `solve` and `check` print it."""

import math
from typing import TYPE_CHECKING, Any

from ..verdicts import Outcome

if TYPE_CHECKING:
    from marginbench.datasets import Problem

    from ..checking.optimum import Optimum

SHOWN = 12  # entries of a list that plain output prints
DIGITS = 10


def describe(optimum: "Optimum") -> dict[str, Any]:
    """Ready for JSON. Rows count from 1."""
    facts: dict[str, Any] = {"outcome": optimum.outcome}
    rows = (optimum.support + 1).tolist()
    if optimum.outcome is Outcome.NON_SEPARABLE:
        return facts | {"conflict": rows, "weights": optimum.weights.tolist()}
    if optimum.w is None:
        return facts
    facts["w"] = optimum.w.tolist()
    facts |= {key: getattr(optimum, key) for key in ("b", "b_interval", "margin", "objective")}
    if optimum.problem.features:
        facts["features"] = optimum.problem.features
    if optimum.is_loose:
        return facts | _only_proved(optimum, facts)
    if optimum.test_accuracy is not None:
        facts["test_accuracy"] = optimum.test_accuracy
    return facts | {"support": rows, "on_margin": (optimum.on_margin + 1).tolist()}


def in_words(facts: dict[str, Any], problem: "Problem") -> str:
    lines = {"outcome": f"{facts['outcome']} (proved)"}
    if options := problem.formulation.options:
        lines["problem"] = ", ".join(f"{key} {_number(value)}" for key, value in options.items())
    if facts["outcome"] is Outcome.ONE_CLASS:
        label = problem.counted().labels[0]
        lines["why"] = f"every row has the label {label!r}, so there is no hyperplane"
    elif facts["outcome"] is Outcome.NON_SEPARABLE:
        lines |= _conflict(facts["conflict"], problem)
    else:
        lines |= _hyperplane(facts, problem)
    if tried := facts.get("solver"):
        lines[tried["name"]] = f"{tried['verdict']}: {tried['reason']}"
    return "\n".join(f"{key:<11} {text}" for key, text in lines.items())


def _conflict(rows: list[int], problem: "Problem") -> dict[str, str]:
    why = "one point lies in the convex hulls of both these sets of data rows"
    if problem.intercept == "none":
        why = "0 lies in the convex hull of y x over these data rows"
    sides = {f"rows of {y:+}": [row for row in rows if problem.y[row - 1] == y] for y in (1, -1)}
    listed = {key: _some(own) for key, own in sides.items() if own}
    return {"why": why, **listed, "next": "allow a soft margin, for example with --C 1"}


def _hyperplane(facts: dict[str, Any], problem: "Problem") -> dict[str, str]:
    from ..report.formatting import plain

    lines, (low, high), w = {}, facts["b_interval"], facts["w"]
    if facts.get("loose"):
        lines["outcome"] = "optimal, but proved only loosely: these are the digits that hold"
    has_margin = facts["margin"] or facts.get("loose")
    lines["margin"] = _number(facts["margin"]) if has_margin else "none, as w = 0"
    lines["objective"] = _number(facts["objective"])
    if names := facts.get("features"):
        order = sorted(range(len(w)), key=lambda j: -abs(w[j] or 0) if len(w) > SHOWN else 0)
        entries = [f"{plain(names[j])} = {_number(w[j])}" for j in order[:SHOWN]]
    else:
        entries = list(map(_number, w[:SHOWN]))
    lines["w"] = _some(entries, len(w), "the largest of " * bool(names))
    lines["b"] = _number(facts["b"])
    if low != high and None not in (low, high):
        lines["b"] += f" (any from {_number(low)} to {_number(high)} is optimal)"
    if "support" in facts:
        lines["on margin"] = f"{len(facts['on_margin']):,} of {problem.n:,} rows"
        lines["support"] = f"{len(facts['support']):,} of {problem.n:,} rows"
        # More rows than it takes to hold a hyperplane can share the load in many ways.
        is_tied = len(facts["on_margin"]) > problem.d + (problem.intercept != "none")
        if is_tied and not problem.is_squared:
            lines["support"] += " (one choice: with so many on the margin it need not be unique)"
    if problem.test and "test_accuracy" in facts:
        lines["test"] = (
            f"{facts['test_accuracy']:.2%} of {problem.test.n:,} held-out rows are right"
        )
    return lines


def _only_proved(optimum: "Optimum", facts: dict[str, Any]) -> dict[str, Any]:
    """Each number to the last place in which it is off by less than 1; None if that leaves none."""
    assert optimum.reference
    true = optimum.reference.enclosure
    r, b_r, size = float(true.radius), float(true.b_radius), float(true.norm)

    def rounded(value: float, radius: float) -> float | None:
        if not radius:
            return value
        if not radius < max(abs(value), 1) / 2:
            return None
        return round(value, -math.ceil(math.log10(2 * radius))) + 0.0

    margin_r = 2 / (size - r) - 2 / size if size > r else math.inf
    return {
        "loose": True,
        "radius": r,
        "w": [rounded(value, r) for value in facts["w"]],
        "b": rounded(facts["b"], b_r),
        "b_interval": [rounded(end, b_r) for end in facts["b_interval"]],
        "margin": rounded(facts["margin"] or 0, margin_r),
        "objective": rounded(facts["objective"], float(true.objective[1] - true.objective[0])),
    }


def _number(value: Any) -> str:
    return "?" if value is None else value if isinstance(value, str) else f"{value:.{DIGITS}g}"


def _some(items: list[Any], count: int = 0, which: str = "") -> str:
    count = count or len(items)
    more = f", ... ({which}{count:,} in all; --json lists them)" if count > SHOWN else ""
    return ", ".join(map(str, items[:SHOWN])) + more
