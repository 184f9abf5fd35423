"""How the methods are compiled, and where numba keeps the result."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])

# Reordered sums let loops use SIMD. Infinities must keep their meaning: a bound may be one.
OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "nogil": True}
INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # which saves compiling those


def _cache_folder() -> str:
    """A folder named for all the methods' code, as numba sees a change in one file only.

    It is named for numba's version too, as each version overwrites another's files.
    Empty if none can be written, and then each process compiles for itself.
    """
    here = Path(__file__).parent
    files = (path.read_bytes() for path in sorted(here.glob("*.py")))
    code = b"".join(text for text in files if b"from .jit import" in text)
    name = f"numba-{numba.__version__}-{hashlib.sha256(code).hexdigest()[:16]}"
    homes = numba.config.CACHE_DIR, here / "__pycache__", user_cache_path("marginbench")  # type: ignore[attr-defined]
    for home in filter(None, homes):
        folder = Path(home, name)
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return str(folder)
    return ""


_FOLDER = _cache_folder()


def compiled(function: F) -> F:
    """For a function that Python calls."""
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, _FOLDER  # it is read as the function is wrapped
    try:
        return numba.njit(cache=bool(_FOLDER), no_cfunc_wrapper=True, **OPTIONS)(function)  # type: ignore[call-overload]
    finally:
        config.CACHE_DIR = usual


def internal(function: F, **more: Any) -> F:
    """For one that only compiled code calls. It is cached as a part of its caller.

    A literal argument has it compiled once more, which `np.int64(1)` or `np.bool_(True)` avoids.
    """
    return numba.njit(**OPTIONS | INTERNAL | more)(function)  # type: ignore[call-overload]


def loop(function: F) -> F:
    """For one that also allocates nothing: counting references costs more than a short row."""
    return internal(function, _nrt=False)


def leaf(function: F) -> F:
    """For one that is also short."""
    return internal(function, _nrt=False, forceinline=True)
