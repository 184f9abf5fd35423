"""Users' files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..problem import Problem
from .source import read_text

__all__ = ["Loaded", "load", "read_text"]


class Loaded(Problem):
    summary: str  # one line that says what was read


def load(
    source: Any,
    C: float | None = None,
    *,
    label: str | int | None = None,
    drop: str | int | Sequence[str | int] = (),
    drop_incomplete: bool = False,
    one_hot: bool = False,
    positive: str | float | None = None,
    progress: Callable[[float], None] | None = None,
) -> Loaded:
    table = np.loadtxt(source, delimiter=",", skiprows=1, ndmin=2)
    problem = Loaded(table[:, :-1], table[:, -1], C, Path(source).name)
    problem.summary = f"{problem.name}: {problem.n} rows, {problem.d} features"
    return problem
