"""Where the data starts in a grid of cells, below any title and header, and how wide it is."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .cells import GAPS, Cells, decimal_mark, folded, means_missing
from .columns import is_label_name
from .options import Options
from .table import Table, counted

Row = tuple[int, Sequence[Any]]  # a line's number and its cells, not all blank

ENDS = 1000  # the cells at each end of a row that are enough to judge the layout by
SURE_COUNT = 6  # from this many cells on, a row of 0, 1, 2, ... is no coincidence
LONG_COUNT = 100  # nor, from this many, one that starts again now and then


@dataclass
class Layout:
    cells: Cells
    start: int  # the line of the first row of data
    width: int  # without the empty cells that trailing delimiters make
    names: list[str] | None
    notes: list[str]
    unit: str
    may_have_header: bool
    usual: str | None
    is_settled: bool  # whether the decimal mark is known; so far there may be only integers

    def values(self, rows: list[Row]) -> tuple[Array, list[int]]:
        """The rows' values and their lines."""
        if not self.is_settled and (mark := _mark(rows, self.usual, self.unit)):
            self.cells.decimal, self.is_settled = mark, True
        values: list[float] = []
        lines = []
        for line, row in rows:
            fits = len(row) == self.width or extent(row) <= self.width <= len(row)
            if line < self.start or (is_comment(row) and not fits):
                continue
            if not fits:
                raise _ragged(f"{self.unit} {line}", len(row), self.width)
            values += map(self.cells, row[: self.width])
            lines.append(line)
        return np.array(values).reshape(-1, self.width), lines

    def table(self, values: Array, lines: Array) -> Table:
        notes = self.notes + ["decimal commas"] * (self.cells.decimal == ",")
        table = Table(values, self.cells, lines, self.unit, self.names, notes=notes)
        table.may_have_header = self.may_have_header
        return table


def _mark(rows: list[Row], usual: str | None, unit: str) -> str | None:
    texts = ((f"{unit} {line}", c) for line, row in rows for c in row if isinstance(c, str))
    return decimal_mark(texts, usual)


def is_comment(row: Sequence[Any]) -> bool:
    """A row of data can start with the same signs, in a cell such as #N/A, #WERT! or #12."""
    first = row[0].strip() if isinstance(row[0], str) else ""
    if not first.startswith(("#", "%", "//", "```")) or means_missing(first):
        return False
    if len(row) == 1 or not re.fullmatch(r".[^\sa-z#%/][^\sa-z]*|#{4,}", first):
        return True
    return not (re.search(r"[\d!?]", first) or any(_is_amount(str(cell)) for cell in row[1:]))


def extent(row: Sequence[Any]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((j + 1 for j in reversed(range(len(row))) if str(row[j]).strip()), 0)


def find_layout(
    rows: list[Row], options: Options, usual: str | None, unit: str, *, spaced: bool = False
) -> Layout:
    """Judge from the first rows. `usual` is the decimal mark to expect, if there is one."""
    if not rows:
        raise InputError("it has no rows of data")
    cut = max(0, max(len(row) for _, row in rows) - 2 * ENDS)
    ends = [
        (k, [*row[:ENDS], *row[ENDS + cut :]] if len(row) > cut + ENDS else row) for k, row in rows
    ]
    mark = options.mark or _mark(ends, usual, unit)
    sample = _Sample(ends, Cells(mark or "."))
    length = len(rows[sample.typical][1])
    header = None if options.header is False else sample.header(bool(options.header), unit)
    names = None
    if header is not None:
        names = list(map(_name, rows[header][1]))
        names[0] = names[0].lstrip("#% \xa0") or names[0]
        is_near = len(names) in (length, length - 1)
        is_apart = len(names) != length and sample.stands_apart(header)
        is_title = is_apart or (spaced and not is_near)  # spaces cut any line into words
        if is_title and not (options.header or any(map(_is_known, names))):
            names = header = None
    first = sample.first_below_title() if header is None else header + 1
    if first == len(rows):
        raise InputError("it has a header or other text, but no rows of data")

    width = max((extent(row) for _, row in rows[first:] if len(row) == length), default=1)
    if header is not None and names is not None:
        if len(names) == length - 1 == width - 1 and sample.starts_with_row_names(first):
            names = ["", *names]  # as R writes them
        if len(names) < width or extent(names) > length:
            place = f"the header, {unit} {rows[header][0]},"
            raise _ragged(place, len(names), width, "; if it is a title, give --no-header")
        width = max(width, extent(names))
        names = names[:width]

    notes = [] if names else ["no header"]
    if above := first - (header is not None):
        notes.append(f"{counted(above, unit)} of title skipped")
    guessed, start = names is None and options.header is None, rows[first][0]
    return Layout(Cells(mark or "."), start, width, names, notes, unit, guessed, usual, bool(mark))


class _Sample:
    """The first rows. Those of the usual length show which columns hold numbers."""

    def __init__(self, rows: list[Row], cells: Cells) -> None:
        self.lines = [line for line, _ in rows]
        self.texts = [row for _, row in rows]
        self.rows = [[folded(cells.meaning(cells(cell))) for cell in row] for row in self.texts]
        self.filled = [sum(bool(str(cell).strip()) for cell in row) for _, row in rows]
        self.remarks = [is_comment(row) for _, row in rows]
        body = [self.rows[i] for i, remark in enumerate(self.remarks) if not remark]
        body = body if len(body) > 1 else self.rows
        data = [row for row in body if _numbers(row)]
        data = data if 2 * len(data) >= len(body) or (data and len(body) < 40) else body
        self.length = Counter(map(len, reversed(data))).most_common(1)[0][0]
        self.typical = max(i for i, row in enumerate(self.rows) if len(row) == self.length)
        self.columns = list(zip(*(row for row in data if len(row) == self.length), strict=True))
        self.used = sum(any(v is not None for v in column) for column in self.columns)
        self.numeric = [_numbers(c) >= max(1, _words(c)) for c in self.columns]

    def header(self, insist: bool, unit: str) -> int | None:
        """The row that names the columns: the likeliest of the rows of words above the data."""
        full = [i for i in range(len(self.rows)) if self._is_full(i)]
        likely: list[int] = []
        for i in full:
            if likely and self._is_below_header(i, likely[-1]):
                break
            if self._is_names(i):
                likely.append(i)
            elif self._is_data(i):
                break
        if likely:
            return max(likely, key=self._likelihood)
        first = next((i for i in full if i >= self.first_below_title()), None)
        if first is None or not (insist or self._is_numbered(first, unit)):
            return None
        return first

    def first_below_title(self) -> int:
        """A title is words that do not make a row: it is never a row with cells missing."""
        for i, row in enumerate(self.rows):
            starts_with_word = _words([v for v in row if v is not None][:1])
            is_remark = self.remarks[i] and len(row) != self.length
            is_odd = len(row) != self.length
            is_prose = (is_odd and not _numbers(row)) or (
                self.stands_apart(i) and (is_odd or _words(self._under_numbers(i)) > 1)
            )
            is_title = starts_with_word and (is_prose or self.filled[i] == 1 < self.used)
            if not (is_remark or (is_title and not self._recurs(i))):
                return i
        return len(self.rows)

    def stands_apart(self, i: int) -> bool:
        """Whether blank lines follow this row, and more of them than follow the last but one."""
        gaps = np.diff(self.lines)
        return i < len(gaps) and bool(gaps[i] > (gaps[-1] if i < len(gaps) - 1 else 1))

    def starts_with_row_names(self, first: int) -> bool:
        names = [row[0] for row in self.rows[first:]]
        return len(set(names)) == len(names) and (
            names == list(range(1, len(names) + 1)) or _words(names) == len(names)
        )

    def _is_full(self, i: int) -> bool:
        row = self.rows[i]
        if self.remarks[i] and len(row) != self.length:
            return False
        is_prose = not _numbers(row) and self.filled[i] == len(row) > 1
        return 2 * self.filled[i] > self.used or is_prose or any(map(_is_known, row))

    def _likelihood(self, i: int) -> tuple[bool, bool, int, int]:
        row = self.rows[i]
        fits = len(row) in (self.length, self.length - 1)
        return fits, any(map(_is_known, row)), self.filled[i], i

    def _under_numbers(self, i: int) -> list[Any]:
        return [v for v, numeric in zip(self.rows[i], self.numeric, strict=False) if numeric]

    def _is_data(self, i: int) -> bool:
        if not any(self.numeric):
            return len(self.rows[i]) == self.length
        cells = self._under_numbers(i)
        return len(self.rows[i]) >= self.length and _numbers(cells) > 0 == _words(cells)

    def _is_below_header(self, i: int, above: int) -> bool:
        """Whether this row may be data with text in it, so that the one above is no title."""
        if len(self.rows[i]) != self.length or not self._likelihood(above)[0]:
            return False
        if any(_is_known(v) and not self._is_class(i, j) for j, v in enumerate(self.rows[i])):
            return False
        cells = self._under_numbers(i)
        is_like_data = _numbers(cells) > 0 or any(map(_is_amount, cells)) or not cells
        is_rival = is_like_data and self.filled[above] >= self.filled[i]
        return not self.stands_apart(above) and (is_rival or self._recurs(i))

    def _is_names(self, i: int) -> bool:
        row, cells = self.rows[i], self._under_numbers(i)
        known = any(_is_known(v) and not self._is_class(i, j) for j, v in enumerate(row))
        if not cells:
            return known or (_words(row) > _numbers(row) and not self._recurs(i))
        if _numbers(cells):  # such as years or wavelengths; otherwise a row with a slip in it
            return known
        if _words(cells) > 1:
            is_odd = 2 * sum(map(_is_amount, cells)) > len(cells) or len(set(cells)) == 1
            return known or not (is_odd and self._recurs(i))
        if not _words(cells) or any(map(_is_amount, cells)):
            return known and bool(_words(cells))
        return any(map(_is_known, row)) or not self._recurs(i)

    def _is_class(self, i: int, j: int) -> bool:
        """Whether a word such as y or target may be one of its column's two values."""
        below = {row[j] for row in self.rows[i + 1 :] if len(row) == self.length > j}
        return self._recurs(i, [j]) or len(below) == _words(below) == 1

    def _recurs(self, i: int, columns: Iterable[int] | None = None) -> bool:
        """Whether a word of this row comes again lower in its column, as no column's name does."""
        row = self.rows[i]
        return any(
            isinstance(row[j], str)
            and not (j < self.length and self.numeric[j])
            and any(other[j : j + 1] == [row[j]] for other in self.rows[i + 1 :])
            for j in columns or range(len(row))
        )

    def _is_numbered(self, i: int, unit: str) -> bool:
        """Whether a row that could be data is a header, such as 0,1,2,3. In doubt, ask."""
        row, below = self.rows[i], [r for r in self.rows[i + 1 :] if len(r) == self.length]
        if len(row) != self.length or not below:
            return False
        numbers = [v for v in row if isinstance(v, int | float)]
        size, classes = len(numbers), {other[-1] for other in below}
        is_count = size >= 3 and numbers in (list(range(size)), list(range(1, size + 1)))
        is_stranger = row[-1] not in classes and 2 <= len(classes) <= len(below) / 2
        is_plain = not any(isinstance(c, str) and re.search(r"[.,]0+$", c) for c in self.texts[i])
        counts = is_count or ((is_plain or size >= SURE_COUNT) and _counts_in_runs(numbers))
        parts = [p for p in (slice(-1), slice(1, None)) if is_plain and _are_fractions(below, p)]
        if counts and is_stranger and len(classes) == 2:
            return True
        if counts and size >= (SURE_COUNT if is_count or parts else LONG_COUNT):
            return True
        is_scale = any(_is_rising(row[p]) and not np.any(np.mod(row[p], 1)) for p in parts)
        is_named = is_stranger and isinstance(row[-1], str) and _is_rising(row[:-1])
        if counts or is_scale or is_named:  # years or wavelengths, say
            raise InputError(
                f"{unit} {self.lines[i]} could be a header or a row of data;"
                " say which with --header or --no-header"
            )
        return False


def _counts_in_runs(numbers: list[float]) -> bool:
    """As the columns of joined DataFrames do: 0,1,2,0. pandas renames the second 0 to 0.1."""
    starts = [b for a, b in pairwise([np.nan, *numbers]) if b != a + 1]
    is_long = len(numbers) > SURE_COUNT and len(starts) <= 2 + len(numbers) // LONG_COUNT
    return is_long or (set(starts) <= {0, 0.1} and 2 in numbers)


def _are_fractions(rows: list[list[Any]], part: slice) -> bool:
    """Whether these columns have so few whole numbers that a row of them would stand out."""
    kinds = Counter(type(v) for row in rows for v in row[part])
    return len(rows) >= 8 and kinds[float] > 4 * kinds[int]


def _is_amount(value: Any) -> bool:
    """Whether a word starts like a number: <0.1, 5%, $5, 1.5x."""
    return isinstance(value, str) and bool(re.match(r"\W*\d", value))


def _is_rising(row: Sequence[Any]) -> bool:
    return _numbers(row) == len(row) > 1 and bool((np.diff(row) > 0).all())


def _numbers(values: Iterable[Any]) -> int:
    return sum(isinstance(v, int | float) for v in values)


def _words(values: Iterable[Any]) -> int:
    return sum(isinstance(v, str) and v not in GAPS for v in values)


def _is_known(value: Any) -> bool:
    return isinstance(value, str) and (is_label_name(value) or value.casefold() == "id")


def _name(cell: Any) -> str:
    return (
        str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
        .strip()
        .strip("'\"")
    )


def _ragged(place: str, found: int, width: int, hint: str = "") -> InputError:
    return InputError(
        f"{place} has {counted(found, 'cell')}, but the rows of data have {width};"
        f" mend or delete it{hint}"
    )
