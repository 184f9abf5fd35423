"""The plots of error, gap and violation, and held-out accuracy."""

import csv
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

from marginbench.harness.report import convergence, plots, render
from marginbench.harness.report.figures import pens
from marginbench.harness.report.summary import Summary
from marginbench.harness.store.records import Rung
from marginbench.harness.verdicts import Verdict

made = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("report_runs.py"))))
VIEWS = [f"{m}-{x}" for m in ("error", "gap", "violation") for x in ("time", "iterations")]


def views(run):
    summary = Summary(run)
    return {g.key: g for g in plots.Plots(summary, pens(summary.solvers)).timings() if g.is_view}


def run_of(*ladders, verdict=0.001):
    problem = made.problem_of("p")
    cells = [
        made.cell_of(problem, f"s[seed={k}]", verdict, ladder=r) for k, r in enumerate(ladders)
    ]
    return made.run_of([problem], cells)


def test_a_run_has_the_views_that_its_rungs_allow():
    assert list(views(made.traced_run())) == VIEWS
    assert list(views(made.busy_run(["s"], 1))) == VIEWS[::2]
    assert list(views(run_of([Rung(0.1, 1, 0.5, gap=0.2)] * 2))) == ["error-time", "gap-time"]
    assert list(views(run_of([Rung(0.1, 1, 0.5)] * 2))) == ["error-time"]  # as stored at first
    assert [pen.name for pen in views(made.traced_run())["gap-iterations"].pens] == ["yields"]


def test_traces_are_read_off_between_the_iterates_that_were_checked():
    def inverse(*iterations):
        return [Rung(0.0, k / 8, 1 / k, True, -1 / k**2, 0.0, k) for k in iterations]

    stages = convergence.stages([inverse(1, 16, 64), inverse(2, 4, 64)], "iteration")
    assert [stage.at for stage in stages] == [2, 4, 16, 64]
    for rungs, k, _ in stages:
        found = [(r.seconds, r.error, r.gap, r.violation) for r in rungs]
        assert found == [pytest.approx((k / 8, 1 / k, -1 / k**2, 0))] * 2


def test_seeds_fold_into_one_line_and_a_band_that_keeps_the_slowest():
    traces = [made.trace(range(1, last + 1), rate=1e-4 ** (1 / last)) for last in (10, 20, 40)]
    (panel,) = views(run_of(*traces))["error-iterations"].panels
    points = panel.draw(ax := Figure().add_subplot())
    line, (band,) = ax.lines[0], ax.patches
    assert line.get_xdata().tolist() == list(range(1, 21))  # until most have stopped
    assert line.get_ydata() == pytest.approx([10 ** (-k / 5) for k in range(1, 21)])
    assert len(line.get_markevery()) <= plots.TRACE_MARKERS
    assert band.get_xy()[:, 0].max() == 40
    numbers = points[29].numbers
    assert (numbers["iteration"], numbers["calls"], numbers["replicates"]) == (30, 1, 3)
    assert (numbers["least_error"], numbers["greatest_error"]) == pytest.approx((1e-4, 1e-3))


def test_a_seed_that_stops_early_with_a_bad_answer_stays_in_the_band():
    run = run_of(made.trace([1]), made.trace(range(1, 30)), made.trace(range(1, 30)))
    run.cells[0].verdict = Verdict.CRASHED
    points = views(run)["error-time"].panels[0].draw(Figure().add_subplot())
    assert points[-1].numbers["greatest_error"] == 0.5
    assert not any(point.numbers["verified"] for point in points)


def test_an_iterate_is_no_claim_of_convergence():
    summary = Summary(run_of(made.trace([1, 2]), verdict=Verdict.TIMEOUT))
    assert (summary.false_claims, summary.untested_claims) == ({}, {})


def test_a_paper_gets_each_view_with_its_numbers_and_loses_stale_ones(tmp_path):
    def numbers(view, solver):
        with (tmp_path / f"a-figures/{view}-1.csv").open() as file:
            return [row for row in csv.DictReader(file) if row["series"] == solver]

    render(made.traced_run(), out=tmp_path / "a.tex")
    assert all((tmp_path / f"a-figures/{view}-1.pdf").exists() for view in VIEWS)
    first = numbers("gap-iterations", "yields")[0]
    assert (first["iteration"], float(first["gap"]), first["negative"]) == ("1", 0.79**2, "3")
    assert [row["violation"] for row in numbers("violation-time", "climbs")] == ["0.0"] * 3
    row = numbers("error-time", "yields")[10]
    band = [float(row[key]) for key in ("least_error", "error", "greatest_error")]
    iterations = [float(row["seconds"]) / pace for pace in (1e-3, 2e-3, 3e-3)]
    assert band == pytest.approx([0.79**k for k in iterations], rel=0.01)

    render(run_of(), out=tmp_path / "a.tex")
    assert {file.stem[:3] for file in (tmp_path / "a-figures").iterdir()} == {"why"}


def test_no_plot_is_clipped_by_a_path_in_a_view_that_may_be_hidden(capsys):
    render(made.traced_run(), "html")
    galleries = capsys.readouterr().out.split('<div class="gallery">')[1:]
    ids = [name for text in galleries for name in set(re.findall(r'<clipPath id="(\w+)"', text))]
    assert len(ids) == len(set(ids)) > len(VIEWS)


def test_markdown_shows_one_view_and_folds_the_others(tmp_path):
    render(made.traced_run(), out=(out := tmp_path / "a.md"))
    text = out.read_text().partition("## Error against time")[2].partition("\n## ")[0]
    assert [view for view in VIEWS if f"(a-figures/{view}.svg)" in text] == VIEWS
    assert text.count("<details>") == text.count("</details>") == 5


@pytest.mark.parametrize(
    ("format", "line"),
    [
        ("terminal", "test 90.00% 70.00%"),
        ("markdown", "| test | 90.00% | 70.00% |"),
        ("latex", r"test & 90.00\% & 70.00\%"),
    ],
)
def test_held_out_accuracy_stands_under_each_time_and_beside_the_margin(format, line, capsys):
    render(made.traced_run(), format)
    text = " ".join(capsys.readouterr().out.replace(r"\allowbreak{}", "").split())
    assert line in text
    assert "0.5, test 90.00" in text
    render(run_of(made.trace([1])), format)
    assert "Held" not in capsys.readouterr().out
