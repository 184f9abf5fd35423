"""Importing users' code, so that two versions of one solver can live in one process.

Python keeps one module of each name. So each plug-in has a `Home`, which puts the modules from its
own folder into `sys.modules` when it is entered, and takes those of the last home out.
"""

import importlib
import os
import pkgutil
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, ClassVar

from marginbench.datasets import InputError


class Home:
    """While it is entered, imports look in these folders first, as a script's do."""

    last: ClassVar["Home | None"] = None
    depth: ClassVar[int] = 0  # of the homes that are entered now

    def __init__(self, *folders: Path) -> None:
        # Libraries are shared by all, and many cannot be imported twice.
        self.folders = [str(f) for f in folders if f.name not in ("site-packages", "dist-packages")]
        self.shared: set[str] = set()  # imported from here by someone else, and so left alone
        self.own: dict[str, ModuleType] = {}  # imported from here; kept while another home is in
        self.hidden: dict[str, ModuleType] = {}  # their namesakes from elsewhere

    def __enter__(self) -> None:
        if Home.last is not self:  # otherwise nothing here is slow enough to show in a time
            Home.leave()
            names = {module.name for module in pkgutil.iter_modules(self.folders)}
            names -= {*sys.stdlib_module_names, "__main__", "marginbench"}
            self.shared = self._loaded() - self.own.keys()
            self.hidden = _take(names - self.shared | self.own.keys())
            sys.modules.update(self.own)
            Home.last = self
        sys.path[:0] = self.folders
        Home.depth += 1

    def __exit__(self, *_: object) -> None:
        Home.depth -= 1
        for folder in self.folders:
            if folder in sys.path:
                sys.path.remove(folder)

    @classmethod
    def leave(cls) -> None:
        """Give `sys.modules` back as it was before any home was entered."""
        if home := cls.last:
            home.own = _take(home._loaded() - home.shared)
            sys.modules.update(home.hidden)
            cls.last = None

    def _loaded(self) -> set[str]:
        """The top-level modules and packages that came from here."""
        return {
            name
            for name, module in list(sys.modules.items())
            if "." not in name
            and any(str(Path(place).parent) in self.folders for place in _places(module))
        }


def import_source(source: str, folders: tuple[Path, ...]) -> tuple[Any, Home]:
    """The module for an absolute `FILE.py`, or for a dotted name sought first in `folders`.

    It is imported once for all its options, and again only after an edit.
    """
    key = source, () if source.endswith(".py") else folders
    if key not in _imported or any(_text(f) != text for f, text in _imported[key][2].items()):
        try:
            module, home = _import(source, folders)
        finally:
            Home.leave()
        files = (getattr(m, "__file__", None) or "" for m in (module, *home.own.values()))
        _imported[key] = module, home, {file: _text(file) for file in files if file.endswith(".py")}
    return _imported[key][:2]


_imported: dict[tuple[str, tuple[Path, ...]], tuple[Any, Home, dict[str, bytes | None]]] = {}


def _text(file: str) -> bytes | None:
    return Path(file).read_bytes() if Path(file).is_file() else None


def _import(source: str, folders: tuple[Path, ...]) -> tuple[Any, Home]:
    if source.endswith(".py"):
        path = root = Path(source)
        while (root := root.parent) != root.parent and (root / "__init__.py").exists():
            pass  # up to the top of its package, so that relative imports work
        parts = [p for p in path.relative_to(root).with_suffix("").parts if p != "__init__"]
        home, name = Home(*dict.fromkeys([root, path.parent])), ".".join(parts)
        is_importable = parts[0] not in sys.stdlib_module_names and "." not in "".join(parts)
        is_importable &= parts[0] != "__main__" and not path.with_suffix("").is_dir()
    else:
        home, name, is_importable = Home(*folders), source, True
    with home, importing(source):
        if is_importable:
            return importlib.import_module(name), home
        return SimpleNamespace(**runpy.run_path(source)), home


@contextmanager
def importing(source: str) -> Iterator[None]:
    """Keep a module from our arguments and our standard output, and say why it broke."""
    saved = sys.argv, sys.dont_write_bytecode
    # Python takes cached bytecode as current after an edit of the same size in the same second.
    sys.argv, sys.dont_write_bytecode = [source], True
    importlib.invalidate_caches()
    stdout = os.dup(1)
    os.dup2(2, 1)  # a build step or a C library writes to the descriptor
    try:
        with redirect_stdout(sys.stderr):
            yield
    except SystemExit as error:
        raise InputError(
            f"cannot import {source}: it called exit({error.code!r}){_where(error)};"
            ' put a script\'s work under `if __name__ == "__main__":`'
        ) from None
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"cannot import {source}: {cause}{_where(error)}") from None
    finally:
        sys.argv, sys.dont_write_bytecode = saved
        os.dup2(stdout, 1)
        os.close(stdout)


def _where(error: BaseException) -> str:
    """The last line that ran at a module's top level, which is the user's to mend."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
    if not frames or isinstance(error, SyntaxError):
        return ""
    return f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})"


def _places(module: ModuleType) -> list[str]:
    known = getattr(module, "__dict__", {})  # not getattr, which sets off lazy modules
    return [place for place in known.get("__path__") or [known.get("__file__")] if place]


def _take(tops: set[str]) -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] in tops]
    return {name: sys.modules.pop(name) for name in names}
