"""Reports of a run. Each format loads its libraries when it is asked for."""

from __future__ import annotations

import sys
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..store.records import Run

# Each is a function (summary, the file that the text is for or None) -> text, in this module.
FORMATS = {
    "terminal": ".terminal",
    "markdown": ".documents",
    "html": ".documents",
    "csv": ".spreadsheet",
    "latex": ".documents",
}


def render(run: Run, format: str | None = None, out: str | PathLike[str] | None = None) -> None:
    """Write the report to the file `out`, or to standard output.

    The format follows the file's suffix, unless it is given. An existing file is replaced only if
    it is empty or a report.
    """
    from marginbench.datasets.errors import unknown

    from . import output
    from .summary import Summary

    path = None if out is None else Path(out)
    if (format := format or output.format_of(path)) not in FORMATS:
        raise unknown("format", format, FORMATS)
    if path:
        output.check(path, run)
        path.parent.mkdir(parents=True, exist_ok=True)
    text = getattr(import_module(FORMATS[format], __name__), format)(Summary(run), path)
    if path:
        path.write_text(text, encoding="utf-8")
    else:
        sys.stdout.write(text)
