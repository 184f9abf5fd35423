"""What a solver returns."""

from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True, eq=False)
class Answer:
    """A hyperplane w.x + b = 0, or the claim that none separates the classes.

    Nothing is validated here: a NaN or a wrong shape is for the checker to report.
    `converged=False` says "I gave up"; it never earns or costs a pass.
    """

    w: Any
    b: Any
    converged: bool = True
    separable: bool = True

    @classmethod
    def non_separable(cls) -> Self:
        return cls(None, None, separable=False)
