"""Seeds are replicates: problems or solvers whose names differ only in `seed` fold into one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median
from typing import Any

from marginbench.datasets import InputError, names

from ..store.records import Cell, ProblemRecord
from ..verdicts import Outcome, Verdict
from . import formatting

# An entry shows the first of these that any of its cells has.
WORST_FIRST = (
    *(Verdict.WRONG, Verdict.CRASHED, Verdict.FAILED, Verdict.OUT_OF_MEMORY, Verdict.INACCURATE),
    *(Verdict.TIMEOUT, Verdict.UNCHECKED, Verdict.SKIPPED, Verdict.VERIFIED),
)


def parse(name: str) -> tuple[str, dict[str, Any]]:
    """The bare name and its options. The `#2` of a repeated name goes with the bare one."""
    start, again = re.fullmatch(r"(.*?)(#\d+)?", name, re.DOTALL).groups("")  # type: ignore[union-attr]
    try:
        bare, options = names.parse(start)
    except InputError:  # a file may be called anything
        return name, {}
    return bare + again, options


def fold(given: Iterable[str]) -> dict[str, list[str]]:
    """The names, by the one that stands for them. A name with no replicate stands for itself."""
    groups = defaultdict(list)
    for name in dict.fromkeys(given):
        bare, options = parse(name)
        groups[names.spell(bare, {k: v for k, v in options.items() if k != "seed"})].append(name)
    return {(name if group[1:] else group[0]): group for name, group in groups.items()}


def timed(cell: Cell | None) -> list[float]:
    """The only way to a cell's times: there are none unless it is verified."""
    return cell.samples if cell and cell.verdict is Verdict.VERIFIED else []


@dataclass(eq=False)
class Row:
    """A problem, with a record for each of its seeds."""

    name: str
    records: list[ProblemRecord]

    @property
    def has_cells(self) -> bool:
        return self.records[0].outcome is not Outcome.ONE_CLASS  # which reaches no solver

    @property
    def proved(self) -> str:
        return formatting.proved(*self.records)


class Entry:
    """A solver on a problem at one accuracy: a cell for each pair of their seeds."""

    def __init__(self, cells: list[Cell], planned: int) -> None:
        self.cells, self.planned = cells, planned
        self.accuracy = cells[0].accuracy
        self.verdict = min((c.verdict for c in cells), key=WORST_FIRST.index)
        self.verified = sum(c.verdict is Verdict.VERIFIED for c in cells)
        self.times = sorted(median(samples) for c in cells if (samples := timed(c)))
        self.median = median(self.times) if self.times else None
        # Only this time competes: the median of the survivors would reward a failure.
        self.seconds = self.median if self.verified == planned else None

    @property
    def text(self) -> str:
        """The median in milliseconds, or the verdict that stands in its place."""
        return formatting.ms(self.median) if self.times else self.verdict

    @property
    def band(self) -> str:
        """From the fastest verified replicate to the slowest."""
        ends = (self.times[0], self.times[-1]) if self.times[1:] else ()
        return "–".join(map(formatting.ms, ends))

    @property
    def tally(self) -> str:
        """Such as "3/3" or "2/3, 1 failed": how many were verified, and the worst of the rest."""
        is_skipped = all(c.verdict is Verdict.SKIPPED for c in self.cells)
        text = f"{self.verified}/{self.planned}" if self.planned > 1 and not is_skipped else ""
        if self.times and self.verdict is not Verdict.VERIFIED:
            text += f", {sum(c.verdict is self.verdict for c in self.cells)} {self.verdict}"
        return text

    @property
    def test(self) -> str:
        """The share of held-out rows that its answers get right."""
        return formatting.percent(c.test_accuracy for c in self.cells)

    def largest(self, measure: str) -> Any:
        """Of a field of its cells, such as the error."""
        return max((v for c in self.cells if (v := getattr(c, measure)) is not None), default=None)

    @property
    def margin(self) -> float | None:
        found = [c.margin for c in self.cells if c.margin is not None]
        return median(found) if found else None
