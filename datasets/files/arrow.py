"""Arrow's CSV parser, which rounds correctly and lets other threads run."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..arrays import Array
from .cells import MISSING, Cells


def columns(text: bytes, delimiter: str, kinds: list[type], cells: Cells) -> list[Array]:
    """Columns of `int`, `float` or `str`, the last coded by `cells`. Raises ValueError."""
    import pyarrow as pa
    from pyarrow import csv

    names = list(map(str, range(len(kinds))))
    types = {int: pa.int64(), float: pa.float64(), str: pa.dictionary(pa.int32(), pa.string())}
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
        csv.ParseOptions(delimiter=delimiter, quote_char='"' if int not in kinds else False),
        csv.ConvertOptions(
            column_types={name: types[kind] for name, kind in zip(names, kinds, strict=True)},
            null_values=[] if int in kinds else MISSING,
            decimal_point=cells.decimal,
        ),
        pa.system_memory_pool(),  # Arrow's own pool would keep what it has freed
    )
    (batch,) = table.to_batches()
    return [_numpy(column, kind, cells) for column, kind in zip(batch.columns, kinds, strict=True)]


def _numpy(chunk: Any, kind: type, cells: Cells) -> Array:
    """Through the buffers, because Arrow's own `to_numpy` imports pandas."""
    valid, data = chunk.buffers()[:2]
    if kind is str:
        words = chunk.dictionary.to_pylist()
        given = np.array(words, object)
        if all(word.removeprefix("-").isdecimal() and len(word) < 21 for word in words):
            with suppress(OverflowError):  # large integers, of which each row may have its own
                given = given.astype(np.int64)
        return cells.array(given)[np.frombuffer(data, np.int32, len(chunk))]
    values: Array = np.frombuffer(data, kind, len(chunk))
    if not chunk.null_count:
        return values
    present = np.unpackbits(np.frombuffer(valid, np.uint8), count=len(chunk), bitorder="little")
    return np.where(present, values, np.nan)
