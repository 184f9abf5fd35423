"""What the general QP solvers declare, and the options that they share."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from marginbench.datasets import Problem
from marginbench.datasets.errors import unknown

from ..answer import Answer
from ..plugins.function import solver
from ..scaling import standardised
from ..scope import EVERYTHING
from ..solver import Solver
from ._qp import MAX_DENSE, MAX_STORED, form_for
from ._working_set import first_size, with_working_set

FORMS = ("auto", "primal", "dual", "factored")

TooLarge: TypeAlias = Callable[[Problem, str], str | None]  # why a problem is, in this form


def qp_solver(
    too_large: TooLarge, detects_non_separable: bool = True
) -> Callable[[Callable[..., Answer]], Solver]:
    """Declare a QP solver: it solves everything, and gains the options `raw` and `working_set`.

    `too_large` skips a problem whose matrices would be hopeless, before they are allocated.
    """
    declare = partial(_declarations, too_large, detects_non_separable)
    make = solver(scope=EVERYTHING, redeclare=declare, **declare({}))
    return lambda solve: make(with_working_set(standardised(solve)))


def too_dense(problem: Problem, form: str) -> str | None:
    """For a library that takes dense matrices."""
    n, width = problem.n, problem.d + 1 + (problem.n if problem.C or form == "factored" else 0)
    if form_for(problem, form) == "dual":
        width = n
    return dense_limit(max(n, width), width)


def too_full(problem: Problem, form: str) -> str | None:
    """For a library that takes sparse matrices."""
    entries = problem.n**2 if form_for(problem, form) == "dual" else problem.X.size
    return f"needs a sparse matrix of {entries:,} entries" if entries > MAX_STORED else None


def dense_limit(rows: int, columns: int) -> str | None:
    return f"needs a dense {rows:,} × {columns:,} matrix" if rows * columns > MAX_DENSE else None


def _declarations(too_large: TooLarge, detects: bool, options: dict[str, Any]) -> dict[str, Any]:
    if (form := options.get("form", "auto")) not in FORMS:
        raise unknown("form", str(form), FORMS)
    return {
        # Non-separable data makes the dual unbounded, which the libraries do not reliably report.
        "detects_non_separable": detects and form in ("auto", "primal"),
        "reach": partial(_reach, too_large, form, options.get("working_set", False)),
    }


def _reach(too_large: TooLarge, form: str, working_set: bool, problem: Problem) -> str | None:
    if working_set and problem.is_hard:  # it is given a few rows for each column
        problem = problem.take(slice(first_size(problem)))
    return too_large(problem, form)
