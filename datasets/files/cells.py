"""What one cell holds: a number, a word or nothing.

All three are stored as a float64, so that a table is a single array whatever is in it. A missing
cell is a plain NaN, and word k is the NaN that carries k in its low 32 bits.
"""

import math
import re
import struct
import threading
import unicodedata
from collections.abc import Iterable
from numbers import Real

import numpy as np

from ..arrays import Array
from ..errors import InputError

MISSING = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N", "."]
_MISSING = {word.casefold() for word in MISSING}

# These mean "missing" among numbers, but are values of their own among words.
GAPS = {"-", "--", "–", "—", "..", "none", "nil", "missing", "unknown", "n.a.", "nd", "n.d."}
GAPS |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}

_PLAIN = str.maketrans("−–－．，\xa0\u202f\u2009’", "---.,   '", "\u200b\u200e\u200f")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)"
        rf"(?:[1-9]\d{{0,2}}(?P<gap>[{other} '])\d{{3}}(?:(?P=gap)\d{{3}})*|\d*)"
        rf"(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def number(text: str, decimal: str = ".") -> float | None:
    """The correctly rounded value of a number, which may have its thousands set apart."""
    if "_" not in text and (decimal == "." or "." not in text):
        try:  # most cells end here, and `suppress` would double their cost
            return float(text)
        except ValueError:
            pass
    text = _bare(text).translate(_PLAIN)
    if not (match := _NUMBER[decimal].fullmatch(text)):
        return None
    return float(text.replace(match["gap"] or " ", "").replace(decimal, "."))


def decimal_mark(cells: Iterable[tuple[str, str]], usual: str | None) -> str | None:
    """The mark that (place, text) pairs bear out, or None if no number has one.

    A file with nothing clearer than 1.234 has the `usual` mark; without one, the user is asked.
    """
    votes, doubt, seen = {".": 0, ",": 0}, None, None
    for place, text in cells:
        if "." in text or "," in text:
            point, comma = number(text, "."), number(text, ",")
            seen = seen if point is None else "."
            if (point is None) != (comma is None):
                votes["," if point is None else "."] += 1
            elif point is not None and ("," in text or usual is None):
                doubt = doubt or f"{place}: {text.strip()!r} could be {point:.15g} or {comma:.15g}"
    if doubt and votes["."] == votes[","]:
        raise InputError(f"{doubt}; say which with --decimal point or --decimal comma")
    return "," if votes[","] > votes["."] else seen


def codes(values: Array) -> Array:
    """For NaNs: 0 where the cell is missing, else its word's number."""
    return (values.view(np.uint64) & 0xFFFFFFFF).astype(np.intp)


def is_missing(values: Array) -> Array:
    return np.isnan(values) & (codes(values) == 0)


def plain(values: Array) -> Array:
    """Others' numbers as a fresh float64 array, without the payload that R, say, puts in NaNs."""
    numbers = np.array(values, np.float64, order="C")
    numbers[np.isnan(numbers)] = np.nan
    return numbers


class Cells:
    """Turns one file's cells into floats. Words that differ in case or padding are the same."""

    def __init__(self, decimal: str = ".") -> None:
        self.decimal = decimal
        self.words = [""]  # as first spelled
        self._boxed: dict[str, float] = dict.fromkeys(_MISSING, math.nan)
        self._lock = threading.Lock()

    def __call__(self, cell: object) -> float:
        if not isinstance(cell, str):
            if isinstance(cell, Real) and not isinstance(cell, bool):
                return float(cell) if cell == cell else math.nan
            cell = "" if cell is None else str(cell)
        if (value := number(cell, self.decimal)) is not None:
            return value
        word = " ".join(unicodedata.normalize("NFC", _bare(cell)).split())
        with self._lock:
            if (key := word.casefold()) not in self._boxed:
                bits = struct.pack("<Q", 0x7FF8 << 48 | len(self.words))
                self._boxed[key] = struct.unpack("<d", bits)[0]
                self.words.append(word)
        return self._boxed[key]

    def meaning(self, value: float) -> float | str | None:
        """The inverse: a number (an int if it is whole), a word, or None for a missing cell."""
        if math.isnan(value):
            return self.words[struct.unpack("<II", struct.pack("<d", value))[0]] or None
        return int(value) if abs(value) < 2**53 and value == int(value) else float(value)

    def distinct(self, column: Array) -> tuple[list[float | str], Array]:
        """A column's values, rising, and each cell's place among them, or -1 if it is missing."""
        column = np.where(column == 0, 0.0, column)  # -0.0 has other bits
        keys, where = np.unique(column.view(np.int64), return_inverse=True)
        found = [self.meaning(key) for key in keys.view(np.float64).tolist()]
        values = sorted((v for v in found if v is not None), key=_order)
        places = {v: k for k, v in enumerate(values)}
        return values, np.array([-1 if v is None else places[v] for v in found], np.intp)[where]


def _order(value: float | str) -> tuple[bool, float | str]:
    if not isinstance(value, str):
        return False, value
    return True, value.casefold().replace("-", "!")  # in ASCII, - comes after +


def _bare(text: str) -> str:
    """Without padding, or the quotes that padding hides from a CSV parser."""
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] in "'\"" else text
