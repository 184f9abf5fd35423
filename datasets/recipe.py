"""How to make a problem. A recipe is small, so it can be listed, filtered and sent elsewhere."""

from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from . import names
from .errors import InputError
from .files import load
from .files.options import Options
from .formulation import FIELDS, Formulation, penalty
from .generators import generate, resolve
from .problem import Problem
from .scales import scale

OBJECTIVE = ("C", *FIELDS)  # the options that leave the data as it is
PATHS = ("labels", "test")  # the options that name another file


class Recipe(msgspec.Struct, frozen=True):
    """A generator or a file. A field of the formulation that `options` lacks is still open."""

    generator: str | None = None
    file: str | None = None
    options: dict[str, Any] = {}  # the generator's parameters, or the keywords of `load`
    prefix: str = ""  # the folders that tell it from a file of the same name

    def __post_init__(self) -> None:
        if self.file is not None:
            Options.of(self.reading)
            if self.file != "-" and not Path(self.file).exists():
                raise InputError(f"file: there is no file {self.file}")
        self.name  # noqa: B018 (spelling it checks the other options)

    @property
    def reading(self) -> dict[str, Any]:
        return {key: value for key, value in self.options.items() if key not in OBJECTIVE}

    @property
    def objective(self) -> dict[str, Any]:
        return {key: value for key, value in self.options.items() if key in OBJECTIVE}

    @property
    def name(self) -> str:
        if self.file is None:
            return resolve(self.generator or "", **self.options)[2]
        shown: dict[str, Any] = {"C": penalty(self.options.get("C"))} | self.reading
        shown["scale"] = scale(shown.pop("scale", None))
        shown |= Formulation(**{k: v for k, v in self.options.items() if k in FIELDS}).options
        for key, value in shown.items():
            if key == "sample_weight" and np.ndim(value):
                shown[key] = True
            elif isinstance(value, list | tuple):
                shown[key] = "+".join(map(str, value))
            elif key in PATHS and value:
                shown[key] = Path(value).name
        shown = {key: value for key, value in shown.items() if value is not None}
        return self.prefix + names.spell(Path(self.file).name, shown)

    def reads(self, path: Path) -> bool:
        """Whether this is one of its files, which nothing may overwrite."""
        files = filter(None, [self.file, *(self.options.get(key) for key in PATHS)])
        return path.exists() and any(Path(f).exists() and path.samefile(f) for f in files)

    def with_options(self, **options: Any) -> Self:
        return type(self)(self.generator, self.file, self.options | options, self.prefix)

    def build(self) -> Problem:
        if self.file is None:
            return generate(self.name)
        return self.complete(load(self.file, **self.reading))

    def complete(self, data: Problem) -> Problem:
        """The problem, from the file's data as `load` gives it for the options `reading`."""
        return data.replace(name=self.name, **self.objective)


def from_folder(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The options, with the files that they name taken from this folder."""
    paths = {key: value for key, value in options.items() if key in PATHS and value}
    return options | {key: str(folder / Path(str(v)).expanduser()) for key, v in paths.items()}
