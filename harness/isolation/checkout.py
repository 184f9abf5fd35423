"""A revision's files in a folder of their own, which stands in for the user's working tree."""

import json
import os
import re
import site
import sys
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlparse

from packaging.utils import canonicalize_name

from marginbench.solvers.registry import GROUP
from marginbench.solvers.spec import Kind, Spec

from . import redirect
from .places import INTERFACE
from .sources import CODE

# Git sets these for a hook. They would lead a revision's own `git` to the user's repository.
GIT_VARIABLES = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
SCRIPT = 2**20  # bytes of a program that are searched for paths


@dataclass(frozen=True)
class Checkout:
    repository: Path  # the working tree
    cwd: Path  # the user's working folder, within it
    home: Path  # holds the files, and our own beside them
    copies: tuple[str, ...] = ()  # the repository's code, as it is installed elsewhere

    @property
    def root(self) -> Path:
        return self.home / "tree" / self.repository.name

    @property
    def folder(self) -> Path:
        """The working folder of its processes."""
        return self.root / self.cwd.relative_to(self.repository)

    def create(self) -> None:
        """Add what its processes need to the files in `root`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.home / "site").mkdir(exist_ok=True)
        start = f"Redirection(**{vars(self._redirection)!a}).install()\n"
        source = Path(redirect.__file__).read_text("utf-8")
        (self.home / "site" / "sitecustomize.py").write_text(source + start, "utf-8")
        Path(self._redirection.log).write_bytes(b"")

    def built(self) -> Self:
        """The checkout after its build, which may have installed it."""
        checkout = replace(self, copies=tuple(self._installed()))
        checkout.create()
        return checkout

    def replaces(self, path: Path) -> bool:
        return self._redirection.moved(str(path)) != str(path)

    def moved(self, text: str) -> str:
        """With each absolute path into the working tree leading into this revision instead."""
        return self._paths.sub(lambda found: self._redirection.moved(found[0]), text)

    def import_path(self) -> list[str]:
        return [self._redirection.moved(str(entry)) for entry in sys.path]

    def environment(self) -> dict[str, str]:
        found = {key: self.moved(value) for key, value in without_git().items()}
        path = filter(None, [str(self.home / "site"), found.get("PYTHONPATH")])
        return found | {"PYTHONPATH": os.pathsep.join(path), "PWD": str(self.folder)}

    def spec(self, spec: Spec) -> Spec:
        """The solver as this revision names it."""
        if spec.kind is Kind.ENTRY_POINT:  # what is installed is the working tree's declaration
            for file in sorted(self.root.rglob("pyproject.toml"), key=lambda f: len(f.parts)):
                if target := _project(file).get("entry-points", {}).get(GROUP, {}).get(spec.source):
                    entry = metadata.EntryPoint(spec.source, target, GROUP)
                    alias = spec.alias or spec.source
                    attribute = entry.attr or "solve"
                    return Spec(Kind.MODULE, entry.module, attribute, (), alias, spec.options)
        return spec.with_paths(self._word)

    def note(self, paths: Iterable[str]) -> None:
        """Of these files that its solver read, log those that are another version's."""
        for path in filter(os.path.isabs, paths):
            self._redirection.note(path)

    def note_scripts(self, files: Iterable[Path]) -> None:
        """Only Python says what it reads. Of other scripts, log the paths in their text."""
        for file in files:
            self.note([str(file)])
            with file.open("rb") as stream:
                text = stream.read(SCRIPT)
            if file.suffix != ".py" and b"\0" not in text:
                self.note(self._paths.findall(os.fsdecode(text)))

    def stray(self) -> Path | None:
        """The first file of another version that its processes have read."""
        first = Path(self._redirection.log).read_bytes().partition(b"\0")[0]
        return Path(os.fsdecode(first)) if first else None

    @cached_property
    def _redirection(self) -> redirect.Redirection:
        places = map(str, (self.repository, self.root, self.home / "strays"))
        repository, root, log = places
        return redirect.Redirection(repository, root, log, shared(self.repository), self.copies)

    @property
    def _paths(self) -> re.Pattern[str]:
        """Matches an absolute path in a text. Only the repository's may hold a space."""
        return re.compile(rf"(?:{re.escape(str(self.repository))}|(?<![\w.}}/])/)[^\s:;'\"]*")

    def _word(self, word: str) -> str:
        """A word of a spec, which may be a path from the user's working folder."""
        whole = os.path.normpath(self.cwd / os.path.expanduser(word))  # noqa: PTH111 (never raises)
        if not os.path.exists(whole):  # noqa: PTH110 (nor does this)
            return self.moved(word)
        moved = self._redirection.moved(whole)
        return word if moved == os.path.normpath(self.folder / word) else moved

    def _installed(self) -> Iterator[str]:
        """The modules and libraries that an install has copied from any version of the project."""
        folders = [f for f in (self.cwd, *self.cwd.parents) if f.is_relative_to(self.repository)]
        names = {canonicalize_name(_project(f / "pyproject.toml").get("name", "")) for f in folders}
        for found in metadata.distributions():
            url = json.loads(found.read_text("direct_url.json") or "{}").get("url", "")
            source = Path(unquote(urlparse(url).path) if url.startswith("file:") else "/").resolve()
            is_ours = any(map(source.is_relative_to, (self.repository, self.home.parent)))
            if is_ours or canonicalize_name(found.name or "?") in names:
                for file in found.files or ():
                    if file.suffix in CODE and "editable" not in file.name:  # that is its finder
                        yield os.path.realpath(str(file.locate()))


def shared(repository: Path) -> list[str]:
    """What lies in the repository yet belongs to no revision: environments, and the harness."""
    environments = [sys.prefix, sys.base_prefix, *site.getsitepackages()]
    environments += [str(file.parent) for file in repository.glob("*/pyvenv.cfg")]
    places = {Path(place).resolve() for place in (*environments, *map(str, INTERFACE))}
    return sorted(str(place) for place in places if repository in place.parents)


def without_git() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key not in GIT_VARIABLES}


def _project(file: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return tomllib.loads(file.read_text("utf-8")).get("project", {})
    return {}
