"""Which column is the label, which class is +1, and which columns only name the rows."""

import re
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from .cells import is_missing
from .options import Options
from .table import Table, listed, quoted

_LABELS = {"label", "labels", "class", "classes", "classlabel", "target", "targets", "y"}
_COUNTERS = {"index", "idx", "row", "rownames", "rowid", "no", "no.", "nr", "nr.", "#", "n°", "obs"}


def is_label_name(name: str) -> bool:
    words = set(re.findall(r"[^\W_]+", name.casefold()))
    return bool(words) and words <= _LABELS


def is_id_name(name: str) -> bool:
    return name.casefold() == "id"


def dropped(table: Table, options: Options) -> set[int]:
    given = options.drop if isinstance(options.drop, list) else [options.drop]
    parts = [[item] if item in (table.names or []) else str(item).split(",") for item in given]
    return {table.find(item, "--drop") for items in parts for item in items}


def blank(table: Table) -> set[int]:
    """Columns with no name and nothing in them, such as a sheet's margin."""
    if table.labels is not None:
        return set()
    unnamed = (j for j in table.irregular if not table.name(j))
    return {j for j in unnamed if is_missing(table.column(j)).all()}


def row_names(table: Table, columns: list[int]) -> set[int]:
    """Those among the columns that name or number the rows."""
    found = {j for j in columns if is_id_name(table.name(j))}
    for j in columns:
        name = table.name(j).casefold()
        is_index = re.fullmatch(r"unnamed: \d+(\.\d+)?|\.\.\.1", name) or (
            j == columns[0] and not name
        )
        if not (is_index or name in _COUNTERS):
            continue
        column = table.column(j)
        counts = column[0] in (0, 1) and bool((np.diff(column) == 1).all())
        if not table.names:  # a few rows of 1, 2, 3 may well be a feature
            counts = counts and len(column) >= 8 and len(columns) > 2
        elif is_index:  # an index may have been shuffled, filtered or made of words
            counts = not (column % 1 > 0).any() and len(_values(table, j)) > min(2, len(column) - 1)
        if counts:
            found.add(j)
    return found


def looks_like_id(table: Table, j: int) -> bool:
    """Whether a column holds large whole numbers that seldom repeat."""
    column = table.column(j)[:1000]
    is_named = re.search(r"(^|[\W_])(?i:id)$|[a-z]I[Dd]$", table.name(j))
    is_large = not table.names and len(column) >= 20 and (column >= 1000).all()
    return bool(is_named or is_large) and not (column % 1).any() and (
        len(np.unique(column)) > 0.9 * len(column)
    )  # fmt: skip


def label_column(table: Table, columns: list[int], options: Options) -> int:
    """The one named like a label, else the last if it has two values."""
    last, named = columns[-1], [j for j in columns if is_label_name(table.name(j))]
    if len(named) > 1 or (named and named != [last]):
        # A column y is a coordinate, unless it could be the label and nothing else claims to be.
        has_x = any(table.name(j).casefold() == "x" for j in columns)
        for y in [j for j in named if table.name(j).casefold() == "y"]:
            is_binary = len(_values(table, y)) <= 2
            if (has_x or not is_binary) if len(named) > 1 else (has_x and not is_binary):
                named.remove(y)
            elif len(named) == 1 and has_x and len(_values(table, last)) == 2:
                named.append(last)
    if len(named) == 1:
        return named[0]
    if named:
        raise InputError(f"the label could be {table.titles(named)}; choose one with --label")

    values = _values(table, last)
    if not table.names and values == [0, 1] and _values(table, columns[0]) == [-1, 1]:
        raise InputError(
            f"the label could be {table.titles([columns[0], last])}; choose one with --label"
        )
    if len(values) == 2 or (options.positive is not None and _positive(table, options) in values):
        return last
    # A column with three values in its first rows needs no further look.
    few = [j for j in columns if len(table.cells.distinct(table.column(j)[:50])[0]) <= 2]
    candidates = [j for j in few[:200] if len(_values(table, j)) == 2]
    message = f"no column is named label, class, target or y, and the last, {table.title(last)},"
    message += f" has {_count(table, last, values)}; name the label column with --label"
    if 2 < len(values) <= 30:
        message += ", or set one class against the rest with --positive"
    others = f"Two values are in {table.titles(candidates)}" if candidates else ""
    raise InputError(f"{message}. {others or 'No column has two values'}")


def signs(
    table: Table, j: int | None, labels: Array, rows: Array, options: Options
) -> tuple[Array, tuple[Any, ...]]:
    """The labels of these rows as ±1, and the classes that they stand for, the positive last."""
    classes, where = table.cells.distinct(labels[rows])
    subject = "the label" if j is None else f"the label, column {table.title(j)},"
    for k, value in enumerate(classes):
        if not isinstance(value, str) and abs(value) >= 2**53:
            place = table.place(rows[np.argmax(where == k)], j)
            raise InputError(f"{place}: the label {value} is infinite or too large to be exact")
    if options.positive is not None:
        if (positive := _positive(table, options)) not in classes:
            raise InputError(
                f"--positive {options.positive} is not a class; {subject} has {listed(classes)}"
            )
        rest = [value for value in classes if value != positive]
        names = (*(rest if len(rest) < 2 else ["the rest"]), classes[classes.index(positive)])
        return np.where(where == classes.index(positive), 1.0, -1.0), names
    if len(classes) > 2 or len({isinstance(value, str) for value in classes}) > 1:
        other = "" if j is None else ", or name another column with --label"
        raise InputError(
            f"{subject} has {_count(table, j, classes, where, rows)}, but two classes of one kind"
            f" are needed; set one against the rest with --positive{other}"
        )
    is_negative = len(classes) == 1 and str(classes[0]).casefold() in ("-1", "0", "false", "no")
    return np.where((where == len(classes) - 1) & (not is_negative), 1.0, -1.0), tuple(classes)


def _positive(table: Table, options: Options) -> Any:
    """The class that was asked for, spelled as the table spells it."""
    return table.cells.meaning(table.cells(options.positive))


def _values(table: Table, j: int) -> list[Any]:
    return table.cells.distinct(table.column(j))[0]


def _count(
    table: Table, j: int | None, values: list[Any], where: Any = None, rows: Any = None
) -> str:
    """The values for a message. One that is rare is likelier a slip than a class, so say where."""
    if where is None and j is not None:
        where = table.cells.distinct(table.column(j))[1]
    text = f"{len(values):,} value{'s' * (len(values) != 1)} ({listed(values)}"
    sizes = np.bincount(where[where >= 0], minlength=1)
    if 1 < len(values) <= 12 and sizes.min() == 1:
        i = int(np.argmax(where == sizes.argmin()))
        i = i if rows is None else int(rows[i])
        text += f"; {quoted(values[sizes.argmin()])} only at {table.place(i)}"
        text += ", so give --header if that is one" * (i == 0 and table.may_have_header)
    return text + ")"
