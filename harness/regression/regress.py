"""The commits at which a solver lost a verdict or slowed down (docs/regress.md).

A few revisions, spread over the range, are run together. Where a cell changes between two that are
not neighbours, bisection finds two that are. Those join the others in a new run, so whatever is
reported was seen in one run, side by side.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from ..store.records import Cell
from ..verdicts import Verdict
from .compare import Change, Kind, side_by_side
from .revisions import Revisions, Round

SPREAD = 8  # revisions in the first run, so a range of no more is run whole
MOST_AT_ONCE = 32  # each has processes of its own, of about 100 MB
ATTEMPTS = 3  # runs of them all; a change at the edge of the threshold may move each time
PATIENCE = 8  # revisions that cannot be run, after which those between them are given up too

Key = tuple[str, str, float]  # a cell's problem, solver and accuracy, whatever its revision


@dataclass
class Finding:
    """A change that came after the revision `before`, and by the revision `at`."""

    change: Change
    reference: int  # the revision of `change.old`
    before: int
    at: int
    gone: int | None = None  # a later revision that no longer has the regression
    silent: set[int] = field(default_factory=set)  # revisions that cannot tell

    @property
    def key(self) -> Key:
        return _key(self.change.old)


@dataclass
class History:
    round: Round | None = None  # None: there were no two revisions to run
    findings: list[Finding] = field(default_factory=list)
    compared: int = 0  # cells that a revision verified, and a later one also ran


def regress(revisions: Revisions, threshold: float) -> History:
    count = len(revisions.commits)
    spread = np.linspace(0, count - 1, min(count, SPREAD)).round().astype(int).tolist()
    if not (shown := set(filter(revisions.can_run, spread))):
        return History()
    shown |= {_outermost(revisions.can_run, 0, min(shown))}
    shown |= {_outermost(revisions.can_run, count - 1, max(shown))}
    for left in reversed(range(ATTEMPTS)):
        if not (found := revisions.run(shown)):
            return History()
        history, shown = _history(found, threshold), set(found.cells)
        if left == ATTEMPTS - 1 and history.compared:
            revisions.check_not_idle(found)
        if not left or (more := _bisect(revisions, history, threshold)) <= shown:
            break
        shown |= more
    return history


def _outermost(can_run: Callable[[int], bool], end: int, inner: int) -> int:
    """The revision nearest to this end that can be run, where the solver was added, say."""
    while abs(end - inner) > 1:
        middle = (end + inner) // 2
        end, inner = (end, middle) if can_run(middle) else (middle, inner)
    return inner


def _history(found: Round, threshold: float) -> History:
    """Follow each cell. Its time is held to that at its last change, so that a creep adds up."""
    cells, findings, compared = _cells(found), [], set()
    last: dict[Key, int] = {}  # the latest revision that has the cell,
    timed: dict[Key, int] = {}  # the latest that verified it,
    reference: dict[Key, int] = {}  # and the one that its time is held to
    for k, own in cells.items():
        verified = [key for key, cell in own.items() if cell.verdict is Verdict.VERIFIED]
        old = [cells[last[key]][key] for key in own if key in last]
        pairs = [(c, own[_key(c)]) for c in old if c.verdict is not own[_key(c)].verdict]
        pairs += [(cells[reference[key]][key], own[key]) for key in verified if key in reference]
        compared |= own.keys() & reference.keys()
        for change in side_by_side(pairs, threshold):
            key = _key(change.old)
            if change.times:
                findings.append(Finding(change, reference[key], timed[key], k))
                reference[key] = k
            else:
                findings.append(Finding(change, last[key], last[key], k))
        last |= dict.fromkeys(own, k)
        timed |= dict.fromkeys(verified, k)
        reference = dict.fromkeys(verified, k) | reference
    later = [f for f in findings if f.change.is_regression and timed[f.key] > f.at]
    pairs = [(f.change.old, cells[timed[f.key]][f.key]) for f in later]
    for finding, kind in zip(later, _kinds(pairs, threshold), strict=True):
        finding.gone = None if kind is finding.change.kind else timed[finding.key]
    return History(found, findings, len(compared))


def _bisect(revisions: Revisions, history: History, threshold: float) -> set[int]:
    """The revisions on either side of each regression. All the searches share their runs."""
    assert history.round
    shown = set(history.round.cells)
    searches = [replace(f, silent={*shown}) for f in history.findings if f.change.is_regression]
    searches.sort(key=lambda f: (f.gone is not None, f.change.kind is not Kind.LOST))
    while True:
        searches = _fitting(searches, shown)
        probes = [(s, k) for s in searches if (k := _probe(s, revisions)) is not None]
        if not probes:
            return {k for search in searches for k in (search.before, search.at)}
        needed = {k for search, probe in probes for k in (search.reference, probe)}
        found = revisions.run(needed, {search.change.old.problem for search, _ in probes})
        cells, told, pairs = _cells(found) if found else {}, [], []
        for search, k in probes:
            search.silent.add(k)
            old, new = (cells.get(j, {}).get(search.key) for j in (search.reference, k))
            if old and new and _can_tell(search.change.kind, old, new):
                told.append((search, k))
                pairs.append((old, new))
        for (search, k), kind in zip(told, _kinds(pairs, threshold), strict=True):
            if kind is search.change.kind:
                search.at = k
            else:
                search.before = k


def _fitting(searches: Iterable[Finding], shown: set[int]) -> list[Finding]:
    """The first searches, as many as one run can hold."""
    kept, needed = [], shown
    for search in searches:
        if len(more := needed | {search.before, search.at}) <= MOST_AT_ONCE:
            kept.append(search)
            needed = more
    return kept


def _probe(search: Finding, revisions: Revisions) -> int | None:
    """The next revision to try: the middle of the widest stretch that is still unknown."""
    while True:
        silent = (
            k for k in search.silent | revisions.broken.keys() if search.before < k < search.at
        )
        gaps = list(pairwise([search.before, *sorted(silent), search.at]))
        gaps = gaps if len(gaps) <= PATIENCE else [gaps[0], gaps[-1]]
        low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
        if high - low < 2:
            return None
        if revisions.can_run(middle := (low + high) // 2):
            return middle


def _can_tell(kind: Kind, old: Cell, new: Cell) -> bool:
    return old.verdict is Verdict.VERIFIED and (kind is Kind.LOST or new.verdict is old.verdict)


def _kinds(pairs: list[tuple[Cell, Cell]], threshold: float) -> list[Kind | None]:
    """How each pair differs."""
    found = {(id(c.old), id(c.new)): c.kind for c in side_by_side(pairs, threshold)}
    return [found.get((id(old), id(new))) for old, new in pairs]


def _cells(found: Round) -> dict[int, dict[Key, Cell]]:
    return {k: {_key(cell): cell for cell in own} for k, own in found.cells.items()}


def _key(cell: Cell) -> Key:
    return cell.problem, cell.unrevised, cell.accuracy
