"""Which files a report may be written to."""

import os
import re
from pathlib import Path

from marginbench.datasets import InputError

from .. import store
from ..store.records import Run
from . import formatting

SUFFIXES = {".md": "markdown", ".html": "html", ".htm": "html", ".csv": "csv", ".tex": "latex"}
# Each of these promises a format that no report has. Any other suffix may hold any of ours.
FOREIGN = re.compile(
    r"\.(pdf|e?ps|rtf|epub|xml|(doc|xls|ppt)[xmb]?|od[tsp]"  # documents
    r"|png|jpe?g|gif|svgz?|tiff?|webp|bmp"  # images
    r"|tsv|(nd)?jsonl?|ya?ml|toml|py|ipynb"  # other kinds of text
    r"|parquet|feather|arrow|arff|np[yz]|mat|h5|hdf5|pkl|pickle|sqlite3?|db"  # data
    r"|zip|tar|t?gz|bz2|xz|zst|7z)"  # archives
)
# How each format starts, and how the terminal's ends. Reports of every version must match.
SIGNATURE = re.compile(
    r"\s*<!doctype html>.*<title>marginbench report"
    r"|# marginbench report\n"
    r"|% Tables from marginbench"
    r"|problem,solver,accuracy,verdict,error,seconds,"
    r"|((Hard margin|Soft margin|No solution|Unchecked)[ ,].*)?"
    r"\n[\d,]+ solvers? on [\d,]+ problems?: [\d,]+ of [\d,]+ cells? verified\.",
    re.DOTALL,
)
FIGURE = re.compile(  # a file's stem
    r"(commits|profiles|(error|gap|violation)-(time|iterations)|sweeps|geometry|why)(-\d+)?"
)
ENDS = 2048  # bytes at each end of a file, which hold its signature


def format_of(path: Path | None) -> str:
    return SUFFIXES.get(path.suffix.lower(), "terminal") if path else "terminal"


def check(path: Path, run: Run) -> None:
    """Refuse a path whose suffix would mislead, or whose file would be a loss.

    A run folder does not say where its inputs are, so every file that is not a report is spared.
    """
    file = path.resolve()
    if file.name in (store.STARTS, store.PROBLEMS, store.CELLS):
        raise InputError(
            f"{path} is the name of a run's own records; choose another for the report"
        )
    if FOREIGN.fullmatch(path.suffix.lower()):
        hint = "; for a PDF, print the .html, or write .tex, whose figures are PDF files"
        raise InputError(
            f"{path}: a report cannot be written as {path.suffix};"
            f" use {formatting.series([*SUFFIXES, '.txt'], 'or')}"
            + hint
            * (path.suffix.lower() == ".pdf")
        )
    _spare_data(path, run)
    if file.is_file() and (ends := _ends(file)) and not SIGNATURE.match(ends):
        raise InputError(
            f"{path} is not a marginbench report and may be a run's input, so it is not"
            " overwritten; choose another name, or delete it first"
        )


def figure_folder(parent: Path, stem: str, run: Run, *suffixes: str) -> Path:
    """A report's folder, cleared of earlier figures, which may show data that this run does not."""
    (folder := parent / f"{stem}-figures").mkdir(exist_ok=True)
    stale = [f for f in folder.iterdir() if f.suffix in suffixes and FIGURE.fullmatch(f.stem)]
    for file in stale:
        _spare_data(file, run)
    for file in stale:
        file.unlink()
    return folder


def _spare_data(path: Path, run: Run) -> None:
    """Refuse a file that a problem is named for, since even a report can be a run's data."""
    file = path.resolve()
    name = re.compile(rf"(^|[/=]){re.escape(file.name)}($|[\[\],#])")
    if file.is_file() and any(name.search(p.name) for p in run.problems if not p.generated):
        raise InputError(
            f"{path} has the name of this run's input, so it is not overwritten;"
            " choose another name"
        )


def _ends(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(ENDS)
        file.seek(max(len(head), file.seek(0, os.SEEK_END) - ENDS))
        return (head + file.read()).decode(errors="replace").replace("\r\n", "\n")
