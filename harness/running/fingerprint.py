"""Keys of all that a cell depends on. A resumed run reuses a cell only if its key is the same."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from marginbench.datasets import Problem

from ..isolation import sources
from ..store import Part
from . import machine
from .plan import Files, Group, Source
from .task import Entrant

JUDGE = "marginbench.harness.running.ladder"  # with what it imports: the generators and the checker


@dataclass
class Site:
    """A kind of place where cells are timed."""

    machine: dict[str, Any]
    versions: dict[str, dict[str, str]]  # for each import, the libraries behind it
    code: str  # a key of our own code there


def imports(groups: list[Group]) -> list[str]:
    theirs = (name for group in groups for entrant in group.entrants for name in entrant.imports)
    return sorted({*theirs, *_judge()[1]})


def site(imports: list[str]) -> Site:
    """This place."""
    found = {name: sources.versions([name]) for name in imports}
    found["marginbench"] = {"marginbench": version("marginbench")}
    return Site(machine.describe(), found, _code(_judge()[0]))


def part(group: Group, sites: list[Site], host: str, files: Files) -> Part:
    """The group as it is stored, with a key for each problem and each solver."""
    settings = asdict(group.settings)
    # A cell is of one accuracy, so asking for others does not change it.
    shared = _key(
        {key: value for key, value in settings.items() if key != "accuracies"},
        host,
        [(s.machine, s.code, _libraries(s, {"marginbench", *_judge()[1]})) for s in sites],
    )
    return Part(
        settings,
        {
            e.name: _key(_solver(e), [_libraries(s, e.imports) for s in sites])
            for e in group.entrants
        },
        {name: _key(_data(source, files), shared) for name, source in group.problems.items()},
    )


def _solver(entrant: Entrant) -> tuple[Any, ...]:
    return entrant.spec, entrant.missing, _code(entrant.files)


def _data(source: Source, files: Files) -> Any:
    """A generator's name fixes its numbers. Storage is not in a digest, but changes the times."""
    if not isinstance(source, Problem):
        if source.file is None:
            return source.name
        source = files.problem(source)
    return source.digest, source.is_sparse


def _libraries(site: Site, imports: Iterable[str]) -> list[dict[str, str]]:
    return [site.versions[name] for name in sorted(imports)]


def _code(files: Iterable[Path]) -> str:
    digests = []
    for path in files:
        with path.open("rb") as file:
            digests.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return _key(sorted(digests))


@cache
def _judge() -> tuple[set[Path], set[str]]:
    return sources.trace([], [JUDGE])


def _key(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
