"""What a run shows, worked out once for every format."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from ..store.records import Cell, ProblemRecord, Run
from ..verdicts import Outcome, Verdict
from . import claims, formatting, formulations
from .ranking import Standing, rank
from .replicates import Entry, Row, fold, timed

HARD, SOFT, NO_SOLUTION, UNCHECKED = "Hard margin", "Soft margin", "No solution", "Unchecked"


@dataclass
class Ranking:
    kind: "Kind"
    accuracy: float
    rows: list[Row]
    standings: list[Standing]

    @property
    def best(self) -> list[Standing]:
        return [s for s in self.standings if s.rank == 1]

    @property
    def next_best(self) -> list[Standing]:
        return [s for s in self.standings if s.rank and s.rank > 1][:3]

    @property
    def title(self) -> str:
        return f"{self.kind.title}, accuracy {formatting.accuracy(self.accuracy)}"


@dataclass(eq=False)
class Kind:
    """The problems that share a table and, if they have a solution, a ranking."""

    name: str  # HARD, SOFT, NO_SOLUTION or UNCHECKED
    formulation: str
    rows: list[Row]
    rankings: list[Ranking] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.name}, {self.formulation}" if self.formulation else self.name

    @property
    def example(self) -> ProblemRecord:
        return self.rows[0].records[0]


@dataclass(eq=False)
class Group:
    """A formulation's problems, and the solvers that took part, best first."""

    formulation: str  # in words; empty for the default
    kinds: list[Kind]
    solvers: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # on every problem, and so left out

    @property
    def title(self) -> str:
        return self.formulation or "hinge loss, free intercept"

    @property
    def rows(self) -> list[Row]:
        return [row for kind in self.kinds for row in kind.rows]

    @property
    def rankings(self) -> list[Ranking]:
        return [ranking for kind in self.kinds for ranking in kind.rankings]

    def bands(self, width: int) -> list[list[str]]:
        """The solvers in even parts of at most `width`; raw variants, if need be, come last."""
        sets = [self.solvers]
        if len(self.solvers) > width:
            raw = [s for s in self.solvers if s.endswith("[raw]")]
            rest = [s for s in self.solvers if s not in raw]
            places = {f"{s}[raw]": k for k, s in enumerate(rest)}
            sets = [rest, sorted(raw, key=lambda s: places.get(s, len(rest)))]
        bands = []
        for solvers in filter(None, sets):
            parts = -(-len(solvers) // width)
            step = -(-len(solvers) // parts)
            bands += [solvers[k : k + step] for k in range(0, len(solvers), step)]
        return bands


class Summary:
    """A solver's name stands for all its seeds, as a Row does for a problem's."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.accuracies = sorted({c.accuracy for c in run.cells}, reverse=True)
        self.is_finished = len(run.cells) >= run.planned
        self.verdicts = Counter(c.verdict for c in run.cells)
        self.seeds = fold(c.solver for c in run.cells)
        self.groups = _groups(run)
        self.is_default = not any(group.formulation for group in self.groups)
        self.kinds = [kind for group in self.groups for kind in group.kinds]
        self.rows = [row for kind in self.kinds for row in kind.rows]
        self.problems = [record for row in self.rows for record in row.records]

        self._cells = {(c.problem, c.digest, c.solver, c.accuracy): c for c in run.cells}
        self._entries = dict(self._fold())
        self._fastest: dict[tuple[Row, float], float] = {}
        for (row, _, accuracy), entry in self._entries.items():
            if (seconds := entry.seconds) is not None:
                self._fastest[row, accuracy] = min(seconds, self.fastest(row, accuracy) or seconds)

        slowest = max((t for c in run.cells for t in timed(c)), default=0.0)
        self.penalty = max(run.settings.get("timeout") or 0.0, slowest)
        for group in self.groups:
            self._rank(group)
        self.rankings = [ranking for group in self.groups for ranking in group.rankings]
        self.solvers = _best_first(list(self.seeds), self.rankings)

    def entry(self, row: Row, solver: str, accuracy: float) -> Entry | None:
        return self._entries.get((row, solver, accuracy))

    def entries(self, row: Row, solver: str) -> list[Entry]:
        """From the loosest accuracy to the tightest."""
        return [e for a in self.accuracies if (e := self.entry(row, solver, a))]

    def trials(self, row: Row, solver: str) -> list[list[Cell]]:
        """The cells of each replicate, from the loosest accuracy to the tightest."""
        found = defaultdict(list)
        for entry in self.entries(row, solver):
            for cell in entry.cells:
                found[cell.problem, cell.solver].append(cell)
        return list(found.values())

    def cells(self, rows: list[Row], solver: str) -> list[Cell]:
        return [c for row in rows for entry in self.entries(row, solver) for c in entry.cells]

    def fastest(self, row: Row, accuracy: float) -> float | None:
        return self._fastest.get((row, accuracy))

    def is_fastest(self, row: Row, entry: Entry | None) -> bool:
        if not entry or entry.seconds is None:
            return False
        return entry.seconds == self.fastest(row, entry.accuracy)

    @property
    def has_replicates(self) -> bool:
        return len(self.rows) < len(self.problems) or any(s[1:] for s in self.seeds.values())

    @cached_property
    def has_tests(self) -> bool:
        return any(cell.test_accuracy is not None for cell in self.run.cells)

    @cached_property
    def false_claims(self) -> dict[str, dict[Row, list[tuple[Cell, str]]]]:
        """By solver, most first, and by problem: a cell of each such replicate, and its fault."""
        found: dict[str, dict[Row, list[tuple[Cell, str]]]] = defaultdict(dict)
        for solver, row, cells in self._trials():
            if how := claims.false_claim(cells):
                found[solver].setdefault(row, []).append((cells[0], how))
        return dict(sorted(found.items(), key=lambda item: -len(item[1])))

    @cached_property
    def untested_claims(self) -> Counter[str]:
        return Counter(solver for solver, _, cells in self._trials() if claims.is_untested(cells))

    @property
    def scope(self) -> str:
        """The run in a sentence."""
        done, verified = len(self.run.cells), self.verdicts[Verdict.VERIFIED]
        text = (
            f"{formatting.count(len(self.solvers), 'solver')} on"
            f" {formatting.count(len(self.rows), 'problem')}:"
            f" {verified:,} of {formatting.count(done, 'cell')} verified."
        )
        if self.has_replicates:
            text += " Each seed has cells of its own."
        if self.run.settings.get("jobs", 1) != 1:
            text += " Several problems ran at a time, which affects timings."
        if not self.is_finished:
            text += (
                f" The run is unfinished, with {done:,} of its {self.run.planned:,} cells;"
                " only problems that every solver has been through are ranked."
            )
        return text

    def _trials(self) -> Iterator[tuple[str, Row, list[Cell]]]:
        return (
            (s, r, cells) for s in self.solvers for r in self.rows for cells in self.trials(r, s)
        )

    def _cell(self, problem: ProblemRecord, solver: str, accuracy: float) -> Cell | None:
        return self._cells.get((problem.name, problem.digest, solver, accuracy))

    def _fold(self) -> Iterator[tuple[tuple[Row, str, float], Entry]]:
        row_of = {(p.name, p.digest): row for row in self.rows for p in row.records}
        solver_of = {name: solver for solver, group in self.seeds.items() for name in group}
        found = defaultdict(list)
        for c in self.run.cells:
            found[row_of[c.problem, c.digest], solver_of[c.solver], c.accuracy].append(c)
        for (row, solver, accuracy), cells in found.items():
            seeds = len(self._seeds_in(cells, solver))
            yield (row, solver, accuracy), Entry(cells, len(row.records) * seeds)

    def _seeds_in(self, cells: list[Cell], solver: str) -> list[str]:
        """Those that were to run where these cells did. Suites may differ in a solver's seeds."""
        is_known = self.is_finished and cells
        return list({c.solver for c in cells}) if is_known else self.seeds[solver]

    def _rank(self, group: Group) -> None:
        solvers = list(self.seeds)
        if not self.is_default:
            verdicts = {s: {c.verdict for c in self.cells(group.rows, s)} for s in solvers}
            if tried := [s for s in solvers if verdicts[s] - {Verdict.SKIPPED}]:
                group.skipped = [s for s in solvers if verdicts[s] == {Verdict.SKIPPED}]
                solvers = tried
        for kind in group.kinds:
            if kind.name in (HARD, SOFT):
                rankings = (self._ranking(kind, solvers, a) for a in self.accuracies)
                kind.rankings = [r for r in rankings if r.rows]
        group.solvers = _best_first(solvers, group.rankings)

    def _ranking(self, kind: Kind, solvers: list[str], accuracy: float) -> Ranking:
        everyone = [name for seeds in self.seeds.values() for name in seeds]

        def counts(problem: ProblemRecord) -> bool:
            cells = [self._cell(problem, name, accuracy) for name in everyone]
            was_tried = any(c and c.verdict is not Verdict.SKIPPED for c in cells)
            return was_tried and (self.is_finished or all(cells))

        def replicates(row: Row, solver: str) -> list[list[float]]:
            entry = self.entry(row, solver, accuracy)
            seeds = self._seeds_in(entry.cells if entry else [], solver)
            return [timed(self._cell(p, name, accuracy)) for p in counted[row] for name in seeds]

        counted = {row: kept for row in kind.rows if (kept := list(filter(counts, row.records)))}
        samples = {s: [replicates(row, s) for row in counted] for s in solvers}
        return Ranking(
            kind, accuracy, list(counted), rank(samples, self.penalty) if counted else []
        )


def _groups(run: Run) -> list[Group]:
    """The problems that have started, by formulation, with the default one first."""
    started = {(c.problem, c.digest) for c in run.cells}
    found: dict[str, dict[str, list[ProblemRecord]]] = defaultdict(
        lambda: {HARD: [], SOFT: [], NO_SOLUTION: [], UNCHECKED: []}
    )
    for problem in run.problems:
        if (problem.name, problem.digest) in started or problem.outcome is Outcome.ONE_CLASS:
            found[formulations.words(problem)][_kind(problem)].append(problem)
    return [
        Group(words, [Kind(name, words, _rows(of)) for name, of in found[words].items() if of])
        for words in sorted(found, key=bool)
    ]


def _kind(problem: ProblemRecord) -> str:
    if problem.outcome is Outcome.OPTIMAL:
        return HARD if problem.C is None else SOFT
    return NO_SOLUTION if problem.outcome else UNCHECKED


def _rows(problems: list[ProblemRecord]) -> list[Row]:
    by_name = {p.name: p for p in problems}
    return [Row(name, [by_name[n] for n in seeds]) for name, seeds in fold(by_name).items()]


def _best_first(solvers: list[str], rankings: list[Ranking]) -> list[str]:
    """By their mean place. Those in no ranking come last."""
    places = defaultdict(list)
    for ranking in rankings:
        for place, standing in enumerate(ranking.standings):
            places[standing.solver].append(place)
    return sorted(solvers, key=lambda solver: fmean(places[solver] or [len(solvers)]))
