"""An answer in plain types, so that the checker's process runs none of the solver's code."""

import reprlib
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from marginbench.solvers import Answer

LARGEST = 10**6  # entries that are sent even if w cannot be that long


def portable(answer: Any, d: int) -> Any:
    """It is a copy, as a solver may go on using its arrays."""
    if not isinstance(answer, Answer):
        return _Namesake(type(answer).__name__)
    w, b = _numbers(answer.w, d), _numbers(answer.b, d)
    return Answer(w, b, bool(answer.converged), bool(answer.separable))


class _Namesake:
    """Arrives as an empty object whose type has this name, which is all the checker reports."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return _namesake, (self.name,)


def _namesake(name: str) -> object:
    return type(name, (), {"__reduce__": lambda _: (_namesake, (name,))})()


def _numbers(value: Any, d: int) -> Any:
    if value is None or type(value) in (float, int):
        return value
    if type(value) is np.float64:
        return float(value)
    with suppress(Exception):
        is_plain = type(value) is np.ndarray or not sparse.issparse(value)
        array = np.asarray(value) if is_plain else value.toarray()
        if array.size <= max(LARGEST, 2 * d):
            return array.astype(float if array.dtype == object else array.dtype)
    return reprlib.repr(value)
