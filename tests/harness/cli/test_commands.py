"""`solve`, `check` and `list`, and the certificates that pass between the first two."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

LINE = "x,label\n0,-1\n1,-1\n3.5,-1\n3,1\n4,1\n6,1\n"
PAIR = "x1,x2,label\n1,1,-1\n2,3,1\n0,0,-1\n"
STORED = Path(__file__).parents[1] / "checking" / "certificate-1.json"


@pytest.fixture(autouse=True)
def files(cli):
    Path("line.csv").write_text(LINE)
    Path("pair.csv").write_text(PAIR)


def test_solve_prints_an_answer_that_check_reads(cli):
    status, out, _ = cli("solve pair.csv --json")
    assert status == 0
    assert json.loads(out) == {
        "outcome": "optimal",
        "w": [0.4, 0.8],
        "b": -2.2,
        "b_interval": [-2.2, -2.2],
        "margin": pytest.approx(5**0.5),
        "objective": 0.4,
        "features": ["x1", "x2"],
        "support": [1, 2],
        "on_margin": [1, 2],
    }
    Path("answer.json").write_text(out, "utf-16")
    assert cli("check pair.csv answer.json")[0] == 0
    status, out, _ = cli("check pair.csv answer.json --C 0.1 --json")
    assert (status, json.loads(out)["verdict"]) == (1, "inaccurate")


def test_solve_names_the_rows_that_conflict(cli):
    Path("clash.csv").write_text(PAIR + "2,3,-1\n")
    status, out, _ = cli("solve clash.csv")
    assert status == 0
    assert "rows of +1  2\nrows of -1  4\n" in out
    assert "--C" in out


@pytest.mark.parametrize("text", [LINE, "x,label\n1,1\n2,1\n"])
def test_a_proved_lack_of_a_solution_is_an_answer_too(cli, text):
    Path("data.csv").write_text(text)
    Path("answer.json").write_text(cli("solve data.csv --json")[1])
    assert cli("check data.csv answer.json")[0] == 0
    assert cli("check pair.csv answer.json")[0] != 0


def test_one_class_reaches_no_solver(cli):
    Path("data.csv").write_text("x,label\n1,1\n2,1\n")
    assert "skipped" in cli("solve data.csv --solver svc")[1]


def test_solve_checks_a_solver_too(cli):
    tried = json.loads(cli("solve pair.csv --solver smo --json")[1])["solver"]
    assert (tried["verdict"], tried["w"]) == ("verified", pytest.approx([0.4, 0.8]))


def test_check_says_when_float64_cannot_reach_the_accuracy(cli):
    Path("far.csv").write_text("x,label\n1000000000000.1,-1\n1000000000003.3,1\n")
    Path("answer.json").write_text(cli("solve far.csv --json")[1])
    assert "beyond float64" in cli("check far.csv answer.json")[1]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("solve pair.csv --C -1", "C must be"),
        ("solve absent.csv", "absent.csv"),
        ("solve pair.csv --solver smoo", "did you mean 'smo'"),
        ("solve pair.csv --certificate pair.csv", "would be overwritten"),
        ("solve pair.csv --certificate no/such/folder.json", "folder.json"),
        ("check pair.csv line.csv", "line.csv"),
        ("check pair.csv absent.json", "absent.json"),
        ("check pair.csv line.csv --accuracy nan", "--accuracy"),
    ],
)
def test_bad_usage_names_its_cause(cli, words, cause):
    status, _, err = cli(words)
    assert (status, cause in err) == (2, True)
    assert Path("pair.csv").read_text() == PAIR


def test_list_shows_solvers_suites_and_generators(cli):
    out = cli("list")[1]
    assert all(name in out for name in ("sklearn-sgd", "quick", "planted[n=200"))


@pytest.mark.parametrize(
    ("text", "option"), [(LINE, "--C 1"), (LINE, ""), (PAIR, ""), ("x,label\n1,1\n2,1\n", "")]
)
def test_a_certificate_holds_for_its_data_alone(cli, text, option):
    Path("data.csv").write_text(text)
    solved = json.loads(cli(f"solve data.csv {option} --certificate proof.json --json")[1])
    status, out, _ = cli("check data.csv proof.json --json")
    assert status == 0
    assert solved.items() <= json.loads(out).items()
    assert cli("check data.csv proof.json --C 2")[0] == 1
    Path("data.csv").write_text(text.replace("\n1,", "\n1.0000000001,"))
    status, out, _ = cli("check data.csv proof.json")
    assert (status, "other data" in out) == (1, True)


def nudged(word):
    return str(Fraction(word) + Fraction(1, 10**9))


@pytest.mark.parametrize(
    ("problem", "change"),
    [
        ("line.csv --C 1", lambda c: {"w": [nudged(c["w"][0])]}),
        ("line.csv --C 1", lambda c: {"b": nudged(c["b"])}),
        ("line.csv --C 1", lambda c: {"w": c["w"] * 2}),
        ("line.csv --C 1", lambda c: {"w": ["9" * 400]}),
        ("line.csv --C 1", lambda c: {"alpha": [nudged(a) for a in c["alpha"]]}),
        ("line.csv --C 1", lambda c: {"alpha": [nudged(c["alpha"][0]), *c["alpha"][1:]]}),
        ("line.csv --C 1", lambda c: {"alpha": ["2"] * len(c["alpha"])}),
        ("line.csv --C 1", lambda c: {"alpha": []}),
        ("line.csv --C 1", lambda c: {"bound": []}),
        ("line.csv --C 1", lambda c: {"bound": c["bound"] * 2}),
        ("line.csv --C 1", lambda c: {"bound": [*c["bound"], 6]}),
        ("line.csv --C 1", lambda c: {"C": 2}),
        ("line.csv --C 1", lambda c: {"outcome": "non-separable"}),
        ("line.csv", lambda c: {"outcome": "optimal", "w": ["1"], "b": "-3"}),
        ("line.csv", lambda c: {"w": ["1"], "b": "-3"}),
        ("line.csv --C 1 --loss squared_hinge", lambda c: {"rows": [0], "alpha": ["-7"]}),
        ("line.csv", lambda c: {"alpha": ["0"] * len(c["alpha"])}),
        ("line.csv", lambda c: {"rows": [], "alpha": []}),
        ("line.csv", lambda c: {"rows": [0, 3], "alpha": ["1", "1"]}),
        ("line.csv", lambda c: {"rows": [0, 1, 3], "alpha": ["-2", "3", "1"]}),
        ("pair.csv", lambda c: {"outcome": "non-separable"}),
        ("pair.csv", lambda c: {"outcome": "one-class"}),
        ("pair.csv", lambda c: {"w": ["0", "0"], "b": "0"}),
        ("pair.csv", lambda c: {"bound": [2]}),
    ],
)
def test_a_tampered_certificate_is_refused(cli, problem, change):
    cli(f"solve {problem} --certificate proof.json")
    stored = json.loads(Path("proof.json").read_text())
    Path("proof.json").write_text(json.dumps(stored | change(stored)))
    status, out, _ = cli(f"check {problem.split()[0]} proof.json")
    assert (status, "refused" in out) == (1, True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"version": 3}, "newer"), ({"b": "1/0"}, "fraction"), ({"rows": 3}, "rows")],
)
def test_a_malformed_certificate_is_bad_input(cli, change, cause):
    Path("proof.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    status, _, err = cli("check line.csv proof.json")
    assert (status, cause in err) == (2, True)


def test_a_version_1_certificate_verifies_with_no_solver(cli):
    script = (
        "import atexit, sys; from marginbench.harness.cli import main;"
        "atexit.register(lambda: print([m for m in sys.modules if '.numerics' in m]));"
        "main()"
    )
    command = [sys.executable, "-c", script, "check", "line.csv", STORED]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert out.startswith("verified")
    assert out.endswith("[]\n")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("check far.csv far.json", 1, "inaccurate"),  # w is 5% off, however coarse the scores are
        ("check fill.csv fill.json --C 1", 1, "inaccurate"),
        ("check nanometres.csv nanometres.json --C 1", 1, "inaccurate"),
        ("check four.csv own_C.json --C hard", 1, "it is for C = 1e-30"),
        ("check four.csv own_C.json --json", 1, '"C": 1e-30'),
        ("check four.csv own_C.json", 1, "gap is too large"),
        ("check four.csv shrunk.json", 1, "refused"),
        ("solve nanoseconds.csv", 2, "float64"),
        ("solve tiny.csv", 2, "1e-150"),
        ("solve pair.csv --C 1e-60", 0, "optimal"),
        ("solve pair.csv --C hard", 0, "2.236067977"),
        ("solve 'planted[margin=0.25]'", 0, "margin      0.25"),
        ("solve 'pair.csv[C=0.1]' --C hard", 0, "2.236067977"),
        ("solve smoke", 2, "is a suite"),
        ("solve square.csv", 0, "on margin   4 of 4 rows"),
        ("solve square.csv", 0, "need not be unique"),
        ("solve pair.csv", 0, "x1 = 0.4, x2 = 0.8"),
        ("solve pair.csv --C 1 --C 2", 2, "--C is given twice"),
        ("run pair.csv --timeout=1 --timeout 2", 2, "--timeout is given twice"),
        ("report a -o x.md --out y.md", 2, "--out is given twice"),
        ("solve pair.csv --intercept 0", 2, "positive number B"),
        ("solve pair.csv --loss logistic", 2, "unknown loss"),
        ("solve pair.csv --class-weight 7=2", 2, "class weight for '7'"),
        ("solve pair.csv --class-weight 1=-2", 2, "at least 0"),
        ("solve pair.csv --class-weight 1=0 --class-weight=-1=0", 2, "every row has the weight 0"),
    ],
)
def test_the_checkers_edges(cli, words, status, said):
    found, out, err = cli(words)
    assert (found, said in out + err) == (status, True)


@pytest.mark.parametrize(
    "options",
    [
        "--loss squared_hinge",
        "--intercept none",
        "--intercept 2.5 --class-weight balanced",
        "--loss squared_hinge --intercept 1 --class-weight 1=3",
    ],
)
def test_a_certificate_says_which_formulation_it_is_for(cli, options):
    proved = json.loads(cli(f"solve line.csv --C 2 {options} --json --certificate proof.json")[1])
    assert json.loads(Path("proof.json").read_text())["version"] == 2
    status, out, _ = cli("check line.csv proof.json --json")
    assert (status, json.loads(out)["w"]) == (0, proved["w"])
    assert cli("check line.csv proof.json --loss hinge --intercept free")[0] == 1


def test_a_certificate_with_row_weights_needs_them(cli):
    Path("w.csv").write_text("x,weight,label\n0,2,-1\n5,0,-1\n3.5,1,-1\n3,0.5,1\n4,1,1\n")
    cli("solve w.csv --C 1 --sample-weight weight --certificate proof.json")
    assert cli("check w.csv proof.json --sample-weight weight")[0] == 0
    assert "give --sample-weight" in cli("check w.csv proof.json --drop weight")[1]


@pytest.mark.parametrize(
    "stored", sorted(STORED.parent.glob("certificates/*.json")), ids=lambda p: p.stem
)
def test_stored_certificates_still_hold(cli, stored):
    assert cli(f"check {stored.with_suffix('.csv')} {stored}")[0] == 0


def test_a_loose_proof_prints_only_its_digits_and_writes_no_certificate(cli):
    tight = json.loads(cli("solve 'noisy[n=50,d=2]' --json")[1])
    status, out, err = cli(
        "solve 'noisy[n=50,d=2]' --patience 1e-9 --json --certificate proof.json"
    )
    loose = json.loads(out)
    assert (status, "no certificate" in err, Path("proof.json").exists()) == (1, True, False)
    for shown, true in zip(
        [*loose["w"], loose["margin"]], [*tight["w"], tight["margin"]], strict=True
    ):
        places = len(str(shown).partition(".")[2])
        assert 3 <= places <= 9
        assert abs(shown - true) < 10.0**-places
