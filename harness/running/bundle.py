"""The user's solver files, packed for a machine that may share no disk with this one."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..isolation import sources
from .task import Entrant

ROOT = "\0"  # stands in a spec for the folder where the files are unpacked


@dataclass
class Bundle:
    files: dict[Path, tuple[bytes, int]]  # the content and the mode
    cwd: Path
    path: list[Path]
    specs: dict[str, str]

    @classmethod
    def pack(cls, entrants: Collection[Entrant]) -> Self:
        """Libraries, and programs on the PATH, are for the other machine to have installed."""
        files = {
            file: (file.read_bytes(), file.stat().st_mode)
            for file in {file for entrant in entrants for file in entrant.files}
            if not (sources.is_installed(file) or sources.is_ours(file) or _is_program(file))
        }
        known = "".join(f"{re.escape(str(f))}|" for f in sorted(files, key=str, reverse=True))

        def moved(match: re.Match[str]) -> str:
            path = Path(os.path.expanduser(match[0]))  # noqa: PTH111 (this one never raises)
            return next((f"{ROOT}{p}" for p in (path, path.resolve()) if p in files), match[0])

        absolute = re.compile(rf"""(?<![^\s'"=])(?:{known}[/~][^\s'":\[]+)""")
        texts = (entrant.spec for entrant in entrants if isinstance(entrant.spec, str))
        specs = {spec: absolute.sub(moved, spec) for spec in texts}
        return cls(files, Path.cwd(), sources.folders(), specs)

    def unpack(self) -> dict[str, str]:
        """Give this process the sender's folders. Returns the specs as they read here."""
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
        return {spec: text.replace(ROOT, root) for spec, text in self.specs.items()}


def _is_program(file: Path) -> bool:
    return str(file) in (shutil.which(file.name), sys.executable)
