"""Users' files."""

from pathlib import Path

import numpy as np

from .problem import Problem


def load(source: str | Path, C: float | None = None) -> Problem:
    table = np.loadtxt(source, delimiter=",", skiprows=1, ndmin=2)
    return Problem(table[:, :-1], table[:, -1], C, Path(source).name)
