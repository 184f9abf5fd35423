"""The HTML report, in a real browser."""

import re
import runpy
import shutil
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest

from marginbench.harness.report import render
from marginbench.harness.store.records import Rung
from marginbench.harness.verdicts import Verdict

made = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("report_runs.py"))))
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-first-run"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """The pages that several tests read."""
    folder = tmp_path_factory.mktemp("reports")
    results = {
        "a": (0.1, 1e-4),
        "b": (Verdict.CRASHED, None),
        "c": (0.009, 1e-5),
        "d": (0.02, 1e-9),
    }
    problems = [made.problem_of(name) for name in [*results, *(f"p{k}" for k in range(10, 30))]]
    cells = []
    for problem, accuracy in product(problems, (1e-1, 1e-3)):
        result, error = results.get(problem.name, (1.0, 1e-3))
        fault = {} if error else {"reason": "it died", "output": made.TRACEBACK + "\nmore" * 60}
        remark = {"reason": "a repeat missed"} if problem.name == "d" else {}
        slow = Verdict.TIMEOUT if problem in problems[-2:] else 5.0
        cells += [
            made.cell_of(problem, "smo", result, accuracy, error=error, **fault, **remark),
            made.cell_of(problem, "svc[raw]", slow, accuracy, error=1e-7),
            made.cell_of(problem, "liar", Verdict.WRONG, accuracy, reason=f"NaN on {problem.name}"),
        ]
    run = made.run_of(problems, cells)
    run.command = "marginbench run x --out folder --repeats 3"
    render(run, out=folder / "tall.html")
    render(made.busy_run(count=2), out=folder / "busy.html")
    render(made.mixed_run(sizes=[100]), out=folder / "mixed.html")
    return folder


@pytest.fixture
def visit(browser, reports, tmp_path):
    """Opens a report, by name or of a run, and then checks that it logged and fetched nothing."""
    pages, events, address = [], [], []

    def open_report(run, **options):
        path = reports / f"{run}.html" if isinstance(run, str) else tmp_path / "report.html"
        if not path.exists():
            render(run, "html", path)
        pages.append(page := browser.new_page(**options))
        page.set_default_timeout(10_000)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(what))
        page.on("request", lambda request: events.append(request.url.partition("#")[0]))
        address.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert set(events) == set(address)


def cell(page, problem, column=1):
    return page.locator(f".grid:visible tr:has(th b:text-is('{problem}')) td").nth(column - 1)


def order(page):
    return "".join(
        name for name in page.locator(".grid:visible th b").all_inner_texts() if len(name) == 1
    )


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def style(locator, name):
    return locator.evaluate(f"element => getComputedStyle(element).{name}")


def luminance(colour):
    channels = [int(v) / 255 for v in re.findall(r"\d+", colour)[:3]]
    return sum(k * v**2.2 for k, v in zip((0.2126, 0.7152, 0.0722), channels, strict=True))


def contrast(*colours):
    low, high = sorted(map(luminance, colours))
    return (high + 0.05) / (low + 0.05)


@pytest.mark.parametrize("device", [{"viewport": {"width": 700, "height": 600}}, PHONE])
@pytest.mark.parametrize("edge", ["end", "start"])
def test_a_cell_at_the_edge_of_the_window_opens_and_opens_again(visit, device, edge):
    page = visit("tall", **device)
    press = page.touchscreen.tap if device is PHONE else page.mouse.click
    (target := cell(page, "p20", 3)).evaluate(f"cell => cell.scrollIntoView({{block: '{edge}'}})")
    x, y = middle(target)
    for close in (
        lambda: page.keyboard.press("Escape"),
        lambda: press(*middle(page.locator("#cell button"))),
    ):
        press(x, y)
        assert "NaN on p20" in page.locator("#cell:visible").inner_text()
        box = page.locator("#cell").bounding_box()
        assert not box["y"] <= y <= box["y"] + box["height"]
        close()
        assert page.is_hidden("#cell")


def test_a_crashed_cell_shows_all_that_the_solver_printed(visit):
    page = visit("tall")
    cell(page, "b").click()
    assert page.inner_text("#cell dl").split("\n")[:4] == [
        "Verdict",
        "crashed",
        "Reason",
        "it died",
    ]
    assert page.inner_text("#cell pre") == made.TRACEBACK + "\nmore" * 60
    page.keyboard.press("Enter")
    page.keyboard.press("End")
    page.wait_for_function("() => document.querySelector('#cell div').scrollTop > 100")
    page.keyboard.press("Escape")
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#cell b") == "smo on c"
    assert not page.locator("#cell pre").count()
    cell(page, "d").click()
    assert "Verdict\nverified\nReason\na repeat missed" in page.inner_text("#cell")


def test_print_has_the_false_claims_and_the_reasons(visit):
    page = visit("tall")
    items = ".claims li:visible, .reasons li:visible"
    assert page.locator(items).count() == 0
    page.emulate_media(media="print")
    assert page.locator(".claims li:visible").count() == 24
    assert page.locator(".reasons li:visible").count() == 24 + 2 + 2
    assert "KeyError" in page.inner_text(".reasons")

    page.emulate_media(media="null")
    page.evaluate(
        "addEventListener('beforeprint', () => window.shut = all('details:not([open])').length)"
    )
    page.pdf()
    assert page.evaluate("window.shut") == 0
    assert page.locator(items).count() == 0


def test_the_page_says_what_it_tested_and_what_names_mean(visit):
    page = visit("tall")
    assert "reported convergence at the tightest tolerance" in page.inner_text(".claims")
    page.click(".claims summary")
    assert "a: NaN on a" in page.inner_text(".claims")
    assert "[raw] gets the data as it is" in page.inner_text("#answer")
    assert "smo[textbook] is the plain method" in page.inner_text("#answer")
    assert "--show-data" in page.inner_text("#geometry")
    page.click("nav >> text=Reproduce")
    page.click("#reproduce pre", click_count=3)
    assert page.evaluate("getSelection().toString().trim()") == "marginbench run x --repeats 3"


def test_the_grid_sorts_and_keeps_its_order_at_another_accuracy(visit):
    page = visit("tall")
    assert order(page) == "abcd"
    page.click(".grid:visible thead th:nth-child(2)")
    assert order(page) == "cdab"
    page.click(".grid:visible thead th:nth-child(2)")
    assert order(page) == "adcb"  # a cell with no time stays last
    page.click("label:text('1e-1')")
    assert order(page) == "adcb"
    page.click("label:text('error')")
    assert order(page) == "acdb"
    assert [cell(page, name).inner_text() for name in "acdb"] == ["1e-4", "1e-5", "1e-9", "crashed"]


def test_only_times_are_shaded_by_time(visit):
    page = visit("tall")

    def looks():
        cells = cell(page, "c", 1), cell(page, "c", 2)
        return [len({style(c, name) for c in cells}) for name in ("backgroundColor", "fontWeight")]

    assert looks() == [2, 2]
    for measure in ("error", "memory", "margin"):
        page.click(f"label:text('{measure}')")
        assert looks() == [1, 1]
        assert "nearer it is to the fastest" not in page.inner_text("#verdicts > p")


def test_the_controls_and_the_grid_agree_after_going_back(visit):
    page = visit("tall")

    def assert_view(accuracy, text):
        checked = page.locator("label:has(:checked)").all_inner_texts()
        assert checked == [accuracy, "error"]
        assert page.inner_text(".band:visible h3").endswith(accuracy)
        assert cell(page, "a").inner_text() == "1e-4"
        assert order(page) == text

    page.click("label:text('error')")
    page.click(".grid:visible thead th:nth-child(2)")
    page.click("nav >> text=Verdicts")
    page.click("label:text('1e-1')")
    page.go_back()
    assert_view("1e-1", "dcab")
    page.goto("about:blank")
    page.go_back()
    assert_view("1e-1", "dcab")
    page.reload()
    assert_view("1e-1", "dcab")


def test_a_grid_is_one_tab_stop_and_the_arrows_move_in_it(visit):
    page = visit("tall")
    page.click("label:text('time')")
    page.keyboard.press("Tab")
    assert page.inner_text("#cell:visible b") == "smo on a"
    for key, title in [
        ("ArrowRight", "svc[raw] on a"),
        ("ArrowDown", "svc[raw] on b"),
        ("End", "liar on b"),
        ("ArrowRight", "liar on b"),
        ("PageDown", "liar on p17"),
        ("Home", "smo on p17"),
        ("ArrowLeft", "smo on p17"),
    ]:
        page.keyboard.press(key)
        assert page.inner_text("#cell:visible b") == title
    page.keyboard.press("Escape")
    page.keyboard.press("Enter")
    assert page.is_visible("#cell")
    for key in ("PageUp", "PageUp", "Enter"):
        page.keyboard.press(key)
    assert order(page) == "cdab"
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('.grid')") is None


def test_plots_give_their_values_to_a_pointer_a_finger_and_the_keys(visit):
    values = "exact: 0.38 ms, error 3.3e-4, tol 1e-3, 3 of 3 seeds"
    for device in {}, PHONE:
        page = visit("mixed", **device)
        figure = page.locator("#plots .gallery").nth(1).locator("figure").first
        figure.scroll_into_view_if_needed()
        pen = page.locator(".legend button:has-text('exact')").first.get_attribute("data-pen")
        x, y = middle(figure.locator(f".{pen} use").nth(1))
        (page.touchscreen.tap if device else page.mouse.move)(x, y)
        assert page.inner_text("#reading p:visible") == values
        assert middle(page.locator("#reading i")) == pytest.approx((x, y), abs=1.5)
        page.keyboard.press("Escape")
        assert page.is_hidden("#reading p")

    page.locator("#plots .gallery").nth(1).locator(".legend button").last.focus()
    page.keyboard.press("Tab")
    assert page.inner_text("#reading p:visible").startswith("exact: 0.12 ms")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#reading p:visible") == values
    page.keyboard.press("ArrowDown")
    assert page.inner_text("#reading p:visible").startswith("smo: 0.75 ms")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_and_its_plots_follow_the_readers_theme(visit, scheme):
    page = visit("busy", color_scheme=scheme)
    paper = style(page.locator("body"), "backgroundColor")
    assert (luminance(paper) < 0.1) == (scheme == "dark")
    assert contrast(style(page.locator("#plots text").first, "fill"), paper) > 4.5
    pairs = "all => all.map(getComputedStyle).map(s => [s.color, s.backgroundColor])"
    assert min(contrast(*p) for p in page.eval_on_selector_all(".grid td[class]", pairs)) > 4.5
    if scheme == "dark":
        strokes = "all => all.map(path => getComputedStyle(path).stroke)"
        assert (
            min(contrast(s, paper) for s in page.eval_on_selector_all(".pen > path", strokes)) > 3
        )
    page.emulate_media(media="print")
    assert style(page.locator("body"), "backgroundColor") == "rgb(255, 255, 255)"


def test_a_failed_replicate_is_named_in_its_entry(visit):
    page = visit("mixed")
    (entry := page.locator("td.failed:visible")).click()
    assert entry.inner_text().endswith("2/3, 1 failed")
    assert "noisy[n=100,d=5,C=1,seed=1]: KeyError" in page.inner_text("#cell")
    assert page.inner_text("#cell pre") == made.TRACEBACK


def test_it_fits_a_phone_and_prints_every_accuracy(visit):
    page = visit("busy", **PHONE)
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
    problem.name, rungs = name, [Rung(0.1, 0.001, 0.5), Rung(0.01, 0.002, 0.4)]
    run = made.run_of(
        [problem],
        [made.cell_of(problem, name, Verdict.WRONG, reason=name, output=name, ladder=rungs)],
    )
    run.command, run.versions = name, {name: name}
    page = visit(run)
    page.click("td.wrong")
    assert page.inner_text("#cell b") == f"{name} on {name}"
    assert page.inner_text("#cell pre") == name
    page.locator("#plots .pen use").first.hover(force=True)
    assert page.inner_text("#reading p").startswith(f"{name}: 1.00 ms")
    assert page.inner_text("#geometry figcaption b") == name
    assert page.locator("img, script").count() == 1


def test_one_view_of_convergence_shows_at_a_time_and_reads_out_its_values(visit):
    page = visit(made.traced_run())
    assert page.locator("[data-plot]:visible h3").all_inner_texts() == ["Error against time"]
    page.get_by_label("objective gap against iterations").check()
    page.reload()
    page.locator("[data-plot]:visible figure").press("ArrowRight")
    assert page.inner_text("#reading") == "yields: iteration 3, gap −2.4e-1, 3 of 3 seeds"

    page.get_by_label("test", exact=True).check()
    assert page.locator(".grid td .test:visible").all_inner_texts() == ["90.00%", "89.80%"]
    page.locator(".grid td:visible").last.click()
    assert "Held-out accuracy\n89.80%" in page.inner_text("#cell")
