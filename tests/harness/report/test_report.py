"""The numbers of a report, and its text formats."""

import csv
import io
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from rich.cells import cell_len

from marginbench.datasets import InputError
from marginbench.harness.report import FORMATS, figures, formatting, plots, render
from marginbench.harness.report.claims import false_claim
from marginbench.harness.report.ranking import rank
from marginbench.harness.report.replicates import Row
from marginbench.harness.report.summary import Summary
from marginbench.harness.store.records import Rung
from marginbench.harness.verdicts import Outcome, Verdict

made = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("report_runs.py"))))
P, Q = made.problem_of("p"), made.problem_of("q")
HOSTILE = [
    "<script>alert(1)</script>",
    "=1+1|`x` *y* [a](b) ![i](j) $z$ &amp; www.example.org",
    r"[\input{x}]%#_^~$\frac{$ --",
    "{{ 7 * 7 }} [bold]:smile:",
]


def text_of(run, format, capsys):
    render(run, format)
    return capsys.readouterr().out


def places(standings):
    return {s.solver: s.rank for s in standings}


def hostile_run(names=HOSTILE):
    problems = [made.problem_of(name) for name in names]
    cells = [
        made.cell_of(
            p,
            name,
            0.001 if p.name == name else Verdict.WRONG,
            reason=name * (p.name != name),
            output=f"{name}\n```\n\n{name}",
        )
        for p in problems
        for name in names
    ]
    run = made.run_of(problems, cells)
    run.command = "\n".join(names)
    return run


def test_the_mean_is_shifted_and_charges_failures_the_time_limit():
    fast, flaky = rank({"flaky": [[[0.003]], [[]]], "fast": [[[0.001]], [[0.007]]]}, 0.999)
    assert fast.mean == pytest.approx(0.003)  # sqrt(2 × 8) − 1 ms
    assert flaky.mean == pytest.approx(4000**0.5 / 1000 - 0.001)


times = st.lists(st.lists(st.floats(1e-5, 10), max_size=3), min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(times, times, times), min_size=2, max_size=5), st.integers(0, 2))
def test_failing_never_gains_rank_or_lowers_the_mean(rows, problem):
    samples = {str(k): list(row) for k, row in enumerate(rows)}
    before = next(s for s in rank(samples, 10) if s.solver == "0")
    samples["0"][problem] = [[], *samples["0"][problem][1:]]  # one of its replicates fails
    after = next(s for s in rank(samples, 10) if s.solver == "0")
    assert (after.rank or 99) >= (before.rank or 99)
    assert after.mean >= before.mean * (1 - 1e-12)


def test_differences_within_the_noise_are_ties_that_do_not_chain():
    samples = {"a": [[1.0]], "b": [[1.08]], "c": [[1.16]], "d": [[0.4, 2, 2.1]], "e": [[]]}
    samples = {solver: [replicates] for solver, replicates in samples.items()}
    assert places(rank(samples, 10)) == {"a": 1, "b": 1, "c": 3, "d": 3, "e": None}


def test_problems_with_no_solution_or_no_attempt_are_not_ranked():
    none = made.problem_of("none", outcome=Outcome.NON_SEPARABLE)
    results = {"a": (0.001, Verdict.SKIPPED, Verdict.FAILED), "b": (0.002, Verdict.SKIPPED, 0.001)}
    cells = [
        made.cell_of(problem, solver, result)
        for solver, row in results.items()
        for problem, result in zip((P, Q, none), row, strict=True)
    ]
    (ranking,) = Summary(made.run_of([P, Q, none], cells)).rankings
    assert [row.records for row in ranking.rows] == [[P]]
    assert places(ranking.standings) == {"a": 1, "b": 2}


def test_an_unfinished_run_favours_no_solver_for_being_first(capsys):
    cells = [made.cell_of(P, "slow", 1), made.cell_of(P, "fast", 0.1), made.cell_of(Q, "slow", 1)]
    run = made.run_of([P, Q], cells, planned=4)
    assert places(Summary(run).rankings[0].standings) == {"fast": 1, "slow": 2}
    assert "unfinished, with 3 of its 4 cells" in text_of(run, "terminal", capsys)


@pytest.mark.parametrize(
    ("verdict", "converged", "rungs", "is_false"),
    [
        (Verdict.WRONG, True, [], True),
        (Verdict.WRONG, False, [], False),  # it said that it gave up
        (Verdict.INACCURATE, True, [(0.9, True), (0.5, True)], True),
        (Verdict.INACCURATE, True, [(0.9, True), (0.002, True)], True),  # 1e-3 was asked for
        (Verdict.VERIFIED, True, [(0.9, True), (0.0009, True)], False),  # only a loose rung
        (Verdict.VERIFIED, True, [(1e-9, True), (0.5, True)], True),
        (Verdict.SKIPPED, True, [(0.9, True), (0.5, True)], False),  # beyond float64
        (Verdict.INACCURATE, True, [(0.5, True), (0.9, False)], False),
        (Verdict.INACCURATE, True, [(0.9, True)], False),  # it crashed on the next rung
        (Verdict.TIMEOUT, True, [(0.9, True)], False),
    ],
)
def test_false_claims_are_fair(verdict, converged, rungs, is_false):
    ladder = [Rung(tol, 0.001, *rung) for tol, rung in zip((0.1, 1e-12), rungs, strict=False)]
    cell = made.cell_of(P, "s", verdict, converged=converged, ladder=ladder)
    assert bool(false_claim([cell])) == is_false
    cell.mismatch = True
    assert not false_claim([cell])


def test_a_false_claim_is_a_miss_of_the_loosest_accuracy_asked_for():
    def claim(*accuracies):
        rungs = [Rung(1e-6, 0.001, 0.05)]  # the only one of a solver that ignores tol
        cells = [made.cell_of(P, "s", Verdict.INACCURATE, a, ladder=rungs) for a in accuracies]
        return false_claim(cells)

    assert not claim(1e-1, 1e-3)
    assert "error of 0.05 misses the loosest accuracy, 1e-2" in claim(1e-2, 1e-3)


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_a_report_with_no_false_claim_says_what_it_could_not_test(format, capsys):
    cell = made.cell_of(P, "cut", Verdict.INACCURATE, ladder=[Rung(1e-4, 0.001, 0.9)])
    text = text_of(made.run_of([P], [cell]), format, capsys)
    assert "No solver is listed" in text
    assert "at the tightest tolerance (1e-12" in text
    assert "Not tested: 1 answer that reported convergence" in text
    assert "(cut on 1)" in text


def test_a_profile_holds_ratios_to_the_fastest_verified_time():
    results = {"a": (0.001, 0.008), "b": (0.003, 0.002), "c": (Verdict.FAILED, 0.004)}
    cells = [
        made.cell_of(p, s, r)
        for s, row in results.items()
        for p, r in zip((P, Q), row, strict=True)
    ]
    summary = Summary(made.run_of([P, Q], cells))
    found = [plots.profile(summary, summary.rankings[0], solver) for solver in results]
    assert found == [[1, 4], [1, 3], [2]]


def test_a_sweep_varies_one_parameter_alone():
    sizes = [(100, 5), (1000, 5), (100, 50)]
    problems = [made.problem_of(f"s[n={n},d={d}]", n=n, d=d) for n, d in sizes]
    problems += [made.problem_of("s[n=9,d=5,seed=1]", n=9), made.problem_of("odd[,=].csv")]
    problems += [made.problem_of("file", C) for C in (0.1, 1, 10)]
    rows = [Row(p.name, [p]) for p in problems]
    assert {key: sorted(found) for key, found in plots.sweeps(rows).items()} == {
        ("n", "s[d=5]"): [100, 1000],
        ("d", "s[n=100]"): [5, 50],
        ("C", "file[n=100,d=5]"): [0.1, 1, 10],
    }


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(1.2e-5, "0.012"), (9.996e-5, "0.10"), (0.009996, "10.0"), (0.09996, "100"), (12.3, "12300")],
)
def test_milliseconds(seconds, text):
    assert formatting.ms(seconds) == text


NAMES = made.SOLVERS.split()


@pytest.mark.parametrize(
    "solvers", [["one"], NAMES, NAMES + [f"{s}[raw]" for s in NAMES], ["長" * 70, "x" * 300]]
)
def test_the_terminal_fits_100_columns_and_shows_every_time(solvers, capsys):
    run = made.busy_run(solvers, 6)
    text = text_of(run, "terminal", capsys)
    assert max(map(cell_len, text.splitlines())) <= 100
    assert {formatting.ms(c.seconds) for c in run.cells if c.samples} <= set(text.split())
    assert all(p.name in text for p in run.problems)
    assert text.count("Hard margin ─") == (2 if len(solvers) == 26 else 1)


def test_the_terminal_puts_each_entry_under_its_solver(capsys):
    cells = [
        made.cell_of(P, "slow", Verdict.TIMEOUT),
        made.cell_of(P, "fast", [0.001, 0.002, 0.009]),
    ]
    assert text_of(made.run_of([P], cells), "terminal", capsys).splitlines()[1:4] == [
        "         fast      slow",
        "p" + "optimal, margin 0.5".rjust(99),
        "  1e-3   2.00   timeout",
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_times_only_what_is_verified(format, capsys):
    cells = [made.cell_of(P, "good", 0.4321)]
    for verdict in set(Verdict) - {Verdict.VERIFIED}:
        cells.append(made.cell_of(P, verdict.value, verdict, ladder=[Rung(0.1, 0.7777777, 0.5)]))
    text = text_of(made.run_of([P], cells), format, capsys)
    assert "432" in text
    if format == "html":  # its plot of error against time shows the calls, as hollow points
        text = text[: text.index('<section id="plots">')]
    assert "777" not in text
    assert "778" not in text


@pytest.mark.parametrize("format", FORMATS)
def test_runs_with_nothing_verified_recommend_nothing(format, capsys):
    odd = [made.problem_of("u", outcome=None), made.problem_of("o", outcome=Outcome.ONE_CLASS)]
    cells = [made.cell_of(P, "s", Verdict.CRASHED), made.cell_of(odd[0], "s", Verdict.UNCHECKED)]
    run = made.run_of([P, *odd], cells)
    assert Summary(run).rankings[0].best == []
    assert "crashed" in text_of(run, format, capsys)
    empty = text_of(made.run_of([], [], planned=9), format, capsys)
    assert ("verdict" if format == "csv" else "0 of its 9 cells") in empty


@pytest.mark.parametrize("format", FORMATS)
def test_control_characters_are_spelled_out(format, capsys):
    text = text_of(hostile_run(["a\x1b[2Jb\u202e\rc", "d"]), format, capsys)
    assert not {"\x1b", "\u202e", "\r"} & set(text)
    assert "x1b" in text


def test_names_stay_text_in_the_terminal(capsys):
    text = text_of(hostile_run(), "terminal", capsys)
    assert all(name in text for name in HOSTILE)


def test_names_stay_text_in_markdown_and_its_figures(tmp_path):
    render(hostile_run(), "markdown", out := tmp_path / "my (new) report.md")
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    inline = [c for token in parser.parse(out.read_text()) for c in token.children or []]
    assert {c.type for c in inline} == {"text", "strong_open", "strong_close", "image"}
    assert set(HOSTILE) <= {c.content for c in inline}
    images = [c.attrs["src"] for c in inline if c.type == "image"]
    assert images == [f"my%20%28new%29%20report-figures/{k}.svg" for k in ("profiles", "why")]
    figure = ElementTree.parse(tmp_path / "my (new) report-figures/profiles.svg")
    assert not figure.findall(".//{*}script")


def test_names_stay_text_in_a_spreadsheet(capsys):
    names = ["=1+1", "+1", "-1", "@x", " =2", "a,b"]
    rows = list(csv.DictReader(io.StringIO(text_of(hostile_run(names), "csv", capsys))))
    assert [row["solver"] for row in rows[:6]] == ["'=1+1", "'+1", "'-1", "'@x", "'=2", "a,b"]
    assert [row["seconds"] for row in rows[:2]] == ["0.001", ""]
    assert len(rows) == 36


def test_names_stay_text_in_latex(capsys):
    text = text_of(hostile_run(), "latex", capsys)
    assert r"{[}\textbackslash{}input\{x\}{]}\%\#\_\textasciicircum{}" in text
    assert all(line.startswith("%") for line in text.splitlines() if r"\input" in line)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """A folder with a.tex and sub/b.tex, and their figures."""
    folder, hostile = tmp_path_factory.mktemp("paper"), hostile_run()
    for cell in hostile.cells:
        cell.ladder = [Rung(0.1, 0.001, 0.5)] * (cell.problem == HOSTILE[2])
    render(hostile, "latex", folder / "a.tex")
    mixed = made.mixed_run(sizes=[100])
    mixed.cells = [c for c in mixed.cells if c.accuracy == 1e-3]
    mixed.planned = len(mixed.cells)
    render(mixed, "latex", folder / "sub/b %#1.tex")
    (folder / "sub/b %#1.tex").rename(folder / "sub/b.tex")
    return folder


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("more", ["", ",graphicx"])
def test_latex_compiles(paper, more):
    (paper / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{array,booktabs,longtable{more}}}"
        r"\begin{document}\input{a}\input{sub/b}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=paper, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-800:]
    used = re.findall(
        r"^File: (\S+\.pdf) Graphic", (paper / "paper.log").read_text("latin-1"), re.M
    )
    written = [str(pdf.relative_to(paper)) for pdf in paper.rglob("*-figures/*.pdf")]
    assert sorted(used) == (sorted(written) if more else [])


def test_latex_has_each_figure_a_column_wide_with_its_numbers(paper):
    def numbers(name):
        return list(csv.DictReader(io.StringIO((paper / name).read_text())))

    figures = list(paper.rglob("*-figures/*.pdf"))
    assert len(figures) > 10
    for figure in figures:
        assert b"/MediaBox [ 0 0 237.6 " in figure.read_bytes()
        assert b"/Type3" not in figure.read_bytes()
        assert numbers(figure.with_suffix(".csv"))
    assert "'" + HOSTILE[1] in {row["series"] for row in numbers("a-figures/profiles-1.csv")}

    ladder = numbers("sub/b---1-figures/error-time-1.csv")
    (row,) = (r for r in ladder if (r["series"], r["tol"]) == ("exact", "0.1"))
    band = [float(row[key]) for key in ("least_seconds", "seconds", "greatest_seconds")]
    assert band == pytest.approx([1e-4, 1.25e-4, 1.5e-4])
    assert float(row["error"]) == pytest.approx(0.1 / 3)
    assert {(r["verified"], r["calls"]) for r in ladder if r["series"] == "mine"} == {
        ("False", "2")
    }


def test_lines_on_paper_differ_without_their_colours():
    pens = figures.pens(NAMES + [f"{s}[raw]" for s in NAMES], is_for_paper=True).values()
    assert len({(pen.marker, pen.dashes) for pen in pens}) == len(pens)
    assert max(Image.new("RGB", (1, 1), p.colour).convert("L").getpixel((0, 0)) for p in pens) < 128


def test_the_terminal_says_why_a_solver_was_never_verified(capsys):
    cells = [made.cell_of(P, "good", 1), made.cell_of(P, "bad", Verdict.FAILED, reason="no [b]X")]
    assert "Never verified\nbad  no [b]X\n" in text_of(made.run_of([P], cells), "terminal", capsys)


@pytest.mark.parametrize("format", FORMATS)
def test_the_reason_of_a_verified_cell_is_shown(format, capsys):
    cell = made.cell_of(P, "s", 0.001, reason="a repeat missed on a looser rung")
    assert cell.reason in text_of(made.run_of([P], [cell]), format, capsys)


def test_markdown_keeps_a_traceback_as_code(capsys):
    cell = made.cell_of(P, "s", Verdict.FAILED, output=made.TRACEBACK + "\x1b[2J")
    tokens = MarkdownIt().parse(text_of(made.run_of([P], [cell]), "markdown", capsys))
    assert made.TRACEBACK + "\\x1b[2J\n" in [t.content for t in tokens if t.type == "code_block"]


@pytest.mark.parametrize("format", ["markdown", "latex"])
@pytest.mark.parametrize("out", ["--out o", "--out=o", "--out 'my o' --out p"])
def test_the_command_shown_runs_afresh(format, out, capsys):
    run = made.run_of([], [])
    run.command = f"marginbench run 'a b.csv' {out} --solver './t --out m {{data}}'"
    assert "marginbench run 'a b.csv' --solver './t --out m {data}'\n" in text_of(
        run, format, capsys
    )


@pytest.mark.parametrize(
    ("solvers", "expected"),
    [
        (["exact", "smo[textbook]"], set()),
        (["svc[raw,shrinking=false]", "sgd[seed=2]"], {"as it is", "SAGA"}),
        (["smo", "sgd"], {"conjugate directions", "SAGA"}),
    ],
)
@pytest.mark.parametrize("format", ["terminal", "markdown", "latex"])
def test_only_the_solvers_present_are_explained(solvers, expected, format, capsys):
    run = made.run_of([P], [made.cell_of(P, solver, 1) for solver in solvers])
    text = " ".join(text_of(run, format, capsys).split())
    assert {w for w in ("as it is", "conjugate directions", "SAGA") if w in text} == expected


@pytest.mark.parametrize("format", ["markdown", "latex"])
def test_a_report_says_how_to_ask_for_the_pictures_that_it_lacks(format, paper, tmp_path):
    render(made.run_of([P], [made.cell_of(P, "s", 1)]), format, tmp_path / "a")
    assert "--show-data" in (tmp_path / "a").read_text().replace("{-}", "-")
    assert "show" not in (paper / "sub/b.tex").read_text().partition("figure}")[0]  # generated


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="did you mean 'html'"):
        render(made.run_of([], []), "htm")


def test_a_run_pays_for_no_plotting_until_it_draws():
    code = (
        "import sys; from marginbench.harness.report import terminal;"
        " sys.exit(bool({'matplotlib', 'pandas', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
