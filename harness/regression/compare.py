"""Two runs, cell by cell: what lost its verdict, went missing or slowed (docs/compare.md)."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import zip_longest
from statistics import median

import numpy as np
from scipy import stats

from marginbench.datasets import InputError

from ..running.timing import COLDEST, least_repeat
from ..store.records import Cell, ProblemRecord, Run
from ..verdicts import Verdict

THRESHOLD = 1.2
RISK = 0.01  # that noise alone makes any cell of a comparison significant
BORROWED = 4  # degrees of freedom that a cell's spread borrows from the typical cell's
UNKNOWN_SPREAD = 0.1  # when no cell has two samples
# What samples from one process cannot show: a time also varies from one run to the next.
BETWEEN_RUNS = 0.04
LASTING = 0.5  # and by this share of the typical spread, as a noisy machine's spells outlast a cell
JITTER = 20e-6  # seconds
# A solver's time goes as a power of the calibration's, between these. Measured: 0.7 to 1.3.
FELT = 0.5, 1.4


class Kind(StrEnum):
    LOST = "lost"
    MISSING = "missing"
    SLOWER = "slower"
    GAINED = "gained"
    FASTER = "faster"


@dataclass
class Change:
    kind: Kind
    old: Cell
    new: Cell | None = None
    note: str = ""
    times: tuple[float, float] | None = None  # old and new, less any wait for a core
    drift: float = 1.0  # of the machine, while these two were timed

    @property
    def ratio(self) -> float | None:
        """New over old, allowing for the drift."""
        return self.times and self.times[1] / self.times[0] / self.drift

    @property
    def is_regression(self) -> bool:
        return self.kind in (Kind.LOST, Kind.MISSING, Kind.SLOWER)


@dataclass
class Comparison:
    changes: list[Change] = field(default_factory=list)
    matched: int = 0
    verified: int = 0  # the matched cells that were verified before
    added: int = 0
    timed: int = 0  # the matched cells whose times were judged
    drift: float | None = None  # the calibration's time, new over old
    untimed: str = ""  # why some or all times were not judged

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.is_regression]


def check_threshold(threshold: float) -> None:
    if not 1 <= threshold < math.inf:
        raise InputError(f"the threshold is a ratio of at least 1, such as 1.2, not {threshold:g}")


def compare(old: Run, new: Run, threshold: float = THRESHOLD) -> Comparison:
    check_threshold(threshold)
    if not old.cells:
        raise InputError("the old run has no cells, so there is nothing to compare with")
    found, timed, seen = Comparison(untimed=_unlike(old, new)), [], set()
    is_alike = not found.untimed
    for before, after, note in _pairs(old, new):
        if after is None:
            found.changes.append(Change(Kind.MISSING, before, note=note))
            continue
        found.matched += 1
        seen.add(id(after))
        found.verified += (was := before.verdict is Verdict.VERIFIED)
        if change := _flip(before, after):
            found.changes.append(change)
        elif was and is_alike and before.machine != after.machine:
            found.untimed = "some cells ran on different machines"
        elif was and is_alike and before.samples and after.samples:
            timed.append((before, after))
    found.added, found.timed = len(new.cells) - len(seen), len(timed)
    if not (timed or found.untimed):
        found.untimed = "no cell is verified in both runs"
    if timed:
        found.drift = median(_drift(*pair) for pair in timed)
        found.changes += _speeds(timed, threshold, has_drift=True)
    found.changes.sort(key=_gravity)
    return found


def side_by_side(pairs: list[tuple[Cell, Cell]], threshold: float) -> list[Change]:
    """The changes between cells that took turns in one run, and so met the same machine."""
    flips = filter(None, (_flip(*pair) for pair in pairs))
    timed = [(old, new) for old, new in pairs if old.samples and new.samples]
    return sorted([*flips, *_speeds(timed, threshold, has_drift=False)], key=_gravity)


def _flip(old: Cell, new: Cell) -> Change | None:
    was, is_now = (cell.verdict is Verdict.VERIFIED for cell in (old, new))
    return None if was == is_now else Change(Kind.LOST if was else Kind.GAINED, old, new)


def _gravity(change: Change) -> tuple[int, float]:
    return list(Kind).index(change.kind), -abs(math.log(change.ratio or 1))


def _unlike(old: Run, new: Run) -> str:
    if _hardware(old) != _hardware(new):
        return "the runs are from different machines"
    for key in ("threads", "jobs"):
        if (a := old.settings.get(key)) != (b := new.settings.get(key)):
            return f"the runs differ in --{key} ({a} and {b})"
    return ""


def _hardware(run: Run) -> dict[str, object]:
    return {key: value for key, value in run.machine.items() if key != "python"}


def _pairs(old: Run, new: Run) -> Iterator[tuple[Cell, Cell | None, str]]:
    """Each old cell with its new one, or with why there is none."""
    named = {problem.name: problem for problem in new.problems}
    alike: dict[str, list[ProblemRecord]] = defaultdict(list)
    for problem in new.problems:
        alike[problem.digest].append(problem)
    partners: dict[str, list[str]] = {}
    for problem in old.problems:
        same = sorted(
            alike[problem.digest],
            key=lambda p: (p.sparse != problem.sparse, p.name != problem.name),
        )
        # Another processor may round a generator's arithmetic differently.
        is_remade = problem.generated and problem.name in named and named[problem.name].generated
        if not same and is_remade and _hardware(old) != _hardware(new):
            same = [named[problem.name]]
        partners[problem.name] = [p.name for p in same]
    cells = {(cell.problem, cell.solver, cell.accuracy): cell for cell in new.cells}
    solvers = {cell.solver for cell in new.cells}
    for cell in old.cells:
        names = partners.get(cell.problem, [])
        after = next(
            filter(None, (cells.get((n, cell.solver, cell.accuracy)) for n in names)), None
        )
        if not names and cell.problem in named:
            yield cell, None, "the problem's data changed"
        else:
            absent = "solver" if cell.solver not in solvers else "cell" if names else "problem"
            yield cell, after, f"the new run has no such {absent}"


def _drift(old: Cell, new: Cell) -> float:
    """The factor that the calibration takes out of the ratio of their times."""
    if not (old.calibration and new.calibration):
        return 1.0
    before, after = (median(_times(cell)) / median(_calibrated(cell)) for cell in (old, new))
    return after / before


def _speeds(pairs: list[tuple[Cell, Cell]], threshold: float, has_drift: bool) -> Iterator[Change]:
    """A t-test on each pair's log times, with Bonferroni's allowance for their number."""
    times = _calibrated if has_drift else _times
    spreads = [(_spread(times(old)), _spread(times(new))) for old, new in pairs]
    typical = median([s for pair in spreads for s in pair if s is not None] or [UNKNOWN_SPREAD])
    # Accuracies that one rung serves share their samples, and so are one test.
    tests = len({(old.problem, old.solver, old.tol, new.tol) for old, new in pairs})
    for (old, new), own in zip(pairs, spreads, strict=True):
        before, after = (median(_times(cell)) for cell in (old, new))
        drift, freedom = _drift(old, new) if has_drift else 1.0, 0
        variance = BETWEEN_RUNS**2 + (LASTING * typical) ** 2 + (JITTER / min(before, after)) ** 2
        for cell, spread in zip((old, new), own, strict=True):
            n = len(cell.samples)
            pooled = ((n - 1) * (spread or 0) ** 2 + BORROWED * typical**2) / (n - 1 + BORROWED)
            variance += math.pi / 2 * pooled / n  # of a median
            freedom += n - 1 + BORROWED
        # The change is the least that the drift, and first calls on one side, leave of it.
        low, high = sorted(after / before / drift**power for power in FELT)
        if new.first_calls and not old.first_calls:
            low *= _as_repeats(new)
        elif old.first_calls and not new.first_calls:
            high /= _as_repeats(old)
        if (ratio := max(low, 1 / high)) > threshold:
            chance = stats.t.sf(math.log(ratio) / math.sqrt(variance), freedom)
            if chance < RISK / tests:
                kind = Kind.SLOWER if low > 1 else Kind.FASTER
                yield Change(kind, old, new, "", (before, after), drift)


def _as_repeats(cell: Cell) -> float:
    """The share of its first calls' time that would have been reported, had repeats just agreed."""
    times = _times(cell)
    return least_repeat(min(times), min(times) - COLDEST) / median(times)


def _times(cell: Cell) -> list[float]:
    """The samples, less the time for which other programs had the cores."""
    return [max(s - w, 1e-9) for s, w in zip_longest(cell.samples, cell.waits, fillvalue=0.0)]


def _calibrated(cell: Cell) -> list[float]:
    """Each time over its calibration's, as the machine may change speed from one to the next."""
    return list(np.divide(_times(cell), cell.calibration or 1.0))


def _spread(times: list[float]) -> float | None:
    """Their logs' standard deviation, in a form that a few interruptions do not move."""
    if len(times) < 2:
        return None
    low, high = np.quantile(np.log(times), [0.25, 0.75], method="hazen")
    return float(high - low) / 1.349
