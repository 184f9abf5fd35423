"""Which solvers claimed success while wrong, and exactly what that tests."""

from ..store.records import Cell, Rung
from ..verdicts import IGNORED_TOL, LADDER, Verdict
from . import formatting

RULE = (
    "A solver is listed if it gave a wrong outcome or a malformed answer without saying that it"
    " gave up, or if it reported convergence at the tightest tolerance"
    f" ({formatting.power(LADDER[-1])}, or its only one) and yet missed the loosest accuracy."
)


def ladder(cells: list[Cell]) -> list[Rung]:
    """The one ladder that a solver's cells on a problem share, from loose to tight."""
    return max((c.ladder for c in cells), key=len, default=[])


def is_trace(rungs: list[Rung]) -> bool:
    """Whether they are the iterates of one pass, none of which claims to be the last."""
    return rungs[0].iteration is not None


def false_claim(cells: list[Cell]) -> str:
    """How a solver broke the RULE on a problem, if it did. The loosest accuracy is first."""
    if not cells or any(c.mismatch for c in cells):  # it may have solved its own problem
        return ""
    for cell in cells:
        if cell.verdict is Verdict.WRONG and cell.converged is not False:
            return formatting.cut(cell.reason) or "Its answer is wrong."
    last = _tightest(cells)
    if last and _overclaims(last, cells[0]):
        return (
            f"Reports convergence at tol = {formatting.power(last.tol)}, but its error of"
            f" {formatting.number(last.error, 2)} misses the loosest accuracy,"
            f" {formatting.accuracy(cells[0].accuracy)}."
        )
    return ""


def is_untested(cells: list[Cell]) -> bool:
    """Whether a miss that reported convergence escapes the RULE, as its ladder ended early."""
    rungs = ladder(cells)
    if not rungs or is_trace(rungs) or _tightest(cells) or cells[0].mismatch:
        return False
    is_missed = cells[0].verdict is not Verdict.VERIFIED
    return is_missed and _overclaims(rungs[-1], cells[0]) and not false_claim(cells)


def _tightest(cells: list[Cell]) -> Rung | None:
    rungs = ladder(cells)
    tols = [r.tol for r in rungs]
    return rungs[-1] if LADDER[-1] in tols or tols == [IGNORED_TOL] else None


def _overclaims(rung: Rung, loosest: Cell) -> bool:
    is_judged = loosest.verdict is not Verdict.SKIPPED  # else float64 may not reach the accuracy
    return is_judged and rung.converged and (rung.error or 0) > loosest.accuracy
