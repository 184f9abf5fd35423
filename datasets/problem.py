"""A linear SVM problem: rows, two labels and a penalty."""

import copy
import hashlib
from functools import cached_property
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .errors import InputError

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a C-ordered float64 array, or a canonical scipy csr_array

# Within this bound on entries, C and 1/C, the objective and its parts fit in float64.
LARGEST = 1e60


class Problem:
    """Minimise ½‖w‖² + C Σ ξ subject to y (w.x + b) ≥ 1 − ξ; `C=None` is the hard margin.

    `y` holds any two labels, of which the larger becomes +1. An `X` that is already in the stored
    form is shared, not copied, so it must not be changed afterwards.
    """

    def __init__(self, X: Matrix, y: ArrayLike, C: float | None = None, name: str = "") -> None:
        self.X: Matrix = _matrix(X)
        self.n, self.d = (int(size) for size in self.X.shape)
        self.y, self.labels = _signs(y, self.n)
        self.C = penalty(C)
        self.name = name

    def __repr__(self) -> str:
        return f"Problem({self.name!r}, n={self.n}, d={self.d}, C={self.C})"

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def is_one_class(self) -> bool:
        return len(self.labels) == 1

    def with_C(self, C: float | None) -> Self:
        """The same data, shared, under another penalty."""
        other = copy.copy(self)
        other.C = penalty(C)
        return other

    @property
    def digest(self) -> str:
        """SHA-256 of the numbers and C. Dense and sparse storage of one matrix hash alike."""
        return hashlib.sha256(self._data_digest + repr(self.C).encode()).hexdigest()

    @cached_property
    def _data_digest(self) -> bytes:
        counts, columns, values = (hashlib.sha256() for _ in range(3))
        stored = self.X.nnz if self.is_sparse else self.X.size
        step = max(1, 2**18 * self.n // max(1, stored))
        for start in range(0, self.n, step):
            block = self.X[start : start + step]
            if self.is_sparse:
                parts = np.diff(block.indptr), block.indices, block.data
            else:
                kept = block != 0
                where = np.broadcast_to(np.arange(self.d, dtype="<u4"), block.shape)
                parts = kept.sum(axis=1), where[kept], block[kept]
            for state, part, kind in zip(
                (counts, columns, values), parts, ("<u4", "<u4", "<f8"), strict=True
            ):
                state.update(np.ascontiguousarray(part, kind).data)
        head = f"{self.n} {self.d} ".encode() + (self.y > 0).tobytes()
        return hashlib.sha256(head + counts.digest() + columns.digest() + values.digest()).digest()


def penalty(C: object) -> float | None:
    """C as a float, or None for the hard margin."""
    if C is None:
        return None
    if isinstance(C, bool) or not isinstance(C, Real) or not 1 / LARGEST <= float(C) <= LARGEST:
        raise InputError(
            f"C must be a positive number from {1 / LARGEST:g} to {LARGEST:g}, not {C!r};"
            " leave it out for a hard margin"
        )
    return float(C)


def dense(M: Matrix) -> Array:
    """A sparse matrix as an array; anything else as it is."""
    return M.toarray() if sparse.issparse(M) else M


def _matrix(given: Matrix) -> Matrix:
    try:
        X: Matrix = given if sparse.issparse(given) else np.asarray(given)
        if X.dtype.kind in "cmM" or np.ma.is_masked(given):
            raise TypeError("it has complex, date or masked entries")
        X = X.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a rectangular table of real numbers: {error}") from None
    if X.shape[:1] == (0,):
        raise InputError("X has no rows")
    if X.ndim != 2:
        raise InputError(f"X must have two dimensions, rows and columns; its shape is {X.shape}")
    if X.shape[1] == 0:
        raise InputError("X has no columns")
    X = _canonical(X) if sparse.issparse(X) else np.ascontiguousarray(X)
    _refuse_extremes(X)
    return X


def _refuse_extremes(X: Matrix) -> None:
    values = X.data if sparse.issparse(X) else X.ravel()
    if values.size and not -LARGEST <= values.min() <= values.max() <= LARGEST:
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


def _signs(given: ArrayLike, n: int) -> tuple[Array, tuple[Any, ...]]:
    """The labels as ±1, and the distinct labels in rising order."""
    try:
        y = np.asarray(given)
        labels = tuple(np.unique(y).tolist())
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
