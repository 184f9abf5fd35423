"""The report as CSV: a row for each cell, with its numbers in full."""

import io
from collections.abc import Iterable, Sequence
from csv import writer
from pathlib import Path
from typing import Any

from ..store.records import COLUMNS, rows
from . import formatting
from .summary import Summary


def csv(summary: Summary, out: Path | None) -> str:
    return sheet(COLUMNS, rows(summary.run))


def sheet(columns: Sequence[str], records: Iterable[dict[str, Any]]) -> str:
    table = writer(text := io.StringIO(), lineterminator="\n")
    table.writerow(columns)
    table.writerows((_inert(record.get(key)) for key in columns) for record in records)
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = formatting.plain(value)
    return f"'{text}" if text.startswith(tuple("=+-@")) else text
