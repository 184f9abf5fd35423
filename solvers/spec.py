"""The one parser of solver specs, `[NAME=]TARGET[OPTIONS]`. Nothing else looks inside the text."""

import math
import pkgutil
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import product
from pathlib import Path
from typing import Any, Self

from marginbench.datasets import InputError, names

BUILTIN = [
    module.name.replace("_", "-")
    for module in pkgutil.iter_modules([str(Path(__file__).with_name("builtin"))])
    if not module.name.startswith("_")
]
PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
MAX_SWEEP = 1000


class Kind(Enum):
    BUILTIN = auto()  # exact
    ENTRY_POINT = auto()  # acme
    FILE = auto()  # my.py:solve
    MODULE = auto()  # mysvm.core:solve
    COMMAND = auto()  # ./train {data}


@dataclass(frozen=True)
class Spec:
    kind: Kind
    source: str  # the name, file, module or program
    attribute: str = ""
    arguments: tuple[str, ...] = ()  # a program's
    alias: str = ""
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> Self:
        first, *more = cls.sweep(text)
        if more:
            raise InputError(f"{text} is a sweep, but one solver is needed here")
        return first

    @classmethod
    def sweep(cls, text: str) -> list[Self]:
        """A spec for each combination in a sweep such as `svc[shrinking=true|false]`."""
        target, options = names.parse(text)
        axes = [
            [names.value(word) for word in dict.fromkeys(map(str.strip, value.split("|")))]
            if isinstance(value, str)
            else [value]
            for value in options.values()
        ]
        if any("" in axis for axis in axes):
            raise InputError(f"{text}: a value in the sweep is empty")
        if (count := math.prod(map(len, axes))) > MAX_SWEEP:
            raise InputError(f"{text} sweeps {count:,} solvers; the limit is {MAX_SWEEP:,}")
        named = re.fullmatch(r"([\w.+-]+)=(.+)", target, re.DOTALL)
        spec = replace(cls._of(named[2] if named else target), alias=named[1] if named else "")
        return [replace(spec, options=dict(zip(options, v, strict=True))) for v in product(*axes)]

    @classmethod
    def _of(cls, target: str) -> Self:
        if not target:
            raise InputError("a solver's name is empty")
        if "{data}" in target:
            try:
                program, *arguments = shlex.split(target)
            except ValueError as error:
                raise InputError(f"{target}: {error}") from None
            return cls(Kind.COMMAND, program, arguments=tuple(arguments))
        source, _, attribute = target.rpartition(":")
        if re.fullmatch(r"[\w.]+", attribute) and re.fullmatch(r".+\.py|\w[\w.]*", source):
            return cls(Kind.FILE if source.endswith(".py") else Kind.MODULE, source, attribute)
        if target.endswith((".py", ".py:")):
            raise InputError(f"{target}: name the function too, as in {target.rstrip(':')}:solve")
        if PLACEHOLDER.search(target) or " " in target or "/" in target:
            raise InputError(f"{target}: a command needs {{data}}, where the problem's file goes")
        return cls(Kind.BUILTIN if target in BUILTIN else Kind.ENTRY_POINT, target)

    def __str__(self) -> str:
        if self.kind is Kind.COMMAND:
            target = shlex.join([self.source, *self.arguments])
        else:
            target = f"{self.source}:{self.attribute}".removesuffix(":")
        return names.spell(f"{self.alias}={target}" if self.alias else target, self.options)

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """The spec with `change` applied to each word that may be the path of a file."""
        # A bare program is looked up on the PATH.
        is_path = self.kind is Kind.FILE or (self.kind is Kind.COMMAND and "/" in self.source)
        source = change(self.source) if is_path else self.source
        return replace(self, source=source, arguments=tuple(map(change, self.arguments)))
