"""Which files a report is written to, and which it spares."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from marginbench.datasets import InputError
from marginbench.harness import run
from marginbench.harness.cli.report import command
from marginbench.harness.report import FORMATS, render

made = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("report_runs.py"))))
PAIR = "x,label\n-1,a\n1,b\n"


def run_on(*names):
    problems = [made.problem_of(name) for name in names]
    return made.run_of(problems, [made.cell_of(p, "s", 0.001) for p in problems])


def test_the_command_reports_a_stored_run_and_spares_its_input(tmp_path, monkeypatch):
    (data := tmp_path / "pair.csv").write_text(PAIR)
    run(data, solvers=["quadprog"], repeats=1, out=(folder := tmp_path / "o"))
    monkeypatch.chdir(folder)  # which is not where the run was made
    before = {path: path.read_bytes() for path in [data, *folder.iterdir()]}

    def report(*words):
        return CliRunner().invoke(command, [".", *words])

    assert "optimal, margin 2" in report().output
    assert report("-o", "new/cells.CSV").output == ""
    assert Path("new/cells.CSV").read_text() == report("--format", "csv", "-o", "-").output
    assert Path("new/cells.CSV").read_text().count("quadprog") == 3
    for out, cause in ("../pair.csv", "input"), ("cells.jsonl", "records"), ("r.pdf", "as .pdf"):
        error = report("-o", out).exception
        assert isinstance(error, InputError)
        assert cause in str(error)
    assert {path: path.read_bytes() for path in before} == before
    assert not Path("r.pdf").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.txt", "1\n-1\n"),
        ("held-out.csv", PAIR),
        ("train", "#!/bin/sh\n"),
        ("paper.tex", r"\documentclass{article}"),
        ("notes.md", "My notes\n\n1 solver on 1 problem: 1 of 1 cell verified.\n"),
        ("index.html", "<!doctype html><title>mine</title>"),
    ],
)
@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_a_file_that_is_no_report_is_spared(name, text, link, tmp_path):
    (out := (file := tmp_path / name)).write_text(text)
    if link:
        link(out := tmp_path / "link", file)
    for spelling in out, tmp_path / "absent" / ".." / out.name:
        with pytest.raises(InputError, match="not overwritten"):
            render(run_on("p"), out=spelling)
    assert file.read_text() == text


@pytest.mark.parametrize("name", ["old.csv", "a/old.csv[C=1]", "x.svm[C=1,test=old.csv]"])
def test_a_report_that_is_the_runs_data_is_spared(name, tmp_path):
    render(run_on("bold.csv"), out=(out := tmp_path / "old.csv"))
    render(run_on("bold.csv"), out=out)
    with pytest.raises(InputError, match="this run's input"):
        render(run_on(name), out=out)
    assert "bold.csv" in out.read_text()


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("count", [0, 1, 60])
def test_an_empty_file_or_a_report_is_replaced(format, count, tmp_path):
    (out := tmp_path / "out").touch()
    render(run_on(*(f"earlier{k}" for k in range(count))), format, out)
    render(run_on("later"), "csv", out)
    assert out.read_text().splitlines()[1].startswith("later,")


@pytest.mark.parametrize("name", ["a.pdf", "a.XLSX", "a.docx", "a.json", "a.png", "a.csv.gz"])
@pytest.mark.parametrize("format", [None, "csv"])
def test_a_suffix_that_promises_another_format_is_refused(name, format, tmp_path):
    with pytest.raises(InputError, match=r"use \.md, \.html"):
        render(run_on("p"), format, tmp_path / "new" / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.txt", "a.log", "a", "a.2025-01-02"])
def test_any_other_suffix_gets_the_terminals_text(name, tmp_path, capsys):
    render(run_on("p"), out=tmp_path / name)
    render(run_on("p"))
    assert (tmp_path / name).read_text() == capsys.readouterr().out


def test_an_earlier_reports_figures_go_and_other_files_stay(tmp_path):
    (folder := tmp_path / "a-figures").mkdir()
    for name in ("geometry.svg", "geometry-1.pdf", "mine.svg"):
        (folder / name).write_text("rows")
    render(run_on("p"), out=tmp_path / "a.md")
    assert {file.name for file in folder.iterdir()} == {"why.svg", "geometry-1.pdf", "mine.svg"}
