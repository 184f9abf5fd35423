"""A report of 5,000 cells should build in under 10 s and stay under 5 MB."""

import runpy
from pathlib import Path

import pytest

from marginbench.harness.report import FORMATS, render

busy_run = runpy.run_path(str(Path(__file__).parents[1] / "harness/report/report_runs.py"))[
    "busy_run"
]


@pytest.mark.parametrize("format", FORMATS)
def test_five_thousand_cells(benchmark, format, tmp_path):
    run = busy_run(count=128)
    assert len(run.cells) >= 5000
    benchmark.pedantic(render, (run, format, tmp_path / "report"), rounds=3)
    size = sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())
    benchmark.extra_info["bytes"] = size
    assert size < 5e6
    assert "xor" in (tmp_path / "report").read_text()  # the last problem
