"""Tables in text, with commas, semicolons, tabs, bars or spaces between the cells.

The csv module reads the first block, and any later one that holds a surprise, since it can name
the line. Every other block goes through Arrow or NumPy.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from ..arrays import WHOLE, Array
from ..errors import InputError
from . import arrow
from .cells import LONG_INTEGER, MISSING, is_missing, number
from .layout import Layout, Row, extent, find_layout, is_comment
from .options import Options
from .source import Block, Source, in_parallel
from .table import Growing, Table

DELIMITERS = "\t;|, "  # the first wins a tie; a space stands for any run of spaces and tabs
WIDE = 1000  # Arrow pays for each column of each block, so NumPy is quicker past this


def read(
    blocks: Iterator[Block], source: Source, options: Options, delimiters: str = DELIMITERS
) -> Table:
    blocks = _whole_records(blocks)
    head = _head(blocks, len(source.head) // 2)
    delimiter = max(delimiters, key=lambda candidate: _fit(head, candidate))
    rows = list(_rows((1, head), delimiter))
    # Where commas are free to be decimal marks, spreadsheets write a thousand as 1.000.
    usual = None if delimiter in ";\t" else "."
    layout = find_layout(_enough(rows), options, usual, "line", spaced=delimiter == " ")
    first = layout.values(rows)
    quick = _Quick(layout, delimiter, [row for line, row in rows if line >= layout.start])
    later = (
        part or layout.values(list(_rows(block, delimiter)))
        for block, part in in_parallel(quick, blocks)
    )
    values, lines = Growing("d"), Growing("q")
    for part, where in chain([first], later):
        values.add(part)
        lines.add(where)
        source.fits(values.nbytes + lines.nbytes, so_far=True)
    return layout.table(values.done().reshape(-1, layout.width), lines.done())


def _head(blocks: Iterator[Block], size: int) -> bytes:
    """8 lines past the first `size` bytes, which may be a title; or 3 lines of megabytes."""
    head, long = b"", 0
    for _, text in blocks:
        head, long = head + text, long + (len(text) > 2**20)
        if long == 3 or head.count(b"\n", size) >= 8:
            break
    return head


def _enough(rows: list[Row]) -> list[Row]:
    """As many rows as it takes to judge the layout."""
    return rows[: 8 + np.searchsorted(np.cumsum([len(row) for _, row in rows]), 50_000)]


def _whole_records(blocks: Iterator[Block]) -> Iterator[Block]:
    """The same text, cut so that no quoted cell with a line break in it spans two blocks."""
    carried = b""
    for line, block in blocks:
        line, block = line - carried.count(b"\n"), carried + block
        end = len(block)
        if b'"' in block and block.count(b'"') % 2:
            for _ in range(1000):
                start = block.rfind(b"\n", 0, end - 1) + 1
                end, is_odd = start, block.count(b'"', start, end) % 2
                if is_odd:
                    break
            else:
                end = len(block)
        yield line, block[:end]
        carried, line = block[end:], line + (block.count(b"\n", 0, end) if end < len(block) else 0)
    if carried:
        yield line, carried


def _fit(head: bytes, delimiter: str) -> float:
    """How well a delimiter cuts the text into rows of one length, and into whole cells.

    General sniffers look only for the first, which 1,5;2,5 meets with either character.
    """
    try:
        found = list(islice(_rows((1, head), delimiter), 2000))
        rows = _enough([row for row in found if not is_comment(row[1])][:200] or found)
    except InputError:
        return 0.01 * (delimiter.encode() in head)
    rows = rows[len(rows) // 3 :]  # clear of any title
    lengths = Counter(len(row) for _, row in reversed(rows) if len(row) > 1)
    if not lengths:
        return 0.0
    length, count = lengths.most_common(1)[0]
    cells = [c.strip() for _, row in rows if len(row) == length for c in row[:100] if c.strip()]
    return count / len(rows) * (0.5 + sum(map(_is_whole, cells)) / max(1, len(cells)))


def _is_whole(cell: str) -> bool:
    """Whether a cell looks rightly cut out: a number, or words with no delimiter among them."""
    is_number = number(cell) is not None or number(cell, ",") is not None
    return is_number or (cell[0].isalpha() and not re.search(r"[\t;|]|,\S|,$", cell))


def _rows(block: Block, delimiter: str) -> Iterator[Row]:
    """The rows that are not blank, each with the line on which it starts."""
    if block[1].isspace():
        return
    first, lines = block[0], io.StringIO(block[1].decode()).readlines()
    if delimiter == " ":
        # A comment's # is no cell, and its space is what tells it from a cell such as #12.
        lines = [re.sub("^# +", "#\xa0", line.replace("\t", " ").strip()) + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if reader.line_num > start + 1:  # an unclosed quote must not swallow the rows below
                text = lines[start : reader.line_num]
                next(csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True))
            if extent(row):
                yield first + start, row
            start = reader.line_num
    except csv.Error:
        raise InputError(
            f"line {first + start}: a quote is not closed, or a cell is too long"
        ) from None


class _Quick:
    """Reads a block whose rows are like the first ones, and gives None for any other."""

    def __init__(self, layout: Layout, delimiter: str, rows: list[Sequence[str]]) -> None:
        self.layout, self.delimiter = layout, delimiter
        self.length = len(rows[-1]) if rows else layout.width
        self.is_narrow = delimiter != " " and self.length <= WIDE
        self._number = re.compile(
            rf"[+-]?[0-9]*[{layout.cells.decimal}]?[0-9]+([eE][+-]?[0-9]+)? *"
        )
        rows = [row for row in rows[:1000] if len(row) == self.length]
        odd = {cell for cell in set(chain(*rows)) if not self._plain(cell)}
        self.texts = {j for row in rows for j, cell in enumerate(row) if cell in odd}

    def _plain(self, cell: str) -> bool:
        """Whether the quick parser reads this cell by itself."""
        return bool(self._number.fullmatch(cell)) or (self.is_narrow and cell in MISSING)

    def __call__(self, block: Block) -> tuple[Array, Array] | None:
        first, text = block
        if self.length < self.layout.width or not text or text.isspace():
            return None
        if not self.layout.is_settled and self._has_mark(text):
            return None
        with suppress(ValueError):
            parse = self._by_column if self.is_narrow else self._by_row
            values = parse(text)
            if (is_large := np.abs(values) >= WHOLE).any() and LONG_INTEGER.search(text):
                self.texts = self.texts | set(np.flatnonzero(is_large.any(axis=0)).tolist())
                values = parse(text)
            ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
            lines = first + np.flatnonzero(np.diff(ends, prepend=-1) > 1)
            values, extra = np.hsplit(values, [self.layout.width])
            has_blank = is_missing(values[np.isnan(values[:, -1])]).all(axis=1).any()
            if len(values) == len(lines) and is_missing(extra).all() and not has_blank:
                return values, lines
        return None

    def _has_mark(self, text: bytes) -> bool:
        """Whether there may be a decimal mark. Looking for one byte first is far quicker."""
        starts = {b".": rb"\.\d"}
        starts |= {b'"': rb'"[^",\n]+,\d'} if self.delimiter == "," else {b",": rb",\d"}
        return any(byte in text and re.search(found, text) for byte, found in starts.items())

    def _by_column(self, text: bytes) -> Array:
        cells = self.layout.cells
        kinds: list[type] = [str if j in self.texts else float for j in range(self.length)]
        return np.column_stack(arrow.columns(text, self.delimiter, kinds, cells))

    def _by_row(self, text: bytes) -> Array:
        cells = self.layout.cells
        if cells.decimal != ".":
            raise ValueError("NumPy reads decimal points alone")
        values = np.loadtxt(
            io.BytesIO(text),
            delimiter=self.delimiter.strip() or None,
            converters=dict.fromkeys(self.texts, cells),
            comments=None,
            quotechar='"',
            encoding="utf-8",
            ndmin=2,
        )
        if values.shape[1] != self.length:
            raise ValueError("ragged")
        return values
