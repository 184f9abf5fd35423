"""The run folder. `run-N` was written in format N, and every later version must open it."""

from pathlib import Path
from shutil import copytree

import pytest

from marginbench.datasets import InputError
from marginbench.harness.report import render
from marginbench.harness.store import Writer, new_folder, read_run

STORED = Path(__file__).with_name("run-1")


@pytest.fixture
def folder(tmp_path):
    return copytree(STORED, tmp_path / "run")


def test_format_1_opens(capsys):
    run = read_run(STORED)
    assert [p.outcome for p in run.problems] == ["optimal", "non-separable"]
    assert run.problems[0].margin == pytest.approx(0.5)
    assert len(run.cells) == run.planned == 4
    assert [(c.solver, c.verdict, len(c.samples)) for c in run.cells] == [
        ("exact", "verified", 3),
        ("zero", "inaccurate", 0),
        ("exact", "verified", 3),
        ("zero", "wrong", 0),
    ]
    render(run, "csv")
    assert len(capsys.readouterr().out.splitlines()) == 5


def test_format_2_opens(capsys):
    run = read_run(STORED.with_name("run-2"))
    [problem] = run.problems
    assert (problem.loss, problem.intercept, problem.weighted) == ("squared_hinge", 1, True)
    assert [(c.solver, c.verdict) for c in run.cells] == [("exact", "verified"), ("svc", "skipped")]
    render(run, "csv")
    assert len(capsys.readouterr().out.splitlines()) == 3


@pytest.mark.parametrize(("cut", "left"), [(1, 4), (2, 3), (40, 3)])
def test_a_torn_last_line_costs_only_itself(folder, cut, left):
    whole, file = read_run(folder).cells, folder / "cells.jsonl"
    file.write_bytes(file.read_bytes()[:-cut])
    kept = read_run(folder).cells
    assert len(kept) == left
    with Writer(folder) as writer:
        for cell in whole:
            writer.add(cell)
    assert read_run(folder).cells == whole


def test_windows_line_ends_change_nothing(folder):
    for file in folder.glob("*.jsonl"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert read_run(folder) == read_run(STORED)


def test_a_newer_format_is_refused_and_left_alone(folder):
    (folder / "run.jsonl").write_text(text := '{"format":3,"plan":"quite different"}\n')
    for action in (read_run, Writer):
        with pytest.raises(InputError, match="version 3, from a newer marginbench"):
            action(folder)
    assert (folder / "run.jsonl").read_text() == text


def test_damage_is_named(folder):
    file = folder / "cells.jsonl"
    file.write_text(file.read_text().replace("\n", "\n<<<<<<< HEAD\n", 1))
    with pytest.raises(InputError, match=r"cells\.jsonl, line 2"):
        read_run(folder)
    with pytest.raises(InputError, match="not a run folder"):
        read_run(folder.parent)


def test_nothing_of_the_users_is_overwritten(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="not a run's"):
        Writer(tmp_path)
    assert len({new_folder(tmp_path) for _ in range(3)}) == 3
