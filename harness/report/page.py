"""What only the HTML page needs. Each reason and each output stands in it once, under an id."""

from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import dataclass

from ..store.records import Cell
from ..verdicts import Verdict
from . import formatting, tables
from .replicates import Entry, Row
from .summary import Summary

SHADES = (2, 10, 100)  # a cell is one shade paler from each of these multiples of the fastest time


@dataclass
class Reason:
    """Of one replicate, for the accuracies that share it."""

    id: str
    cells: list[Cell]
    subject: str  # the problem, and the solver if it is one of several seeds
    text: str
    output: int | None  # its number in the page


class Page:
    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.outputs = {text: k for k, text in enumerate(tables.outputs(summary), 1)}
        self.reasons: dict[str, list[Reason]] = {solver: [] for solver in summary.solvers}
        self._ids: dict[tuple[str, str, float], str] = {}
        for group in summary.groups:
            for solver in group.solvers:
                for row in group.rows:
                    for cells in summary.trials(row, solver):
                        self._add(solver, cells)
        self.reasons = {solver: found for solver, found in self.reasons.items() if found}

    def why(self, entry: Entry) -> str:
        """The ids of its reasons."""
        ids = (self._ids.get((c.problem, c.solver, c.accuracy)) for c in entry.cells)
        return " ".join(filter(None, ids))

    def classes(self, row: Row, entry: Entry) -> str:
        """The verdict, then its shade if its time competes, or else whether it has one."""
        if entry.seconds is None:
            return entry.verdict + " mixed" * bool(entry.times)
        shade = bisect(SHADES, entry.seconds / (self.summary.fastest(row, entry.accuracy) or 1))
        return f"{entry.verdict} x{shade}" + " first" * self.summary.is_fastest(row, entry)

    def tally(self, solver: str) -> str:
        counts = Counter(c.verdict for reason in self.reasons[solver] for c in reason.cells)
        return ", ".join(
            f"{n} {verdict}" + " with a remark" * (verdict is Verdict.VERIFIED)
            for verdict, n in sorted(counts.items())
        )

    def _add(self, solver: str, trial: list[Cell]) -> None:
        alike = defaultdict(list)
        for cell in trial:
            if cell.reason or cell.verdict is not Verdict.VERIFIED:
                alike[cell.verdict, formatting.cut(cell.reason), cell.output].append(cell)
        for (_, text, output), cells in alike.items():
            id, first = f"r{len(self._ids)}", cells[0]
            subject = first.problem + f" by {first.solver}" * bool(self.summary.seeds[solver][1:])
            self.reasons[solver].append(Reason(id, cells, subject, text, self.outputs.get(output)))
            self._ids |= {(c.problem, c.solver, c.accuracy): id for c in cells}
