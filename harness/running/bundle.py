"""The user's solver files, packed for a machine that may share no disk with this one."""

import os
import shutil
import sys
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from marginbench.solvers.spec import Spec

from ..isolation.calls import Given
from ..isolation.places import folders
from ..isolation.sources import trace
from .task import Entrant


@dataclass
class Bundle:
    files: dict[Path, tuple[bytes, int]]  # the content and the mode
    cwd: Path
    path: list[Path]

    @classmethod
    def pack(cls, entrants: Collection[Entrant]) -> Self:
        """Libraries, and programs on the PATH, are for the other machine to have installed."""
        files = {
            file: (file.read_bytes(), file.stat().st_mode)
            for entrant in entrants
            for file in trace(entrant.description.files, entrant.modules)
            if str(file) not in (shutil.which(file.name), sys.executable)
        }
        return cls(files, Path.cwd(), folders())

    def rooted(self, given: Given, root: str) -> Given:
        """The solver as it is named where the files are unpacked."""

        def moved(word: str) -> str:
            path = Path(os.path.expanduser(word))  # noqa: PTH111 (this one never raises)
            known = (p for p in (path, path.resolve()) if p in self.files and path.is_absolute())
            return next((f"{root}{p}" for p in known), word)

        return given.with_paths(moved) if isinstance(given, Spec) else given

    def unpack(self) -> str:
        """Give this process the sender's folders. Returns what their paths start with here."""
        root = ""
        # On a shared disk a solver runs where it is, beside any data files of its own.
        if not all(
            os.access(f, os.R_OK) and f.read_bytes() == c for f, (c, _) in self.files.items()
        ):
            root = tempfile.mkdtemp()
            Path(f"{root}{self.cwd}").mkdir(parents=True, exist_ok=True)
            for file, (content, mode) in self.files.items():
                (copy := Path(f"{root}{file}")).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
                copy.chmod(mode)
        if os.access(cwd := f"{root}{self.cwd}", os.X_OK):
            os.chdir(cwd)
        sys.path[:0] = [f"{root}{folder}" for folder in self.path]
        return root
