"""The report for a terminal: solvers across, and under each problem a row for each accuracy."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import mode

from rich.cells import cell_len, chop_cells
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ..store.records import Cell, ProblemRecord
from ..verdicts import Outcome, Verdict
from . import formatting
from .summary import Summary, timed

WIDTH = 100
NAME_WIDTH = 16  # a longer solver's name is folded
SHORT = {
    Verdict.VERIFIED: "ok",
    Verdict.INACCURATE: "inacc",
    Verdict.WRONG: "WRONG",
    Verdict.FAILED: "fail",
    Verdict.TIMEOUT: "t/out",
    Verdict.OUT_OF_MEMORY: "oom",
    Verdict.CRASHED: "crash",
    Verdict.SKIPPED: "skip",
    Verdict.UNCHECKED: "unchk",
}
STYLES = {Verdict.VERIFIED: "", Verdict.WRONG: "bold red", Verdict.SKIPPED: "dim"}


@dataclass
class Columns:
    """A band of solvers, laid out side by side."""

    solvers: list[str]
    heads: list[list[str]]  # the lines of each name
    widths: list[int]
    indent: int
    is_short: bool  # whether verdicts are abbreviated

    @property
    def spare(self) -> int:
        return WIDTH - self.indent - sum(self.widths) - len(self.widths)

    def line(self, label: str, entries: list[Text]) -> Text:
        gap = 1 + min(2, self.spare // len(self.widths))
        line = Text(label.rjust(self.indent))
        for entry, width in zip(entries, self.widths, strict=True):
            line += Text(" " * (gap + width - entry.cell_len)) + entry
        line.rstrip()
        return line


def terminal(summary: Summary, out: Path | None) -> str:
    is_coloured = out is None and Console().is_terminal
    text = io.StringIO()
    console = Console(
        file=text, width=WIDTH, height=25, force_terminal=is_coloured, force_jupyter=False
    )
    for part in _parts(summary):
        # Tables and wrapped text end their lines in spaces, which a README or a diff would keep.
        for segments in console.render_lines(part, pad=False) or [[]]:
            line = Text.assemble(*((s.text, s.style or "") for s in segments))
            line.rstrip()
            console.print(line, soft_wrap=True)
    return text.getvalue()


def _parts(summary: Summary) -> Iterator[RenderableType]:
    bands = _layout(summary)
    for kind, problems in summary.kinds.items():
        for columns in bands:
            yield from _section(summary, kind, problems, columns)
    key = "Median milliseconds to an answer proved to be within the accuracy at the left."
    if any(columns.is_short for columns in bands):
        seen = (v for v in SHORT if summary.verdicts[v] and v is not Verdict.VERIFIED)
        key += f" No time: {', '.join(f'{SHORT[v]} = {v}' for v in seen if v != SHORT[v].lower())}."
    if summary.run.cells:
        yield Text(key.removesuffix(" No time: ."), "dim")
    yield from _answer(summary)
    yield Text()
    yield Text(summary.scope)


def _layout(summary: Summary) -> list[Columns]:
    """The fewest bands that fit, with verdicts in full if there is room."""
    for most in range(min(len(summary.solvers), WIDTH // 5), 0, -1):
        for is_short in (False, True):
            bands = [_columns(summary, band, is_short) for band in summary.bands(most)]
            if all(columns.spare >= 0 for columns in bands):
                return bands
    return []


def _columns(summary: Summary, solvers: list[str], is_short: bool) -> Columns:
    heads, widths = [], []
    for solver in solvers:
        name = formatting.plain(solver)
        parts = re.split(r"(?<=.)(?=\[)", name, maxsplit=1) if is_short else [name]
        heads.append([line for part in parts for line in chop_cells(part, NAME_WIDTH)])
        cells = (c for p in summary.problems for c in summary.cells(p, solver))
        widths.append(max(map(cell_len, ["", *heads[-1], *{_entry(c, is_short) for c in cells}])))
    indent = max(len(formatting.accuracy(a)) for a in summary.accuracies) + (not is_short) * 2
    return Columns(solvers, heads, widths, indent, is_short)


def _entry(cell: Cell | None, is_short: bool) -> str:
    return SHORT[cell.verdict] if cell and is_short and not timed(cell) else formatting.entry(cell)


def _section(
    summary: Summary, kind: str, problems: list[ProblemRecord], columns: Columns
) -> Iterator[Text]:
    yield Text(f"{kind} ".ljust(WIDTH, "─"), "bold")
    for k in range(max(map(len, columns.heads))):
        yield columns.line("", [Text("".join(head[k : k + 1]), "bold") for head in columns.heads])
    for problem in problems:
        name, proved = Text(formatting.plain(problem.name), "cyan"), formatting.proved(problem)
        yield name + Text(" " * max(2, WIDTH - name.cell_len - len(proved)) + proved, "default")
        if problem.outcome is not Outcome.ONE_CLASS:  # which reaches no solver
            yield from _rows(summary, problem, columns)
    yield Text()


def _rows(summary: Summary, problem: ProblemRecord, columns: Columns) -> Iterator[Text]:
    rows: dict[str, list[Text]] = {}
    for accuracy in summary.accuracies:
        row = rows[formatting.accuracy(accuracy)] = []
        for solver in columns.solvers:
            cell = summary.cell(problem, solver, accuracy)
            style = STYLES.get(cell.verdict, "yellow") if cell else "dim"
            if summary.is_fastest(problem, cell):
                style = "bold green"
            row.append(Text(_entry(cell, columns.is_short), style))
    if len(rows) > 1 and all(other == row for other in rows.values()):
        rows = {"all": row}
    return (columns.line(label, entries) for label, entries in rows.items())


def _answer(summary: Summary) -> Iterator[RenderableType]:
    if summary.rankings:
        table = Table("Which solver", "", "use", "verified", "then", box=None, pad_edge=False)
        for column in table.columns:
            column.overflow = "fold"
        for ranking in summary.rankings:
            best, total = ranking.best, len(ranking.problems)
            table.add_row(
                ranking.kind,
                formatting.accuracy(ranking.accuracy),
                Text(formatting.plain(" = ".join(s.solver for s in best) or "none"), "bold"),
                f"{best[0].verified if best else 0} of {total}",
                Text(formatting.plain(", ".join(s.solver for s in ranking.next_best))),
            )
        yield from (Text(), table)
    if idle := list(_never_verified(summary)):
        yield from (Text(), Text("Never verified", "bold"), _pairs(idle))
    if summary.false_claims:
        by_count = groupby(summary.false_claims, lambda solver: len(summary.false_claims[solver]))
        rows = [
            (f"on {formatting.count(n, 'problem')}", ", ".join(solvers)) for n, solvers in by_count
        ]
        yield from (Text(), Text("Claimed success while wrong", "bold red"), _pairs(rows))


def _never_verified(summary: Summary) -> Iterator[tuple[str, str]]:
    """Solvers that may be broken or not installed, each with its commonest reason."""
    for solver in summary.solvers:
        cells = [c for problem in summary.problems for c in summary.cells(problem, solver)]
        if cells and not any(c.verdict is Verdict.VERIFIED for c in cells):
            tried = [c for c in cells if c.verdict is not Verdict.SKIPPED] or cells
            yield solver, formatting.cut(mode(c.reason or c.verdict for c in tried))


def _pairs(rows: list[tuple[str, str]]) -> Table:
    table = Table.grid(Column(overflow="fold"), Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(formatting.plain(text)) for text in row))
    return table
