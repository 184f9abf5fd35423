"""Formulations are kept apart, and seeds are folded together."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from marginbench.harness.report import formulations, plots, render
from marginbench.harness.report.figures import pens
from marginbench.harness.report.replicates import fold
from marginbench.harness.report.summary import Summary
from marginbench.harness.verdicts import Outcome, Verdict

made = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("report_runs.py"))))
SEEDS = [made.problem_of(name) for name in ("p[n=9]", "p[n=9,seed=1]", "p[n=9,seed=2]")]
OWN = "squared hinge, penalised intercept (B = 1)"


def run_of(problems, results, **more):
    cells = [
        made.cell_of(problem, solver, result)
        for solver, row in results.items()
        for problem, result in zip(problems, row, strict=False)
    ]
    return made.run_of(problems, cells, **more)


def order(ranking):
    return [(s.solver, s.rank) for s in ranking.standings]


@pytest.mark.parametrize(
    ("name", "C", "fields", "words", "objective"),
    [
        ("p", 1, {}, "", "½‖w‖² + C Σ max(0, 1 − yᵢ (w·xᵢ + b))."),
        ("p", 1, made.LINEAR_SVC, OWN, "½‖w‖² + ½b² + C Σ max(0, 1 − yᵢ (w·xᵢ + b))²."),
        ("p", None, {"intercept": "none"}, "no intercept", "½‖w‖² subject to yᵢ w·xᵢ ≥ 1 for"),
        ("p", None, {"intercept": 2.5}, "penalised intercept (B = 2.5)", "½‖w‖² + ½(b/2.5)² sub"),
        ("p", 1, {"weighted": True}, "weighted rows", "½‖w‖² + C Σ sᵢ max(0,"),
        ("p[class_weight=balanced]#2", 1, {"weighted": True}, "balanced classes", "Σ sᵢ"),
        (
            "p[class_weight=a=2,sample_weight=w]",
            None,
            {"weighted": True},
            "class weights a=2, weighted rows",
            "for every row of positive weight.",
        ),
        ("p[C=1,steps=StandardScaler]", 1, {}, "after StandardScaler", "C Σ max"),
    ],
)
def test_a_formulation_has_its_words_and_its_objective(name, C, fields, words, objective):
    problem = made.problem_of(name, C, **fields)
    assert formulations.words(problem) == words
    assert objective in formulations.objective(problem)


def test_formulations_are_ranked_apart_among_the_solvers_that_take_them():
    problems = [made.problem_of("own", 1, **made.LINEAR_SVC), made.problem_of("default", 1)]
    results = {"a": (2, 1), "b": (1, Verdict.SKIPPED), "c": (Verdict.SKIPPED, Verdict.FAILED)}
    default, own = Summary(run_of(problems, results)).groups
    assert [order(r) for r in default.rankings] == [[("a", 1), ("c", None)]]
    assert [order(r) for r in own.rankings] == [[("b", 1), ("a", 2)]]
    assert (default.skipped, own.skipped) == (["b"], ["c"])


def test_plots_keep_to_one_formulation():
    sizes = [(n, B) for n in (10, 100) for B in (1.0, 2.0, 3.0)]
    problems = [made.problem_of(f"p[n={n},intercept={B}]", 1, n=n, intercept=B) for n, B in sizes]
    problems.append(
        made.problem_of("p[n=1000,intercept=1.0]", 1, n=1000, intercept=1.0, weighted=True)
    )
    summary = Summary(run_of(problems, {"a": [1] * 7, "b": [2] * 7}))
    drawn = plots.Plots(summary, pens(summary.solvers))
    assert [p.note for p in drawn.profiles().panels] == ["2 problems"] * 3 + ["1 problem"]
    notes = [f"accuracy 1e-3; penalised intercept (B = {B})" for B in (1, 2, 3)]
    assert [p.note for p in drawn.sweeps().panels] == notes


@pytest.mark.parametrize(
    ("format", "objective"),
    [
        ("terminal", "½b² + C Σ max(0, 1 − yᵢ (w·xᵢ + b))²"),
        ("markdown", "½b² + C Σ max(0, 1 − yᵢ (w·xᵢ + b))²"),
        ("html", "½b² + C Σ max(0, 1 − yᵢ (w·xᵢ + b))²"),
        ("latex", r"\frac{1}{2}b^2 + C \sum_i \max(0, 1 - y_i (w\cdot x_i + b))^2$"),
    ],
)
def test_each_format_states_the_objective_and_folds_the_seeds(format, objective, capsys):
    problems = [made.problem_of(p.name, 1, **made.LINEAR_SVC) for p in SEEDS]
    results = {"s": (0.001, Verdict.CRASHED, 0.004), "absent": [Verdict.SKIPPED] * 3}
    render(run_of(problems, results), format)
    text = capsys.readouterr().out.replace(r"\allowbreak{}", "").replace("--", "–")
    for part in (objective, f"Soft margin, {OWN}", "2.50", "1.00–4.00", "2/3, 1 crashed", "0.66"):
        assert part in text
    assert "Skipped on every problem of this formulation: absent." in text


def test_the_csv_keeps_a_row_for_each_seed(capsys):
    render(run_of(SEEDS, {"s": (1, 2, 3), "s[seed=1]": (1, 2, 3)}), "csv")
    assert len(capsys.readouterr().out.splitlines()) == 1 + 6


def test_only_names_that_differ_in_seed_alone_are_folded():
    given = ["a[n=1,seed=1]", "a[n=1]", "a[n=2,seed=1]", "b[seed=1]", "b[seed=2]", "b#2", "c[,=]"]
    assert fold(given) == {
        "a[n=1]": given[:2],
        "a[n=2,seed=1]": ["a[n=2,seed=1]"],
        "b": ["b[seed=1]", "b[seed=2]"],
        "b#2": ["b#2"],
        "c[,=]": ["c[,=]"],
    }


def test_a_failed_replicate_costs_the_rank_and_the_fastest_time():
    results = {"steady": (0.1, 0.2, 0.9), "lucky": (0.001, 0.001, Verdict.WRONG)}
    results |= {"sgd": (0.001,) * 3, "sgd[seed=1]": (0.001, 0.001, Verdict.TIMEOUT)}
    summary = Summary(run_of(SEEDS, results))
    (ranking,), (row,) = summary.rankings, summary.rows
    assert order(ranking) == [("steady", 1), ("sgd", 2), ("lucky", 3)]
    assert ranking.standings[0].mean == pytest.approx(0.2)
    assert summary.fastest(row, 1e-3) == 0.2
    assert summary.entry(row, "sgd", 1e-3).tally == "5/6, 1 timeout"
    assert [plots.profile(summary, ranking, s) for s in summary.solvers] == [[1], [], []]
    ((cell, _),) = summary.false_claims["lucky"][row]
    assert cell.problem == "p[n=9,seed=2]"


def test_a_problem_weighs_the_same_however_many_seeds_it_has():
    problems = [*SEEDS, made.problem_of("q")]
    (ranking,) = Summary(run_of(problems, {"s": (0.001, 0.001, 0.001, 0.007)})).rankings
    assert ranking.standings[0].mean == pytest.approx(0.003)  # sqrt(2 × 8) − 1 ms


def test_seeds_with_different_outcomes_stay_apart():
    problems = [*SEEDS[:2], made.problem_of(SEEDS[2].name, outcome=Outcome.NON_SEPARABLE)]
    rows = Summary(run_of(problems, {"s": (1, 1, 1)})).rows
    assert [(row.name, row.proved) for row in rows] == [
        ("p[n=9]", "optimal, margin 0.5, 2 seeds"),
        ("p[n=9,seed=2]", "non-separable"),
    ]


def test_a_seed_that_a_solver_has_not_reached_is_neither_ranked_nor_verified():
    summary = Summary(run_of(SEEDS, {"slow": (1, 1, 1), "fast": (0.1, 0.1)}, planned=6))
    assert order(summary.rankings[0]) == [("fast", 1), ("slow", 2)]
    assert summary.entry(summary.rows[0], "fast", 1e-3).tally == "2/3"


def test_a_solver_that_is_skipped_on_every_seed_has_no_tally():
    summary = Summary(run_of(SEEDS, {"s": [Verdict.SKIPPED] * 3, "t": [Verdict.FAILED] * 3}))
    assert [summary.entry(summary.rows[0], s, 1e-3).tally for s in "st"] == ["", "0/3"]


def test_the_terminal_folds_a_long_name_at_a_comma_and_keeps_the_proof_whole(capsys):
    start, end = f"p[a={'x' * 60},", f"b={'y' * 90}]"
    render(run_of([made.problem_of(start + end)], {"s": [1]}), "terminal")
    lines = capsys.readouterr().out.splitlines()
    assert lines[2:5] == [start, end, "optimal, margin 0.5".rjust(100)]
