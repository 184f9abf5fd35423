"""Workbooks, Parquet, NumPy's files and DataFrames."""

import io
import zipfile
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..errors import InputError, unknown
from .cells import Cells, decimal_mark, plain
from .layout import Row, extent, find_layout
from .libsvm import LARGEST_INDEX
from .options import Options
from .source import Source, damaged
from .table import Table, listed

_X_NAMES = ("x", "features", "data", "arr_0")
_Y_NAMES = ("y", "labels", "label", "target", "arr_1")


def archive(source: Source, options: Options) -> Table:
    """A zip file: a workbook or an npz."""
    content = io.BytesIO(source.whole())
    with damaged("a zip archive (xlsx, ods, npz)"), zipfile.ZipFile(content) as members:
        source.fits(sum(member.file_size for member in members.infolist()))
        names = members.namelist()
    content.seek(0)
    if names and all(name.endswith(".npy") for name in names):
        return _npz(content)
    if {"[Content_Types].xml", "mimetype"} & set(names):
        return _workbook(content, options)
    raise InputError(f"this is a zip archive of {listed(names) or 'nothing'}; unpack it first")


def old_workbook(source: Source, options: Options) -> Table:
    return _workbook(io.BytesIO(source.whole()), options)


def parquet(source: Source, options: Options) -> Table:
    from pyarrow import BufferReader
    from pyarrow.parquet import ParquetFile

    with damaged("Parquet"):
        file = ParquetFile(BufferReader(source.whole()))
        source.fits(16 * file.metadata.num_rows * file.metadata.num_columns)  # held twice
        return frame(file.read().to_pandas(), options)


def npy(source: Source, options: Options) -> Table:
    with damaged("a NumPy array"):
        values = np.load(io.BytesIO(source.whole()), allow_pickle=False)
    return Table(_numbers(values), Cells(), unit="row")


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
    values = np.empty(data.shape)
    for j, column in enumerate(columns):
        if column.dtype.kind in "iuf":
            values[:, j] = plain(column.to_numpy(np.float64, na_value=np.nan))
        else:
            values[:, j] = [cells(cell) for cell in column.astype(object).where(column.notna(), "")]
    nominal = {j for j, column in enumerate(columns) if column.dtype.name == "category"}
    notes = [f"the index {name!r} is no column" for name in data.index.names if name is not None]
    names = [name.strip() for name in names]
    return Table(values, cells, unit="row", names=names, nominal=nominal, notes=notes)


def _workbook(content: io.BytesIO, options: Options) -> Table:
    from python_calamine import CalamineWorkbook

    with damaged("a workbook"):
        book = CalamineWorkbook.from_filelike(content)
        name = _sheet(book, options.sheet)
        grid = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            skip_empty_area=False
        )
    rows: list[Row] = [(line, row) for line, row in enumerate(grid, 1) if extent(row)]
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


def _npz(content: io.BytesIO) -> Table:
    """Arrays X and y, or y beside the arrays that `scipy.sparse.save_npz` writes."""
    with damaged("npz without pickles"), np.load(content, allow_pickle=False) as arrays:
        keys = {key.lower(): key for key in arrays}
        x, y = ([keys[k] for k in known if k in keys] for known in (_X_NAMES, _Y_NAMES))
        if not x or not y:
            raise InputError(f"it needs arrays named X and y, but has {listed(list(arrays))}")
        labels = arrays[y[0]]
        X = _sparse(arrays) if {"format", "indptr"} & set(keys) else _numbers(arrays[x[0]])
    if labels.shape not in ((X.shape[0],), (X.shape[0], 1)):
        raise InputError(f"X has {X.shape[0]} rows, but the shape of {y[0]} is {labels.shape}")
    cells = Cells()
    distinct, where = np.unique(labels.ravel(), return_inverse=True)
    words = distinct.astype(str) if distinct.dtype.kind == "S" else distinct
    return Table(X, cells, unit="row", labels=np.array(list(map(cells, words.tolist())))[where])


def _sparse(arrays: Any) -> Any:
    kind = arrays["format"].astype(str).item() if "format" in arrays else "csr"
    data, shape = _numbers(arrays["data"], 1), tuple(arrays["shape"].tolist())
    if max(shape) > LARGEST_INDEX:
        raise InputError(f"X has the shape {shape}, past the limit of {LARGEST_INDEX:,} a side")
    if kind == "coo":
        places = arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
        return sparse.coo_array((data, tuple(places)), shape).tocsr()
    if kind not in ("csr", "csc"):
        raise InputError(f"a sparse X must be csr, csc or coo, not {kind!r}")
    X = getattr(sparse, f"{kind}_array")((data, arrays["indices"], arrays["indptr"]), shape)
    X.check_format()  # SciPy trusts the indices otherwise, and would crash on bad ones
    return X.tocsr()


def _numbers(values: Array, dimensions: int = 2) -> Array:
    if values.ndim != dimensions or values.dtype.kind not in "biuf":
        raise InputError(f"X must be a table of real numbers, not {values.dtype} {values.shape}")
    return plain(values)
