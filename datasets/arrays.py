"""Users' arrays, checked and put in the one form that a problem holds."""

import math
import sys
from fractions import Fraction
from itertools import pairwise
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .errors import InputError
from .formulation import LARGEST

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a C-ordered float64 array, or a canonical scipy csr_array

WHOLE = 2**53  # float64 holds every integer up to this


def dense(M: Matrix) -> Array:
    """A sparse matrix as an array; anything else as it is."""
    return M.toarray() if sparse.issparse(M) else M


def with_columns(X: Matrix, more: Matrix) -> Matrix:
    return sparse.hstack([X, more], "csr") if sparse.issparse(X) else np.c_[X, more]


def is_flushing() -> bool:
    """Whether subnormals count as 0 here, as they do once a fast-math library is loaded."""
    return math.ulp(1.0) * sys.float_info.min == 0


def has_tiny(values: Array, least: float = 0.0) -> bool:
    """Whether a float is subnormal, or else under `least` and not 0. It goes by their bits."""
    if values.dtype not in (np.float32, np.float64):
        return False
    bound = np.array(max(np.finfo(values.dtype).tiny, least), values.dtype)
    kind = f"i{values.itemsize}"
    bits = values.view(kind) & np.iinfo(kind).max
    return bool(((bits > 0) & (bits < bound.view(kind))).any())


def _refuse_flushing(M: Matrix, name: str) -> None:
    if is_flushing() and has_tiny(M.tocoo().data if sparse.issparse(M) else M):
        raise InputError(f"this process flushes tiny numbers to zero, and {name} has some")


def matrix(given: Matrix) -> Matrix:
    try:
        X: Matrix = given if sparse.issparse(given) else np.asarray(given)
        if X.dtype.kind in "cmM" or np.ma.is_masked(given):
            raise TypeError("it has complex, date or masked entries")
        typed, X = X, X.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"X must be a rectangular table of real numbers: {error}") from None
    if X.shape[:1] == (0,):
        raise InputError("X has no rows")
    if X.ndim != 2:
        raise InputError(f"X must have two dimensions, rows and columns; its shape is {X.shape}")
    if X.shape[1] == 0:
        raise InputError("X has no columns")
    if sparse.issparse(X) or X is not typed:  # converting it would lose them
        _refuse_flushing(typed, "X")
    X = _canonical(X) if sparse.issparse(X) else np.ascontiguousarray(X)
    if _largest(X) >= WHOLE and getattr(given, "dtype", None) != np.float64:
        _refuse_merging(given, X)
    return X


def merged(exact: Array) -> tuple[Any, Any] | None:
    """Two different integers among these values that are one number in float64, if there are."""
    large = sorted({int(v) for v in exact if isinstance(v, Integral) and abs(int(v)) >= WHOLE})
    return next(((a, b) for a, b in pairwise(large) if float(a) == float(b)), None)


def merging(column: str, pair: tuple[Any, Any]) -> InputError:
    return InputError(
        f"{column} has {pair[0]} and {pair[1]}, which are one number in float64;"
        " subtract a constant from the column"
    )


def _refuse_merging(given: Matrix, X: Matrix) -> None:
    # As objects, since a list or a DataFrame with one float in it is otherwise all floats.
    exact = given.tocsc() if sparse.issparse(given) else given
    if not sparse.issparse(given) and not isinstance(given, np.ndarray):
        exact = np.asarray(given.astype(object) if hasattr(given, "astype") else given, object)
    for j in np.flatnonzero(dense(abs(X).max(axis=0)).ravel() >= WHOLE):
        if pair := merged(np.ravel(dense(exact[:, [j]]))):
            raise merging(f"column {j + 1} of X", pair)


def _largest(X: Matrix) -> float:
    """The size of the largest entry, which must be within the limit."""
    values = X.data if sparse.issparse(X) else X.ravel()
    if not (largest := max(values.max(initial=0), -values.min(initial=0))) <= LARGEST:
        k = int(np.argmin(np.abs(values) <= LARGEST))
        if sparse.issparse(X):
            row, column = int(np.searchsorted(X.indptr, k, side="right")) - 1, X.indices[k]
        else:
            row, column = divmod(k, X.shape[1])
        what = "NaN" if np.isnan(values[k]) else "infinite" if np.isinf(values[k]) else "too large"
        raise InputError(
            f"X is {what} at row {row + 1}, column {column + 1};"
            f" entries must be finite and at most {LARGEST:g} in size"
        )
    return float(largest)


def _canonical(given: Matrix) -> Matrix:
    """CSR with sorted 32-bit indices and no stored zeros, leaving the caller's matrix alone."""
    X = sparse.csr_array(given)
    if max(X.nnz, *X.shape) >= 2**31:
        raise InputError("a sparse X must have under 2^31 rows, columns and stored entries")
    if not (X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    X.data = np.ascontiguousarray(X.data)
    X.indices, X.indptr = (np.ascontiguousarray(a, np.int32) for a in (X.indices, X.indptr))
    return X


def distinct(y: Array) -> tuple[Array, Array]:
    """The labels and their counts. NumPy sorts for these, which on few labels beats its hashing."""
    return np.unique(y, return_counts=True)


def signs(given: ArrayLike, n: int) -> tuple[Array, tuple[Any, ...]]:
    """The labels as ±1, and the distinct labels in rising order."""
    try:
        y = np.asarray(given)
        labels = tuple(distinct(y)[0].tolist())
    except (TypeError, ValueError):
        raise InputError("y must hold labels of one kind, with none missing") from None
    if y.shape not in ((n,), (n, 1)):
        raise InputError(f"X has {n} rows, so y needs {n} labels; its shape is {y.shape}")
    if any(v is None or (isinstance(v, float) and not np.isfinite(v)) for v in labels):
        raise InputError("y has a missing, NaN or infinite label")
    if len(labels) > 2:
        shown = ", ".join(map(repr, labels[:5])) + (", ..." if len(labels) > 5 else "")
        raise InputError(f"y must have at most two labels; it has {len(labels)}: {shown}")
    if labels in ((-1,), (0,)):
        return np.full(n, -1.0), labels
    return np.where(y.ravel() == labels[-1], 1.0, -1.0), labels


def row_weights(given: ArrayLike, n: int) -> Array:
    try:
        typed = np.asarray(given)
        if typed.dtype.kind not in "biufO" or np.ma.is_masked(given):
            raise TypeError
        weights = typed.astype(np.float64) + 0.0  # a copy, with no −0 to change the digest
    except (TypeError, ValueError, OverflowError):
        raise InputError("sample_weight must hold a number for each row") from None
    if weights.shape not in ((n,), (n, 1)):
        raise InputError(
            f"X has {n} rows, so sample_weight needs {n} numbers; its shape is {weights.shape}"
        )
    _refuse_flushing(typed, "sample_weight")
    weights = weights.ravel()
    for row in np.flatnonzero(~((weights >= 0) & (weights < np.inf)))[:1]:
        what = "missing" if np.isnan(weights[row]) else f"{weights[row]:g}"
        raise InputError(
            f"the weight of row {row + 1} is {what}; a weight must be finite and at least 0"
        )
    return weights


def exact_sum(values: Array) -> Fraction:
    """Each correctly rounded sum leaves a remainder that is 53 bits smaller, until none is left."""
    parts, total = values.tolist(), Fraction()
    while part := math.fsum(parts):
        parts.append(-part)
        total += Fraction(part)
    return total
