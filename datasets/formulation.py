"""Which objective a problem has, beyond its data and C.

    minimise ½‖w‖² + penalty(b) + Σ C_i loss(1 − y_i f(x_i))

C_i is C times the row's weight and its class's.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any, TypeAlias

from . import names
from .errors import InputError, unknown

# Within these bounds on entries and on C, the objective and its parts fit in float64.
SMALLEST, LARGEST = 1e-60, 1e60
LOSSES = ("hinge", "squared_hinge")

Intercept: TypeAlias = str | float  # "free", "none", or B for the penalty ½(b/B)²
ClassWeight: TypeAlias = str | dict[Any, float] | None  # "balanced", or a weight for each label


@dataclass(frozen=True)
class Formulation:
    """The fields take what a user may type, and hold it in one spelling."""

    loss: str = "hinge"
    intercept: Intercept = "free"
    class_weight: ClassWeight = None

    def __post_init__(self) -> None:
        vars(self).update(
            loss=loss(self.loss),
            intercept=intercept(self.intercept),
            class_weight=class_weight(self.class_weight),
        )

    @property
    def options(self) -> dict[str, Any]:
        """The fields that differ from the default, as they stand in a name."""
        usual = asdict(Formulation())
        found = {key: value for key, value in asdict(self).items() if value != usual[key]}
        if isinstance(weights := self.class_weight, dict):
            found["class_weight"] = "+".join(f"{k}={names.word(v)}" for k, v in weights.items())
        return found


FIELDS = tuple(Formulation.__dataclass_fields__)


def penalty(C: object) -> float | None:
    """C as a float. The hard margin, which users write as None or "hard", is None."""
    if C is None or (isinstance(C, str) and C == "hard"):
        return None
    if not _is_between(C, SMALLEST, LARGEST):
        raise InputError(
            f"C must be a positive number from {SMALLEST:g} to {LARGEST:g}, not {C!r};"
            ' give "hard", or leave it out, for a hard margin'
        )
    return float(C)  # type: ignore[arg-type]


def loss(given: object) -> str:
    if (name := str(given).replace("-", "_")) not in LOSSES:
        raise unknown("loss", str(given), LOSSES)
    return name


def intercept(given: object) -> Intercept:
    given = names.value(given) if isinstance(given, str) else given
    if given is None or (isinstance(given, str) and given == "free"):
        return given or "none"
    if not _is_between(given, SMALLEST, LARGEST):
        raise InputError(
            f'intercept must be "free", "none" or a positive number B from {SMALLEST:g} to'
            f" {LARGEST:g}, not {given!r}"
        )
    return float(given)  # type: ignore[arg-type]


def class_weight(given: object) -> ClassWeight:
    """Text is "balanced", or LABEL=WEIGHT items joined by `+` or a comma."""
    if given is None or (isinstance(given, str) and given in ("balanced", "none")):
        return "balanced" if given == "balanced" else None
    if isinstance(given, str):
        given = names.pairs(given) or given
    if not isinstance(given, Mapping):
        raise InputError(f'class_weight must be "balanced" or LABEL=WEIGHT, not {given!r}')
    for label, weight in given.items():
        if not _is_between(weight, 0, math.nextafter(math.inf, 0)):
            raise InputError(
                f"the weight of the class {label!r} must be a finite number of at least 0,"
                f" not {weight!r}"
            )
    plain = {getattr(k, "item", lambda k=k: k)(): float(v) for k, v in given.items()}
    return dict(sorted(plain.items(), key=str)) or None


def _is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= value <= high  # type: ignore[operator]
