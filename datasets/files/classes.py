"""Which class is +1, which is -1, and which are left out."""

from typing import Any

import numpy as np

from ..arrays import WHOLE, Array
from ..errors import InputError
from .cells import folded, is_missing
from .options import Options
from .table import Table, counted, listed, quoted

CHOOSE = "take one class against the rest with --positive, or two with --positive and --negative"

Signs = dict[Any, int]  # each class's


def asked(options: Options) -> dict[str, Any]:
    """The options that name a class."""
    given = {"--positive": options.positive, "--negative": options.negative}
    return {option: value for option, value in given.items() if value is not None}


def holds(table: Table, values: list[Any], options: Options) -> bool:
    """Whether classes were asked for, and are among these values."""
    found = [_find(table, values, given) for given in asked(options).values()]
    return bool(found) and None not in found


def wanted(table: Table, labels: Array, options: Options) -> Array:
    """Which rows may belong to the problem: all, unless two classes of many were asked for."""
    if len(given := asked(options).values()) < 2:
        return np.ones(len(labels), bool)
    classes, where = table.classes(labels)
    found = [_find(table, classes, value) for value in given]
    return np.isin(where, [k for k in found if k is not None]) | is_missing(labels)


def signs(table: Table, j: int | None, labels: Array, rows: Array, options: Options) -> Signs:
    """The sign of each class in these rows."""
    classes, where = table.classes(labels[rows])
    subject = "the label" if j is None else f"the label, column {table.title(j)},"
    for k, value in enumerate(classes):
        if not isinstance(value, str) and abs(value) >= WHOLE:
            place = table.place(rows[np.argmax(where == k)], j)
            raise InputError(f"{place}: the label {value} is infinite or too large to be exact")
    chosen = {}
    for option, given in asked(options).items():
        if (found := _find(table, classes, given)) is None:
            every = table.classes(labels)[0]
            if _find(table, every, given) is not None:
                raise InputError(f"{option} {given}: every row of this class is incomplete")
            raise InputError(f"{option} {given} is not a class; {subject} has {listed(every)}")
        if found in chosen:
            raise InputError("--positive and --negative name the same class")
        chosen[found] = 1 if option == "--positive" else -1
    if chosen:
        return {value: chosen.get(k, -sum(chosen.values())) for k, value in enumerate(classes)}
    if len(classes) > 2 or len({isinstance(value, str) for value in classes}) > 1:
        other = "" if j is None else ", or name another column with --label"
        raise InputError(
            f"{subject} has {described(table, labels[rows], rows)}, but two classes of one kind"
            f" are needed; {CHOOSE}{other}"
        )
    if len(classes) == 1:
        return {classes[0]: -1 if str(classes[0]).casefold() in ("-1", "0", "false", "no") else 1}
    return dict(zip(classes, (-1, 1), strict=True))


def apply(table: Table, labels: Array, rows: Array, signs: Signs) -> tuple[Array, tuple[Any, ...]]:
    """The labels of these rows as ±1, and what the signs that occur stand for, +1 last."""
    classes, where = table.classes(labels[rows])
    key = (lambda value: value) if table.is_literal else folded
    known = {key(value): sign for value, sign in signs.items()}
    y = np.array([known.get(key(value), 0.0) for value in classes], float)[where]
    for i in np.flatnonzero(y == 0)[:1]:
        raise InputError(
            f"{table.place(rows[i])}: the label {quoted(classes[where[i]])} is not among those of"
            f" the training file, {listed(list(signs))}"
        )
    sides = ([value for value, sign in signs.items() if sign == side] for side in np.unique(y))
    return y, tuple(side[0] if len(side) == 1 else "the rest" for side in sides)


def described(table: Table, column: Array, rows: Array | None = None) -> str:
    """The values for a message. One that is rare is likelier a slip than a class, so say where."""
    values, where = table.classes(column)
    text = f"{counted(len(values), 'value')} ({listed(values)}"
    sizes = np.bincount(where[where >= 0], minlength=1)
    if 1 < len(values) <= 12 and sizes.min() == 1:
        i = int(np.argmax(where == sizes.argmin()))
        i = i if rows is None else int(rows[i])
        text += f"; {quoted(values[sizes.argmin()])} only at {table.place(i)}"
        text += ", so give --header if that is one" * (i == 0 and table.may_have_header)
    return text + ")"


def _find(table: Table, classes: list[Any], given: Any) -> int | None:
    """The place of the class that was typed: as it stands, as a cell, or in another case."""
    value = table.cells.meaning(table.cells(given))
    for among, typed in (
        (classes, given),
        (classes, value),
        ([*map(folded, classes)], folded(value)),
    ):
        if typed in among and not isinstance(typed, bool):
            return among.index(typed)
    return None
