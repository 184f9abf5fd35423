"""Held-out data, given the columns of its training file."""

from dataclasses import dataclass, replace

from msgspec import structs
from scipy import sparse

from ..errors import InputError
from . import classes, columns, features
from .options import Options
from .table import Table, counted, listed


@dataclass
class Schema:
    """What was decided about a training file."""

    names: list[str] | None
    width: int
    base: int | None
    roles: columns.Roles
    values: features.Values
    signs: classes.Signs


def aligned(table: Table, like: Schema) -> Table:
    """A held-out table with the training file's columns. It may lack those that are not used."""
    if (table.labels is None) != (like.roles.label is not None):
        where = "apart from the columns" if table.labels is None else "in a column"
        raise InputError(f"its labels must be {where}, as the training file's are")
    if table.base != like.base:
        bases = (
            "no indices" if b is None else f"indices from {b}" for b in (table.base, like.base)
        )
        raise InputError(
            "it has {}, but the training file has {}".format(*bases)
            + "; if both count from 0, give --zero-based" * (table.base == 0 and like.base == 1)
        )
    if table.names and like.names and table.names != like.names:
        table = _by_name(table, like.names, like.roles.omitted - {like.roles.label})
    elif sparse.issparse(table.values) and not table.names:
        table.values.resize(table.height, like.width)
    elif table.width != like.width:
        raise InputError(
            f"it has {counted(table.width, 'column')}, but the training file has {like.width:,}"
        )
    for j in sorted(table.nested - like.roles.omitted):
        raise InputError(f"column {table.title(j)} holds lists or records")
    return replace(table, names=like.names or table.names, nominal=table.nominal | {*like.values})


def without_absent_weights(table: Table, like: Schema, options: Options) -> Options:
    j = like.roles.weight
    is_absent = j is not None and table.names and like.names and like.names[j] not in table.names
    return structs.replace(options, sample_weight=None) if is_absent else options


def _by_name(table: Table, names: list[str], unused: set[int]) -> Table:
    places = {name: j for j, name in enumerate(table.names or [])}
    used = [name for j, name in enumerate(names) if j not in unused]
    if absent := [name for name in used if name not in places]:
        raise InputError(f"it lacks columns that the training file has: {listed(absent)}")
    if extra := sorted(places.keys() - {*names, ""}):
        raise InputError(f"it has columns that the training file lacks: {listed(extra)}")
    if len(places) < table.width or len(set(used)) < len(used):
        raise InputError("names repeat, so its columns must be the training file's, in their order")
    order = [places.get(name, 0) for name in names]  # any column will do for one that is not used
    nominal, nested = (
        {k for k, j in enumerate(order) if j in kind} for kind in (table.nominal, table.nested)
    )
    values = (
        table.values[:, order] if sparse.issparse(table.values) else table.values.take(order, 1)
    )
    return replace(table, values=values, nominal=nominal, nested=nested)
