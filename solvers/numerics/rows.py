"""The rows of a dense or sparse matrix, as compiled code sees them."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from scipy.sparse import csr_array

from marginbench.datasets.arrays import Array, Matrix

from .jit import compiled, leaf, loop

LINE, PREFETCHED = 8, 128  # entries in a cache line, and of a row, after which the hardware follows
MULTIPLIER, INCREMENT = 6364136223846793005, 1442695040888963407  # Knuth's, for MMIX

NONE = np.empty(0, np.uint32)


class Rows(NamedTuple):
    """One type for both layouts, so that each method is compiled once."""

    values: Array
    columns: Array
    starts: Array  # empty when dense
    n: int
    d: int


def rows_of(X: Matrix) -> Rows:
    if isinstance(X, np.ndarray):
        parts = X.ravel(), NONE, NONE
    else:
        parts = X.data.view(), X.indices.view(np.uint32), X.indptr.view(np.uint32)
    for part in parts:  # to numba a read-only array is another type: always give it that one
        part.flags.writeable = False
    return Rows(*parts, *X.shape)


def sparse_copy(X: Array) -> Matrix:
    starts, room = np.zeros(len(X) + 1, np.int32), X.size + 1  # only what is written is paid for
    columns, values = np.empty(room, np.int32), np.empty(room)
    _compress(rows_of(X), starts, columns, values)
    return csr_array((values[: starts[-1]], columns[: starts[-1]], starts), X.shape)


@compiled
def _compress(X: Rows, starts: Array, columns: Array, values: Array) -> None:
    k = np.uint64(0)
    for i in range(X.n):
        for j, value in enumerate(X.values[i * X.d : (i + 1) * X.d]):
            columns[k], values[k] = j, value
            k += np.uint64(value != 0)
        starts[i + 1] = k


@leaf
def is_dense(X: Rows) -> bool:
    return len(X.starts) == 0


@leaf
def inner(u: Array, v: Array) -> float:
    total = 0.0
    for j in range(len(u)):
        total += u[j] * v[j]
    return total


@leaf
def add(a: float, u: Array, v: Array) -> None:
    """v += a u"""
    for j in range(len(u)):
        v[j] += a * u[j]


@leaf
def copy(a: float, u: Array, v: Array) -> None:
    """v = a u"""
    for j in range(len(u)):
        v[j] = a * u[j]


@leaf
def clear(values: Array) -> None:
    for j in range(len(values)):
        values[j] = 0.0


@leaf
def square(X: Rows, i: int) -> float:
    """‖x_i‖²"""
    start, stop = (i * X.d, (i + 1) * X.d) if is_dense(X) else (X.starts[i], X.starts[i + 1])
    return inner(X.values[start:stop], X.values[start:stop])


@leaf
def dot(X: Rows, i: int, w: Array) -> float:
    """x_i . w, where w may be longer than the row."""
    total, row = 0.0, np.uint64(i)  # unsigned, or every index is tested for counting from the end
    if is_dense(X):
        start = row * np.uint64(X.d)
        for j in range(np.uint64(X.d)):
            total += X.values[start + j] * w[j]
    else:
        for k in range(X.starts[row], X.starts[row + np.uint64(1)]):
            total += X.values[k] * w[X.columns[k]]
    return total


@leaf
def add_row(a: float, X: Rows, i: int, w: Array) -> None:
    """w += a x_i"""
    row = np.uint64(i)
    if is_dense(X):
        start = row * np.uint64(X.d)
        for j in range(np.uint64(X.d)):
            w[j] += a * X.values[start + j]
    else:
        for k in range(X.starts[row], X.starts[row + np.uint64(1)]):
            w[X.columns[k]] += a * X.values[k]


@leaf
def below(state: Array, n: int) -> int:
    """A random integer under n, from a 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(MULTIPLIER) + np.uint64(INCREMENT)
    return np.int64(((state[0] >> np.uint64(32)) * np.uint64(n)) >> np.uint64(32))  # type: ignore[return-value]


@leaf
def shuffle(order: Array, state: Array) -> None:
    for i in range(len(order) - 1, 0, -1):
        j = below(state, i + 1)
        order[i], order[j] = order[j], order[i]


@loop
def keep_largest(keys: Array, items: Array, k: int) -> None:
    """Move the k largest keys, with their items, to the front (Hoare's selection)."""
    low, high = 0, len(keys) - 1
    while low < high:
        pivot, i, j = keys[k - 1], low, high
        while i <= j:
            while keys[i] > pivot:
                i += 1
            while keys[j] < pivot:
                j -= 1
            if i <= j:
                keys[i], keys[j] = keys[j], keys[i]
                items[i], items[j] = items[j], items[i]
                i, j = i + 1, j - 1
        if j < k - 1:
            low = i
        if k - 1 < i:
            high = j


@leaf
def prefetch(X: Rows, y: Array, i: int) -> None:
    """Start fetching a row that is needed soon: in a random order, memory is the bottleneck."""
    start, stop = (i * X.d, (i + 1) * X.d) if is_dense(X) else (X.starts[i], X.starts[i + 1])
    for k in range(start, min(stop + LINE - 1, start + PREFETCHED), LINE):
        _touch(X.values.ctypes.data + X.values.itemsize * k)
    _touch(y.ctypes.data + y.itemsize * i)


def _prefetch_line(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        call = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        # For reading, into every level of the cache, as data.
        builder.call(call, [builder.inttoptr(arguments[0], byte), word(0), word(3), word(1)])

    return types.void(address), emit


_touch: Any = intrinsic(_prefetch_line)
