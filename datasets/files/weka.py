"""Weka's ARFF files, dense or sparse."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import WHOLE
from ..errors import InputError
from .cells import Cells, means_missing, number
from .options import Options
from .source import Block, Source
from .table import Growing, Table, quoted

_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED.pattern}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_COMMENT = re.compile(f"({_QUOTED.pattern})|%.*")
_DELIMITER = re.compile(rf"({_QUOTED.pattern})|(?<!\s)(?:\s*,| *\t)\s*")
_WEIGHT = re.compile(r"[,\s]\{[^\s{}]+\}$")
_KEY = re.compile(r"[{,]\s*[^\s}]")
_CAUSES = {
    "_NoNumber": "a numeric attribute's cell is not a number",
    "BadDataFormat": "the row does not have one cell for each attribute",
    "BadNominalValue": "a value is not among those that its attribute declares",
    "BadAttributeName": "two attributes have this name",
    "BadAttributeType": "the type must be numeric, string, date or {a list}",
}


def recognise(head: bytes) -> bool:
    return bool(re.search(rb"(?im)^[ \t]*@(relation|attribute)\s", head))


def read(blocks: Iterator[Block], source: Source, options: Options) -> Table:
    import arff

    cells, line, text = Cells(), 0, ""
    lines, header, numeric = _lines(blocks), [], []
    for line, text in lines:
        if match := _ATTRIBUTE.fullmatch(text):
            # liac-arff would round large integers, cut 1.5 down to 1, and refuse dates.
            name, kind = match.groups()
            numeric.append(bool(re.match(r"(?i)(integer|real|numeric)\b", kind)))
            kind = "string" if numeric[-1] or kind.lower().startswith("date") else kind
            kind = "{" + _commas(kind.strip("{} \t")) + "}" if kind.startswith("{") else kind
            text = f"@attribute {name} {kind}"
        header.append((line, text))
        if not text.startswith("@"):
            break
    else:
        raise InputError("it has no rows of data after a @data line")
    is_sparse = text.startswith("{")

    def followed() -> Iterator[str]:
        """The lines, keeping note of the one that the parser has reached."""
        nonlocal line, text
        for line, text in chain(header, lines):  # noqa: B007
            yield text

    values, indices, counts, where = (Growing(kind) for kind in "diqq")
    try:
        content = arff.load(followed(), return_type=arff.LOD_GEN if is_sparse else arff.DENSE_GEN)
        names = [name for name, _ in content["attributes"]]
        nominal = {j: v for j, (_, v) in enumerate(content["attributes"]) if isinstance(v, list)}
        kinds = [_kind(cells, nominal.get(j), numeric[j]) for j in range(len(names))]
        # What a sparse row leaves out is 0, which for a nominal attribute means its first value.
        defaults = {j: v[0] for j, v in nominal.items() if kinds[j](v[0]) != 0}
        for row in content["data"]:
            if is_sparse:
                if len(row) < len(_KEY.findall(_QUOTED.sub("_", text))):
                    raise InputError(f"line {line}: an index is repeated, or a pair is broken")
                row = dict(sorted((defaults | row).items()))
                indices.add(list(row))
                counts.add(len(row))
            pairs = row.items() if is_sparse else enumerate(row)
            values.add([math.nan if cell is None else kinds[j](cell) for j, cell in pairs])
            where.add(line)
            source.fits(values.nbytes + indices.nbytes, so_far=True)
    except InputError:
        raise
    except (arff.ArffException, ValueError, IndexError, TypeError, csv.Error, _NoNumber) as error:
        cause = _CAUSES.get(type(error).__name__, "this is not valid ARFF here")
        if _WEIGHT.search(text) and not text.startswith("@"):
            cause = "a row's {weight} is not read; make it an attribute, for --sample-weight"
        raise InputError(f"line {line}: {cause}: {quoted(text)}") from None
    shape = len(where.done()), len(names)
    if is_sparse:
        starts = np.concatenate([[0], np.cumsum(counts.done())])
        matrix = sparse.csr_array((values.done(), indices.done(), starts), shape)
    else:
        matrix = values.done().reshape(shape)
    table = Table(matrix, cells, where.done(), names=names, nominal=set(nominal))
    table.is_literal = not options.ignore_case
    return table


class _NoNumber(Exception):
    pass


def _kind(cells: Cells, declared: list[str] | None, is_numeric: bool) -> Callable[[str], Any]:
    """How an attribute's cells are read. Only a bare ? is missing, so NA can be a value."""

    def numeric(text: str) -> float:
        value = cells(text)
        if "," in text or (math.isnan(value) and number(text) is None):
            raise _NoNumber
        return value

    if declared is None:
        return numeric if is_numeric else lambda v: (cells.word if means_missing(v) else cells)(v)
    numbers = {v: number(v) for v in declared if v is not None}
    uses = Counter(numbers.values())  # 1 and 01 are two values, so they must stay words
    plain = {v for v, x in numbers.items() if x is not None and abs(x) < WHOLE and uses[x] == 1}
    return {v: cells(v) if v in plain else cells.word(v) for v in numbers}.get


def _lines(blocks: Iterator[Block]) -> Iterator[tuple[int, str]]:
    """The lines that say something, in the narrower spelling that liac-arff reads rightly."""
    for first, block in blocks:
        for line, text in enumerate(block.decode().split("\n"), first):
            text = (_COMMENT.sub(r"\1", text) if "%" in text else text).strip()
            if text.lower().startswith("@relation"):
                text = "@relation data"
            elif "\t" in text and not text.startswith(("@", "{")):
                text = _commas(text)
            if text:
                yield line, text


def _commas(text: str) -> str:
    """Values may also be set apart by tabs."""
    return _DELIMITER.sub(lambda match: match[1] or ",", text)
