"""Users' files: one way in for every format, which refuses whatever it would have to guess.

source → delimited | libsvm | weka | binary → Table → build → Problem

`build` asks `columns` for each column's role, `classes` for y and `features` for X.
"""

import os
import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from .. import names
from ..errors import InputError
from ..formulation import ClassWeight, Formulation, Intercept, penalty
from ..problem import Problem
from ..scales import scaled
from . import binary, build, delimited, libsvm, weka
from .held_out import Schema
from .options import Options, is_frame, is_path
from .source import Source, blamed, opened, read_text
from .table import Table

__all__ = ["load", "read_text"]

_BINARY = {
    (b"PK\3\4", b"PK\5\6"): binary.archive,
    (b"\xd0\xcf\x11\xe0",): binary.old_workbook,
    (b"PAR1\x15",): binary.parquet,
    (b"\x93NUMPY",): binary.npy,
    (b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file"): binary.matlab,
}
_BESIDE_LABELS = delimited.DELIMITERS.replace(" ", "")  # a label may have spaces in it


def load(
    source: Any,
    C: float | None = None,
    *,
    loss: str = "hinge",
    intercept: Intercept = "free",
    class_weight: ClassWeight = None,
    sample_weight: str | int | ArrayLike | None = None,
    label: str | int | None = None,
    labels: str | os.PathLike[str] | None = None,
    drop: str | int | Sequence[str | int] = (),
    keep: str | int | Sequence[str | int] = (),
    drop_incomplete: bool = False,
    one_hot: bool = False,
    ignore_case: bool = False,
    positive: str | float | None = None,
    negative: str | float | None = None,
    header: bool | None = None,
    decimal: Literal["point", "comma"] | None = None,
    sheet: str | int | None = None,
    zero_based: bool = False,
    test: Any = None,
    scale: str | None = None,
    progress: Callable[[float], None] | None = None,
    **unknown: Any,
) -> Problem:
    """The problem in a file (`-` is standard input) or a pandas DataFrame.

    The format is told from the content. `label`, `drop`, `keep` and `sample_weight` take a column's
    name or its number from 1; the last also takes a weight for each row of the file. `labels` names
    a file of labels. `test` is held-out data, which is read in the same way, as `Problem.test`.
    `scale` is "standard", "minmax" or "unit-rows". `header`, `decimal`, `sheet` and `zero_based`
    settle what a file leaves open. `progress` is called with the share that has been read. Bad
    input raises `InputError`. See docs/files.md.
    """
    given = {key: value for key, value in locals().items() if key in Options.__struct_fields__}
    if not is_path(source) and not is_frame(source):
        raise InputError(
            f"load takes a path or a pandas DataFrame, not {type(source).__name__};"
            " for arrays use Problem(X, y)"
        )
    objective = {"C": penalty(C), **vars(Formulation(loss, intercept, class_weight))}
    with blamed(_path(source)), np.errstate(invalid="ignore"):
        options = Options.of(given | unknown)
        if progress is not None and not callable(progress):
            raise InputError("bad option: progress must be a function")
        table = _table(source, options, progress)
        if options.labels is not None:
            with blamed(f"--labels {options.labels}"):
                other = _table(
                    options.labels,
                    Options(header=False, decimal=options.decimal),
                    delimiters=_BESIDE_LABELS,
                )
                table.labels = build.labels_of(table, other)
            table.notes.append(f"labels from {Path(options.labels).name!r}")
        problem, schema = build.problem(table, Path(_path(source)).name, options)
        problem = problem.replace(**objective)
    decimal = "comma" if table.cells.decimal == "," else options.decimal
    del table  # which may be as large as X
    if test is not None:
        held_out = _held_out(test, replace(options, decimal=decimal), schema)
        problem = problem.replace(
            test=held_out, summary=f"{problem.summary}; test {held_out.summary}"
        )
    if not options.scale:
        return problem
    with blamed(_path(source)):
        name = names.spell(problem.name, {"scale": options.scale})
        return scaled(problem, options.scale).replace(name=name)


def _held_out(test: Any, options: Options, schema: Schema) -> Problem:
    column = options.sample_weight if isinstance(options.sample_weight, str) else None
    options = replace(options, labels=None, sample_weight=column)
    with blamed(_path(test)), np.errstate(invalid="ignore"):
        table = _table(test, replace(options, zero_based=schema.base == 0))
        return build.problem(table, Path(_path(test)).name, options, schema)[0]


def _path(source: Any) -> str:
    if not is_path(source):
        return "DataFrame"
    return "stdin" if str(source) == "-" else os.fsdecode(source)


def _table(
    source: Any,
    options: Options,
    progress: Callable[[float], None] | None = None,
    delimiters: str = delimited.DELIMITERS,
) -> Table:
    if is_frame(source):
        table = binary.frame(source, options)
    else:
        with opened(source, progress) as file:
            table = _read(file, options, delimiters)
    if 0 in table.values.shape:
        raise InputError(f"it has no {'columns' if table.height else 'rows'} of data")
    return table


def _read(source: Source, options: Options, delimiters: str) -> Table:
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
    blocks = chain([(1, head)], blocks)
    for reader in weka, libsvm:
        if reader.recognise(head):
            return reader.read(blocks, source, options)
    return delimited.read(blocks, source, options, delimiters)
