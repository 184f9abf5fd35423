"""Whose code a file is: ours, a library's or the user's."""

import sys
import sysconfig
from functools import cache
from pathlib import Path

OURS = Path(__file__).resolve().parents[2]  # the folder that holds our three packages
PACKAGES = [OURS / name for name in ("datasets", "solvers", "harness")]
PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
# What a solver's process needs in order to serve the harness. The rest is the built-in solvers.
INTERFACE = [OURS / "datasets", OURS / "harness"] + [
    OURS / "solvers" / name
    for name in (
        *("__init__.py", "__pycache__", "answer.py", "plugins"),
        *("registry.py", "scope.py", "solver.py", "spec.py"),
    )
]
STDLIB = sysconfig.get_path("stdlib")


def folders() -> list[Path]:
    """The folders on the import path that hold the user's own code."""
    return [path for entry in sys.path if not is_installed(path := Path(entry).resolve())]


def is_installed(path: Path) -> bool:
    is_standard = path.is_relative_to(STDLIB) or path.suffix == ".zip"
    return is_standard or not PACKAGE_FOLDERS.isdisjoint(path.parts)


@cache
def is_ours(path: Path) -> bool:
    return any(path.is_relative_to(package) for package in PACKAGES)
