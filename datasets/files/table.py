"""What every format is read into, before any column is given a role."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Matrix
from ..errors import InputError, unknown
from .cells import Cells


@dataclass
class Table:
    values: Matrix  # dense or CSR, each cell as `cells` codes it
    cells: Cells
    lines: Array | None = None  # where each row is in the file, if not simply 1, 2, ...
    unit: str = "line"  # what `lines` counts
    names: list[str] | None = None
    labels: Array | None = None  # for the formats that keep them apart from the columns
    nominal: set[int] = field(default_factory=set)  # declared as categories, even if numbers
    notes: list[str] = field(default_factory=list)  # what the reader decided, for the summary
    may_have_header: bool = False  # whether the first row was only judged to be data

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def column(self, j: int) -> Array:
        if isinstance(self.values, np.ndarray):
            return np.ascontiguousarray(self.values[:, j])
        by_column, column = self._by_column, np.zeros(self.values.shape[0])
        part = slice(*by_column.indptr[j : j + 2])
        column[by_column.indices[part]] = by_column.data[part]
        return column

    @cached_property
    def _by_column(self) -> Matrix:
        return self.values.tocsc()

    @cached_property
    def irregular(self) -> list[int]:
        """The columns that hold anything but finite numbers."""
        if isinstance(self.values, np.ndarray):
            return np.flatnonzero(~np.isfinite(self.values).all(axis=0)).tolist()
        return np.unique(self.values.indices[~np.isfinite(self.values.data)]).tolist()

    def name(self, j: int) -> str:
        return self.names[j] if self.names else ""

    def title(self, j: int) -> str:
        """A column as messages call it, and as the options take it."""
        name = self.name(j)
        return quoted(name) if self.names and name and self.names.count(name) == 1 else str(j + 1)

    def titles(self, columns: Iterable[int]) -> str:
        columns = list(columns)
        return "column" + "s" * (len(columns) > 1) + " " + listed(columns, self.title)

    def place(self, i: int, j: int | None = None) -> str:
        row = f"{self.unit} {i + 1 if self.lines is None else self.lines[i]}"
        return row if j is None else f"{row}, column {self.title(j)}"

    def find(self, given: str | int, option: str) -> int:
        """The column of this name or number. `name:3` and `number:3` settle which is meant."""
        text, names = str(given).strip(), self.names or []
        kind, colon, rest = text.partition(":")
        if colon and kind in ("name", "number") and text not in names:
            text = rest
        else:
            kind = ""
        named = [j for j, name in enumerate(names) if name == text] or [
            j for j, name in enumerate(names) if name.casefold() == text.casefold()
        ]
        is_number = text.isdecimal() and len(text) < 20 and 1 <= int(text) <= self.width
        numbered = [int(text) - 1] if is_number else []
        found = {"name": named, "number": numbered}.get(kind, sorted({*named, *numbered}))
        if len(found) == 1:
            return found[0]
        if found:
            way = f"write name:{text} or number:{text}" if numbered else "give its number"
            numbers = " or ".join(str(j + 1) for j in found[:8])
            raise InputError(f"{option} {text} could be column {numbers}; {way}")
        if not names or text.lstrip("-").isdecimal():
            known = "" if names else "have no names, and "
            raise InputError(f"{option} {text}: the columns {known}count from 1 to {self.width}")
        raise InputError(f"{option}: {unknown('column', text, filter(None, names))}"[:400])


class Growing:
    """An array that is appended to in place, so that it is never in memory twice."""

    def __init__(self, kind: str) -> None:
        self._store = array(kind)

    def add(self, part: object) -> None:
        self._store.frombytes(
            np.ascontiguousarray(part, self._store.typecode).ravel().view("B").data
        )

    @property
    def nbytes(self) -> int:
        return len(self._store) * self._store.itemsize

    def done(self) -> Array:
        return np.frombuffer(self._store, self._store.typecode)


def quoted(value: object) -> str:
    """A cell or name for a message: short, and with no control characters."""
    return repr(value[:40] + "…" if isinstance(value, str) and len(value) > 40 else value)


def listed(items: Sequence[Any], show: Callable[[Any], str] = quoted) -> str:
    more = f" and {len(items) - 12:,} more" if len(items) > 12 else ""
    return ", ".join(map(show, items[:12])) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
