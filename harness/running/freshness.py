"""Whether the files that a solver read are still as they were.

A cell holds only a hash of that list. The list has paths, so it stays in the user's cache folder.
"""

import hashlib
import json
import os
import stat
import time
import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from ..isolation.inputs import UNKNOWN
from ..isolation.places import is_installed

HASHED = 2**26  # bytes up to which a user's file is told by its content, so a touch changes nothing
KEPT = 90 * 86400  # seconds for which a list is kept after its last use

Stamps = dict[str, str]


def stamp(path: str, since: float = float("inf")) -> str:
    """It differs once the file does. `UNKNOWN` if it has changed since that time."""
    try:
        status = os.stat(path)  # noqa: PTH116 (thousands are looked at)
        if not stat.S_ISREG(status.st_mode):
            return "no file"
        if status.st_mtime > since and status.st_ctime > since:
            return UNKNOWN
        if status.st_size > HASHED or is_installed(Path(path)):
            return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError):
        return "no file"


def stamps(paths: Iterable[str]) -> Stamps:
    return {path: stamp(path) for path in paths}


class Ledger:
    """The stamps of the files that this process's solvers have read since it was made."""

    def __init__(self) -> None:
        self._started = time.time()
        self._stamps: Stamps = {UNKNOWN: UNKNOWN}
        self._hashes: dict[frozenset[str], str] = {}

    def hash(self, paths: Collection[str], on_new: Callable[[str, Stamps], None]) -> str:
        if (key := frozenset(paths)) not in self._hashes:
            for path in key - self._stamps.keys():
                self._stamps[path] = stamp(path, self._started)
            found = {path: self._stamps[path] for path in sorted(key)}
            if UNKNOWN in found.values():  # no list will ever match it
                self._hashes[key] = uuid.uuid4().hex[:16]
            else:
                self._hashes[key] = hashlib.sha256(json.dumps(found).encode()).hexdigest()[:16]
                on_new(self._hashes[key], found)
        return self._hashes[key]


def remember(hash: str, found: Stamps) -> None:
    """If it cannot be kept, the cells are only done again."""
    with suppress(OSError):
        _folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        (partial := _folder() / uuid.uuid4().hex).write_text(json.dumps(found))
        partial.replace(_folder() / f"{hash}.json")
        for old in _folder().iterdir():
            if old.stat().st_mtime < time.time() - KEPT:
                old.unlink()


def is_fresh(hash: str, unchanged: Callable[[Stamps], bool]) -> bool:
    with suppress(OSError, ValueError):
        file = _folder() / f"{Path(hash).name}.json"
        found = json.loads(file.read_text())
        file.touch()
        return unchanged(found)
    return False


def _folder() -> Path:
    return user_cache_path("marginbench") / "inputs"
