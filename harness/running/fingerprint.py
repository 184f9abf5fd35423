"""Keys of what a cell depends on, as far as that is known before it is done.

A resumed run reuses a cell only if its key is the same, and the files that it read are too.
"""

import hashlib
import sys
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from marginbench.datasets import Problem

from ..isolation.calls import is_builtin
from ..isolation.places import PACKAGES
from ..store import Part
from . import machine
from .freshness import stamp
from .plan import Files, Group
from .task import Entrant, Instance

OURS = ("marginbench", "flint", "numba", "numpy", "scipy")  # what makes and checks the problems
NOT_JUDGING = {"cli", "regression", "report", "testing"}  # our folders that no cell depends on


@dataclass
class Site:
    """A kind of place where cells are timed."""

    machine: dict[str, Any]
    versions: dict[str, str]  # of the solvers' libraries and ours
    code: str  # a key of our own code and libraries there


def libraries(groups: list[Group]) -> list[str]:
    return sorted({name for group in groups for e in group.entrants for name in e.libraries})


def site(modules: list[str]) -> Site:
    """This place."""
    return Site(machine.describe(), _versions([*OURS, *modules]), _key(_code(), _versions(OURS)))


def part(group: Group, sites: list[Site], host: str, files: Files) -> Part:
    """The group as it is stored, with a key for each problem and each solver."""
    settings = asdict(group.settings)
    # A cell is of one accuracy, so asking for others does not change it.
    shared = _key(
        {key: value for key, value in settings.items() if key != "accuracies"},
        host,
        [(s.machine, s.code) for s in sites],
    )
    return Part(
        settings,
        {entrant.name: _solver(entrant) for entrant in group.entrants},
        {name: _key(_data(one, files), shared) for name, one in group.problems.items()},
    )


def _solver(entrant: Entrant) -> str:
    """The same spec means other files from another folder."""
    known = entrant.description
    place = None if is_builtin(entrant.given) else (Path.cwd(), sys.path)
    stamps = [stamp(str(file)) for file in known.files]
    return _key(entrant.given, known.missing, entrant.checkout or place, stamps)


def _data(instance: Instance, files: Files) -> Any:
    """A generator's name fixes its numbers. Storage is not in a digest, but changes the times."""
    source, is_fixed, pipeline = instance
    if pipeline:  # its steps may make another X each time
        return uuid.uuid4()
    if not isinstance(source, Problem):
        if source.file is None:
            return source.name, is_fixed
        source = files.problem(source)
    return source.digest, source.is_sparse, is_fixed, source.test and source.test.digest


def _versions(modules: Iterable[str]) -> dict[str, str]:
    found = {name for module in modules for name in _distributions().get(module, [])}
    return {name.lower().replace("_", "-"): metadata.version(name) for name in sorted(found)}


@cache
def _distributions() -> dict[str, list[str]]:
    return {**metadata.packages_distributions(), "marginbench": ["marginbench"]}


@cache
def _code() -> str:
    state = hashlib.sha256()
    for package in PACKAGES:
        for file in sorted(package.rglob("*.py")):
            if file.relative_to(package).parts[0] not in NOT_JUDGING:
                state.update(file.read_bytes())
    return state.hexdigest()


def _key(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
