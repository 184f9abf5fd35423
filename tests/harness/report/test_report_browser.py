"""The HTML report, in a real browser."""

import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from marginbench.harness.report import render
from marginbench.harness.verdicts import Verdict

made = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("report_runs.py"))))
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-first-run"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a run's report, and afterwards checks that it logged and fetched nothing."""
    page, path, events = browser.new_page(), tmp_path / "report.html", []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: events.append(request.url))

    def open_report(run):
        render(run, "html", path)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [path.as_uri()]


def test_the_grid_sorts_and_explains_its_cells(visit):
    results = {"a": (0.1, 1e-4), "b": (Verdict.FAILED, None), "c": (0.009, 1e-5), "d": (0.02, 1e-9)}
    problems = [made.problem_of(name) for name in results]
    cells = [
        made.cell_of(p, "s", result, error=error, reason="" if error else "it raised KeyError")
        for p, (result, error) in zip(problems, results.values(), strict=True)
    ]
    page = visit(made.run_of(problems, cells))

    def order():
        return "".join(page.locator(".grid tbody th b").all_inner_texts())

    assert order() == "abcd"
    page.click(".grid thead th:nth-child(2)")
    assert order() == "cdab"
    page.click(".grid thead th:nth-child(2)")
    assert order() == "adcb"  # a cell with no time stays last
    page.check("input[value=error]")
    assert order() == "acdb"
    assert page.locator("td.verified").all_inner_texts() == ["1e-4", "1e-5", "1e-9"]
    page.click("td.failed")
    assert "it raised KeyError" in page.inner_text("#cell")
    assert "Time" not in page.inner_text("#cell")


def test_it_fits_a_phone_and_prints_every_accuracy(visit):
    page = visit(made.busy_run(count=2))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    sections = page.eval_on_selector_all("section", "all => all.map(s => s.id)")
    assert sections == ["answer", "ranking", "verdicts", "plots", "geometry", "why", "reproduce"]

    strokes = "all => [...new Set(all.map(path => getComputedStyle(path).stroke))]"
    page.click(".legend [data-pen=pen3]")
    colours = page.eval_on_selector_all(".pen:not(.faded) > path, #mark-pen3 path", strokes)
    assert len(colours) == 1
    assert len(page.eval_on_selector_all(".pen > path", strokes)) == 13

    assert page.locator("[data-accuracy]:visible").count() == 1
    page.emulate_media(media="print")
    assert page.locator("[data-accuracy]:visible").count() == 3


def test_names_stay_text(visit):
    name = """"'></td><img src=x onerror=alert(1)><script>alert(2)</script>$\\bad{$"""
    problem = made.planted(20, 2)
    problem.name = name
    run = made.run_of([problem], [made.cell_of(problem, name, Verdict.WRONG, reason=name)])
    run.command, run.versions = name, {name: name}
    page = visit(run)
    page.click("td.wrong")
    assert page.inner_text("#cell b") == f"{name} on {name}"
    assert page.inner_text("#geometry figcaption b") == name
    assert page.locator("img, script").count() == 1
