"""A solver: a function `(problem, tol) -> Answer`, with what it declares that it can do."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from marginbench.datasets import InputError, Problem, names
from marginbench.datasets.errors import unknown

from .answer import Answer
from .scope import Scope

# What a spec's options may declare, as in `[hard=false,max_n=1000,loss=squared_hinge]`.
SWITCHES = ("hard", "soft", "sparse", "detects_non_separable", "uses_tol", "compiles_per_shape")
LIMITS = ("max_n", "max_d")
SCOPE = ("loss", "intercept", "weights")


@dataclass(frozen=True)
class Solver:
    function: Callable[..., Any]
    name: str
    options: dict[str, Any] = field(default_factory=dict)  # keywords for the function
    scope: Scope = field(default_factory=Scope)  # the formulations that it solves
    hard: bool = True
    soft: bool = True
    sparse: bool = True
    detects_non_separable: bool = True
    uses_tol: bool = True
    yields: bool = False  # it takes no tol, and yields its iterates
    compiles_per_shape: bool = False  # so it is warmed on other numbers of the problem's shape
    max_n: int | None = None
    max_d: int | None = None
    reach: Callable[[Problem], str | None] | None = None  # any other reason to skip a problem
    files: tuple[Path, ...] = ()  # a plug-in's sources, or a program and its scripts
    keywords: tuple[str, ...] | None = None  # its options, where the signature does not tell
    # Its declarations under these options, where they depend on them.
    redeclare: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    refusal: str = ""  # why it is no linear SVM, unless its options make it one
    stage: Callable[[Problem], None] | None = None  # our own untimed work before its calls
    transform: Callable[[Problem], Any] | None = (
        None  # the problem that a Pipeline's last step sees
    )
    steps: str = ""  # what that transform is called

    def __call__(self, problem: Problem, tol: float = 1e-6) -> Answer:
        if self.yields:
            raise InputError(f"{self.name} yields its iterates, so it has no answer for a tol")
        return self.function(problem, tol, **self.options)

    def skip_reason(self, problem: Problem, is_fixed: bool = True) -> str | None:
        """Why the problem is past what this solver declares, if it is.

        Where the user fixed the default formulation, every solver runs on it.
        """
        if not self.scope.admits(problem, is_fixed):
            return self.scope.refusal(problem)
        if not (self.hard if problem.is_hard else self.soft):
            return f"does not solve {'hard' if problem.is_hard else 'soft'} margins"
        if problem.is_sparse and not self.sparse:
            return "does not take sparse data"
        for size, most, what in (problem.n, self.max_n, "rows"), (problem.d, self.max_d, "columns"):
            if most is not None and size > most:
                return f"takes at most {most:,} {what}"
        return self.reach(problem) if self.reach else None

    def parameters(self) -> list[inspect.Parameter]:
        """The function's parameters after `problem` and any `tol`."""
        try:
            found = inspect.signature(
                partial(self.function, *[None] * (2 - self.yields))
            ).parameters
        except ValueError:  # compiled functions often have no signature
            return [inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD)]
        return list(found.values())

    def known_options(self) -> tuple[str, ...] | None:
        """The names of its options, or None if it takes any."""
        if self.keywords is not None or any(p.kind is p.VAR_KEYWORD for p in self.parameters()):
            return self.keywords
        return tuple(p.name for p in self.parameters())

    def declaring(self, **declared: Any) -> Self:
        scope = {key: declared.pop(key) for key in SCOPE if key in declared}
        base = declared.pop("scope", self.scope)
        return replace(self, scope=base.declaring(**scope), **declared)

    def with_options(self, options: dict[str, Any]) -> Self:
        """This solver with keywords set or limits declared, and named after them."""
        known = self.known_options()
        declared: dict[str, Any] = {}
        keywords = dict(self.options)
        for key, value in options.items():
            if key in SWITCHES + LIMITS and key not in (known or ()):
                if type(value) is not (bool if key in SWITCHES else int):
                    kind = "true or false" if key in SWITCHES else "a whole number"
                    raise InputError(f"{self.name}: {key} must be {kind}, not {value!r}")
                declared[key] = value
            elif known is None or key in known:
                keywords[key] = value
            elif key in SCOPE:
                declared[key] = value
            else:
                raise unknown(f"option of {self.name}", key, (*known, *SWITCHES, *LIMITS, *SCOPE))
        bare, earlier = names.parse(self.name)
        changed = replace(self, name=names.spell(bare, earlier | options), options=keywords)
        if self.redeclare and keywords != self.options:
            changed = changed.declaring(**self.redeclare(keywords))
        return changed.declaring(**declared)


class NotInstalled(InputError):
    """A built-in solver's library is absent. The message says how to install it."""
