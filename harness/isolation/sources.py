"""A solver's code, made ready to be sent to another process or machine."""

import ast
import io
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import all_suffixes
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from marginbench.datasets import InputError
from marginbench.solvers import get

from .places import folders, is_installed, is_ours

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


def trace(files: Iterable[Path], modules: Iterable[str] = ()) -> set[Path]:
    """The user's files that these files and modules reach.

    Imports are read from the text, as one inside a function has not happened yet.
    """
    local: set[Path] = set()
    waiting = list(files)
    roots = [*dict.fromkeys(file.parent for file in waiting if not is_installed(file)), *folders()]

    @cache
    def follow(name: str, *places: Path) -> None:
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "__main__", "marginbench"}:
            waiting.extend(_module_files(name, places) or _elsewhere(name))

    for name in modules:
        follow(name, *roots)
    while waiting:
        if (file := waiting.pop()) in local or is_installed(file) or is_ours(file):
            continue
        local.add(file)
        for level, name in _mentions(file):
            if level < 0:  # a string may name a module, or a library for ctypes
                places = [file.parent, Path.cwd()]
                if name.endswith(CODE):
                    waiting.extend((p / name).resolve() for p in places if (p / name).is_file())
                elif all(part.isidentifier() for part in name.split(".")):
                    waiting.extend(_module_files(name, places[:1]))
            elif level == 0:
                follow(name, file.parent, *roots)
            elif level <= len(file.parents):
                waiting.extend(_module_files(name, [file.parents[level - 1]]))
    return local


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


def _mentions(file: Path) -> Iterator[tuple[int, str]]:
    """What a file imports, each with its number of leading dots; its short strings have -1."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(file.read_bytes())) if file.suffix == ".py" else ():
            match node:
                case ast.Import(names=names):
                    yield from ((0, alias.name) for alias in names)
                case ast.ImportFrom(module=module, names=names, level=level):
                    yield from ((level, f"{module or ''}.{alias.name}") for alias in names)
                case ast.Constant(value=str(text)) if len(text) < 100 and text.isprintable():
                    yield -1, text
