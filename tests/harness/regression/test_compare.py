"""`compare`, on runs whose true speeds are known."""

from pathlib import Path
from shutil import copytree

import numpy as np
import pytest
from click.testing import CliRunner

from marginbench.datasets import InputError
from marginbench.harness.cli import marginbench
from marginbench.harness.regression.compare import compare
from marginbench.harness.store.records import Cell, ProblemRecord, Run
from marginbench.harness.verdicts import Outcome, Verdict

STORED = Path(__file__).parents[1] / "store" / "run-1"


def made(seed, speed=1.0, pace=1.0, problems=20, repeats=5, noise=0.03):
    """Its solver takes `speed` times as long as usual, and the calibration `pace` times."""
    rng = np.random.default_rng(seed)
    records = [
        ProblemRecord(f"p{k}", f"d{k}", 9, 2, None, False, Outcome.OPTIMAL) for k in range(problems)
    ]
    cells = [
        Cell(p.name, p.digest, "s", 1e-6, Verdict.VERIFIED, calibration=1e-3 * pace)
        for p in records
    ]
    for cell in cells:
        cell.samples = list(0.01 * speed * rng.lognormal(0, noise, repeats))
    return Run("", "", {"threads": 1}, {"cpu": "ours"}, {}, records, cells, len(cells))


def regressions(old, new, **options):
    return [
        (change.kind, change.old.problem) for change in compare(old, new, **options).regressions
    ]


@pytest.mark.parametrize("shape", [{}, {"repeats": 1}, {"noise": 0.3, "problems": 300}])
def test_noise_raises_no_alarm_however_many_cells(shape):
    assert not any(regressions(made(k, **shape), made(k + 50, **shape)) for k in range(10))


def test_one_slower_cell_is_found_and_measured():
    new = made(1)
    new.cells[7].samples = [1.5 * s for s in new.cells[7].samples]
    (change,) = compare(made(0), new).changes
    assert (change.kind, change.old.problem) == ("slower", "p7")
    assert change.ratio == pytest.approx(1.5, rel=0.1)
    assert regressions(made(0), new, threshold=2) == []
    assert [change.kind for change in compare(new, made(0)).changes] == ["faster"]


@pytest.mark.parametrize(
    ("speed", "pace", "slower"),
    [(1.5, 1, 20), (1.1, 1, 0), (1.5, 1.5, 0), (1.2, 0.8, 20), (1, 0.75, 0)],
    ids=["every cell", "under the threshold", "slower machine", "faster machine", "sleeps"],
)
def test_drift_comes_from_the_calibration_alone(speed, pace, slower):
    assert len(regressions(made(0), made(1, speed, pace))) == slower


@pytest.mark.parametrize(("speed", "slower"), [(1, 0), (1.5, 20)])
def test_a_machine_that_changes_speed_within_a_cell_neither_hides_nor_makes_a_change(speed, slower):
    old, new = made(0), made(1, speed)
    for run, paces in (old, [1, 1, 1, 1.6, 1.6]), (new, [1, 1.6, 1, 1.6, 1.1]):
        for cell in run.cells:
            cell.samples = list(np.multiply(cell.samples, paces))
            cell.calibration = [1e-3 * pace for pace in paces]
    changes = compare(old, new).changes
    assert [change.ratio for change in changes] == [pytest.approx(1.5, rel=0.1)] * slower


@pytest.mark.parametrize("pace", [0.65, 1.5])
@pytest.mark.parametrize("power", [0.7, 1, 1.3])
def test_a_solver_may_feel_the_drift_more_or_less_than_the_calibration(pace, power):
    assert compare(made(0), made(1, pace**power, pace)).changes == []
    assert len(regressions(made(0), made(1, 1.8 * pace**power, pace))) == 20


def test_waiting_for_a_core_is_not_slowness():
    busy = made(1, speed=3)
    for cell in busy.cells:
        cell.waits = [2 / 3 * s for s in cell.samples]
    assert regressions(made(0), busy) == []


@pytest.mark.parametrize(
    ("speed", "sides", "slower"),
    [(0.1, "", 20), (0.1, "new", 0), (0.1, "old", 20), (0.1, "old new", 20), (0.8, "new", 20)],
)
def test_first_calls_are_excused_only_their_cold_start_against_repeats(speed, sides, slower):
    runs = {"old": made(0, speed, noise=0.01), "new": made(1, 1.5 * speed, noise=0.01)}
    for cell in (cell for side in sides.split() for cell in runs[side].cells):
        cell.first_calls = True
    assert len(regressions(runs["old"], runs["new"])) == slower
    assert len(compare(runs["new"], runs["old"]).changes) == slower


def test_problems_match_by_content_and_other_machines_by_verdict():
    new = made(1, speed=5, problems=4)
    new.machine = {"cpu": "theirs"}
    new.problems[0].name = new.cells[0].problem = "renamed"
    new.problems[1].digest = new.cells[1].digest = "edited"
    new.cells[2].verdict, new.cells[2].samples = Verdict.SKIPPED, []
    old = made(0, problems=5)
    assert regressions(old, new) == [("lost", "p2"), ("missing", "p1"), ("missing", "p4")]
    assert "different machines" in compare(old, new).untimed
    old.problems[1].generated = new.problems[1].generated = True
    assert ("missing", "p1") not in regressions(old, new)


def test_an_empty_baseline_passes_nothing():
    with pytest.raises(InputError, match="no cells"):
        compare(made(0, problems=0), made(1))


def test_the_command(tmp_path):
    def said(*more):
        result = CliRunner().invoke(marginbench, ["compare", *map(str, more)])
        return result.exit_code, result.output

    status, text = said(STORED, STORED)
    assert (status, text.splitlines()[0]) == (0, "No regression.")
    cells = copytree(STORED, tmp_path / "new") / "cells.jsonl"
    lost = '"verdict":"crashed","reason":"<b>|"'
    cells.write_text(cells.read_text().replace('"verdict":"verified"', lost, 1))
    status, text = said(STORED, cells.parent, "--format", "markdown")
    assert status == 1
    assert text.startswith("**1 regression: 1 lost.**")
    assert r"was verified, now crashed. \<b\>\| |" in text
