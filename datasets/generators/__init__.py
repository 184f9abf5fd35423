"""Problems by name: `generate("separable", n=100)` or `generate("separable[n=100]")`."""

import inspect
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from .. import names
from ..arrays import Array
from ..errors import InputError, unknown
from ..formulation import FIELDS, Formulation, penalty
from ..problem import Problem
from ..scales import SCALES, scale, scaled
from . import planted, real, synthetic, traps

MAX_ENTRIES = 10**9  # 8 GB of float64
MAX_SIDE = 10**8

GENERATORS: dict[str, Callable[..., Problem]] = {
    name.replace("_", "-"): getattr(module, name)
    for module in (planted, synthetic, traps, real)
    for name in module.__all__
}


# Row weights by name, for the parameter `sample_weight`.
WEIGHTS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "counts": lambda rng, n: np.r_[1, 2, rng.integers(0, 4, n)][:n],  # 0 to 3; never all 0
    "lognormal": lambda rng, n: rng.lognormal(size=n),
}


def generate(name: str, /, **parameters: Any) -> Problem:
    """A seeded problem. Its name holds its parameters, and generates it again."""
    family, arguments, full_name = resolve(name, **parameters)
    changes = {key: arguments.pop(key) for key in (*FIELDS, "sample_weight") if key in arguments}
    seed = arguments.get("seed", 0)
    how = arguments.pop("scale") if arguments.get("scale") in SCALES else None
    if "seed" in arguments:
        arguments["rng"] = np.random.default_rng(arguments.pop("seed"))
    with np.errstate(all="ignore"):  # Problem refuses what overflows
        problem = GENERATORS[family](**arguments)
    if kind := changes.get("sample_weight"):  # from a stream of its own, so the rows stay the same
        changes["sample_weight"] = WEIGHTS[kind](np.random.default_rng([1, seed]), problem.n)
    return scaled(problem.replace(name=full_name, is_generated=True, **changes), how)


def defaults(family: str) -> dict[str, Any]:
    """A generator's parameters with their default values."""
    if family not in GENERATORS:
        raise unknown("generator", family, GENERATORS)
    found = {k: p.default for k, p in inspect.signature(GENERATORS[family]).parameters.items()}
    return found | {"seed": 0} if found.pop("rng", None) else found


def resolve(name: str, /, **parameters: Any) -> tuple[str, dict[str, Any], str]:
    """The generator, its checked arguments and the problem's name. Nothing is generated."""
    family, given = names.parse(name)
    usual = defaults(family)
    arguments = dict(usual)
    given |= parameters
    more = Formulation(**{key: given.pop(key) for key in FIELDS if key in given}).options
    if (kind := given.pop("sample_weight", None)) is not None:
        if not isinstance(kind, str) or kind not in WEIGHTS:
            raise unknown("sample_weight for a generator", str(kind)[:40], WEIGHTS)
        more["sample_weight"] = kind
    # `units` has a number of this name. A scaling takes its place, as each would undo it.
    is_own = "scale" in usual and isinstance(given.get("scale"), Real)
    if not is_own and (how := scale(given.pop("scale", None))):
        more["scale"] = how
    for key, value in given.items():
        if key not in usual:
            raise unknown(
                f"parameter of {family}", key, [*usual, *FIELDS, "sample_weight", "scale"]
            )
        arguments[key] = _checked(family, key, value, usual[key])
    n, d = arguments.get("n", 1), arguments.get("d", 1)
    if n * min(d, arguments.get("nonzeros", d)) > MAX_ENTRIES or max(n, d) > MAX_SIDE:
        raise InputError(
            f"{family}: {n:,} × {d:,} is past the limit of {MAX_ENTRIES:,} entries"
            f" and {MAX_SIDE:,} rows or columns"
        )
    shown = {
        key: "hard" if value is None else value
        for key, value in arguments.items()
        if value != usual[key] or (key not in ("seed", "shape", "balance") and value is not None)
    }
    return family, arguments | more, names.spell(family, shown | more)


def _checked(family: str, key: str, value: Any, usual: Any) -> Any:
    if key == "C":
        return penalty(value)
    if isinstance(usual, str):
        return str(value)
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    least = {"n": 2, "d": 1, "nonzeros": 1, "support": 2}.get(key, 0)
    is_whole = isinstance(usual, int)
    if not (is_number and least <= value < math.inf) or (is_whole and value != int(value)):
        kind = "a whole number" if is_whole else "a number"
        raise InputError(f"{family}: {key} must be {kind} of at least {least}, not {value!r}")
    return int(value) if is_whole else float(value)
