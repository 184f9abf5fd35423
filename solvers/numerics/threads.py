"""Threads for the passes over many rows, and none for the small algebra between them.

BLAS's threads spin after each call, and so fight ours, and on small matrices they cost more than
they gain. So BLAS is held to one thread, and the number that it was allowed is ours to use.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any

import scipy.linalg  # noqa: F401 (its BLAS must be loaded before the libraries are listed)
from threadpoolctl import ThreadpoolController

from .rows import Rows

PART = 10**6  # entries that are worth a thread's start
_allowed = ContextVar("threads", default=1)


@contextmanager
def own_threads() -> Iterator[None]:
    counts = [library.num_threads for library in _blas()]
    if max(counts, default=1) == 1:
        yield
        return
    token = _allowed.set(min(counts))
    try:
        for library in _blas():
            library.set_num_threads(1)
        yield
    finally:
        _allowed.reset(token)
        for library, count in zip(_blas(), counts, strict=True):
            library.set_num_threads(count)


def in_parts(function: Callable[..., Any], X: Rows, stride: int, *arguments: Any) -> list[Any]:
    """The values of `function(start, stop, *arguments)` on parts of the rows, side by side.

    Each part starts at a multiple of the stride.
    """
    if (count := min(_allowed.get(), len(X.values) // (stride * PART))) <= 1:
        return [function(0, X.n, *arguments)]
    ends = [X.n * k // (count * stride) * stride for k in range(count)] + [X.n]
    first, *rest = pairwise(ends)
    with ThreadPoolExecutor(count - 1) as pool:
        others = [pool.submit(function, *part, *arguments) for part in rest]
        return [function(*first, *arguments), *(future.result() for future in others)]


@cache
def _blas() -> list[Any]:
    """One that was built without threads, as cvxopt's is, says nothing of how many we may use."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in found if library.info().get("threading_layer") != "disabled"]
