"""Workbooks, Parquet, NumPy's and MATLAB's files, and DataFrames."""

import io
import math
import zipfile
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Matrix, dense
from ..errors import InputError, unknown
from .cells import Cells, decimal_mark
from .columns import is_weight_name
from .layout import Row, extent, find_layout
from .libsvm import LARGEST_INDEX
from .options import Options
from .source import Source, damaged
from .table import Table, listed

_X_NAMES = ("x", "features", "data", "fea", "arr_0")
_Y_NAMES = ("y", "labels", "label", "target", "gnd", "arr_1")


def archive(source: Source, options: Options) -> Table:
    """A zip file: a workbook or an npz."""
    content = io.BytesIO(source.whole())
    with damaged("a zip archive (xlsx, ods, npz)"), zipfile.ZipFile(content) as members:
        source.fits(sum(member.file_size for member in members.infolist()))
        names = members.namelist()
    content.seek(0)
    if names and all(name.endswith(".npy") for name in names):
        return _npz(content, options)
    if {"[Content_Types].xml", "mimetype"} & set(names):
        return _workbook(content, options)
    raise InputError(f"this is a zip archive of {listed(names) or 'nothing'}; unpack it first")


def old_workbook(source: Source, options: Options) -> Table:
    return _workbook(io.BytesIO(source.whole()), options)


def parquet(source: Source, options: Options) -> Table:
    import pandas as pd
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with damaged("Parquet"):
        file = ParquetFile(pa.BufferReader(source.whole()))
        source.fits(16 * file.metadata.num_rows * file.metadata.num_columns)  # held twice
        exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # even beside a null
        return frame(file.read().to_pandas(types_mapper=exact.get), options)


def npy(source: Source, options: Options) -> Table:
    with damaged("a NumPy array"):
        values = np.load(io.BytesIO(source.whole()), allow_pickle=False)
    cells = Cells()
    if values.ndim == 1 and not values.dtype.names:  # labels
        return Table(cells.array(values)[:, None], cells, unit="row")
    return Table(_numbers(values, cells), cells, unit="row")


def matlab(source: Source, options: Options) -> Table:
    from scipy.io import loadmat, whosmat

    if source.head.startswith(b"MATLAB 7.3"):
        raise InputError("MATLAB's format 7.3 is not read; save the file again with save -v7")
    content = io.BytesIO(source.whole())
    with damaged("a MATLAB file"):
        shapes = [shape for _, shape, kind in whosmat(content) if kind not in ("sparse", "logical")]
        source.fits(8 * sum(map(math.prod, shapes)))
        variables = {k: v for k, v in loadmat(content).items() if not k.startswith("__")}
        return _variables(variables, options)


def frame(data: Any, options: Options) -> Table:
    """A pandas DataFrame. Its index is not a column."""
    names = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in data.columns]
    columns = [column for _, column in data.items()]
    texts = (
        (f"column {name!r}", cell)
        for name, column in zip(names, columns, strict=True)
        if column.dtype.kind == "O"
        for cell in column
        if isinstance(cell, str)
    )
    cells = Cells(options.mark or decimal_mark(texts, ".") or ".")
    values, nested = np.full(data.shape, np.nan), set()
    for j, column in enumerate(columns):
        is_there = column.notna().to_numpy()
        numbers = column.dtype.kind in "iuf"
        given = column[is_there].to_numpy() if numbers else column[is_there].to_numpy(object)
        if not numbers and any(
            isinstance(cell, np.ndarray | list | tuple | dict) for cell in given
        ):
            nested.add(j)
        else:
            values[is_there, j] = cells.array(given)
    nominal = {j for j, column in enumerate(columns) if column.dtype.name == "category"}
    notes = [f"the index {name!r} is no column" for name in data.index.names if name is not None]
    names = [name.strip() for name in names]
    return Table(
        values, cells, unit="row", names=names, nominal=nominal, nested=nested, notes=notes
    )


def _workbook(content: io.BytesIO, options: Options) -> Table:
    from python_calamine import CalamineWorkbook, CellError

    with damaged("a workbook"):
        book = CalamineWorkbook.from_filelike(content)
        name = _sheet(book, options.sheet)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        grid = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # An error is a missing cell, but no blank one: its row is not to be skipped.
    marked = (["#N/A" if type(cell) is CellError else cell for cell in row] for row in grid)
    rows: list[Row] = [(line, row) for line, row in enumerate(marked, 1) if extent(row)]
    layout = find_layout(rows[:1000], options, None, "row")
    layout.notes += [f"sheet {name!r}"] if len(book.sheet_names) > 1 else []
    values, lines = layout.values(rows)
    return layout.table(values, np.array(lines))


def _sheet(book: Any, given: str | int | None) -> str:
    """The sheet that was asked for, else the only one with room for a table."""
    names: list[str] = book.sheet_names
    if given is not None:
        numbered = {str(k): name for k, name in enumerate(names, 1)}
        if name := (numbered | {name: name for name in names}).get(str(given)):
            return name
        raise unknown("sheet", str(given), names)
    sheets = (book.get_sheet_by_name(n, load_merged_cells=False) for n in names if len(names) > 1)
    tables = [sheet.name for sheet in sheets if min(sheet.height, sheet.width) > 1]
    if len(tables) > 1:
        raise InputError(f"it has the sheets {listed(tables)}; choose one with --sheet")
    return (tables or names)[0]


def _npz(content: io.BytesIO, options: Options) -> Table:
    """Arrays X and y, or y beside the arrays that `scipy.sparse.save_npz` writes."""
    with damaged("npz without pickles"), np.load(content, allow_pickle=False) as arrays:
        is_sparse = {"format", "indptr"} & set(arrays)
        return _variables(
            ChainMap({"X": _sparse(arrays)}, arrays) if is_sparse else arrays, options
        )


def _variables(variables: Mapping[str, Any], options: Options) -> Table:
    """X and y from named arrays, with any that may hold weights."""
    keys = {key.lower(): key for key in sorted(variables)}
    x, y = (next((keys[k] for k in known if k in keys), None) for known in (_X_NAMES, _Y_NAMES))
    x = "X" if "X" in variables else x
    if not x or not (y or options.labels):
        raise InputError(f"it needs arrays named X and y, but has {listed(list(variables))}")
    cells = Cells()
    table = Table(_numbers(variables[x], cells), cells, unit="row", is_X=True)

    def vector(name: str) -> Any:
        given, n = dense(variables[name]), table.height
        if given.shape not in ((n,), (n, 1), (1, n)):
            raise InputError(f"{x} has {n} rows, but the shape of {name} is {given.shape}")
        if given.dtype.kind == "O":  # in a cell array, each entry is an array of its own
            given = np.array([cell.item() if cell.size else None for cell in given.ravel()], object)
        return cells.array(given.ravel())

    table.labels = vector(y) if y and not options.labels else None
    wanted = options.sample_weight if isinstance(options.sample_weight, str) else None
    if wanted and not wanted.isdecimal() and wanted not in variables:
        raise InputError(f"--sample-weight: {unknown('variable', wanted, variables)}")
    table.vectors = {k: vector(k) for k in variables if k == wanted or is_weight_name(k)}
    return table


def _sparse(arrays: Any) -> Matrix:
    kind = arrays["format"].astype(str).item() if "format" in arrays else "csr"
    data, shape = arrays["data"], tuple(arrays["shape"].tolist())
    data = data.astype(np.float64) if data.dtype.itemsize < 8 else data  # repeats are summed
    if kind == "coo":
        places = arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
        return sparse.coo_array((data, tuple(places)), shape)
    if kind not in ("csr", "csc"):
        raise InputError(f"a sparse X must be csr, csc or coo, not {kind!r}")
    return getattr(sparse, f"{kind}_array")((data, arrays["indices"], arrays["indptr"]), shape)


def _numbers(X: Matrix, cells: Cells) -> Matrix:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(f"X must be a table of real numbers, not {X.dtype} {X.shape}")
    X = X.astype(np.uint8) if X.dtype.kind == "b" else X
    if not sparse.issparse(X):
        return cells.array(X)
    if max(X.shape) > LARGEST_INDEX:
        raise InputError(f"X has the shape {X.shape}, past the limit of {LARGEST_INDEX:,} a side")
    if X.format != "coo":
        X.check_format()  # SciPy trusts the indices otherwise, and would crash on bad ones
    X = sparse.csr_array(X)
    X.data = cells.array(X.data)
    return X
