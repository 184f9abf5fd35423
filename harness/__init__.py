"""The checker, the runner and the reports.

Names load on first use: `--help` and the pytest plug-in import this package, and must not pay for
NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .checking.certify import certify
    from .checking.checker import check
    from .running.runner import run

__all__ = ["certify", "check", "run"]

_HOMES = {"certify": ".checking.certify", "check": ".checking.checker", "run": ".running.runner"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
