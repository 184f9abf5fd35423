"""LIBSVM and SVMlight files: lines of `label [qid:n] index:value ... [# comment]`."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import sparse

from ..arrays import WHOLE, Array
from ..errors import InputError
from . import arrow
from .cells import LONG_INTEGER, Cells, number
from .options import Options
from .source import Block, Source
from .table import Growing, Table, quoted

LARGEST_INDEX = 2**27  # w is dense, so this many features already take 1 GB for each answer

_START = re.compile(rb"\s*[^\s;]*\s*(?<!\S)(qid|-?\d+):([^\s:,;]*\s*$|[^\s:]*\s+\S+:)")
_PAIRS = bytes.maketrans(b" \t", b"\n\n")


def recognise(head: bytes) -> bool:
    bare = (line.partition(b"#")[0] for line in head.splitlines())
    lines = list(islice((line for line in bare if len(line.split(None, 1)) > 1), 200))
    return 2 * sum(bool(_START.match(line)) for line in lines) >= max(1, len(lines))


def read(blocks: Iterator[Block], source: Source, options: Options) -> Table:
    cells, zero_based = Cells(), options.zero_based
    stores = lines, labels, counts, indices, values = [Growing(kind) for kind in "qdqid"]
    for block in blocks:
        zero_based |= block[0] == 1 and b"# Column indices are zero-based" in block[1]
        for store, part in zip(stores, _parse(block, cells), strict=True):
            store.add(part)
        source.fits(sum(store.nbytes for store in stores), so_far=True)

    columns, starts = indices.done(), np.concatenate([[0], np.cumsum(counts.done())])
    if not 0 < len(columns) < 2**31:
        raise InputError(f"it has {len(columns):,} index:value pairs; 1 to 2^31 - 1 are needed")
    base = 0 if zero_based or columns.min() == 0 else 1
    columns -= base
    shape = len(starts) - 1, int(columns.max()) + 1
    X = sparse.csr_array((values.done(), columns, starts.astype(np.int32)), shape)
    table = Table(X, cells, lines.done(), labels=labels.done(), base=base, is_X=True)
    table.notes.append(f"indices from {base}")
    X.sort_indices()
    if not X.has_canonical_format:
        is_again = np.concatenate([[False], X.indices[1:] == X.indices[:-1], [False]])
        is_again[starts] = False
        k = int(is_again.argmax())
        place = table.place(int(np.searchsorted(starts, k, side="right")) - 1)
        raise InputError(f"{place}: index {X.indices[k] + base} is repeated; keep one of them")
    X.eliminate_zeros()
    return table


def _parse(block: Block, cells: Cells) -> tuple[object, ...]:
    """Each row's line, label and number of pairs, then all the indices and all the values."""
    lines, labels, rows = [], [], []
    known: dict[bytes, float] = {}
    for line, text in enumerate(block[1].replace("−".encode(), b"-").split(b"\n"), block[0]):
        if not (parts := text.partition(b"#")[0].split(None, 1)):
            continue
        label, pairs = parts if len(parts) == 2 else (parts[0], b"")
        if label not in known:
            known[label] = _label(label.decode(), line, cells)
        if pairs.startswith(b"qid:"):
            pairs = b"".join(pairs.split(None, 1)[1:])
        lines.append(line)
        labels.append(known[label])
        rows.append(pairs)
    counts = [pairs.count(b":") for pairs in rows]
    try:  # with a pair on each line, the pairs are a table of two columns
        text = b"\n".join(rows).translate(_PAIRS) + b"\n"
        indices, values = arrow.columns(text, ":", [int, float], cells)
        if not 0 <= indices.min() <= indices.max() <= LARGEST_INDEX:
            raise ValueError("out of range")
        if (np.abs(values) >= WHOLE).any() and LONG_INTEGER.search(text):
            values = arrow.columns(text, ":", [int, str], cells)[1]
    except ValueError:
        indices, values = _one_by_one(lines, rows, cells)
    return lines, labels, counts, indices, values


def _label(text: str, line: int, cells: Cells) -> float:
    if ":" in text:
        raise InputError(f"line {line} starts with {quoted(text)}, where its label should be")
    if "," in text:
        raise InputError(f"line {line} has several labels, {quoted(text)}; a row must have one")
    return cells(text)


def _one_by_one(lines: list[int], rows: list[bytes], cells: Cells) -> tuple[Array, Array]:
    """The slow way, which can say what is wrong and where."""
    indices, values = [], []
    for line, pairs in zip(lines, rows, strict=True):
        for pair in pairs.decode().split():
            index, _, text = pair.partition(":")
            value = None if "," in text else np.nan if text in ("?", "NA") else number(text)
            if value is None or not index.isdecimal():
                raise InputError(
                    f"line {line}: {quoted(pair)} is not index:value, such as 3:0.5,"
                    " with a whole index from 0 and a decimal point"
                )
            if float(index) > LARGEST_INDEX:
                raise InputError(
                    f"line {line}: index {index[:40]} is past the limit of {LARGEST_INDEX:,};"
                    " number the features that occur from 1"
                )
            indices.append(float(index))
            values.append(cells(text))
    return np.array(indices), np.array(values)
