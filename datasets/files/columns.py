"""Each column's role: a feature, the label, the weights, or only a name for the rows."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ..errors import InputError
from . import classes
from .cells import is_missing
from .options import Options
from .table import Table

_LABELS = {"label", "labels", "class", "classes", "classlabel", "target", "targets", "y"}
_OUTCOMES = _LABELS | {"outcome", "response", "result", "diagnosis", "output", "out"}
_IDS = {"id", "uid", "uuid", "guid", "identifier"}
_COUNTER = re.compile(  # a whole name, without its spaces and signs
    r"(row|serial|s|sl|sr|record|case|sample|obs|line|seq)?(no|nr|num|number|index|idx|id)"
    r"|row|rownames?|serial|obs|level0"
)
_HINT = re.compile(r"(id|no|nr|num|number|index|idx|key)$")  # lipid and UV index end so too
_WEIGHT = re.compile(r"(?i)(sample|instance|row)[\W_]*weights?")
# A name with none of these needs no closer look, which would take seconds for a million names.
_SUSPECT = re.compile(r"id|no|nr|num|index|row|serial|obs|level|key|weight|#|°|\.\.\.|unnamed")
_LABELLED = re.compile(r"label|class|target|y")

MANY = 20  # rows from which whole numbers that hardly repeat are no coincidence
MOST_CLASSES = 30  # in a column that is offered as the label


@dataclass
class Roles:
    label: int | None  # None if the labels are kept apart
    weight: int | None
    left_out: set[int]
    blank: set[int]  # with no name and nothing in them, such as a sheet's margin
    kept: set[int]

    @property
    def omitted(self) -> set[int]:
        """All that are not features."""
        return self.left_out | self.blank | {j for j in (self.label, self.weight) if j is not None}


def is_label_name(name: str) -> bool:
    words = set(re.findall(r"[^\W_]+", name.casefold()))
    return bool(words) and words <= _LABELS


def is_weight_name(name: str) -> bool:
    return bool(_WEIGHT.fullmatch(name))


def assign(table: Table, options: Options) -> Roles:
    roles = _given(table, options)
    for j in sorted(table.nested - roles.left_out):
        raise InputError(
            f"column {table.title(j)} holds lists or records; give each entry a column of its own,"
            " or leave it out with --drop"
        )
    settled, doubtful = roles.omitted | roles.kept, []
    unblank = (j for j in range(table.width) if j not in roles.blank)
    first = [] if table.is_X else list(islice(unblank, 1))
    has_spare = table.width - len(roles.blank) > 1 + (options.labels is None)  # another feature
    for j in sorted({*first, *_matching(table, _SUSPECT)} - settled):
        if is_weight_name(table.name(j)):
            option = f"--sample-weight {table.title(j)}"
            raise _asked(table, j, f"may hold weights; weigh the rows by it with {option}")
        if (is_id := _is_id(table, j, j in first, has_spare)) is None:
            doubtful.append(j)
        elif is_id:
            roles.left_out.add(j)
    if options.labels is not None:
        for j in sorted(_named_as_label(table) - settled):
            raise _asked(table, j, "is named like a label, but --labels gives the labels")
    elif table.labels is None:
        omitted = roles.omitted - {roles.label}
        if len(free := [j for j in range(table.width) if j not in omitted]) < 2:
            others = f" besides {table.titles(sorted(omitted - roles.blank))}"
            raise InputError(
                f"a label and a feature are needed, but there is {'only one' if free else 'no'}"
                f" column{others * bool(omitted - roles.blank)}"
            )
        if roles.label is None:
            roles.label = _label(table, free, roles.kept, options)
    for j in doubtful:
        if j != roles.label or not classes.asked(options):
            raise _asked(table, j, "is named like an identifier, but its values leave that open")
    return roles


def _given(table: Table, options: Options) -> Roles:
    """The roles that the options give."""
    if table.labels is not None and options.label is not None:
        raise InputError("--label does not apply: this format keeps its labels apart")
    weight = options.sample_weight if isinstance(options.sample_weight, str) else None
    drop = options.drop if isinstance(options.drop, list) else [options.drop]
    for name in sorted(table.vectors.keys() - {weight, *drop}):
        raise InputError(
            f"it has a variable {name!r}; weigh the rows by it with --sample-weight {name},"
            f" or leave it out with --drop {name}"
        )
    roles = Roles(
        None if options.label is None else table.find(options.label, "--label"),
        None if weight in (None, *table.vectors) else table.find(str(weight), "--sample-weight"),
        table.find_all([item for item in drop if item not in table.vectors], "--drop"),
        set(),
        table.find_all(options.keep, "--keep"),
    )
    given: dict[str, Any] = {"--label": [roles.label], "--sample-weight": [roles.weight]}
    seen: dict[Any, str] = {}
    for option, columns in (given | {"--drop": roles.left_out, "--keep": roles.kept}).items():
        for j in columns:
            if j is not None and seen.setdefault(j, option) != option:
                raise InputError(f"column {table.title(j)} is given to both {seen[j]} and {option}")
    if not table.is_X:
        unnamed = (j for j in table.irregular if not table.name(j) and j not in seen)
        roles.blank = {j for j in unnamed if is_missing(table.column(j)).all()}
    return roles


def _asked(table: Table, j: int, doubt: str) -> InputError:
    title = table.title(j)
    return InputError(
        f"column {title} {doubt}; leave it out with --drop {title},"
        f" or make it a feature with --keep {title}"
    )


def _words(name: str) -> list[str]:
    """Of snake_case, CamelCase or plain text."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _is_id(table: Table, j: int, is_first: bool, has_spare: bool) -> bool | None:
    """Whether a column only names the rows. None if its name says so and its values may."""
    name, n = table.name(j), table.height
    words = _words(name)
    joined = "".join(words)
    is_index = (is_first and not name) or re.fullmatch(r"(?i)unnamed: \d+(\.\d+)?|\.\.\.1", name)
    is_counter = name.casefold() in ("#", "n°") or _COUNTER.fullmatch(joined)
    has_id = bool(_IDS & {*words[:1], *words[-1:]})
    if not (is_index or is_counter or has_id or _HINT.search(joined)):
        return False
    column = table.column(j)
    if not table.names:  # a few rows of 1, 2, 3 may well be a feature
        return n >= 8 and has_spare and column[0] in (0, 1) and bool((np.diff(column) == 1).all())

    present = column[~is_missing(column)]
    size = len(np.unique(present.view(np.int64)))
    if j in table.large:  # rounding has made some of them equal
        where, exact = table.large[j]
        size += len(set(exact)) - len(np.unique(column[where]))
    is_text = 2 * np.isnan(present).sum() > len(present)
    is_whole = not (present % 1).any()
    is_unique = size == len(present) and (is_whole or is_text)
    if is_index:  # it may have been shuffled, filtered or made of words
        return not (column % 1 > 0).any() and size > min(2, n - 1)
    is_range = is_whole and size == n and np.ptp(present) < n
    if joined == "id":  # it is also a current and a diameter, and neither comes in order
        is_evident = is_first or is_text or is_range or (np.diff(present) >= 0).all()
        return bool(is_unique and is_evident) or None
    if words and words[-1] in _IDS and is_unique and size > 2:
        return True
    if is_counter and is_range and present.min() in (0, 1):
        return size > 2 or bool(present[0] == present.min()) or None
    least = 0 if has_id else n / 2 if is_counter else max(MANY, 0.9 * n)
    return None if is_whole and size > 2 and size >= least else False


def looks_like_id(table: Table, j: int) -> bool:
    """Whether a column with no name holds large whole numbers that seldom repeat."""
    column = table.column(j)[:1000]
    is_large = not table.names and len(column) >= MANY and (column >= 1000).all()
    return bool(is_large and not (column % 1).any() and len(np.unique(column)) > 0.9 * len(column))


def _matching(table: Table, pattern: re.Pattern[str]) -> list[int]:
    return [j for j, name in enumerate(table.names or []) if pattern.search(name.lower())]


def _named_as_label(table: Table) -> set[int]:
    return {j for j in _matching(table, _LABELLED) if is_label_name(table.name(j))}


def _label(table: Table, columns: list[int], kept: set[int], options: Options) -> int:
    """The one named like a label, else the one nominal column, else the last; or a question."""
    first, end = columns[0], columns[-1]
    if not (free := [j for j in columns if j not in kept]):
        raise InputError("every column is given to --keep, which leaves none for the label")
    last, named = free[-1], sorted(_named_as_label(table).intersection(free))
    if len(named) > 1 or (named and named != [last]):
        # A column y is a coordinate, unless it could be the label and nothing else claims to be.
        has_x = any(table.name(j).casefold() == "x" for j in columns)
        for y in [j for j in named if table.name(j).casefold() == "y"]:
            is_binary = len(_values(table, y)) <= 2
            if (has_x or not is_binary) if len(named) > 1 else (has_x and not is_binary):
                named.remove(y)
            elif len(named) == 1 and has_x and len(_values(table, last)) == 2:
                named.append(last)
    is_last = _may_be_label(table, last, options)
    nominal = [] if options.one_hot else sorted(table.nominal.intersection(free))
    if not named and len(nominal) == 1 and _may_be_label(table, nominal[0], options):
        is_plain = nominal == [last] or not is_last  # else the last is a rival, by its place
        named = nominal if is_plain else _likelier(table, free, [*nominal, last], options)
    elif not named:
        ends = _ends(table, first, last, options) or _ends(table, first, end, options)
        named = sorted(set(ends) - kept)
        named = _likelier(table, free, named, options) if len(named) == 2 else named
    if len(named) == 1:
        return named[0]
    if named:
        raise InputError(f"the label could be {table.titles(named)}; choose one with --label")
    if not is_last:
        raise _no_label(table, free)
    return last


def _may_be_label(table: Table, j: int, options: Options) -> bool:
    values = _values(table, j)
    return len(values) == 2 or classes.holds(table, values, options)


def _ends(table: Table, first: int, last: int, options: Options) -> list[int]:
    """The first and the last column, if each could be the label."""
    heads, tails = _values(table, first), _values(table, last)
    if classes.asked(options):
        is_open = classes.holds(table, heads, options) and classes.holds(table, tails, options)
        # The last of an image's pixels may hold a 0 or a 3 as well.
        if not is_open or (2 <= len(heads) <= MOST_CLASSES and not 2 <= len(tails) <= MOST_CLASSES):
            return [first, last] * is_open
    # In a few rows, any feature may have two values.
    is_telling = table.height >= (4 if _are_classes(heads) else 8)
    is_telling |= not table.names and (heads, tails) == ([-1, 1], [0, 1])
    return [first, last] if len(heads) == len(tails) == 2 and is_telling else []


def _likelier(table: Table, columns: list[int], rivals: list[int], options: Options) -> list[int]:
    """Which of two columns a name or a type picks out, or else both."""
    first, last = rivals
    named = [j for j in rivals if _OUTCOMES.intersection(_words(table.name(j)))]
    stems = [table.name(j).casefold().rstrip("0123456789") for j in (first, first + 1, last)]
    is_series = stems[0] != stems[2] and (stems[0] in ("x", stems[1]))  # x1, x2, ..., sick
    if named == [last] or (is_series and not named):
        return [last]
    if not options.one_hot and not named:  # so the one column of categories can be no feature
        words = (j for j in table.irregular if any(isinstance(v, str) for v in _values(table, j)))
        texts = sorted(table.nominal.union(words).intersection(columns))
        if texts == [last] or (texts == [first] == columns[:1] and first in table.nominal):
            return texts
    return rivals


def _no_label(table: Table, columns: list[int]) -> InputError:
    first, last = columns[0], columns[-1]
    heads, tails = _values(table, first), _values(table, last)
    message = f"no column is named label, class, target or y, and the last, {table.title(last)},"
    message += f" has {classes.described(table, table.column(last))}; name the label column with"
    message += " --label, or a file of labels with --labels"
    if 2 < len(tails) <= MOST_CLASSES:
        message += f", or {classes.CHOOSE}"
    is_few = 2 < len(heads) <= MOST_CLASSES and len(heads) < table.height
    if is_few and not any(isinstance(v, float) for v in heads):
        message += f". Column {table.title(first)} has {len(heads)} values: for two of them, give"
        message += (
            f" --label {table.title(first)} --positive {heads[-1]!r} --negative {heads[-2]!r}"
        )
    # A column with three values in its first rows needs no further look.
    few = (j for j in columns[:10_000] if len(table.classes(table.column(j)[:50])[0]) <= 2)
    pairs = [(j, v) for j in islice(few, 200) if len(v := _values(table, j)) == 2]
    if offered := [j for j, values in pairs if not is_few or _are_classes(values)]:
        message += f". Two values are in {table.titles(offered)}"
    return InputError(message)


def _are_classes(values: list[Any]) -> bool:
    """Whether two values are spelled as classes usually are."""
    return all(isinstance(v, str) for v in values) or values in ([0, 1], [-1, 1], [1, 2])


def _values(table: Table, j: int) -> list[Any]:
    return table.classes(table.column(j))[0]
