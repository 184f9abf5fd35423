"""A solver: a function `(problem, tol) -> Answer`, with what it declares that it can do."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from marginbench.datasets import InputError, Problem, names
from marginbench.datasets.errors import unknown

from .answer import Answer


@dataclass(frozen=True)
class Solver:
    function: Callable[..., Answer]
    name: str
    options: dict[str, Any] = field(default_factory=dict)  # keywords for the function
    hard: bool = True
    soft: bool = True
    sparse: bool = True
    detects_non_separable: bool = True
    uses_tol: bool = True
    max_n: int | None = None
    max_d: int | None = None
    reach: Callable[[Problem], str | None] | None = None  # any other reason to skip a problem

    def __call__(self, problem: Problem, tol: float = 1e-6) -> Answer:
        return self.function(problem, tol, **self.options)

    def skip_reason(self, problem: Problem) -> str | None:
        """Why the problem is past what this solver declares, if it is."""
        if not (self.hard if problem.C is None else self.soft):
            return f"does not solve {'hard' if problem.C is None else 'soft'} margins"
        if problem.is_sparse and not self.sparse:
            return "does not take sparse data"
        for size, most, what in (problem.n, self.max_n, "rows"), (problem.d, self.max_d, "columns"):
            if most is not None and size > most:
                return f"takes at most {most:,} {what}"
        return self.reach(problem) if self.reach else None

    def with_options(self, options: dict[str, Any]) -> Self:
        """This solver with keywords set, and named after them."""
        parameters = list(inspect.signature(self.function).parameters.values())[2:]
        if all(p.kind is not p.VAR_KEYWORD for p in parameters):
            for key in options.keys() - (known := [p.name for p in parameters]):
                raise unknown(f"option of {self.name}", key, known)
        return replace(self, name=names.spell(self.name, options), options=self.options | options)


def solver(**declared: Any) -> Callable[[Callable[..., Answer]], Solver]:
    """Declare what a function does not handle, as in `@solver(hard=False, max_n=1000)`."""

    def declare(function: Callable[..., Answer]) -> Solver:
        return Solver(function, function.__name__, **declared)

    return declare


class NotInstalled(InputError):
    """A built-in solver's library is absent. The message says how to install it."""
