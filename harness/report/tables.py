"""The report's tables, as text that each format has only to escape and set."""

from collections import defaultdict
from dataclasses import dataclass, field
from statistics import mode

from ..store.records import Cell
from ..verdicts import Verdict
from . import formatting
from .ranking import Standing, quartiles
from .replicates import Entry, Row, timed
from .summary import NO_SOLUTION, Group, Kind, Ranking, Summary

UNDER = RANGE, TALLY, TEST = "range", "seeds", "test"  # label the lines under an entry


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
        start = r.kind.title, formatting.accuracy(r.accuracy)
        table.rows.append([*start, use, verified, mean, following])
    return table


def false_claims(summary: Summary) -> Table:
    rows = [
        [cell.solver, cell.problem, how]
        for by_row in summary.false_claims.values()
        for found in by_row.values()
        for cell, how in found
    ]
    head = ["Solver", "Problem", "What happened"]
    return Table("Claimed success while wrong", head, "lll", rows)


def remarks(summary: Summary) -> Table:
    """For each solver, its verified cells that have a reason, and the commonest one."""
    found = defaultdict(list)
    for cell in summary.run.cells:
        if cell.reason and cell.verdict is Verdict.VERIFIED:
            found[cell.solver].append(formatting.cut(cell.reason))
    rows = [[s, formatting.count(len(said), "cell"), mode(said)] for s, said in found.items()]
    return Table("Verified, with a remark", ["Solver", "On", "Commonest remark"], "lrl", rows)


def standing(ranking: Ranking, s: Standing) -> list[str]:
    """The rank, the problems verified and the mean time."""
    place = f"{'=' * s.tied}{s.rank}" if s.rank else formatting.NONE
    verified = f"{formatting.share(s.verified)}/{len(ranking.rows)}"
    mean = formatting.ms(s.mean if s.verified else None)
    return [Best(place) if s.rank == 1 else place, verified, mean]


def rankings(summary: Summary) -> list[Table]:
    """For each kind of problem, its accuracies side by side, three to a table."""
    tables = []
    for kind in summary.kinds:
        for three in (kind.rankings[k : k + 3] for k in range(0, len(kind.rankings), 3)):
            head, rows = ["Solver"], {s.solver: [s.solver] for s in three[-1].standings}
            for r in three:
                head += [f"Rank at {formatting.accuracy(r.accuracy)}", "Verified", "Mean ms"]
                for s in r.standings:
                    rows[s.solver] += standing(r, s)
            tables.append(Table(kind.title, head, "l".ljust(len(head), "r"), list(rows.values())))
    return tables


def grids(summary: Summary, group: Group, kind: Kind, width: int) -> list[Table]:
    """Problems by solvers, at most `width` solvers to a table."""
    tables = []
    for band in group.bands(width) or [[]]:
        head = ["Problem", "Outcome" if kind.name == NO_SOLUTION else "Margin", "Accuracy", *band]
        table = Table(kind.title, head, "l".ljust(len(head), "r"))
        for row in kind.rows:
            lines = [line for a in summary.accuracies for line in grid_lines(summary, row, band, a)]
            first, *rest = lines if lines and row.has_cells else [[formatting.NONE] * len(head[2:])]
            table.rows.append([row.name, formatting.proof(*row.records), *first])
            table.rows += [["", "", *line] for line in rest]
        tables.append(table)
    return tables


def grid_lines(summary: Summary, row: Row, solvers: list[str], accuracy: float) -> list[list[str]]:
    """A label and the solvers' entries and, if they have any, their ranges, tallies and tests."""
    entries = [summary.entry(row, solver, accuracy) for solver in solvers]
    times = [
        Best(e.text) if e and summary.is_fastest(row, e) else e.text if e else formatting.NONE
        for e in entries
    ]
    bands = [RANGE, *(e.band if e else "" for e in entries)]
    tallies = [TALLY, *(e.tally if e else "" for e in entries)]
    tests = [TEST, *(e.test if e else "" for e in entries)]
    more = (line for line in (bands, tallies, tests) if any(line[1:]))
    return [[formatting.accuracy(accuracy), *times], *more]


def spread(cell: Cell) -> str:
    """Half the interquartile range of the repeats, as a share of their median."""
    if len(timed(cell)) < 2:
        return ""
    low, middle, high = quartiles(cell.samples)
    return f"±{(high - low) / 2 / (middle or 1):.0%}"


def uncertainty(entry: Entry) -> str:
    """The range of the replicates, or without them the spread of the repeats."""
    return spread(entry.cells[0]) if entry.planned == 1 else entry.band


def details(summary: Summary, group: Group, row: Row) -> list[Table]:
    """Every cell, in a table for each of the problem's seeds."""
    head = ["Solver", "Accuracy", "Verdict", "ms", "Spread", "Peak memory", "Error", "Margin found"]
    tables = {
        p.name: Table(f"{p.name}: {formatting.proved(p)}", [*head, "Reason"], "lrlrrrrrl")
        for p in row.records
    }
    for c in (c for s in group.solvers for cells in summary.trials(row, s) for c in cells):
        start = c.solver, formatting.accuracy(c.accuracy), c.verdict
        time = formatting.ms(c.seconds) if timed(c) else ""
        measures = (
            formatting.size(c.peak_bytes),
            formatting.power(c.error),
            formatting.number(c.margin, 8),
        )
        tables[c.problem].rows.append(
            [*start, time, spread(c), *measures, formatting.cut(c.reason)]
        )
    return [table for table in tables.values() if table.rows]


def left_out(summary: Summary, group: Group) -> Table:
    """Why solvers were skipped on a whole formulation, once for those that share a reason."""
    found = defaultdict(list)
    for solver in group.skipped:
        reason = mode(c.reason for c in summary.cells(group.rows, solver))
        found[formatting.cut(reason)].append(solver)
    rows = [[", ".join(solvers), reason] for reason, solvers in found.items()]
    return Table(f"Skipped throughout: {group.title}", ["Solver", "Reason"], "ll", rows)


def outputs(summary: Summary) -> dict[str, list[Cell]]:
    """What solvers printed, each text once, with the cells that keep it."""
    found = defaultdict(list)
    for cell in summary.run.cells:
        if cell.output.strip():
            found[cell.output].append(cell)
    return found
