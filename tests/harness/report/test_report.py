"""The numbers of a report, and its text formats."""

import csv
import io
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
from rich.cells import cell_len

from marginbench.datasets import InputError
from marginbench.harness.report import FORMATS, formatting, plots, render
from marginbench.harness.report.ranking import rank
from marginbench.harness.report.summary import Summary, false_claim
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
            p, name, 0.001 if p.name == name else Verdict.WRONG, reason=name * (p.name != name)
        )
        for p in problems
        for name in names
    ]
    run = made.run_of(problems, cells)
    run.command = "\n".join(names)
    return run


def test_the_mean_is_shifted_and_charges_failures_the_time_limit():
    fast, flaky = rank({"flaky": [[0.003], []], "fast": [[0.001], [0.007]]}, penalty=0.999)
    assert fast.mean == pytest.approx(0.003)  # sqrt(2 × 8) − 1 ms
    assert flaky.mean == pytest.approx(4000**0.5 / 1000 - 0.001)


times = st.lists(st.floats(1e-5, 10), max_size=3)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(times, times, times), min_size=2, max_size=5), st.integers(0, 2))
def test_failing_never_gains_rank_or_lowers_the_mean(rows, problem):
    samples = {str(k): list(row) for k, row in enumerate(rows)}
    before = next(s for s in rank(samples, 10) if s.solver == "0")
    samples["0"][problem] = []
    after = next(s for s in rank(samples, 10) if s.solver == "0")
    assert (after.rank or 99) >= (before.rank or 99)
    assert after.mean >= before.mean * (1 - 1e-12)


def test_differences_within_the_noise_are_ties_that_do_not_chain():
    samples = {"a": [[1.0]], "b": [[1.08]], "c": [[1.16]], "d": [[0.4, 2, 2.1]], "e": [[]]}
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
    assert ranking.problems == [P]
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
        (Verdict.INACCURATE, True, [(0.9, True), (0.01, True)], False),  # only a loose rung
        (Verdict.INACCURATE, True, [(0.5, True), (0.9, False)], False),
        (Verdict.INACCURATE, True, [(0.9, True)], False),  # it crashed on the next rung
        (Verdict.TIMEOUT, True, [(0.9, True)], False),
    ],
)
def test_false_claims_are_fair(verdict, converged, rungs, is_false):
    ladder = [Rung(tol, 0.001, *rung) for tol, rung in zip((0.1, 1e-12), rungs, strict=False)]
    cell = made.cell_of(P, "s", verdict, converged=converged, ladder=ladder)
    assert bool(false_claim([cell])) == is_false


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
    assert {key: sorted(found) for key, found in plots.sweeps(problems).items()} == {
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


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    render(hostile_run(), "latex", tmp_path / "a.tex")
    render(made.busy_run(), "latex", tmp_path / "b.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{array,booktabs,longtable}"
        r"\begin{document}\input{a}\input{b}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-800:]


def test_the_terminal_says_why_a_solver_was_never_verified(capsys):
    cells = [made.cell_of(P, "good", 1), made.cell_of(P, "bad", Verdict.FAILED, reason="no [b]X")]
    assert "Never verified\nbad  no [b]X\n" in text_of(made.run_of([P], cells), "terminal", capsys)


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="did you mean 'html'"):
        render(made.run_of([], []), "htm")


def test_a_run_pays_for_no_plotting_until_it_draws():
    code = (
        "import sys; from marginbench.harness.report import terminal;"
        " sys.exit(bool({'matplotlib', 'pandas', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
