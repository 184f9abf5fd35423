"""From a table to a problem."""

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..problem import Problem
from . import classes, columns, features, held_out
from .cells import GAPS, folded, is_missing
from .held_out import Schema
from .options import Options
from .table import Table, counted, listed, quoted


def problem(
    table: Table, name: str, options: Options, like: Schema | None = None
) -> tuple[Problem, Schema]:
    """Also what was decided on the way. A held-out table is read `like` its training file."""
    if like:
        table, options = (
            held_out.aligned(table, like),
            held_out.without_absent_weights(table, like, options),
        )
    table.round_large()
    roles = like.roles if like else columns.assign(table, options)
    j, omitted = roles.label, roles.omitted
    labels = table.labels if j is None else table.column(j)
    assert labels is not None
    if is_missing(labels).all():
        column = "" if j is None else f", column {table.title(j)},"
        raise InputError(f"the label{column} is missing in every row; is --label right?")

    found = features.survey(table, omitted)
    if not like:
        features.check_texts(table, found.texts, options)
    elif texts := sorted(set(found.texts) - like.values.keys()):
        raise InputError(f"text in {table.titles(texts)}, where the training file has numbers")
    weights = _weights(table, roles.weight, options)
    missing: dict[int | str, Array] = {}
    missing["the label" if j is None else j] = np.flatnonzero(is_missing(labels))
    if weights is not None:
        key = "the weight" if roles.weight is None else roles.weight
        missing[key] = np.flatnonzero(np.isnan(weights))
    wanted = classes.wanted(table, labels, options)
    rows = features.complete_rows(table, wanted, missing | found.missing, options)
    signs = like.signs if like else classes.signs(table, j, labels, rows, options)
    if not len(rows):
        raise InputError(f"no row has one of the classes {listed(list(signs))}")
    y, sides = classes.apply(table, labels, rows, signs)
    known = like.values if like else {}
    values = features.text_values(table, rows, found.texts, roles.kept, options, known) | known
    result = Problem(
        features.matrix(table, rows, omitted, found.truths, values, options),
        y,
        name=name,
        sample_weight=None if weights is None else weights[rows],
        labels=sides,
        features=features.names(table, omitted, values),
        lines=table.line(rows),
    )

    said = [f"{counted(result.n, 'row')}, {counted(result.d, 'feature')}"]
    said[0] += " (sparse)" * result.is_sparse
    if j is not None:
        said.append(f"label column {table.title(j)}")
    counts = zip(sides, *np.unique(y, return_counts=True), strict=True)
    said.append(", ".join([f"{s:+g} is {quoted(c)} ({k:,})" for c, s, k in counts][::-1]))
    if weights is not None:
        said.append(
            "weighted" if roles.weight is None else f"weights in {table.titles([roles.weight])}"
        )
    if roles.left_out and not like:
        said.append(f"left out {table.titles(sorted(roles.left_out))}")
    if others := table.height - int(wanted.sum()):
        said.append(f"left out {counted(others, 'row')} of other classes")
    if lost := table.height - others - result.n:
        said.append(f"left out {counted(lost, 'incomplete row')}")
    if values:
        said.append(f"one-hot {table.titles(sorted(values))}")
    if not table.is_X and 0 not in omitted | roles.kept and columns.looks_like_id(table, 0):
        said.append(f"column {table.title(0)} is a feature, but looks like an id (--drop 1)")
    summary = f"{name if name.isprintable() else repr(name)}: {'; '.join(said + table.notes)}"
    schema = Schema(table.names, table.width, table.base, roles, values, signs)
    return result.replace(summary=summary), schema


def _weights(table: Table, j: int | None, options: Options) -> Array | None:
    """A weight for each row of the table, which is NaN where it is missing."""
    if (given := options.sample_weight) is None:
        return None
    if isinstance(given, str):
        weights = table.vectors[given] if j is None else table.column(j)
    elif given.shape in ((table.height,), (table.height, 1)):
        weights = table.cells.array(given.ravel())
    else:
        raise InputError(
            f"it has {table.height:,} rows, but the shape of sample_weight is {given.shape}"
        )
    for i in np.flatnonzero(~((weights >= 0) & (weights < np.inf) | is_missing(weights))):
        if folded(value := table.cells.meaning(weights[i])) not in GAPS:
            raise InputError(
                f"{table.place(int(i), j)}: the weight is {quoted(value)}; it must be a finite"
                " number of at least 0"
            )
    if not np.nansum(weights) and not np.isnan(weights).all():
        raise InputError(
            f"{table.place(0, j)}: the weight is 0 in this and every other row, which leaves no"
            " problem"
        )
    return weights


def labels_of(table: Table, other: Table) -> Array:
    """The labels in a table of their own, which was read with no header, as cells of `table`."""
    n, cells = table.height, other.cells
    if other.width > 2 or other.labels is not None:
        raise InputError("it must have one label to a line, and at most the row's id before it")
    classes, where = cells.distinct(other.column(other.width - 1))
    top = classes[where[0]] if where[0] >= 0 else None
    # One line more is a header if it is a word that is no class, or the 0 that pandas writes.
    is_name = isinstance(top, str) and where[0] not in where[1:]
    start = int(other.height == n + 1 and (is_name or (top == 0 and table.names is not None)))
    if other.height != n + start:
        raise InputError(f"it has {counted(other.height, 'label')} for {counted(n, 'row')} of data")
    if other.width == 2:
        ids, own = ([*map(t.cells.meaning, t.column(0)[-n:].tolist())] for t in (other, table))
        is_count = ids in (list(range(n)), list(range(1, n + 1)))
        if ids != own and not (is_count and set(ids) != set(own)):
            raise InputError(
                "its first column neither counts the rows nor repeats the data's first column;"
                " give the labels alone, in the order of the rows"
            )
    return np.array([*map(table.cells, classes), np.nan])[where[start:]]
