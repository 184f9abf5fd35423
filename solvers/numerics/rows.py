"""The rows of a dense or sparse matrix, as compiled code sees them.

All methods here work with signed multipliers β = α y, so that w = Σ β x and Σ β = 0, and with
residuals e = y − f(x). A pair is optimal when e ≤ 0 wherever β can rise, and e ≥ 0 wherever it can
fall.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from marginbench.datasets.arrays import Array, Matrix

from .jit import compiled, leaf


class Rows(NamedTuple):
    """One type for both layouts, so that each method is compiled once."""

    values: Array
    columns: Array
    starts: Array  # empty when dense
    n: int
    d: int


def rows_of(X: Matrix) -> Rows:
    none = np.empty(0, np.uint32)
    if isinstance(X, np.ndarray):
        parts = X.ravel(), none, none
    else:
        parts = X.data.view(), X.indices.view(np.uint32), X.indptr.view(np.uint32)
    for part in parts:  # to numba a read-only array is another type: always give it that one
        part.flags.writeable = False
    return Rows(*parts, *X.shape)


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
def square(X: Rows, i: int) -> float:
    """‖x_i‖²"""
    start, stop = (i * X.d, (i + 1) * X.d) if is_dense(X) else (X.starts[i], X.starts[i + 1])
    return inner(X.values[start:stop], X.values[start:stop])


@leaf
def dot(X: Rows, i: int, w: Array) -> float:
    """x_i . w, where w may be longer than the row."""
    if is_dense(X):
        return inner(X.values[i * X.d : (i + 1) * X.d], w)
    total = 0.0
    for k in range(X.starts[i], X.starts[i + 1]):
        total += X.values[k] * w[X.columns[k]]
    return total


@leaf
def add_row(a: float, X: Rows, i: int, w: Array) -> None:
    """w += a x_i"""
    if is_dense(X):
        add(a, X.values[i * X.d : (i + 1) * X.d], w)
    else:
        for k in range(X.starts[i], X.starts[i + 1]):
            w[X.columns[k]] += a * X.values[k]


@leaf
def limit(y: float, C: float, direction: float) -> float:
    """The bound that β meets when it moves in this direction."""
    return y * C if y * direction > 0 else 0.0


@leaf
def clip(beta: float, y: float, C: float) -> float:
    return y * min(max(beta * y, 0.0), C)


@leaf
def violation(e: float, beta: float, y: float, C: float) -> float:
    """How far a row is from optimal; negative when it rests on a bound with room to spare."""
    alpha = beta * y
    return max(e * y if alpha < C else -np.inf, -e * y if alpha > 0 else -np.inf)


@leaf
def below(state: Array, n: int) -> int:
    """A random integer under n, from a 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((state[0] >> np.uint64(32)) * np.uint64(n)) >> np.uint64(32))  # type: ignore[return-value]


@leaf
def shuffle(order: Array, state: Array) -> None:
    for i in range(len(order) - 1, 0, -1):
        j = below(state, i + 1)
        order[i], order[j] = order[j], order[i]


@leaf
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


@compiled
def balance(beta: Array, y: Array, order: Array) -> None:
    """Make Σ β = 0 by lowering multipliers of the heavier class, taking rows in this order."""
    excess = beta.sum()
    for i in order:
        if y[i] * excess > 0:
            cut = y[i] * min(abs(beta[i]), abs(excess))
            beta[i], excess = beta[i] - cut, excess - cut


@leaf
def prefetch(X: Rows, y: Array, i: int) -> None:
    """Start fetching a row that is needed soon: in a random order, memory is the bottleneck."""
    start, stop = (i * X.d, (i + 1) * X.d) if is_dense(X) else (X.starts[i], X.starts[i + 1])
    for k in range(start, min(stop + 7, start + 128), 8):
        _touch(X.values.ctypes.data + 8 * k)
    _touch(y.ctypes.data + 8 * i)


def _prefetch_line(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        call = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        # For reading, into every level of the cache, as data.
        builder.call(call, [builder.inttoptr(arguments[0], byte), word(0), word(3), word(1)])

    return types.void(address), emit


_touch: Any = intrinsic(_prefetch_line)
