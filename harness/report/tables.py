"""The report's tables, as text that each format has only to escape and set."""

from collections import defaultdict
from dataclasses import dataclass, field

from ..store.records import Cell, ProblemRecord
from ..verdicts import Outcome, Verdict
from . import formatting
from .ranking import SHIFT, Standing, quartiles
from .summary import NO_SOLUTION, Ranking, Summary, timed


class Best(str):
    """Text to set in bold."""


@dataclass
class Table:
    title: str
    head: list[str]
    align: str  # l or r for each column
    rows: list[list[str]] = field(default_factory=list)


def answer(summary: Summary) -> Table:
    head = ["Problems", "Accuracy", "Use", "Verified", "Mean ms", "Next best"]
    table = Table("Which solver to use", head, "lrlrrl")
    for r in summary.rankings:
        use = Best(formatting.series([s.solver for s in r.best] or ["none"], "or"))
        _, verified, mean = standing(r, r.standings[0])
        following = ", ".join(s.solver for s in r.next_best) or formatting.NONE
        table.rows.append([r.kind, formatting.accuracy(r.accuracy), use, verified, mean, following])
    return table


def false_claims(summary: Summary) -> Table:
    rows = [[s, p.name, why] for s, found in summary.false_claims.items() for p, why in found]
    head = ["Solver", "Problem", "What happened"]
    return Table("Claimed success while wrong", head, "lll", rows)


def standing(ranking: Ranking, s: Standing) -> list[str]:
    """The rank, the problems verified and the mean time."""
    place = f"{'=' * s.tied}{s.rank}" if s.rank else formatting.NONE
    mean = formatting.ms(s.mean if s.verified else None)
    return [Best(place) if s.rank == 1 else place, f"{s.verified}/{len(ranking.problems)}", mean]


def ranking_rule(summary: Summary) -> str:
    return (
        "Solvers are ranked by how many problems they verified, and then by the geometric mean of"
        f" their median times, shifted by {SHIFT * 1000:g} ms. The mean charges"
        f" {formatting.number(summary.penalty)} s for each problem that is not verified, so"
        " failing or skipping never helps. An = marks a tie: the difference is within the noise"
        " of the repeats. Problems with no solution are not ranked."
    )


def rankings(summary: Summary) -> list[Table]:
    """For each kind of problem, its accuracies side by side, three to a table."""
    tables = []
    for kind in summary.kinds:
        of_kind = [r for r in summary.rankings if r.kind == kind]
        for group in (of_kind[k : k + 3] for k in range(0, len(of_kind), 3)):
            head, rows = ["Solver"], {s.solver: [s.solver] for s in group[-1].standings}
            for r in group:
                head += [f"Rank at {formatting.accuracy(r.accuracy)}", "Verified", "Mean ms"]
                for s in r.standings:
                    rows[s.solver] += standing(r, s)
            tables.append(Table(kind, head, "l".ljust(len(head), "r"), list(rows.values())))
    return tables


def grids(summary: Summary, width: int) -> list[Table]:
    """Problems by solvers, at most `width` solvers to a table."""
    tables = []
    for kind, problems in summary.kinds.items():
        for band in summary.bands(width) or [[]]:
            head = ["Problem", "Outcome" if kind == NO_SOLUTION else "Margin", "Accuracy", *band]
            table = Table(kind, head, "l".ljust(len(head), "r"))
            for problem in problems:
                start = [problem.name, proof(problem)]
                if problem.outcome is Outcome.ONE_CLASS:  # which reaches no solver
                    table.rows.append(start + [formatting.NONE] * (len(band) + 1))
                    continue
                for accuracy in summary.accuracies:
                    cells = (summary.cell(problem, solver, accuracy) for solver in band)
                    entries = [entry(summary, problem, cell) for cell in cells]
                    table.rows.append([*start, formatting.accuracy(accuracy), *entries])
                    start = ["", ""]
            tables.append(table)
    return tables


def proof(problem: ProblemRecord) -> str:
    return (
        formatting.margin(problem)
        if problem.outcome is Outcome.OPTIMAL
        else formatting.proved(problem)
    )


def entry(summary: Summary, problem: ProblemRecord, cell: Cell | None) -> str:
    return (
        Best(formatting.entry(cell))
        if summary.is_fastest(problem, cell)
        else formatting.entry(cell)
    )


def spread(cell: Cell) -> str:
    """Half the interquartile range of the repeats, as a share of their median."""
    if len(timed(cell)) < 2:
        return ""
    low, middle, high = quartiles(cell.samples)
    return f"±{(high - low) / 2 / (middle or 1):.0%}"


def details(summary: Summary, problem: ProblemRecord) -> Table:
    head = ["Solver", "Accuracy", "Verdict", "ms", "Spread", "Peak memory", "Error", "Margin found"]
    table = Table(f"{problem.name}: {formatting.proved(problem)}", [*head, "Reason"], "lrlrrrrrl")
    for solver in summary.solvers:
        for c in summary.cells(problem, solver):
            time = formatting.entry(c) if timed(c) else ""
            measures = (
                formatting.size(c.peak_bytes),
                formatting.power(c.error),
                formatting.number(c.margin, 8),
            )
            start = solver, formatting.accuracy(c.accuracy), c.verdict
            table.rows.append([*start, time, spread(c), *measures, formatting.cut(c.reason)])
    return table


def reasons(summary: Summary, solver: str) -> list[tuple[ProblemRecord, str, list[Cell]]]:
    """Why a solver's cells have no time, once for the accuracies that share a reason."""
    found = []
    for problem in summary.problems:
        groups = defaultdict(list)
        for cell in summary.cells(problem, solver):
            if cell.verdict is not Verdict.VERIFIED:
                groups[cell.verdict, formatting.cut(cell.reason)].append(cell)
        found += [(problem, reason, cells) for (_, reason), cells in groups.items()]
    return found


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
