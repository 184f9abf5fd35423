"""What every format is read into, before any column is given a role."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..arrays import Array, Matrix
from ..errors import InputError, unknown
from .cells import Cells, codes


@dataclass
class Table:
    values: Matrix  # dense or CSR, each cell as `cells` codes it
    cells: Cells
    lines: Array | None = None  # where each row is in the file, if not simply 1, 2, ...
    unit: str = "line"  # what `lines` counts
    names: list[str] | None = None
    labels: Array | None = None  # for the formats that keep them apart from the columns
    nominal: set[int] = field(default_factory=set)  # declared as categories, even if numbers
    nested: set[int] = field(default_factory=set)  # those whose cells are lists or records
    vectors: dict[str, Array] = field(default_factory=dict)  # variables saved beside X and y
    base: int | None = None  # the first column's index, where columns are only indices
    notes: list[str] = field(default_factory=list)  # what the reader decided, for the summary
    may_have_header: bool = False  # whether the first row was only judged to be data
    is_X: bool = False  # whether the format says that every column is a feature
    is_literal: bool = False  # whether the format says that case tells words apart
    large: dict[int, tuple[Array, Array]] = field(default_factory=dict)  # see `round_large`

    @property
    def height(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def round_large(self) -> None:
        """Make floats of the large integers. `large` keeps each column's rows and exact values."""
        if not self.cells.has_large:
            return
        is_dense = isinstance(self.values, np.ndarray)
        entries = self.values.reshape(-1) if is_dense else self.values.data
        at = np.flatnonzero(np.isnan(entries))
        is_integer = np.array([isinstance(word, int) for word in self.cells.words])
        at = at[is_integer[codes(entries[at])]]
        entries[at] = exact = np.array(self.cells.words, object)[codes(entries[at])]
        rows, columns = np.divmod(at, self.width) if is_dense else self._places(at)
        order = np.argsort(columns, kind="stable")
        found, starts = np.unique(columns[order], return_index=True)
        parts = zip(found.tolist(), np.split(order, starts)[1:], strict=True)
        self.large = {j: (rows[part], exact[part]) for j, part in parts}

    def column(self, j: int) -> Array:
        if isinstance(self.values, np.ndarray):
            return np.ascontiguousarray(self.values[:, j])
        order, rows, columns = self._by_column
        part = slice(*np.searchsorted(columns, np.array([j, j + 1], columns.dtype)))
        column = np.zeros(self.height)
        column[rows[part]] = self.values.data[order[part]]
        return column

    @cached_property
    def _by_column(self) -> tuple[Array, Array, Array]:
        """The stored entries, sorted by column. CSC would also cost for the empty columns."""
        order = np.argsort(self.values.indices, kind="stable")
        return order, *self._places(order)

    def _places(self, at: Array) -> tuple[Array, Array]:
        """The rows and the columns of these stored entries."""
        rows = np.repeat(np.arange(self.height), np.diff(self.values.indptr))
        return rows[at], self.values.indices[at]

    def classes(self, column: Array) -> tuple[list[Any], Array]:
        """A column's distinct values as labels, which ignore case, and each cell's among them."""
        return self.cells.distinct(column, ignore_case=not self.is_literal)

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

    def line(self, rows: Any) -> Any:
        return rows + 1 if self.lines is None else self.lines[rows]

    def place(self, i: int, j: int | None = None) -> str:
        row = f"{self.unit} {self.line(i)}"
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

    def find_all(self, given: str | int | list[str | int], option: str) -> set[int]:
        """The columns in a list, whose items may themselves be lists such as `1,name`."""
        items = given if isinstance(given, list) else [given]
        parts = [[item] if item in (self.names or []) else str(item).split(",") for item in items]
        return {self.find(part, option) for part in chain(*parts)}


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
