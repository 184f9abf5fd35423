"""Reading a git repository's commits and files, without a change to it of any kind."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from marginbench.datasets import InputError

from ..isolation.checkout import shared, without_git
from ..isolation.redirect import is_within

# Or git would refresh the index, fetch what a partial clone lacks, run hooks or leave files out.
READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
SETTINGS = (
    f"core.hooksPath={os.devnull}",
    *(f"{key}=false" for key in ("core.fsmonitor", "core.splitIndex", "core.sparseCheckout")),
    "submodule.recurse=false",
)
SUBMODULE = "160000"  # its mode in a tree
SHALLOW = "; this clone is shallow, so fetch more of it: git fetch --unshallow"


class Commit(NamedTuple):
    hash: str  # empty for the working tree
    label: str
    subject: str = ""


WORKING_TREE = Commit("", "working-tree")


class Repository:
    def __init__(self, folder: Path) -> None:
        try:
            self.root = Path(_git(folder, "rev-parse", "--show-toplevel")[:-1]).resolve()
        except InputError as error:
            raise InputError(f"regress needs a git repository's working tree; {error}") from None

    def commits(self, against: str) -> list[Commit]:
        """From the oldest: a revision and the working tree, or a range along first parents."""
        if "..." in against:
            raise InputError(f"{against}: a range has two dots, as in A..B")
        old, is_range, new = against.partition("..")
        if not is_range:
            return [*self._log("-1", self._hash(old)), WORKING_TREE]
        found = self._log(f"{self._hash(old or 'HEAD')}..{self._hash(new or 'HEAD')}")
        if not found:
            raise InputError(f"{against} has no commit; the older revision comes first")
        # If A has gone on since B left it, what A has gained is none of B's regressions.
        try:
            return [*self._log("-1", f"{found[0].hash}^"), *found]
        except InputError:
            raise InputError(f"{against}: the two have no commit in common{self._hint}") from None

    def is_unchanged(self, commit: Commit) -> bool:
        """Whether the working tree is this commit, with no edit and no new file."""
        with suppress(InputError):
            changes = _git(self.root, "status", "--porcelain", "--untracked-files=normal")
            return not changes and commit.hash == self._hash("HEAD")
        return False

    def export(self, commit: Commit, to: Path) -> None:
        if commit.hash:
            store = _git(self.root, "rev-parse", "--absolute-git-dir")[:-1]
            _export(Path(store), self.root, commit.hash, to)
        else:
            _copy(self.root, to, shared(self.root))

    def _hash(self, revision: str) -> str:
        verify = "rev-parse", "--verify", "--end-of-options"
        try:  # in two steps, as `:/text` would take the suffix for a part of its text
            found = _git(self.root, *verify, revision).strip()
            return _git(self.root, *verify, f"{found}^{{commit}}").strip()
        except InputError:
            raise InputError(f"{revision!r} is no commit of this repository{self._hint}") from None

    def _log(self, *selection: str) -> list[Commit]:
        options = "--first-parent", "--reverse", "--encoding=UTF-8", "--format=%x00%H %h %s"
        entries = _git(self.root, "rev-list", *options, *selection, "--").split("\0")[1:]
        return [Commit(*entry.partition("\n")[0].split(" ", 2)) for entry in entries]

    @property
    def _hint(self) -> str:
        return SHALLOW * (_git(self.root, "rev-parse", "--is-shallow-repository") == "true\n")


def _export(store: Path, tree: Path, commit: str, to: Path) -> None:
    """A commit's files, as a checkout has them. `git archive` would obey `export-ignore`."""
    to.mkdir(parents=True, exist_ok=True)
    where = f"--git-dir={store}", f"--work-tree={to}"
    with TemporaryDirectory() as folder:
        _git(to, *where, "read-tree", "--reset", "-u", commit, GIT_INDEX_FILE=f"{folder}/index")
    for entry in _git(to, *where, "ls-tree", "-rz", commit).split("\0"):
        if entry.startswith(SUBMODULE):
            _, _, pinned, path = entry.split(maxsplit=3)
            # One that was never cloned stays empty, as it is in the working tree.
            for own in [*_stores(store, tree, to, path)][:1]:
                try:
                    _export(own, tree / path, pinned, to / path)
                except InputError as error:
                    raise InputError(f"the submodule {path} at {pinned[:7]}: {error}") from None


def _stores(store: Path, tree: Path, exported: Path, path: str) -> Iterator[Path]:
    """Where a submodule's commits may be, though it has since been moved or removed."""
    places = []
    with suppress(InputError):
        listed = _git(exported, "config", "--file=.gitmodules", "-z", "--list").split("\0")
        keys = (key for key in listed if key.endswith(f".path\n{path}"))
        names = (key.removeprefix("submodule.").rpartition(".path\n")[0] for key in keys)
        places = [store / "modules" / name for name in names]
    for place in (*places, tree / path / ".git"):
        with suppress(InputError):
            yield Path(_git(exported, "rev-parse", "--resolve-git-dir", str(place))[:-1])


def _copy(tree: Path, to: Path, environments: list[str]) -> None:
    """The files that are tracked, and those that `git add` would take."""
    new = _git(tree, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    new = [name for name in new if not is_within(str(tree / name), environments)]
    for name in filter(None, {*_git(tree, "ls-files", "-z").split("\0"), *new}):
        file, copy = tree / name, to / name
        if file.is_symlink() or file.is_file():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy, follow_symlinks=False)
        elif (file / ".git").exists():
            _copy(file, copy, environments)


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    settings = [word for setting in SETTINGS for word in ("-c", setting)]
    done = subprocess.run(
        ["git", *settings, *arguments],
        cwd=folder,
        env=without_git() | READ_ONLY | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(f"git says: {said.removeprefix('fatal: ')}")
    return os.fsdecode(done.stdout)
