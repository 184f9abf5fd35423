"""Weka's ARFF files, dense or sparse."""

import csv
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
from scipy import sparse

from ..errors import InputError
from .cells import Cells
from .options import Options
from .source import Block, Source
from .table import Growing, Table, quoted

_ATTRIBUTE = re.compile(r"""@attribute\s+('.*?'|".*?"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
_QUOTED = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_COMMENT = re.compile(f"({_QUOTED.pattern})|%.*")
_KEY = re.compile(r"[{,]\s*[^\s}]")
_CAUSES = {
    "BadDataFormat": "the row does not have one cell for each attribute",
    "BadNumericalValue": "a numeric attribute's cell is not a number",
    "BadNominalValue": "a value is not among those that its attribute declares",
    "BadAttributeName": "two attributes have this name",
    "BadAttributeType": "the type must be numeric, string, date or {a list}",
}


def recognise(head: bytes) -> bool:
    return bool(re.search(rb"(?im)^[ \t]*@(relation|attribute)\s", head))


def read(blocks: Iterator[Block], source: Source, options: Options) -> Table:
    import arff

    cells, number, text = Cells(), 0, ""
    lines, header = _lines(blocks), []
    for number, text in lines:
        header.append((number, text))
        if not text.startswith("@"):
            break
    else:
        raise InputError("it has no rows of data after a @data line")
    is_sparse = text.startswith("{")

    def followed() -> Iterator[str]:
        """The lines, keeping note of the one that the parser has reached."""
        nonlocal number, text
        for number, text in chain(header, lines):  # noqa: B007
            yield text

    values, indices, counts, where = (Growing(kind) for kind in "diqq")
    try:
        content = arff.load(followed(), return_type=arff.LOD_GEN if is_sparse else arff.DENSE_GEN)
        names = [name for name, _ in content["attributes"]]
        nominal = {j: v for j, (_, v) in enumerate(content["attributes"]) if isinstance(v, list)}
        # What a sparse row leaves out is 0, which for a nominal attribute means its first value.
        defaults = {j: v[0] for j, v in nominal.items() if cells(v[0]) != 0}
        for row in content["data"]:
            if is_sparse:
                if len(row) < len(_KEY.findall(_QUOTED.sub("_", text))):
                    raise InputError(f"line {number}: an index is repeated, or a pair is broken")
                row = dict(sorted((defaults | row).items()))
                indices.add(list(row))
                counts.add(len(row))
            values.add(list(map(cells, row.values() if is_sparse else row)))
            where.add(number)
            source.fits(values.nbytes + indices.nbytes, so_far=True)
    except InputError:
        raise
    except (arff.ArffException, ValueError, IndexError, TypeError, csv.Error) as error:
        cause = _CAUSES.get(type(error).__name__, "this is not valid ARFF here")
        raise InputError(f"line {number}: {cause}: {quoted(text)}") from None
    shape = len(where.done()), len(names)
    if is_sparse:
        starts = np.concatenate([[0], np.cumsum(counts.done())])
        matrix = sparse.csr_array((values.done(), indices.done(), starts), shape)
    else:
        matrix = values.done().reshape(shape)
    return Table(matrix, cells, where.done(), names=names, nominal=set(nominal))


def _lines(blocks: Iterator[Block]) -> Iterator[tuple[int, str]]:
    """The lines that say something, in the narrower spelling that liac-arff reads rightly."""
    for first, block in blocks:
        for number, line in enumerate(block.decode().split("\n"), first):
            text = (_COMMENT.sub(r"\1", line) if "%" in line else line).replace("\t", " ").strip()
            if match := _ATTRIBUTE.fullmatch(text):
                name, kind = match.groups()
                # It would cut 1.5 down to 1 in an integer attribute, and it knows no dates.
                kind = re.sub(r"(?i)^(integer|real|numeric)\b.*", "numeric", kind)
                text = f"@attribute {name} {re.sub(r'(?i)^date.*', 'string', kind)}"
            elif text.lower().startswith("@relation"):
                text = "@relation data"
            if text:
                yield number, text
