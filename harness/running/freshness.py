"""Whether the files that a solver read are still as they were.

A cell holds only a hash of their stamps. The list of their paths stays in the user's cache folder.
"""

import gzip
import hashlib
import json
import math
import os
import stat
import time
import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from ..isolation.inputs import UNKNOWN
from ..isolation.places import PACKAGE_FOLDERS, is_installed

HASHED = 2**26  # bytes up to which a user's file is told by its content, so a touch changes nothing
KEPT = 90 * 86400  # seconds for which a list is kept after its last use

Stamps = dict[str, str]


def stamp(path: str, since: float = math.inf) -> str:
    """It differs once the file or library does. `UNKNOWN` if it has changed since that time."""
    try:
        status = Path(path).stat()
        if stat.S_ISDIR(status.st_mode) and is_installed(Path(path)):
            found = [stamp(file, since) for file in _files(path)]
            return UNKNOWN if UNKNOWN in found else digest(found)
        if not stat.S_ISREG(status.st_mode):
            return "no file"
        if min(status.st_mtime, status.st_ctime) > since:
            return UNKNOWN
        if status.st_size > HASHED or "-packages" in path:
            return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError):
        return "no file"


def stamps(paths: Iterable[str]) -> Stamps:
    return {path: stamp(path) for path in paths}


def digest(found: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(found).encode()).hexdigest()[:16]


class Ledger:
    """The stamps of the files that this process's solvers have read since it was made."""

    def __init__(self) -> None:
        self._started = time.time()
        self._stamps: Stamps = {UNKNOWN: UNKNOWN}
        self._hashes: dict[frozenset[str], str] = {}

    def hash(self, read: Collection[str], on_new: Callable[[str, list[str]], None]) -> str:
        """`on_new` is given each new hash, with the paths behind it in order."""
        if (key := frozenset(read)) not in self._hashes:
            paths = sorted(set(map(_unit, key)) - {""})
            for path in set(paths) - self._stamps.keys():
                self._stamps[path] = stamp(path, self._started)
            if UNKNOWN in (found := [self._stamps[path] for path in paths]):
                self._hashes[key] = uuid.uuid4().hex[:16]  # which no list will ever match
            else:
                self._hashes[key] = digest(found)
                on_new(self._hashes[key], paths)
        return self._hashes[key]


def remember(hash: str, paths: list[str]) -> None:
    """If it cannot be kept, the cells are only done again."""
    with suppress(OSError):
        _folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        (partial := _folder() / uuid.uuid4().hex).write_bytes(
            gzip.compress(json.dumps(paths).encode())
        )
        partial.replace(_folder() / hash)
        for old in _folder().iterdir():
            if old.stat().st_mtime < time.time() - KEPT:
                old.unlink()


def recall(hash: str) -> list[str] | None:
    with suppress(OSError, ValueError, EOFError):
        file = _folder() / Path(hash).name
        paths = json.loads(gzip.decompress(file.read_bytes()))
        file.touch()
        return paths
    return None


def _folder() -> Path:
    return user_cache_path("marginbench") / "inputs"


@cache
def _unit(path: str) -> str:
    """What stands for a file: a library's whole folder, and for Python's own only the program."""
    parts = Path(path).parts
    for k, part in reversed(list(enumerate(parts))):
        if part in PACKAGE_FOLDERS:
            return str(Path(*parts[: k + 2])) if k + 1 < len(parts) else ""
    return "" if is_installed(Path(path)) and not path.endswith(".zip") else path


def _files(folder: str) -> Iterable[str]:
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        yield from (f"{place}/{name}" for name in sorted(names))
