"""Reports of a run. Each format loads its libraries when it is asked for."""

import sys
from os import PathLike
from pathlib import Path

from ..records import Run


def render(run: Run, format: str = "terminal", out: str | PathLike[str] | None = None) -> None:
    """Write the report to the file `out`, or to standard output."""
    from .summary import Summary
    from .terminal import show

    if out is None:
        show(Summary(run), sys.stdout)
    else:
        with Path(out).open("w", encoding="utf-8") as file:
            show(Summary(run), file)
