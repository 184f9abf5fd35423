"""What one cell holds: a number, a word or nothing.

All three are stored as a float64, so that a table is a single array whatever is in it. A missing
cell is a plain NaN, and word k is the NaN that carries k in its low 32 bits. An integer that
float64 may round is held like a word, until its table takes it out.
"""

import math
import re
import struct
import threading
import unicodedata
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..arrays import WHOLE, Array
from ..errors import InputError
from ..formulation import LARGEST

MISSING = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N", "."]
_ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!"]
_MISSING = {word.casefold() for word in MISSING + _ERRORS}

# These mean "missing" among numbers, but are values of their own among words.
GAPS = {"-", "--", "–", "—", "..", "none", "nil", "missing", "unknown", "n.a.", "nd", "n.d."}

LONG_INTEGER = re.compile(rb"(?<![\d.])\d{16}")  # in text: one that may be past 2^53

_NAN = 0x7FF8 << 48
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


def means_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def folded(value: Any) -> Any:
    """A word without its case; anything else as it is."""
    return value.casefold() if isinstance(value, str) else value


class Cells:
    """Turns one file's cells into floats. Words that differ only in padding are the same."""

    def __init__(self, decimal: str = ".") -> None:
        self.decimal = decimal
        self.words: list[Any] = [None]
        self.has_large = False  # whether there are integers among the words
        self._boxed: dict[str | int, float] = {}
        self._lock = threading.Lock()

    def __call__(self, cell: object) -> float:
        if not isinstance(cell, str):
            if isinstance(cell, float) or (
                isinstance(cell, Real) and not isinstance(cell, Integral)
            ):
                return float(cell) if cell == cell else math.nan
            cell = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
            cell = "" if cell is None else str(cell)
        if (value := number(cell, self.decimal)) is None:
            word = " ".join(unicodedata.normalize("NFC", _bare(cell)).split())
            return math.nan if means_missing(word) else self.word(word)
        if not WHOLE <= abs(value) <= LARGEST:
            return value
        whole, _, fraction = cell.partition(self.decimal)
        if "e" in cell.lower() or re.search("[1-9]", fraction):
            return value
        self.has_large = True
        size = int(re.sub(r"\D", "", whole).lstrip("0"))
        return self.word(size if value > 0 else -size)

    def word(self, word: str | int) -> float:
        """The code of exactly this word, whatever it may look like."""
        with self._lock:
            if word not in self._boxed:
                bits = struct.pack("<Q", _NAN + len(self.words))
                self._boxed[word] = struct.unpack("<d", bits)[0]
                self.words.append(word)
        return self._boxed[word]

    def array(self, given: Array) -> Array:
        """Others' array of numbers, or vector of anything, as a fresh array of cells."""
        if given.dtype.kind not in "iuf":
            return np.array([self(cell) for cell in given.tolist()])
        values = np.array(given, np.float64, order="C")
        values[np.isnan(values)] = np.nan  # without the payload that R, say, puts in its NaNs
        if given.dtype.kind != "f" and (is_large := np.abs(values) >= WHOLE).any():
            with self._lock:
                start, self.has_large = len(self.words), True
                self.words += given[is_large].tolist()
                values[is_large] = (_NAN + np.arange(start, len(self.words))).view(np.float64)
        return values

    def meaning(self, value: float) -> Any:
        """The inverse: a number (an int if it is whole), a word, or None for a missing cell."""
        if math.isnan(value):
            return self.words[struct.unpack("<II", struct.pack("<d", value))[0]]
        return int(value) if abs(value) < WHOLE and value == int(value) else float(value)

    def distinct(self, column: Array, ignore_case: bool = False) -> tuple[list[Any], Array]:
        """A column's values, rising, and each cell's place among them, or -1 if it is missing."""
        column = np.where(column == 0, 0.0, column)  # -0.0 has other bits
        keys, where = np.unique(column.view(np.int64), return_inverse=True)
        found = [self.meaning(key) for key in keys.view(np.float64).tolist()]
        if ignore_case:
            first: dict[Any, Any] = {}
            found = [first.setdefault(folded(v), v) for v in found]
        values = sorted(set(found) - {None}, key=_order)
        places = {v: k for k, v in enumerate(values)}
        return values, np.array([places.get(v, -1) for v in found], np.intp)[where]


def _order(value: float | str) -> tuple[bool, float | str, float | str]:
    if not isinstance(value, str):
        return False, value, value
    return True, value.casefold().replace("-", "!"), value  # in ASCII, - comes after +


def _bare(text: str) -> str:
    """Without padding, or the quotes that padding hides from a CSV parser."""
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] in "'\"" else text
