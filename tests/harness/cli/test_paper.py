"""The author's walk-through, run as it stands."""

import csv
import runpy
import shutil
from pathlib import Path

walkthrough = runpy.run_path(str(Path(__file__).with_name("test_walkthrough.py")))


def test_two_methods_become_a_papers_figures(tmp_path):
    printed = []
    for kind, text in walkthrough["blocks"]("paper.md"):
        lines = [line[2:] for line in text.splitlines()]
        if kind == "console":
            runnable = (c for c in lines if "pdflatex" not in c or shutil.which("pdflatex"))
            printed += [walkthrough["shell"](command, tmp_path) for command in runnable]
        elif kind != "text":
            (tmp_path / lines[0]).write_text(text)
    assert "held-out rows are right" in printed[1]
    assert "9/9" in printed[2]  # three seeds of the solver on three of the problem
    assert "Held-out accuracy" in printed[2]

    def last_point(figure):
        with (tmp_path / f"paper/run-figures/{figure}.csv").open() as file:
            return [row for row in csv.DictReader(file) if row["series"] == "coordinate"][-1]

    assert float(last_point("error-time-1")["greatest_error"]) <= 1e-6
    assert float(last_point("gap-iterations-2")["greatest_gap"]) < 1e-10
    assert last_point("gap-iterations-2")["replicates"] == "9"
