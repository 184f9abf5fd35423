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

from ..verdicts import Verdict
from . import formatting, formulations, notes, tables
from .replicates import Row
from .summary import UNCHECKED, Group, Kind, Summary

WIDTH = 100
NAME_WIDTH = 16  # a longer solver's name is folded
SHORT: dict[str, str] = {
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
    is_short = False
    for group in summary.groups:
        bands = _layout(summary, group)
        is_short |= any(columns.is_short for columns in bands)
        for kind in group.kinds:
            for columns in bands:
                yield from _section(summary, kind, columns)
        if skipped := notes.skipped(group):
            yield from (Text(formatting.plain(skipped), "dim"), Text())
    key = "Median milliseconds to an answer proved to be within the accuracy at the left."
    if is_short:
        seen = (v for v in Verdict if summary.verdicts[v] and v is not Verdict.VERIFIED)
        key += f" No time: {', '.join(f'{SHORT[v]} = {v}' for v in seen if v != SHORT[v].lower())}."
    if summary.run.cells:
        texts = [key.removesuffix(" No time: ."), notes.replicates(summary)]
        texts += [notes.held_out(summary), notes.solvers(summary)]
        yield from (Text(formatting.plain(text), "dim") for text in texts if text)
    for group in summary.groups:
        yield from _answer(group, is_named=not summary.is_default)
    yield from _faults(summary)
    yield Text()
    yield Text(summary.scope)


def _layout(summary: Summary, group: Group) -> list[Columns]:
    """The fewest bands that fit, with verdicts in full if there is room."""
    texts = {
        solver: {
            text
            for row in group.rows
            for e in summary.entries(row, solver)
            for text in (e.text, e.band, e.tally, e.test)
        }
        for solver in group.solvers
    }
    labels = [*map(formatting.accuracy, summary.accuracies)]
    labels += [tables.RANGE, tables.TALLY] * summary.has_replicates
    labels += [tables.TEST] * summary.has_tests
    for most in range(min(len(texts), WIDTH // 5), 0, -1):
        for is_short in (False, True):
            indent = max(map(len, labels)) + (not is_short) * 2
            bands = [_columns(band, texts, indent, is_short) for band in group.bands(most)]
            if all(columns.spare >= 0 for columns in bands):
                return bands
    return []


def _columns(
    solvers: list[str], texts: dict[str, set[str]], indent: int, is_short: bool
) -> Columns:
    heads, widths = [], []
    for solver in solvers:
        name = formatting.plain(solver)
        parts = re.split(r"(?<=.)(?=\[)", name, maxsplit=1) if is_short else [name]
        heads.append([line for part in parts for line in chop_cells(part, NAME_WIDTH)])
        entries = (_fit(text, is_short) for text in texts[solver])
        widths.append(max(map(cell_len, ["", *heads[-1], *entries])))
    return Columns(solvers, heads, widths, indent, is_short)


def _fit(text: str, is_short: bool) -> str:
    """An entry's text, in which a verdict is the last word."""
    start, space, last = text.rpartition(" ")
    return start + space + SHORT.get(last, last) if is_short else text


def _section(summary: Summary, kind: Kind, columns: Columns) -> Iterator[Text]:
    yield Text(f"{formatting.plain(kind.title)} ─".ljust(WIDTH, "─"), "bold")
    if not summary.is_default and kind.name != UNCHECKED:
        yield Text(formulations.objective(kind.example), "dim")
    for k in range(max(map(len, columns.heads))):
        yield columns.line("", [Text("".join(head[k : k + 1]), "bold") for head in columns.heads])
    for row in kind.rows:
        yield from _heading(row)
        if row.has_cells:
            yield from _lines(summary, row, columns)
    yield Text()


def _heading(row: Row) -> Iterator[Text]:
    """Its name, folded after a comma, and at the right what was proved."""
    lines, proved = [""], row.proved
    for part in re.split("(?<=,)", formatting.plain(row.name)):
        lines += [""] * bool(lines[-1] and cell_len(lines[-1] + part) > WIDTH)
        lines[-1] += part
    lines += [""] * (cell_len(f"{lines[-1]}  {proved}") > WIDTH)
    *full, last = (Text(line, "cyan") for line in lines)
    yield from (*full, last + Text(proved.rjust(WIDTH - last.cell_len), "default"))


def _lines(summary: Summary, row: Row, columns: Columns) -> Iterator[Text]:
    blocks = {a: tables.grid_lines(summary, row, columns.solvers, a) for a in summary.accuracies}
    first, *others = (
        [[(text, type(text)) for text in line[1:]] for line in block] for block in blocks.values()
    )
    if others and all(other == first for other in others):
        accuracy, block = blocks.popitem()
        block[0][0], blocks = "all", {accuracy: block}
    for accuracy, block in blocks.items():
        entries = (summary.entry(row, solver, accuracy) for solver in columns.solvers)
        styles = [STYLES.get(e.verdict, "yellow") if e else "dim" for e in entries]
        for label, *texts in block:
            cells = [
                Text(_fit(t, columns.is_short), "bold green" if isinstance(t, tables.Best) else s)
                for t, s in zip(texts, styles, strict=True)
            ]
            yield columns.line(label, cells)


def _answer(group: Group, is_named: bool) -> Iterator[RenderableType]:
    if not group.rankings:
        return
    table = Table("Which solver", "", "use", "verified", "then", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for ranking in group.rankings:
        table.add_row(
            ranking.kind.name,
            formatting.accuracy(ranking.accuracy),
            Text(formatting.plain(" = ".join(s.solver for s in ranking.best) or "none"), "bold"),
            f"{formatting.share(ranking.standings[0].verified)} of {len(ranking.rows)}",
            Text(formatting.plain(", ".join(s.solver for s in ranking.next_best))),
        )
    yield Text()
    if is_named:
        words = formatting.plain(group.title)
        yield Text(words[0].upper() + words[1:], "bold cyan")
    yield table


def _faults(summary: Summary) -> Iterator[RenderableType]:
    if idle := list(_never_verified(summary)):
        yield from (Text(), Text("Never verified", "bold"), _pairs(idle))
    if (remarks := tables.remarks(summary)).rows:
        rows = [(solver, f"on {count}: {remark}") for solver, count, remark in remarks.rows]
        yield from (Text(), Text(remarks.title, "bold"), _pairs(rows))
    if summary.false_claims:
        by_count = groupby(summary.false_claims, lambda solver: len(summary.false_claims[solver]))
        rows = [
            (f"on {formatting.count(n, 'problem')}", ", ".join(solvers)) for n, solvers in by_count
        ]
        yield from (Text(), Text("Claimed success while wrong", "bold red"), _pairs(rows))
        yield Text(formatting.plain(notes.claims_rule(summary)), "dim")


def _never_verified(summary: Summary) -> Iterator[tuple[str, str]]:
    """Solvers that may be broken or not installed, each with its commonest reason."""
    for solver in summary.solvers:
        cells = summary.cells(summary.rows, solver)
        if cells and not any(c.verdict is Verdict.VERIFIED for c in cells):
            tried = [c for c in cells if c.verdict is not Verdict.SKIPPED] or cells
            yield solver, formatting.cut(mode(c.reason or c.verdict for c in tried))


def _pairs(rows: list[tuple[str, str]]) -> Table:
    table = Table.grid(Column(overflow="fold"), Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(formatting.plain(text)) for text in row))
    return table
