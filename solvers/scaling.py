"""What a peer is handed: the rows that count, centred and scaled unless it is run `raw`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

from marginbench.datasets.problem import Problem

from .answer import Answer
from .numerics.survey import Scaling

FULL = 2 / 3  # with this share of its entries stored, a sparse matrix is no smaller than an array


def standardised(solve: Callable[..., Answer]) -> Callable[..., Answer]:
    """Hand `solve` the rows that count, standardised unless its new option `raw` is set."""

    @wraps(solve)
    def scaled(problem: Problem, tol: float, raw: bool = False, **options: Any) -> Answer:
        if not raw and problem.is_sparse and problem.X.nnz >= FULL * problem.n * problem.d:
            problem = problem.in_units(problem.X.toarray())
        scaling = Scaling(plainly_weighted(problem), raw)
        return scaling.restore(solve(scaling.standardised(), tol, **options))

    return with_switch(scaled, "raw")


def with_switch(wrapper: Callable[..., Answer], name: str) -> Callable[..., Answer]:
    """Show a wrapper's one new option in the signature that `wraps` gave it."""
    problem, tol, *options = signature(wrapper).parameters.values()
    switch = Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=False)
    wrapper.__signature__ = Signature([problem, tol, switch, *options])  # type: ignore[attr-defined]
    return wrapper


def plainly_weighted(problem: Problem) -> Problem:
    """The rows that count, with one weight each, or none under a hard margin.

    Libraries treat a weight of 0 oddly: LIBSVM renumbers the rows, and a dual divides by it.
    """
    if not problem.is_weighted:
        return problem
    problem = problem.counted()
    weights = None if problem.is_hard else problem.weights
    return problem.replace(sample_weight=weights, class_weight=None)
