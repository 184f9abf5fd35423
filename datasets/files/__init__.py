"""Users' files: one way in for every format, which refuses whatever it would have to guess.

source → delimited | libsvm | weka | binary → Table → columns, features → Problem
"""

import os
import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..errors import InputError
from ..formulation import penalty
from ..problem import Problem
from . import binary, columns, delimited, features, libsvm, weka
from .cells import is_missing
from .options import Options
from .source import Source, blamed, opened, read_text
from .table import Table, counted, quoted

__all__ = ["load", "read_text"]

_BINARY = {
    (b"PK\3\4", b"PK\5\6"): binary.archive,
    (b"\xd0\xcf\x11\xe0",): binary.old_workbook,
    (b"PAR1\x15",): binary.parquet,
    (b"\x93NUMPY",): binary.npy,
}


def load(
    source: Any,
    C: float | None = None,
    *,
    label: str | int | None = None,
    drop: str | int | Sequence[str | int] = (),
    drop_incomplete: bool = False,
    one_hot: bool = False,
    positive: str | float | None = None,
    header: bool | None = None,
    decimal: Literal["point", "comma"] | None = None,
    sheet: str | int | None = None,
    zero_based: bool = False,
    progress: Callable[[float], None] | None = None,
    **unknown: Any,
) -> Problem:
    """The problem in a file (`-` is standard input) or a pandas DataFrame.

    The format is told from the content. `label` and `drop` take a column's name or its number
    from 1. `header`, `decimal`, `sheet` and `zero_based` settle what a file leaves open.
    `progress` is called with the share that has been read. Bad input raises `InputError`.
    """
    given = {key: value for key, value in locals().items() if key in Options.__struct_fields__}
    is_path = isinstance(source, str | os.PathLike)
    if not is_path and not (hasattr(source, "iloc") and hasattr(source, "columns")):
        raise InputError(
            f"load takes a path or a pandas DataFrame, not {type(source).__name__};"
            " for arrays use Problem(X, y)"
        )
    path = ("stdin" if str(source) == "-" else os.fsdecode(source)) if is_path else "DataFrame"
    C = penalty(C)
    with blamed(path), np.errstate(invalid="ignore"):
        options = Options.of(given | unknown)
        if progress is not None and not callable(progress):
            raise InputError("bad option: progress must be a function")
        if is_path:
            with opened(source, progress) as file:
                table = _read(file, options)
        else:
            table = binary.frame(source, options)
        return _problem(table, C, Path(path).name, options)


def _read(source: Source, options: Options) -> Table:
    for magic, read in _BINARY.items():
        if source.head.startswith(magic):
            return read(source, options)
    if source.head[257:262] == b"ustar":
        raise InputError("this is a tar archive; unpack it first")
    blocks = source.blocks()
    head = b""
    for _, text in blocks:  # the format shows in the first lines that are not comments
        head += text
        if re.search(rb"(?m)^[ \t]*[^\s%#]", text) or (len(head) > 2**20 and head.strip()):
            break
        if len(head) > 2**22:
            raise InputError("it starts with more than 4 MiB of blank lines")
    if not head.strip():
        raise InputError("the file is empty")
    if re.match(rb"""\s*(\{\s*["']|\[\s*[\[{]|<[!?]|<html)""", head):
        raise InputError("this looks like JSON, XML or a web page; save the table as CSV")
    reader = weka if weka.recognise(head) else libsvm if libsvm.recognise(head) else delimited
    return reader.read(chain([(1, head)], blocks), source, options)


def _problem(table: Table, C: float | None, name: str, options: Options) -> Problem:
    if 0 in table.values.shape:
        raise InputError(f"it has no {'columns' if table.values.shape[0] else 'rows'} of data")
    left_out, blank = columns.dropped(table, options), columns.blank(table)
    labels, j = table.labels, None
    if labels is None:
        j = None if options.label is None else table.find(options.label, "--label")
        if j in left_out:
            raise InputError(f"column {table.title(j)} is given to both --label and --drop")
        free = [k for k in range(table.width) if k not in blank]
        left_out |= columns.row_names(table, free) - {j}
        if len(free := [k for k in free if k not in left_out]) < 2:
            raise InputError(
                f"a label and a feature are needed, but there is {'only one' if free else 'no'}"
                f" column{' besides ' + table.titles(sorted(left_out)) if left_out else ''}"
            )
        j = columns.label_column(table, free, options) if j is None else j
        labels = table.column(j)
    elif options.label is not None:
        raise InputError("--label does not apply: this format keeps its labels apart")

    if is_missing(labels).all():
        column = "" if j is None else f", column {table.title(j)},"
        raise InputError(f"the label{column} is missing in every row; is --label right?")
    omitted = left_out | blank | ({j} if j is not None else set())
    found = features.survey(table, omitted, options)
    missing = {j: np.flatnonzero(is_missing(labels))} | found.missing
    rows = features.complete_rows(table, missing, options)
    y, classes = columns.signs(table, j, labels, rows, options)
    X = features.matrix(table, rows, omitted, found)
    lines = rows + 1 if table.lines is None else table.lines[rows]
    problem = Problem(X, y, C, name, labels=classes, lines=lines)

    said = [f"{counted(problem.n, 'row')}, {counted(problem.d, 'feature')}"]
    said[0] += " (sparse)" * problem.is_sparse
    if j is not None:
        said.append(f"label column {table.title(j)}")
    sides = zip(classes[::-1], (1, -1) if len(classes) == 2 else (int(y[0]),), strict=False)
    said.append(", ".join(f"{s:+} is {quoted(c)} ({(y == s).sum():,})" for c, s in sides))
    if left_out:
        said.append(f"left out {table.titles(sorted(left_out))}")
    if lost := len(labels) - problem.n:
        said.append(f"left out {counted(lost, 'incomplete row')}")
    if found.texts:
        said.append(f"one-hot {table.titles(found.texts)}")
    if j is not None and 0 not in omitted and columns.looks_like_id(table, 0):
        said.append(f"column {table.title(0)} is a feature, but looks like an id (--drop 1)")
    shown = name if name.isprintable() else repr(name)
    return problem.replace(summary=f"{shown}: {'; '.join(said + table.notes)}")
