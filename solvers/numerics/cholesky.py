"""Cholesky factors for compiled code: LAPACK's, and updates by a row at a time.

A factor is the upper triangle R of a square array's leading block, with RᵀR = H.
"""

from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address

from marginbench.datasets.arrays import Array

from .jit import leaf, loop
from .rows import add, inner

LOWER, PLAIN = ord("L"), ord("N")  # to Fortran, which reads by columns, our upper half is the lower
CANCELLATION = 1e-6  # the share of a squared pivot that must be left for a downdate to be trusted


def _routine(library: str, name: str, arguments: int) -> Any:
    """By a symbol, as numba cannot cache code that holds an address."""
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    binding.add_symbol(f"marginbench_{name}", address)
    return types.ExternalFunction(f"marginbench_{name}", types.void(*[types.uintp] * arguments))


_syrk, _potrf = _routine("blas", "dsyrk", 10), _routine("lapack", "dpotrf", 5)


def scratch() -> tuple[Array, Array]:
    """Room for Fortran's arguments, which are all passed by address."""
    return np.array([LOWER, PLAIN, 0, 0, 0, 0], np.int32), np.ones(2)


@leaf
def add_products(
    sign: float, block: Array, count: int, H: Array, room: tuple[Array, Array]
) -> None:
    """H += sign Σ a aᵀ over the first rows of the block."""
    whole, real = room
    whole[2], whole[3], real[0] = len(H), count, sign
    i, r = whole.ctypes.data, real.ctypes.data
    i4, i8, i12 = i + np.uintp(4), i + np.uintp(8), i + np.uintp(12)
    _syrk(i, i4, i8, i12, r, block.ctypes.data, i8, r + np.uintp(8), H.ctypes.data, i8)


@leaf
def factor(R: Array, order: int, room: tuple[Array, Array]) -> bool:
    """In place. False if the matrix is not definite, as float64 sees it."""
    whole, i = room[0], room[0].ctypes.data
    whole[2], whole[3] = order, len(R)
    _potrf(i, i + np.uintp(8), R.ctypes.data, i + np.uintp(12), i + np.uintp(16))
    return whole[4] == 0


@loop
def update(R: Array, a: Array, sign: float) -> bool:
    """Make it the factor of H + sign a aᵀ, using up a. False if that lost too many digits."""
    for j in range(len(a)):
        if a[j] != 0:
            square = R[j, j] ** 2 + sign * a[j] ** 2
            if not square > CANCELLATION * R[j, j] ** 2:
                return False
            length = np.sqrt(square)
            c, s, inverse = length / R[j, j], a[j] / R[j, j], R[j, j] / length
            R[j, j], line, rest = length, R[j, j + 1 : len(a)], a[j + 1 :]
            for k in range(len(rest)):
                line[k] = (line[k] + sign * s * rest[k]) * inverse
                rest[k] = c * rest[k] - s * line[k]
    return True


@loop
def forward(R: Array, h: Array) -> None:
    """h ← R⁻ᵀ h"""
    for i in range(len(h)):
        h[i] /= R[i, i]
        add(-h[i], R[i, i + 1 : len(h)], h[i + 1 :])


@loop
def backward(R: Array, h: Array) -> None:
    """h ← R⁻¹ h"""
    for i in range(len(h) - 1, -1, -1):
        h[i] = (h[i] - inner(R[i, i + 1 : len(h)], h[i + 1 :])) / R[i, i]
