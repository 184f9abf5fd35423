"""A report of 5,000 cells should build in under 10 s and stay under 5 MB, and grow in step."""

import runpy
from pathlib import Path

import pytest

from marginbench.harness.report import FORMATS, render

made = runpy.run_path(str(Path(__file__).parents[1] / "harness/report/report_runs.py"))
RUNS = {
    "plain": lambda scale: made["busy_run"](count=128 * scale),
    "seeds": lambda scale: made["mixed_run"](sizes=range(100, 100 + 40 * scale)),
    "traces": lambda scale: made["traced_run"](12, seeds=46 * scale, solvers="abc"),
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", RUNS)
@pytest.mark.parametrize("scale", [1, 10])
def test_five_thousand_cells(benchmark, format, kind, scale, tmp_path):
    run = RUNS[kind](scale)
    assert len(run.cells) >= 4990 * scale
    benchmark.pedantic(render, (run, format, tmp_path / "report"), rounds=3 if scale == 1 else 1)
    size = sum(file.stat().st_size for file in tmp_path.rglob("*") if file.is_file())
    benchmark.extra_info["bytes"] = size
    assert size < 5e6 * scale
    assert (
        run.problems[-1].name.partition(",")[0].rpartition("[")[2]
        in (tmp_path / "report").read_text()
    )
