"""Integers past 2^53 are rounded, unless that would make two of them one."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse
from scipy.io import savemat

from marginbench.datasets import InputError, Problem, load
from marginbench.datasets.files import source

T = 1_700_000_000_000_000_001
N = 200  # rows, so that the last is many small blocks away from the first
Y = np.arange(N) % 2


def frame(X):
    return pd.DataFrame(X, columns=["a", "t"]).assign(y=Y)


def lines(X, form):
    return "".join(form.format(a, t, y) + "\n" for (a, t), y in zip(X.tolist(), Y, strict=True))


def sparse_npz(X):
    M = sparse.csc_array(X)
    parts = {key: getattr(M, key) for key in ("data", "indices", "indptr", "shape", "format")}
    return lambda file: np.savez(file, y=Y, **parts)


ARFF = "@relation r\n@attribute a real\n@attribute t integer\n@attribute y {0,1}\n@data\n"
FORMATS = {
    "csv": lambda X: frame(X).to_csv(index=False),
    "spaces": lambda X: lines(X, "{} {} {}"),
    "with a point": lambda X: lines(X, "{},{}.0,{}"),
    "thousands": lambda X: lines(X, '{},"{:,}",{}'),
    "libsvm": lambda X: lines(X, "{2} 1:{0} 2:{1}"),
    "libsvm with signs": lambda X: lines(X, "{2} 1:{0} 2:{1:+}"),
    "arff": lambda X: ARFF + lines(X, "{},{},{}"),
    "sparse arff": lambda X: ARFF + lines(X, "{{0 {},1 {},2 {}}}"),
    "xlsx, as text": lambda X: lambda file: frame(X).astype(str).to_excel(file, index=False),
    "parquet": lambda X: frame(X).to_parquet,
    "npy": lambda X: lambda file: np.save(file, np.column_stack([X, Y])),
    "npz": lambda X: lambda file: np.savez(file, X=X, y=Y),
    "sparse npz": sparse_npz,
    "mat": lambda X: lambda file: savemat(file, {"X": X, "y": Y}),
}


def data(last, sign=1):
    """Column a is within rounding of column t, which does no harm. Two of its cells are equal."""
    t = np.r_[T + 1000 * np.arange(N - 1), last]
    return sign * np.column_stack([np.r_[t[1] + 1, t[1:-1] + 1, 5], t])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("spell", FORMATS.values(), ids=FORMATS)
def test_in_every_format(read, monkeypatch, spell, sign):
    monkeypatch.setattr(source, "HEAD", 512)
    monkeypatch.setattr(source, "BLOCK", 512)
    apart, close = data(T - 1000, sign), data(T + 1, sign)
    assert np.array_equal(read(spell(apart)).X, apart.astype(float))
    pair = "{} and {}".format(*sorted([sign * T, sign * (T + 1)]))
    with pytest.raises(InputError, match=f"column ('t'|2) has {pair}"):
        read(spell(close))
    assert np.array_equal(read(spell(close), drop=2).X, close[:, :1].astype(float))


@pytest.mark.parametrize("first", [2**53, 2**63 + 1, 10**30])
def test_at_any_size_and_after_small_ones(read, first):
    rows = "5,0\n7,1\n" * 20_000
    with pytest.raises(InputError, match=f"{first} and {first + 1}"):
        read(f"{rows}{first},0\n{rows}{first + 1},1\n")


def test_beside_a_missing_cell(read):
    table = pd.DataFrame({"t": pd.array([T, None, T + 1, 5], "Int64"), "y": [0, 1, 1, 0]})
    bare = pa.Table.from_pandas(table).replace_schema_metadata()
    with pytest.raises(InputError, match=f"{T} and {T + 1}"):
        read(lambda file: parquet.write_table(bare, file), drop_incomplete=True)
    for given in table, table.astype(object):
        with pytest.raises(InputError, match=f"{T} and {T + 1}"):
            load(given, drop_incomplete=True)


def test_rows_that_are_left_out_do_not_count(read):
    assert read(f"t,y\n{T},0\n{T + 1},\n5,1\n", drop_incomplete=True).X.tolist() == [
        [float(T)],
        [5],
    ]


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.ndarray.tolist,
        pd.DataFrame,
        sparse.csr_array,
        lambda X: [[0.5, t] for t in X[:, 1]],
    ],
)
def test_in_arrays(form):
    assert Problem(form(data(T - 1000)), Y).d == 2
    with pytest.raises(InputError, match=f"column 2 of X has {T} and {T + 1}"):
        Problem(form(data(T + 1)), Y)
