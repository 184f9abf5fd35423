"""From any name to problems: a suite, a data file, a generator or a Problem.

Every command and the pytest marker name problems this way. A file or a generator may carry options
in brackets, as in `train.csv[C=1,label=class]`.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec

from . import names
from .errors import InputError, unknown
from .formulation import Formulation
from .generators import GENERATORS
from .problem import SIGNS, Problem
from .recipe import Recipe, from_folder
from .scales import SCALES, scale, scaled
from .suite import SHARED, SUITES, Suite, distinct, read_suite, seeded

Source: TypeAlias = Recipe | Problem


class Found(NamedTuple):
    suite: Suite | None
    sources: list[Source]


def find(
    targets: Sequence[Any],
    options: dict[str, Any] | None = None,
    C: Sequence[Any] = (),
    seed: int = 0,
    folder: Path = Path(),
) -> Iterator[Found]:
    """Each suite's problems, and then all the others, once for each C.

    `options` are keywords of `load`. Each outranks the same option of a target.
    """
    options = options or {}
    found = [_identify(target, folder) for target in targets]
    loose = [source for source in found if not isinstance(source, Suite)]
    if C and not loose:
        raise InputError("C applies to files and generators; a suite sets its own")
    if (reading := options.keys() - SHARED) and not any(getattr(s, "file", None) for s in loose):
        raise InputError(f"{', '.join(reading)}: only for a data file that is named directly")
    shared = {key: value for key, value in options.items() if key in SHARED}
    for suite in found:
        if isinstance(suite, Suite):
            recipes = [recipe.with_options(**shared) for recipe in suite.recipes(seed)]
            yield Found(suite, [*distinct(recipes)])
    sources = [
        with_options(source, (options if getattr(source, "file", None) else shared) | penalty)
        for source in loose
        for penalty in [{"C": value} for value in C] or [{}]
    ]
    if sources:
        recipes = distinct([seeded(s, seed) for s in sources if isinstance(s, Recipe)])
        # A name is passed around, and must not show a folder that is none of the project's.
        recipes = [
            r if _is_within(r.file, folder) else msgspec.structs.replace(r, prefix="")
            for r in recipes
        ]
        yield Found(None, [*recipes, *(s for s in sources if isinstance(s, Problem))])


def find_one(target: str, options: dict[str, Any]) -> Recipe:
    """The recipe for a file or a generator."""
    C = [options.pop("C")] if "C" in (options := dict(options)) else []
    if isinstance(_identify(target, Path()), Suite):
        raise InputError(f"{target} is a suite; name one data file or generator")
    (recipe,) = next(find([target], options, C)).sources
    assert isinstance(recipe, Recipe)
    return recipe


def with_options(source: Source, options: dict[str, Any]) -> Source:
    """The source under other options, which its name then shows."""
    if isinstance(source, Recipe):
        return source.with_options(**options)
    if not options:
        return source
    bare, shown = names.parse(source.name or "problem")
    other = source.replace(**{key: value for key, value in options.items() if key != "scale"})
    earlier = shown["scale"] if shown.get("scale") in SCALES else None
    if (how := scale(options.get("scale", earlier))) != earlier:
        if earlier:
            raise InputError(f"{source.name} is scaled already, so it can take no other scale")
        other = scaled(other, how)
    spelled = {"C": other.C or "hard", "sample_weight": True} | other.formulation.options
    spelled |= {"scale": how} if how else {}
    shown = {key: value for key, value in shown.items() if key in spelled or key not in options}
    shown |= {key: spelled[key] for key in options if key in spelled}
    return other.replace(name=names.spell(bare, shown))


def under(source: Source, own: Formulation) -> Source:
    """The source, with a solver's own formulation in the fields that are still open."""
    if isinstance(source, Problem):
        return source
    if isinstance(own.class_weight, dict) and own.class_weight.keys() <= {-1, 1}:
        weights = own.class_weight  # a solver sees the signs, not the labels
        own = replace(own, class_weight={k: weights[s] for k, s in SIGNS.items() if s in weights})
    return source.with_options(**(asdict(own) | source.objective))


def is_fixed(source: Source) -> bool:
    """Whether the user chose the loss and the intercept, rather than leave them to the solvers."""
    return isinstance(source, Problem) or {"loss", "intercept"} <= source.options.keys()


def _identify(target: Any, folder: Path) -> Suite | Source:
    if isinstance(target, Problem | Recipe):
        return target
    if not isinstance(target, str | os.PathLike):
        raise InputError(f"a target is a name, a path or a Problem, not {type(target).__name__}")
    if target in SUITES:
        return read_suite(str(target))
    text = os.path.expanduser(target)  # noqa: PTH111 (this one never raises)
    if text.lower().endswith(".toml"):
        return read_suite(folder / text)
    name, options = (text, {}) if _is_data(folder / text) else names.parse(text)
    if name == "-" or _is_data(folder / name):
        file = name if name == "-" else str(folder / name)
        return Recipe(file=file, options=from_folder(options, folder))
    if name in GENERATORS:
        return Recipe(name, options=options)
    if os.path.isdir(folder / name):  # noqa: PTH112
        raise InputError(f"{name} is a folder; name a data file, a suite or a generator")
    if re.search(r"[./]", name):
        raise InputError(f"{name}: no such file")
    raise unknown("suite, generator or file", name, [*SUITES, *GENERATORS])


def _is_within(file: str | None, folder: Path) -> bool:
    return Path(file or "").resolve().is_relative_to(folder.resolve())


def _is_data(path: Path) -> bool:
    """A file or a pipe. These two never raise, not even for a name that is too long."""
    return os.path.exists(path) and not os.path.isdir(path)  # noqa: PTH110, PTH112
