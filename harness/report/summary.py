"""What a run shows, worked out once for every format."""

from collections import Counter
from dataclasses import dataclass

from ..store.records import Cell, ProblemRecord, Run, Rung
from ..verdicts import IGNORED_TOL, LADDER, Outcome, Verdict
from . import formatting
from .ranking import Standing, rank

HARD, SOFT, NO_SOLUTION, UNCHECKED = "Hard margin", "Soft margin", "No solution", "Unchecked"
FAR = 0.1  # an error that no reading of a tolerance excuses


@dataclass
class Ranking:
    kind: str  # HARD or SOFT
    accuracy: float
    problems: list[ProblemRecord]
    standings: list[Standing]

    @property
    def best(self) -> list[Standing]:
        return [s for s in self.standings if s.rank == 1]

    @property
    def next_best(self) -> list[Standing]:
        return [s for s in self.standings if s.rank and s.rank > 1][:3]

    @property
    def title(self) -> str:
        return f"{self.kind}, accuracy {formatting.accuracy(self.accuracy)}"


class Summary:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._cells = {(c.problem, c.digest, c.solver, c.accuracy): c for c in run.cells}
        slowest_first = sorted(filter(timed, run.cells), key=lambda c: -(c.seconds or 0))
        self._fastest = {(c.problem, c.digest, c.accuracy): c.seconds for c in slowest_first}
        self.accuracies = sorted({c.accuracy for c in run.cells}, reverse=True)
        self.is_finished = len(run.cells) >= run.planned
        self.verdicts = Counter(c.verdict for c in run.cells)
        self.solvers = list(dict.fromkeys(c.solver for c in run.cells))

        started = {(c.problem, c.digest) for c in run.cells}
        kinds: dict[str, list[ProblemRecord]] = {HARD: [], SOFT: [], NO_SOLUTION: [], UNCHECKED: []}
        for problem in run.problems:
            if (problem.name, problem.digest) in started or problem.outcome is Outcome.ONE_CLASS:
                kinds[_kind(problem)].append(problem)
        self.kinds = {kind: problems for kind, problems in kinds.items() if problems}
        self.problems = [p for problems in self.kinds.values() for p in problems]

        slowest = max((t for c in run.cells for t in timed(c)), default=0.0)
        self.penalty = max(run.settings.get("timeout") or 0.0, slowest)
        rankings = (self._ranking(kind, a) for kind in (HARD, SOFT) for a in self.accuracies)
        self.rankings = [r for r in rankings if r.problems]
        places: Counter[str] = Counter()
        for ranking in self.rankings:
            places.update({s.solver: place for place, s in enumerate(ranking.standings)})
        self.solvers.sort(key=lambda solver: places[solver])

        claims = {
            s: [(p, why) for p in self.problems if (why := false_claim(self.cells(p, s)))]
            for s in self.solvers
        }
        worst_first = sorted(claims, key=lambda s: -len(claims[s]))
        self.false_claims = {s: claims[s] for s in worst_first if claims[s]}

    def cell(self, problem: ProblemRecord, solver: str, accuracy: float) -> Cell | None:
        return self._cells.get((problem.name, problem.digest, solver, accuracy))

    def cells(self, problem: ProblemRecord, solver: str) -> list[Cell]:
        """From the loosest accuracy to the tightest."""
        return [c for a in self.accuracies if (c := self.cell(problem, solver, a))]

    def samples(self, problem: ProblemRecord, solver: str, accuracy: float) -> list[float]:
        return timed(self.cell(problem, solver, accuracy))

    def fastest(self, problem: ProblemRecord, accuracy: float) -> float | None:
        return self._fastest.get((problem.name, problem.digest, accuracy))

    def is_fastest(self, problem: ProblemRecord, cell: Cell | None) -> bool:
        return bool(cell and timed(cell) and cell.seconds == self.fastest(problem, cell.accuracy))

    def bands(self, width: int) -> list[list[str]]:
        """The solvers in even groups of at most `width`; raw variants, if need be, come last."""
        groups = [self.solvers]
        if len(self.solvers) > width:
            raw = [s for s in self.solvers if s.endswith("[raw]")]
            rest = [s for s in self.solvers if s not in raw]
            places = {f"{s}[raw]": k for k, s in enumerate(rest)}
            groups = [rest, sorted(raw, key=lambda s: places.get(s, len(rest)))]
        bands = []
        for group in filter(None, groups):
            parts = -(-len(group) // width)
            step = -(-len(group) // parts)
            bands += [group[k : k + step] for k in range(0, len(group), step)]
        return bands

    @property
    def scope(self) -> str:
        """The run in a sentence."""
        done, verified = len(self.run.cells), self.verdicts[Verdict.VERIFIED]
        text = (
            f"{formatting.count(len(self.solvers), 'solver')} on"
            f" {formatting.count(len(self.problems), 'problem')}:"
            f" {verified:,} of {formatting.count(done, 'cell')} verified."
        )
        if self.run.settings.get("jobs", 1) != 1:
            text += " Several problems ran at a time, which affects timings."
        if not self.is_finished:
            text += (
                f" The run is unfinished, with {done:,} of its {self.run.planned:,} cells;"
                " only problems that every solver has been through are ranked."
            )
        return text

    def _ranking(self, kind: str, accuracy: float) -> Ranking:
        def counts(problem: ProblemRecord) -> bool:
            cells = [self.cell(problem, solver, accuracy) for solver in self.solvers]
            was_tried = any(c and c.verdict is not Verdict.SKIPPED for c in cells)
            return was_tried and (self.is_finished or all(cells))

        problems = list(filter(counts, self.kinds.get(kind, [])))
        samples = {s: [self.samples(p, s, accuracy) for p in problems] for s in self.solvers}
        return Ranking(kind, accuracy, problems, rank(samples, self.penalty) if problems else [])


def timed(cell: Cell | None) -> list[float]:
    """The only way to a cell's times: there are none unless it is verified."""
    return cell.samples if cell and cell.verdict is Verdict.VERIFIED else []


def ladder(cells: list[Cell]) -> list[Rung]:
    """The one ladder that a solver's cells on a problem share."""
    return max((c.ladder for c in cells), key=len, default=[])


def false_claim(cells: list[Cell]) -> str:
    """How a solver claimed success on a problem while wrong, if it did.

    A loose tolerance, a ladder cut short, or the solver's own "I gave up" is no false claim.
    """
    for cell in cells:
        if cell.verdict is Verdict.WRONG and cell.converged is not False:
            return formatting.cut(cell.reason) or "Its answer is wrong."
    rungs = ladder(cells)
    tols = [r.tol for r in rungs]
    is_whole = LADDER[-1] in tols or tols == [IGNORED_TOL]
    if is_whole and any(c.verdict is Verdict.INACCURATE for c in cells):
        best = min((r.error for r in rungs if r.error is not None), default=0.0)
        if rungs[-1].converged and best > FAR:
            return f"Reports convergence, but its least error is {formatting.number(best, 2)}."
    return ""


def _kind(problem: ProblemRecord) -> str:
    if problem.outcome is Outcome.OPTIMAL:
        return HARD if problem.C is None else SOFT
    return NO_SOLUTION if problem.outcome else UNCHECKED
