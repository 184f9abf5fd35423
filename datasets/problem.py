"""A linear SVM problem: rows, two labels, a penalty and a formulation."""

import hashlib
from dataclasses import KW_ONLY, dataclass, field, fields
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from . import arrays, names
from .arrays import Array, Matrix
from .errors import InputError, unknown
from .formulation import LARGEST, SMALLEST, ClassWeight, Formulation, Intercept, penalty

# A soft margin is the hard one once C passes the largest multiplier; few libraries take infinity.
# Multipliers are at most 2/margin², so on standardised rows this serves margins down to 1.4e-5.
HARD_C = 1e10
FAINTEST = 1e-290  # of a C_i: it and its inverse are then far from underflow and overflow
HASHED = 2**18  # entries hashed at a time
SIGNS = {"negative": -1, "positive": 1}  # these name a class, whatever its label
# The fields that no optimum rests on.
NOTES = {"name", "summary", "features", "lines", "is_generated", "test"}


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Minimise ½‖w‖² + penalty(b) + Σ C_i loss(1 − y_i (w.x_i + b)); `C=None` is the hard margin.

    `y` holds any two labels, of which the larger becomes +1. An `X` that is already in the stored
    form is shared, not copied, so it must not be changed afterwards.
    """

    X: Matrix
    y: Any
    C: Any = None
    name: str = ""
    _: KW_ONLY
    loss: str = "hinge"
    intercept: Intercept = "free"
    sample_weight: Any = None
    class_weight: ClassWeight = None
    labels: tuple[Any, ...] = ()  # what −1 and +1 stand for; if it is given, y must be ±1
    summary: str = ""  # one line that says what was read from a file
    features: tuple[str, ...] | None = None  # the columns' names
    lines: Array | None = None  # each row's line in a text file, else its row, counted from 1
    is_generated: bool = False  # its name makes it again, so its rows are no secret
    test: "Problem | None" = None  # held-out rows, with the same columns and signs
    n: int = field(init=False)
    d: int = field(init=False)

    def __post_init__(self) -> None:
        self._settle({"X", "y"})

    def __repr__(self) -> str:
        more = "".join(f", {key}={value!r}" for key, value in self.formulation.options.items())
        return f"Problem({self.name!r}, n={self.n}, d={self.d}, C={self.C}{more})"

    def replace(self, **changes: Any) -> "Problem":
        """A copy with these fields changed, which shares the rest."""
        for key in sorted(changes.keys() - KEYWORDS):
            raise unknown("field", key, KEYWORDS)
        if "y" in changes:
            changes.setdefault("labels", ())
        if {"X", "y", "sample_weight"} & changes.keys():
            changes.setdefault("is_generated", False)
        other = self._copy(changes)
        other._settle(set(changes))
        return other

    def in_units(self, X: Matrix, scale: float = 1.0) -> "Problem":
        """The same problem on X, these rows divided by `scale` and perhaps moved. It is unchecked.

        C and B follow the unit, so the optimal w is `scale` times as large. Only a free intercept
        lets the rows move.
        """
        B = self.intercept if isinstance(self.intercept, str) else self.intercept / scale
        return self._copy(
            {"X": X, "d": X.shape[1], "C": self.C and self.C * scale**2, "intercept": B}
        )

    def take(self, rows: Any) -> "Problem":
        """The problem on these rows: indices, a slice or a mask. Each keeps its sign and weight."""
        y = self.y[rows]
        label_of = dict(zip(np.unique(self.y), self.labels, strict=True))
        labels, weights = tuple(label_of[sign] for sign in np.unique(y)), self.class_weight
        if isinstance(weights, dict):
            weights = {k: v for k, v in weights.items() if self._label(k) in labels}
        own = {"sample_weight": self.sample_weight, "lines": self.lines}
        own = {key: value[rows] for key, value in own.items() if value is not None}
        return self.replace(X=self.X[rows], y=y, labels=labels, class_weight=weights, **own)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def is_hard(self) -> bool:
        return self.C is None

    @property
    def is_squared(self) -> bool:
        """Whether slack costs its square. A hard margin has none, whatever its loss."""
        return self.loss == "squared_hinge" and not self.is_hard

    @property
    def is_weighted(self) -> bool:
        return self.sample_weight is not None or self.class_weight is not None

    @property
    def is_one_class(self) -> bool:
        """Whether the rows that count have one label, and a free b therefore no bound."""
        if self.intercept != "free":
            return False
        return np.ptp(self.y[self.weights > 0]) == 0 if self.is_weighted else len(self.labels) == 1

    @property
    def formulation(self) -> Formulation:
        return Formulation(self.loss, self.intercept, self.class_weight)

    @cached_property
    def class_weights(self) -> tuple[Fraction, Fraction]:
        """The exact weights of the classes −1 and +1."""
        if self.class_weight == "balanced":
            own = np.ones(self.n) if self.sample_weight is None else self.sample_weight
            sizes = [arrays.exact_sum(own[self.y == sign]) for sign in (-1, 1)]
            minus, plus = (sum(sizes) / (2 * size) if size else Fraction(1) for size in sizes)
            return minus, plus
        found = {-1.0: Fraction(1), 1.0: Fraction(1)}
        if isinstance(self.class_weight, dict):
            sign_of = dict(zip(self.labels, np.unique(self.y), strict=True))
            found |= {sign_of[self._label(k)]: Fraction(v) for k, v in self.class_weight.items()}
        return found[-1], found[1]

    @cached_property
    def weights(self) -> Array:
        """Each row's weight times its class's, rounded: C_i is C times this."""
        minus, plus = map(float, self.class_weights)
        weights = np.where(self.y > 0, plus, minus) if self.class_weight else np.ones(self.n)
        return weights if self.sample_weight is None else weights * self.sample_weight

    @property
    def costs(self) -> Array:
        """C_i for each row. Under a hard margin it is infinite, or 0 for a row of weight 0."""
        return np.where(self.weights > 0, np.inf, 0.0) if self.is_hard else self.C * self.weights

    def finite_C(self, hard_C: float = HARD_C) -> float:
        """C, for a library that has no hard margin."""
        return self.C or hard_C

    def counted(self) -> "Problem":
        """The same problem without its rows of weight 0."""
        return self.take(self.weights > 0) if self.is_weighted and not self.weights.all() else self

    def extended(self) -> "Problem":
        """The same problem with a penalised intercept as a last column B, whose weight is b / B."""
        if isinstance(self.intercept, str):
            return self
        X = arrays.with_columns(self.X, np.full((self.n, 1), self.intercept))
        return self.replace(X=X, intercept="none")

    @property
    def digest(self) -> str:
        """SHA-256 of all that the optimum rests on. Dense and sparse storage hash alike."""
        state = hashlib.sha256(self._data_digest + repr(self.C).encode())
        if self.formulation.options or self.is_weighted:
            state.update(f" {self.loss} {self.intercept!r} ".encode())
            state.update(" ".join(map(str, self.class_weights)).encode())
        if self.sample_weight is not None:
            state.update(self.sample_weight.astype("<f8").data)
        return state.hexdigest()

    @cached_property
    def _data_digest(self) -> bytes:
        counts, columns, values = (hashlib.sha256() for _ in range(3))
        stored = self.X.nnz if self.is_sparse else self.X.size
        step = max(1, HASHED * self.n // max(1, stored))
        for start in range(0, self.n, step):
            block = self.X[start : start + step]
            if self.is_sparse:
                parts = np.diff(block.indptr), block.indices, block.data
            else:
                kept = block != 0
                where = np.broadcast_to(np.arange(self.d, dtype="<u4"), block.shape)
                parts = kept.sum(axis=1), where[kept], block[kept]
            for state, part, kind in zip(
                (counts, columns, values), parts, ("<u4", "<u4", "<f8"), strict=True
            ):
                state.update(np.ascontiguousarray(part, kind).data)
        head = f"{self.n} {self.d} ".encode() + (self.y > 0).tobytes()
        return hashlib.sha256(head + counts.digest() + columns.digest() + values.digest()).digest()

    def _copy(self, changes: dict[str, Any]) -> "Problem":
        """It keeps a subclass, and what was worked out from the fields, only while they hold."""
        is_same = changes.keys() <= NOTES
        if {"X", "y"} & changes.keys():
            changes = {"test": None} | changes
        kept = {*KEYWORDS, "n", "d", *([] if {"X", "y"} & changes.keys() else ["_data_digest"])}
        other = object.__new__(type(self) if is_same else Problem)
        vars(other).update({k: v for k, v in vars(self).items() if is_same or k in kept}, **changes)
        return other

    def _settle(self, changed: set[str]) -> None:
        """Check the fields, and put each in its stored form. Unchanged data is not read again."""
        own = vars(self)  # frozen to all but this
        if "X" in changed:
            own["X"] = arrays.matrix(self.X)
            own["n"], own["d"] = map(int, self.X.shape)
        if {"X", "y", "labels"} & changed:
            own["y"], found = arrays.signs(self.y, self.n)
            if self.labels and (len(found) != len(self.labels) or set(found) - {-1, 1}):
                raise InputError("with labels given, y must be −1 and +1, with a label for each")
            own["labels"] = self.labels or found
            own["features"] = self.features if len(self.features or ()) == self.d else None
        own.update(vars(self.formulation), C=penalty(self.C))
        if self.sample_weight is not None:
            own["sample_weight"] = arrays.row_weights(self.sample_weight, self.n)
        if self.is_weighted:
            self._check_weights()

    def _check_weights(self) -> None:
        try:
            with np.errstate(over="ignore"):
                largest = float(self.weights.max()) * (self.C or 1)
        except OverflowError:
            largest = np.inf
        if not largest:
            raise InputError("every row has the weight 0, which leaves no problem")
        own = np.ones(self.n) if self.sample_weight is None else self.sample_weight
        counts = (own > 0) & np.where(self.y > 0, *map(bool, self.class_weights[::-1]))
        if (self.weights[counts] * min(1, self.C or 1) < FAINTEST).any():
            raise InputError(f"a weight, times C, must be 0 or at least {FAINTEST:g}")
        if not SMALLEST <= largest <= LARGEST:
            raise InputError(
                f"C times the largest weight is {largest:g}; it must be from {SMALLEST:g} to"
                f" {LARGEST:g}"
            )

    def _label(self, key: Any) -> Any:
        """The label that a class weight is for. Typed text matches whatever its case or type."""
        for spelled in (lambda v: v), (lambda v: names.value(str(v).strip().casefold())):
            if found := [label for label in self.labels if spelled(label) == spelled(key)]:
                return found[0]
        if (sign := SIGNS.get(key)) and sign in self.y:
            return self.labels[-1 if sign > 0 else 0]
        raise InputError(
            f"there is a class weight for {key!r}, but the labels are"
            f" {' and '.join(map(repr, self.labels))}"
        )


KEYWORDS = [f.name for f in fields(Problem) if f.init]
