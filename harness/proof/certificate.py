"""A proof that can be taken away: versioned JSON, tied to the data by its hash."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
import numpy as np
from flint import fmpq

from marginbench.datasets import InputError
from marginbench.datasets.arrays import Array
from marginbench.datasets.formulation import FIELDS
from marginbench.datasets.problem import Problem

from ..verdicts import Outcome
from .verify import Multipliers, Refused

FORMAT = "marginbench-certificate"
VERSION = 2  # 1 has the default formulation only, and is still written for that

Row = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


@dataclass(frozen=True)
class Certificate:
    """A primal-dual pair; or α alone, for hulls that meet; or nothing, for a single class.

    Under the squared hinge α follows from (w, b), and is empty.
    """

    alpha: Multipliers | None = None
    w: Array | None = None
    b: fmpq = field(default_factory=fmpq)

    @property
    def outcome(self) -> Outcome:
        if self.alpha is None:
            return Outcome.ONE_CLASS
        return Outcome.NON_SEPARABLE if self.w is None else Outcome.OPTIMAL


class Stored(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The file. Numbers are exact fractions such as "-3/8", and rows count from 0."""

    format: str
    version: int
    digest: str
    C: float | None
    outcome: Outcome
    w: list[str] = []
    b: str = "0"
    rows: list[Row] = []
    alpha: list[str] = []
    bound: list[Row] = []
    loss: str = "hinge"
    intercept: str | float = "free"
    class_weight: str | None = None  # as the option is typed
    weighted: bool = False  # it has sample weights, which only the data can give

    @property
    def options(self) -> dict[str, Any]:
        """What it says that it is for."""
        return {key: getattr(self, key) for key in ("C", *FIELDS)}


def dumps(problem: Problem, proof: Certificate) -> bytes:
    more = (
        problem.formulation.options | {"weighted": True}
        if problem.sample_weight is not None
        else problem.formulation.options
    )
    stored = Stored(
        FORMAT, VERSION if more else 1, problem.digest, problem.C, proof.outcome, **more
    )
    if alpha := proof.alpha:
        stored.rows, stored.bound = alpha.rows.tolist(), alpha.bound.tolist()
        stored.alpha = [str(a) for a in alpha.values]
    if proof.w is not None:
        stored.w, stored.b = [str(q) for q in proof.w], str(proof.b)
    return msgspec.json.format(msgspec.json.encode(stored), indent=1) + b"\n"


def parse(document: dict[str, object]) -> Stored:
    if document.get("version") not in (1, VERSION):
        raise InputError(
            f"the certificate has version {document.get('version')!r}, and this marginbench reads"
            f" up to version {VERSION}; a newer one needs a newer marginbench"
        )
    try:
        return msgspec.convert(document, Stored)
    except msgspec.ValidationError as error:
        raise InputError(f"the certificate is malformed: {error}") from None


def restore(problem: Problem, stored: Stored) -> Certificate:
    """The stored proof, still unverified, if it is for this problem."""
    if stored.C != problem.C:
        raise Refused(f"it is for {'a hard margin' if stored.C is None else f'C = {stored.C}'}")
    for key in "loss", "intercept":
        if getattr(stored, key) != getattr(problem, key):
            raise Refused(f"it is for --{key} {getattr(stored, key)}")
    if stored.weighted and problem.sample_weight is None:
        raise Refused("it is for weighted rows; give --sample-weight")
    if stored.digest != problem.digest:
        raise Refused("it is for other data, weights or --scale: the hash differs")
    is_optimal = stored.outcome is Outcome.OPTIMAL
    has_alpha = stored.outcome is not Outcome.ONE_CLASS and not problem.is_squared
    if (stored.rows or stored.alpha or stored.bound) and not has_alpha:
        raise Refused("it states multipliers, which its proof does not use")
    if (stored.w or stored.b != "0") and not is_optimal:
        raise Refused("it states a hyperplane, and also that there is none")
    if stored.outcome is Outcome.ONE_CLASS:
        return Certificate()
    rows, bound = np.array(stored.rows, int), np.array(stored.bound, int)
    alpha = Multipliers(rows, _fractions(stored.alpha), bound)
    if stored.outcome is Outcome.NON_SEPARABLE:
        return Certificate(alpha)
    return Certificate(alpha, _fractions(stored.w), _fractions([stored.b])[0])


def _fractions(words: list[str]) -> Array:
    for word in words:
        if not re.fullmatch(r"-?[0-9]+(/[1-9][0-9]*)?", word):
            raise InputError(f"the certificate is malformed: {word[:40]!r} is not a fraction")
    return np.array([fmpq(word) for word in words], object)
