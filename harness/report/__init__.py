"""Reports of a run. Each format loads its libraries when it is asked for."""

import sys
from importlib import import_module
from os import PathLike
from pathlib import Path

from ..store.records import Run

# Each is a function (summary, the file that the text is for or None) -> text, in this module.
FORMATS = {
    "terminal": ".terminal",
    "markdown": ".documents",
    "html": ".documents",
    "csv": ".spreadsheet",
    "latex": ".documents",
}


def render(run: Run, format: str = "terminal", out: str | PathLike[str] | None = None) -> None:
    """Write the report to the file `out`, or to standard output."""
    from marginbench.datasets.errors import unknown

    from .summary import Summary

    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    path = None if out is None else Path(out)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    text = getattr(import_module(FORMATS[format], __name__), format)(Summary(run), path)
    if path:
        path.write_text(text, encoding="utf-8")
    else:
        sys.stdout.write(text)
