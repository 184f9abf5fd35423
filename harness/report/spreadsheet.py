"""The report as CSV: a row for each cell, with its numbers in full."""

import io
from csv import writer
from pathlib import Path

from ..store.records import COLUMNS, rows
from . import formatting
from .summary import Summary


def csv(summary: Summary, out: Path | None) -> str:
    table = writer(text := io.StringIO(), lineterminator="\n")
    table.writerow(COLUMNS)
    table.writerows(map(_inert, row.values()) for row in rows(summary.run))
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = formatting.plain(value)
    return f"'{text}" if text.startswith(tuple("=+-@")) else text
