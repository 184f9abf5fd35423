"""Making Python import a revision's copy of each module that it would find in the working tree.

`checkout.py` installs this file as the `sitecustomize` of a revision's processes, so that it also
reaches the programs that a solver starts. They may be any Python 3.8 or later, and their start is
timed, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

# ruff: noqa: PTH113, PTH117, PTH120, PTH123 (pathlib is slow to import)


class Redirection:
    """From the working tree `repository` to its counterpart `root`. All paths are resolved."""

    def __init__(
        self, repository: str, root: str, log: str, kept: Sequence[str], copies: Sequence[str]
    ) -> None:
        self.repository, self.root, self.log = repository, root, log
        self.kept = kept  # within the repository, yet shared by all revisions
        self.copies = copies  # the repository's code, as it is installed elsewhere

    def moved(self, path: str) -> str:
        """The revision's counterpart of a path in the working tree. Any other path stays."""
        if os.path.isabs(path) and self._is_tree(real := os.path.realpath(path)):
            return self.root + real[len(self.repository) :]
        return path

    def note(self, path: str) -> None:
        """Log a file that was read, if the revision should have read its own."""
        real = os.path.realpath(path)
        if (self._is_tree(real) or is_within(real, self.copies)) and os.path.isfile(real):
            with open(self.log, "ab") as log:
                log.write(os.fsencode(real) + b"\0")

    def install(self) -> None:
        here = os.path.dirname(__file__)
        sys.path[:] = [self.moved(entry) for entry in sys.path if entry != here]
        if (hidden := PathFinder.find_spec("sitecustomize")) and hidden.loader:
            hidden.loader.exec_module(module_from_spec(hidden))
        # An editable install may have a finder of its own, which knows the working tree's path.
        sys.meta_path[:] = [_Finder(finder, self) for finder in sys.meta_path]
        sys.addaudithook(self._audit)

    def _is_tree(self, real: str) -> bool:
        return is_within(real, [self.repository]) and not is_within(real, self.kept)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "ctypes.dlopen"):
            paths = arguments[:1]
        elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn"):
            paths = arguments[:1] + tuple(arguments[1] if isinstance(arguments[1], list) else ())
        else:
            return
        for path in paths:
            try:  # noqa: SIM105
                self.note(os.fsdecode(path))
            except (TypeError, ValueError, OSError):  # a descriptor, or no path at all
                pass


class _Finder:
    """One of `sys.meta_path`, with what it finds redirected."""

    def __init__(self, finder: Any, redirection: Redirection) -> None:
        self._finder, self._moved = finder, redirection.moved

    def __getattr__(self, name: str) -> Any:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> Any:
        if not (find := getattr(self._finder, "find_spec", None)):
            return None
        spec = find(name, path, target)
        if path and not spec:  # the revision may have a module that the working tree has lost
            spec = find(name, [self._moved(entry) for entry in path], target)
        if not (spec and spec.has_location) or (file := self._moved(spec.origin)) == spec.origin:
            return spec
        return spec_from_file_location(name, file) if os.path.isfile(file) else None


def is_within(path: str, places: Iterable[str]) -> bool:
    return any(path == place or path.startswith(place + os.sep) for place in places)
