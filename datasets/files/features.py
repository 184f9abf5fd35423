"""From the columns that are left to X: what is text, what is missing, what cannot be used."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Array, Matrix, merged, merging
from ..errors import InputError
from ..formulation import LARGEST
from .cells import GAPS, codes, folded, is_missing, number
from .options import Options
from .table import Table, counted, quoted

MOST_VALUES = 10_000  # in one column under --one-hot
DENSE = 0.25  # the share of nonzeros from which dense storage is quicker and not much larger

_QUANTITY = re.compile(  # amounts, dates and times, which a 0/1 feature for each would misread
    r"[-+(]?[$€£¥]\s?[-+]?\d[\d.,' ]*\)?|[-+]?\d[\d.,' ]*\s?[%$€£¥]|[-+]?\d+[.,]\d+\s?[^\d\s-]*"
    r"|\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d{1,2}:\d\d(:\d\d)?"
)


@dataclass
class Survey:
    """What the feature columns hold besides finite numbers."""

    missing: dict[int, Array] = field(default_factory=dict)  # each column's rows
    texts: list[int] = field(default_factory=list)
    truths: list[int] = field(default_factory=list)  # columns of true and false


Values = dict[int, list[Any]]  # for each text column, the values that have a 0/1 feature


def survey(table: Table, omitted: set[int]) -> Survey:
    found = Survey()
    for j in sorted({*table.irregular, *table.nominal} - omitted):
        column = table.column(j)
        is_nan, is_gap = np.isnan(column), is_missing(column)
        is_word = is_nan & ~is_gap
        words = {table.cells.words[k].casefold() for k in np.unique(codes(column[is_word]))}
        numbers = column[~is_nan]
        if is_gap.all():
            raise InputError(f"column {table.title(j)} is empty; leave it out with --drop")
        if words and words <= {"true", "false"} and np.isin(numbers, (0, 1)).all():
            found.truths.append(j)
        elif j in table.nominal:
            found.texts += [j] if words or not np.isin(numbers, (0, 1)).all() else []
        elif len(numbers) and words <= GAPS:
            is_gap = is_nan
        elif len(numbers) > 4 * is_word.sum() or (numbers % 1).any() or _is_header(table, is_word):
            raise _stray(table, j, column, is_word)
        else:
            found.texts.append(j)
        if is_gap.any():
            found.missing[j] = np.flatnonzero(is_gap)
    return found


def _is_header(table: Table, is_word: Array) -> bool:
    return table.may_have_header and len(is_word) > 1 and is_word[0] and not is_word[1:].any()


def _stray(table: Table, j: int, column: Array, is_word: Array) -> InputError:
    """The error for a word among numbers."""
    found = ((int(i), str(table.cells.meaning(column[i]))) for i in np.flatnonzero(is_word))
    i, word = min(found, key=lambda cell: cell[1].casefold() in GAPS)
    other, mark = (",", "comma") if table.cells.decimal == "." else (".", "point")
    hint = "mend it, or leave the column out with --drop"
    if number(word, other) is not None:
        hint = f"it has a decimal {mark}; if all the file's numbers do, give --decimal {mark}"
    elif i == 0 and table.may_have_header:
        hint += f"; if this {table.unit} is a header, give --header"
    return InputError(f"{table.place(i, j)}: {quoted(word)} is not a number; {hint}")


def check_texts(table: Table, texts: list[int], options: Options) -> None:
    for j in texts:
        column = table.column(j)
        values, where = table.cells.distinct(column)
        is_declared = table.is_literal and j in table.nominal
        words = [v for v in values[:MOST_VALUES] if isinstance(v, str) and not is_declared]
        if 2 * sum(bool(_QUANTITY.fullmatch(word)) for word in words) > len(words):
            word = next(filter(_QUANTITY.fullmatch, words))
            raise InputError(
                f"{table.place(int(np.argmax(where == values.index(word))), j)}: {quoted(word)} is"
                " not a plain number; write dates, times and amounts as plain numbers with one"
                " decimal mark, or leave the column out with --drop"
            )
        if options.one_hot and (len(values) > MOST_VALUES or len(values) == len(column) >= 20):
            raise InputError(
                f"column {table.title(j)} has {len(values):,} different values in {len(column):,}"
                " rows, too many for --one-hot; leave it out with --drop"
            )
    if texts and not options.one_hot:
        column = table.column(texts[0])
        i = int(np.argmax(np.isnan(column) & ~is_missing(column)))
        example = f"{table.place(i, texts[0])}: {quoted(table.cells.meaning(column[i]))}"
        raise InputError(
            f"text or categories in {table.titles(texts)} ({example}); make a 0/1 feature of"
            " each value with --one-hot, or leave a column out with --drop"
        )


def text_values(
    table: Table, rows: Array, texts: list[int], kept: set[int], options: Options, known: Values
) -> Values:
    """The values in these rows. Beside the `known` ones, none may differ from another in case."""
    found = {j: table.cells.distinct(table.column(j)[rows], options.ignore_case)[0] for j in texts}
    for j in () if options.ignore_case or table.is_literal else sorted(set(texts) - kept):
        first: dict[Any, Any] = {}
        for value in known.get(j, []) + found[j]:
            if (other := first.setdefault(folded(value), value)) != value:
                raise InputError(
                    f"column {table.title(j)} has {quoted(other)} and {quoted(value)}, which differ"
                    f" only in case; make them one value with --ignore-case, or keep them apart"
                    f" with --keep {table.title(j)}"
                )
    return found


def complete_rows(
    table: Table, wanted: Array, missing: dict[int | str, Array], options: Options
) -> Array:
    """Which of the wanted rows to keep, given those that lack a column's cell or a named thing."""
    keep = wanted.copy()
    for rows in missing.values():
        keep[rows] = False
    if (lost := wanted & ~keep).any() and not (options.drop_incomplete and keep.any()):
        i = int(lost.argmax())
        j = next(j for j, rows in missing.items() if i in rows)
        what = f"{table.place(i)}: {j}" if isinstance(j, str) else f"{table.place(i, j)}: a cell"
        columns = [j for j, rows in missing.items() if isinstance(j, int) and wanted[rows].any()]
        raise InputError(
            f"{what} is missing; {counted(int(lost.sum()), 'row')} of {wanted.sum():,} incomplete"
            + (f", in {table.titles(columns)}" if columns else "")
            + (". Leave such rows out with --drop-incomplete, or" if keep.any() else ". Leave out")
            + " a column with --drop"
        )
    return np.flatnonzero(keep)


def matrix(
    table: Table,
    rows: Array,
    omitted: set[int],
    truths: list[int],
    values: Values,
    options: Options,
) -> Matrix:
    """X, with each text column replaced by a 0/1 column for each of its `values`."""
    for j in sorted(table.large.keys() - omitted):
        where, exact = table.large[j]
        exact = exact[np.isin(where, rows)]
        _, which, counts = np.unique(exact.astype(float), return_inverse=True, return_counts=True)
        if pair := merged(exact[counts[which] > 1]):
            raise merging(f"column {table.title(j)}", pair)
    parts, start = [], 0
    key = folded if options.ignore_case else lambda value: value
    for j in [*sorted({*omitted, *values, *truths}), table.width]:
        if start < j:
            part = table.values if j - start == table.width else table.values[:, start:j]
            part = part if len(rows) == part.shape[0] else part[rows]
            _check_sizes(table, part, rows, start)
            parts.append(part)
        if j in values:
            kinds, where = table.cells.distinct(table.column(j)[rows])
            places = {key(value): k for k, value in enumerate(values[j])}
            place = np.array([places.get(key(value), -1) for value in kinds])[where]
            ones = np.flatnonzero(place >= 0)
            shape = len(rows), len(places)
            parts.append(sparse.csr_array((np.ones(len(ones)), (ones, place[ones])), shape))
        elif j in truths:
            kinds, where = table.cells.distinct(table.column(j)[rows])
            is_true = np.array([str(v).casefold() in ("true", "1") for v in kinds], float)
            parts.append(is_true[where, None])
        start = j + 1
    if not parts:
        raise InputError("no column is left to be a feature")
    stored = sum(part.size for part in parts)  # of a sparse part, its stored entries
    if stored >= DENSE * len(rows) * sum(part.shape[1] for part in parts):
        dense = [part.toarray() if sparse.issparse(part) else part for part in parts]
        return dense[0] if len(dense) == 1 else np.hstack(dense)
    return parts[0] if len(parts) == 1 else sparse.hstack(list(map(sparse.csr_array, parts)), "csr")


def names(table: Table, omitted: set[int], values: Values) -> tuple[str, ...] | None:
    """The names of the columns of X, if the table has any."""
    if not table.names:
        return None
    found: list[str] = []
    for j, name in enumerate(table.names):
        if j in values:
            found += [f"{name or j + 1}={value}" for value in values[j]]
        elif j not in omitted:
            found.append(name or str(j + 1))
    return tuple(found)


def _check_sizes(table: Table, part: Matrix, rows: Array, start: int) -> None:
    entries = part.data if sparse.issparse(part) else part
    if entries.size and not -LARGEST <= entries.min() <= entries.max() <= LARGEST:
        i, j = (int(places[0]) for places in (abs(part) > LARGEST).nonzero())
        cause = "infinite" if np.isinf(part[i, j]) else f"past the limit of {LARGEST:g}"
        raise InputError(
            f"{table.place(rows[i], start + j)}: {part[i, j]:g} is {cause};"
            " mend it, or leave the column out with --drop"
        )
