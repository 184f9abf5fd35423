"""The code that a solver runs: its local files, and the libraries that they import.

Imports are read from the text, not observed, so that one inside a function counts too.
"""

import ast
import io
import os
import pickle
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.machinery import all_suffixes
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle
from packaging.requirements import Requirement

from marginbench.datasets import InputError
from marginbench.solvers.registry import BUILTIN, get

OURS = Path(__file__).resolve().parents[2]  # the folder that holds our three packages
PACKAGES = [OURS / name for name in ("datasets", "solvers", "harness")]
CODE = (".py", ".so", ".dylib")


def pickled(given: Any) -> tuple[bytes, set[str]]:
    """A solver that was given as an object, and the modules that it names."""
    solver, modules = get(given), set()

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, ModuleType | FunctionType | type):
                modules.add(value.__name__ if isinstance(value, ModuleType) else value.__module__)
            return super().reducer_override(value)

    by_value: list[ModuleType] = []
    try:
        while True:
            Pickler(file := io.BytesIO()).dump(solver)
            # A test module, say, may have been imported in a way that no other process can repeat.
            found = (sys.modules[name] for name in modules if name in sys.modules)
            if not (lost := [m for m in found if m not in by_value and _is_lost(m)]):
                return file.getvalue(), {name for name in modules if name}
            for module in lost:
                cloudpickle.register_pickle_by_value(module)
                by_value.append(module)
    except (pickle.PicklingError, TypeError, ValueError) as error:
        raise InputError(
            f"{solver.name} cannot be sent to its own process: {error};"
            " put it in a file, and name it as FILE.py:FUNCTION"
        ) from None
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)


def trace(files: Iterable[Path], modules: Iterable[str] = ()) -> tuple[set[Path], set[str]]:
    """The local files reached from these files and modules, and the other top-level imports."""
    local: set[Path] = set()
    outside: set[str] = set()
    waiting = list(files)
    roots = [*dict.fromkeys(file.parent for file in waiting if not is_installed(file)), *folders()]

    @cache
    def follow(name: str, *places: Path) -> None:
        top, _, rest = name.partition(".")
        if top == "marginbench":
            waiting.extend(_module_files(rest, [OURS]))
        elif top not in sys.stdlib_module_names and top != "__main__":
            found = _module_files(name, places) or (_elsewhere(name) if places else [])
            waiting.extend(found)
            outside.update([] if found else [top])

    for name in modules:
        follow(name, *roots)
    while waiting:
        if (file := waiting.pop()) in local:
            continue
        local.add(file)
        near = [] if is_ours(file) else [file.parent, *roots]
        for level, name in _mentions(file):
            if level < 0:  # a string may name a module, a built-in solver or a library for ctypes
                places = [file.parent, Path.cwd()]
                if name.endswith(CODE):
                    waiting.extend((p / name).resolve() for p in places if (p / name).is_file())
                elif name in BUILTIN:
                    follow(builtin_module(name))
                elif all(part.isidentifier() for part in name.split(".")):
                    waiting.extend(_module_files(name, places[:1]))
            elif level == 0:
                follow(name, *near)
            elif level <= len(file.parents):
                waiting.extend(_module_files(name, [file.parents[level - 1]]))
    return local, outside


def versions(imports: Iterable[str]) -> dict[str, str]:
    """The installed distributions behind these top-level imports, and all that they require."""
    found: dict[str, str] = {}
    waiting = [name for top in imports for name in _distributions().get(top, [])]
    while waiting:
        if (name := waiting.pop().lower().replace("_", "-")) not in found:
            with suppress(metadata.PackageNotFoundError):
                found[name], required = _distribution(name)
                waiting += required
    return dict(sorted(found.items()))


def builtin_module(name: str) -> str:
    return f"marginbench.solvers.builtin.{name.replace('-', '_')}"


def folders() -> list[Path]:
    """The folders on the import path that hold the user's own code."""
    return [path for entry in sys.path if not is_installed(path := Path(entry).resolve())]


def is_installed(path: Path) -> bool:
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib")) or path.suffix == ".zip"
    return is_standard or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


@cache
def is_ours(path: Path) -> bool:
    return any(path.is_relative_to(package) for package in PACKAGES)


def _is_lost(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    if not file or is_installed(path := Path(file).resolve()) or is_ours(path):
        return False
    return module.__name__ != "__main__" and path not in (
        _module_files(module.__name__, folders()) or _elsewhere(module.__name__)
    )


def _module_files(name: str, roots: Iterable[Path]) -> list[Path]:
    """The files that importing a dotted name runs, from the first root that has any."""
    for place in roots:
        found = []
        for part in filter(None, name.split(".")):
            options = [f"{place}/{part}{end}" for end in ("/__init__.py", *all_suffixes())]
            found += [*map(Path, filter(os.path.isfile, options))][:1]
            if not (place := place / part).is_dir():
                break
        if found:
            return found
    return []


def _elsewhere(name: str) -> list[Path]:
    """A module's files, if it is installed in editable mode, which uses a finder of its own."""
    for finder in sys.meta_path:
        with suppress(ImportError, AttributeError):
            spec = finder.find_spec(name.partition(".")[0], None)
            if spec and spec.has_location and spec.origin:
                file = Path(spec.origin).resolve()
                root = file.parents[1 if file.stem == "__init__" else 0]
                return [] if is_installed(file) else _module_files(name, [root])
    return []


def _mentions(file: Path) -> list[tuple[int, str]]:
    """What a file imports, each with its number of leading dots; its short strings have -1."""
    return list(_read(file, file.stat().st_mtime_ns)) if file.suffix == ".py" else []


@cache
def _read(file: Path, modified: int) -> tuple[tuple[int, str], ...]:
    try:
        return tuple(_walk(ast.parse(file.read_bytes()), with_strings=not is_ours(file)))
    except (SyntaxError, ValueError):
        return ()


def _walk(tree: ast.AST, with_strings: bool) -> Iterator[tuple[int, str]]:
    nodes = [tree]
    while nodes:
        node = nodes.pop()
        nodes += [
            n for n in ast.iter_child_nodes(node) if with_strings or not isinstance(n, ast.expr)
        ]
        match node:
            case ast.Import(names=names):
                yield from ((0, alias.name) for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                yield from ((level, f"{module or ''}.{alias.name}") for alias in names)
            case ast.Constant(value=str(text)) if len(text) < 100 and text.isprintable():
                yield -1, text


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


@cache
def _distribution(name: str) -> tuple[str, list[str]]:
    found = metadata.distribution(name)
    needs = map(Requirement, found.requires or [])
    return found.version, [
        n.name for n in needs if not n.marker or n.marker.evaluate({"extra": ""})
    ]
