"""The report's explanations, the same in every format."""

import shlex

from ..verdicts import Outcome
from . import claims, formatting
from .ranking import SHIFT
from .replicates import parse
from .summary import Group, Summary

RAW = (
    "A solver marked [raw] gets the data as it is; the built-in ones otherwise centre and scale it"
    " first."
)
NO_CLAIM = "No solver is listed as having claimed success while wrong."
# Built-in solvers that are more than their names say.
METHODS = {"smo": "moves many multipliers in a step (conjugate directions)", "sgd": "is SAGA"}


def solvers(summary: Summary) -> str:
    """What a reader cannot tell from their names."""
    parsed = [parse(solver) for solver in summary.solvers]
    found = [RAW] if any(options.get("raw") for _, options in parsed) else []
    ours = [m for m in METHODS if any(b == m and not o.get("textbook") for b, o in parsed)]
    if ours:
        plain = formatting.series(f"{name}[textbook]" for name in ours)
        found.append(
            f"The built-in {formatting.series(f'{name} {METHODS[name]}' for name in ours)};"
            f" {plain} {'are the plain methods' if ours[1:] else 'is the plain method'}."
        )
    return " ".join(found)


def replicates(summary: Summary) -> str:
    if not summary.has_replicates:
        return ""
    seeded = [f"{s} has {len(seeds)} seeds" for s, seeds in summary.seeds.items() if seeds[1:]]
    return (
        f"Seeds are replicates{f' ({formatting.series(seeded)})' if seeded else ''}. An entry has"
        " the median and the range of those that were verified, how many were, and the worst"
        " verdict of the rest."
    )


def held_out(summary: Summary) -> str:
    return (
        "Held-out accuracy, marked test, is the share of held-out rows that an answer gets right."
        " Against the optimum's, beside the margin, it shows how much optimisation is enough."
    ) * summary.has_tests


def skipped(group: Group) -> str:
    if not group.skipped:
        return ""
    return f"Skipped on every problem of this formulation: {', '.join(group.skipped)}."


def ranking_rule(summary: Summary) -> str:
    text = (
        "Solvers are ranked by how many problems they verified, and then by the geometric mean of"
        f" their median times, shifted by {SHIFT * 1000:g} ms. The mean charges"
        f" {formatting.number(summary.penalty)} s for each problem that is not verified, so"
        " failing or skipping never helps. An = marks a tie: the difference is within the noise"
        " of the repeats. Problems with no solution are not ranked."
    )
    if summary.has_replicates:
        text += (
            " With seeds, a problem counts as the share of its replicates that were verified, and"
            " its time is their median after that charge."
        )
    return text + " Each formulation is ranked apart." * (len(summary.groups) > 1)


def claims_rule(summary: Summary) -> str:
    """What the list of false claims tests, and what in this run it could not."""
    text = claims.RULE
    if untested := summary.untested_claims:
        who = ", ".join(f"{solver} on {n:,}" for solver, n in untested.items())
        text += (
            f" Not tested: {formatting.count(untested.total(), 'answer')} that reported convergence"
            f" and missed it, on a ladder that ended before that tolerance ({who})."
        )
    if any(cell.mismatch for cell in summary.run.cells):
        text += " A solver is not listed for a formulation that is not its own."
    return text


def verified(summary: Summary) -> str:
    origin = any(p.intercept == "none" for p in summary.problems)
    yields = any(c.ladder and claims.is_trace(c.ladder) for c in summary.run.cells)
    first = " or, if it yields its iterates, to the first that passes"
    return (
        "For each problem, marginbench first proves the outcome: it bounds the distance to the"
        " unique optimum (w*, b*) by a duality gap, or finds a point in both classes' hulls"
        f"{' (with no intercept, 0 in the hull of the y x)' * origin}. It believes no solver's"
        " status. An answer is verified at an accuracy when its error, plus the proof's own"
        " uncertainty, is within that accuracy in every timed repeat. The error is the larger of"
        " ‖w − w*‖ / ‖w*‖ and, over all rows, |f(x) − f*(x)| / max(1, |f*(x)|), where"
        " f(x) = w·x + b. Where no solution exists, saying so is verified. Each solver is timed at"
        f" the cheapest of its tolerances that passes{first * yields}."
    )


def withheld(summary: Summary) -> str:
    """Why the user's own problems have no pictures, if that is so."""
    drawable = (
        p for p in summary.problems if p.outcome in (Outcome.OPTIMAL, Outcome.NON_SEPARABLE)
    )
    count = sum(not (p.picture or p.generated) for p in drawable)
    if not count or summary.run.settings.get("show_data"):
        return ""
    return (
        f"The run stored no rows of its user's data, so there is no picture of"
        f" {formatting.count(count, 'problem')}. Run it with --show-data to ask for the pictures,"
        " which show rows of the data."
    )


def command(summary: Summary) -> list[str]:
    """The lines of the run's command, without the `--out` that would only resume it."""
    text = summary.run.command
    try:
        words = shlex.split(text)
    except ValueError:  # it is no shell's
        words = []
    pairs = zip(["", *words], words, strict=False)
    kept = [word for before, word in pairs if "--out" not in (before, word.partition("=")[0])]
    return formatting.lines(text if kept == words else shlex.join(kept))


def setup(summary: Summary) -> list[tuple[str, str]]:
    run, hosts = summary.run, sorted({c.host for c in summary.run.cells} - {""})
    machine = dict(run.machine)
    if isinstance(memory := machine.get("memory"), int):
        machine["memory"] = f"{memory / 2**30:.3g} GiB"
    facts = {
        "Started": run.started.replace("T", " "),
        "Settings": run.settings,
        "Seeds": "A generated problem's name holds its parameters, and its seed unless that is 0.",
        "Machine": machine,
        "Hosts": hosts if len(hosts) > 1 else None,
        "Versions": run.versions,
    }
    return [(name, _spell(value)) for name, value in facts.items() if value]


def _spell(value: object, key: str = "") -> str:
    if isinstance(value, dict):
        given = ((k, v) for k, v in value.items() if v is not None and v is not False)
        return "; ".join(f"{k} {_spell(v, k)}" for k, v in given)
    if isinstance(value, list | tuple):
        return ", ".join(_spell(item, key) for item in value)
    if not isinstance(value, int | float) or isinstance(value, bool):
        return str(value)
    if key == "accuracies":
        return formatting.accuracy(value)
    return formatting.number(value, 12) + " s" * (key in ("timeout", "budget", "warm_up"))
