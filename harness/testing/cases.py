"""From a `marginbench` marker to a test for each problem."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from marginbench.datasets import InputError, Problem
from marginbench.datasets.errors import unknown
from marginbench.datasets.files.options import Options
from marginbench.datasets.invariances import INVARIANCES
from marginbench.datasets.recipe import OBJECTIVE, Recipe, from_folder
from marginbench.datasets.targets import find
from marginbench.solvers import Answer

from ..checking.certify import certify
from ..checking.checker import check

KEYWORDS = [*OBJECTIVE, *Options.__struct_fields__]
SAME = 1e-6  # how far rounding may move a copy's optimum, for it to be the same problem


@dataclass(frozen=True)
class Case:
    source: Recipe | Problem
    invariance: str | None = None

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.source.name or "problem", self.invariance]))

    def matches(self, pattern: str) -> bool:
        """Whether this is the case's, problem's or generator's name. Only `*` is a wildcard."""
        family = self.source.name.partition("[")[0]
        known = self.name, self.source.name, family, f"{family}-{self.invariance}"
        regex = ".*".join(map(re.escape, pattern.split("*")))
        return any(re.fullmatch(regex, name) for name in known)

    def build(self) -> Problem:
        problem = self.source if isinstance(self.source, Problem) else self.source.build()
        if not self.invariance:
            return problem
        if not (made := INVARIANCES[self.invariance](problem, np.random.default_rng(0))):
            pytest.skip("the formulation does not have this invariance")
        copy, carry = made
        copy = copy.replace(name=self.name)
        # The solver is held to the copy's own optimum. But where rounding has moved that, as on
        # hulls that all but touch, the copy is a harder problem and says nothing of invariance.
        before, after = certify(problem), certify(copy)
        is_same = before.outcome is after.outcome
        if is_same and before.w is not None and before.b is not None:
            is_same = check(copy, Answer(*carry(before.w, before.b)), after).passes(SAME)
        if not is_same and self.invariance in ("move", "rotate"):  # the others round nothing
            pytest.skip("rounding makes the copy another problem")
        return copy


def parametrize(
    metafunc: pytest.Metafunc,
    *sources: str | Path | Problem,
    xfail: str | Iterable[str] | Mapping[str, str] = (),
    invariances: bool | str | Iterable[str] = False,
    **options: Any,
) -> None:
    reasons = xfail if isinstance(xfail, Mapping) else dict.fromkeys(_words(xfail), "known failure")
    try:
        for key in sorted(options.keys() - KEYWORDS):
            raise unknown("keyword", key, ["xfail", "invariances", *KEYWORDS])
        if not sources:
            raise InputError('name a suite, as in @pytest.mark.marginbench("smoke")')
        folder, changes = metafunc.definition.path.parent, _changes(invariances)
        C = options.pop("C", [])
        C, options = C if isinstance(C, list | tuple) else [C], from_folder(options, folder)
        found = [s for part in find(sources, options, C, folder=folder) for s in part.sources]
        cases = [Case(recipe, change) for recipe in found for change in changes]
        for pattern in reasons:
            if not any(case.matches(pattern) for case in cases):
                raise unknown("problem in xfail", pattern, (case.name for case in cases))
    except InputError as error:
        raise pytest.fail.Exception(f"{metafunc.definition.name}: {error}", False) from None

    def parameter(case: Case) -> Any:
        # Only a verdict is expected: a mistake in the test itself still fails.
        marks = [
            pytest.mark.xfail(reason=reason, raises=pytest.fail.Exception)
            for pattern, reason in reasons.items()
            if case.matches(pattern)
        ]
        return pytest.param(case, id=case.name, marks=marks)

    metafunc.parametrize("problem", [parameter(case) for case in cases], indirect=True)


def _changes(invariances: bool | str | Iterable[str]) -> list[str | None]:
    if isinstance(invariances, bool):
        return [*INVARIANCES] if invariances else [None]
    for name in (chosen := _words(invariances)):
        if name not in INVARIANCES:
            raise unknown("invariance", name, INVARIANCES)
    return [*chosen] or [None]


def _words(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
