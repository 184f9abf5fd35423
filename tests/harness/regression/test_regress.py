"""`regress`, on repositories in which it is known what each commit did."""

import json
import shlex
import signal
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from scratch import SOLVER, Scratch, helper

from marginbench.datasets import InputError
from marginbench.harness.isolation.checkout import Checkout
from marginbench.harness.isolation.imports import Imports
from marginbench.harness.isolation.places import OURS
from marginbench.harness.regression.git import WORKING_TREE, Commit, Repository
from marginbench.harness.regression.regress import regress
from marginbench.harness.regression.revisions import Round
from marginbench.harness.report import render
from marginbench.harness.store import read_run
from marginbench.harness.store.records import Cell
from marginbench.harness.verdicts import Verdict
from marginbench.solvers.spec import Spec

MINE = "--solver", "svm.py:solve"
# Only verdicts are judged, so that a busy machine cannot fail a test.
VERDICTS = "--accuracy", 1e-6, "--repeats", 1, "--threshold", 1000
LOST = "1 regression: 1 lost.\n"
PROGRAM = """
import json, sys
from marginbench.datasets import load
from acme.svm import solve

answer = solve(load(sys.argv[1]), 0)
print(json.dumps({"w": answer.w.tolist(), "b": answer.b}))
"""
FINDER = """
import sys
from importlib.util import spec_from_file_location

class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, {!r}) if name == "acme" else None

sys.meta_path.append(Finder)
"""


@pytest.fixture
def repo(tmp_path):
    return Scratch(tmp_path)


def package(folder="src/acme", off=0.0):
    svm = SOLVER.replace("import helper", "from acme import helper")
    files = {"__init__.py": "", "svm.py": svm, "helper.py": helper(0, off), "__main__.py": PROGRAM}
    return {f"{folder}/{name}": text for name, text in files.items()}


def distribution(site, source, files, entry_points=""):
    """What pip leaves of a project that it has installed from the folder `source`."""
    info = {
        "METADATA": "Name: acme\nVersion: 1\n",
        "direct_url.json": json.dumps({"url": source.as_uri()}),
        "RECORD": "".join(f"{name},,\n" for name in files),
        "entry_points.txt": entry_points,
    }
    for name, text in (files | {f"acme-1.dist-info/{k}": v for k, v in info.items()}).items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)
    return str(site)


def test_six_commits_of_which_one_slows_and_one_breaks(repo, tmp_path):
    first = repo.commit("Start", {"svm.py": SOLVER, "helper.py": helper()})
    repo.commit("Say what it is", {"README": "An SVM"})
    slow = repo.commit(f"Tidy <b>|$x$ @all in {tmp_path}/a", {"helper.py": helper(0.025)})
    repo.commit("Say more", {"README": "A linear SVM"})
    wrong = repo.commit("Stop sooner", {"helper.py": helper(0.025, 1e-4)})
    repo.commit("Say less", {"README": "SVM"})
    before, out = repo.state(), tmp_path / "out"
    status, text, _ = repo.regress(
        *MINE, "--against", f"{first}..main", "--format", "markdown", "--out", out
    )
    headline, slowed, broke = text.split("### ")
    assert (status, headline[:36]) == (1, "**4 regressions: 3 slower, 1 lost.**")
    assert slowed.startswith(rf"{slow} (Tidy \<b\>\|\$x\$ \@all")
    assert (slowed.count("| slower |"), slowed.count("| lost |")) == (3, 0)
    assert broke.startswith(f"{wrong} (Stop sooner)")
    assert "| 1e-6 | was verified, now inaccurate" in broke
    assert repo.state() == before
    assert not any(repo.temporary.iterdir())

    run = read_run(out)
    assert [(r.position, r.label) for r in run.revisions][2::2] == [(2, slow), (4, wrong)]
    assert not any(str(tmp_path) in file.read_text() for file in out.iterdir())
    page = (out / "report.html").read_text()
    assert f"inaccurate at {wrong} Stop sooner" in page
    assert "<b>|" not in page
    render(run, out=tmp_path / "paper.tex")
    rows = (tmp_path / "paper-figures" / "commits-1.csv").read_text().splitlines()[1:]
    assert [row.count(",inaccurate,") for row in rows] == [0] * 16 + [1, 1]


def test_a_harmless_edit_passes_and_leaves_the_repository_alone(repo):
    repo.git("config", "core.splitIndex", "true")
    repo.commit("Start", {"svm.py": SOLVER, "helper.py": helper()})
    repo.write({".git/hooks/post-index-change": f"#!/bin/sh\ntouch '{repo.root}/hooked'"})
    repo.write({"helper.py": "from new import *", "new.py": helper()})
    before = repo.state()
    status, text, _ = repo.regress(*MINE, "--against", "HEAD")
    assert (status, text.splitlines()[0]) == (0, "No regression.")
    assert "the same as" not in text
    assert Path(text.rpartition("Report: ")[2].strip()).is_file()
    assert repo.state() == before


def test_a_long_range_is_bisected_past_revisions_that_do_not_build(repo):
    hashes = [repo.commit("No solver yet", {"make": "#!/bin/sh\necho helper.py; cp in helper.py"})]
    edits = {
        1: {"in": helper(0)},
        3: {"svm.py": SOLVER},
        38: {"in": None},
        39: {"in": helper(0)},
        40: {"in": helper(0, 1e-4)},
    }
    hashes += [repo.commit(f"Commit {k}", edits.get(k)) for k in range(1, 61)]
    against = "--against", f"{hashes[0]}..{hashes[-1]}"
    build = f"cd '{repo.root}' && ./make"  # which must not lead out of the revision
    status, text, log = repo.regress(*MINE, *VERDICTS, *against, "--build", build)
    assert status == 1
    assert f"{LOST}\n{hashes[40]} (Commit 40)\nlost" in text
    assert f"Stepped over {hashes[38]} (Commit 38): the build exited with status 1: cp:" in text
    assert f"Stepped over {hashes[2]} (Commit 2): svm.py: no such file" in text
    assert f"compared from {hashes[3]} to {hashes[60]}" in text
    assert log.count("preparing") <= 8 + 3 + 5  # spread out, to find the start, to bisect


@pytest.mark.parametrize("way", ["PYTHONPATH", "finder", "entry point", "program"])
def test_an_editable_package_comes_from_each_revision(repo, tmp_path, way):
    repo.commit("Start", package())
    repo.write(package(off=1e-4))
    finder = FINDER.format(str(repo.root / "src/acme/__init__.py"))
    site = distribution(tmp_path / "site", repo.root, {}, "[marginbench.solvers]\nacme = acme.svm")
    if way == "PYTHONPATH":
        site = str(repo.root / "src")
    else:  # as a .pth file would, which only works in the environment's own folder
        (tmp_path / "site/sitecustomize.py").write_text(finder)
    program = f"{shlex.quote(sys.executable)} -m acme {{data}}"
    spec = {"entry point": "acme", "program": program}.get(way, "acme.svm:solve")
    status, text, log = repo.regress(
        "--solver", spec, *VERDICTS, "--against", "HEAD", PYTHONPATH=site
    )
    assert (status, text[: len(LOST)]) == (1, LOST), log


def test_a_slower_first_call_is_not_hidden_by_quick_repeats(repo):
    cached = SOLVER.replace("helper.WORK", "helper.WORK * (problem.digest not in seen)")
    cached = (
        cached.replace("    best =", "    seen.add(problem.digest)\n    best =") + "seen = set()"
    )
    repo.commit("Start", {"svm.py": SOLVER, "helper.py": helper()})
    repo.write({"svm.py": cached, "helper.py": helper(0.05)})
    status, text, _ = repo.regress(*MINE, "--accuracy", 1e-6, "--against", "HEAD")
    assert (status, text.splitlines()[0]) == (1, "1 regression: 1 slower.")


def test_an_entry_point_is_the_one_that_its_revision_declares(repo):
    declared = '[project.entry-points."marginbench.solvers"]\nacme = "{}.svm:solve"'
    other = {k: v.replace("acme", "other") for k, v in package("other", 1e-4).items()}
    repo.commit("Start", package("acme") | other | {"pyproject.toml": declared.format("acme")})
    repo.write({"pyproject.toml": declared.format("other")})
    status, text, _ = repo.regress("--solver", "acme", *VERDICTS, "--against", "HEAD")
    assert status == 1
    assert "lost     acme on" in text


def test_a_program_and_its_data_come_from_each_revision_of_a_subfolder(repo):
    answer = {"w": [1.0], "b": 0.0}
    files = {"bin/train": '#!/bin/sh\ncat "${2#--from=}"', "a/answer": json.dumps(answer)}
    repo.commit("Start", files | {"a/pair.csv": "x,y\n1,1\n-1,-1\n"})
    repo.write({"a/answer": json.dumps(answer | {"b": 0.1})})
    spec = f"train {{data}} {shlex.quote(f'--from={repo.root}/a/answer')}"
    status, text, log = repo.regress(
        *("pair.csv", "-k", "pair", "--solver", spec, *VERDICTS, "--against", "HEAD"),
        cwd="a",
        PATH=f"{repo.root / 'bin'}:{repo.env['PATH']}",
    )
    assert (status, text[: len(LOST)]) == (1, LOST), log


@pytest.mark.parametrize("way", ["import", "data", "script", "installed", "outside", "built-in"])
def test_the_same_code_on_both_sides_is_never_a_pass(repo, tmp_path, way):
    spec, env, files = "svm.py:solve", {}, {"svm.py": SOLVER, "helper.py": helper(0)}
    said = "it uses the working tree's helper.py, not its own"
    if way == "import":
        load = f"helper = type('H', (), runpy.run_path({str(repo.root / 'helper.py')!r}))"
        files["svm.py"] = SOLVER.replace("import helper", f"import runpy; {load}")
    elif way == "data":  # only when it is called
        files["svm.py"] = SOLVER.replace(
            "    end =", f"    open({str(repo.root / 'helper.py')!r}).read()\n    end ="
        )
    elif way == "script":
        spec, files["train"] = "./train {data}", f"#!/bin/sh\nexec '{repo.root}/helper.py' \"$1\""
    elif way == "installed":
        files |= package() | {"svm.py": "from acme.svm import solve"}
        env = {"PYTHONPATH": distribution(tmp_path / "site", repo.root, package("acme"))}
        said = "it uses an installed copy of"
    else:
        (tmp_path / "far.py").write_text(
            SOLVER.replace("import helper", "class helper: WORK=OFF=0")
        )
        spec = "../far.py:solve" if way == "outside" else "exact"
        said = "needs no file of this repository"
    repo.commit("Start", files)
    repo.write({"helper.py": helper(0, 1e-4)})
    status, text, log = repo.regress("--solver", spec, *VERDICTS, "--against", "HEAD", **env)
    assert status == 2
    assert said in text + log
    assert "No regression" not in text


def test_nothing_compared_is_no_pass(repo):
    first = repo.commit("Wrong", {"svm.py": SOLVER, "helper.py": helper(0, 1)})
    status, text, _ = repo.regress(*MINE, *VERDICTS, "--against", "HEAD")
    assert (status, text[:21]) == (2, "Nothing was compared:")
    assert f"The working tree is the same as {first}." in text
    good = repo.commit("Right", {"helper.py": helper(0)})
    repo.commit("Still right")
    last = repo.commit("Unfinished", {"helper.py": "def ("})
    status, text, _ = repo.regress(*MINE, *VERDICTS, "--against", f"{good}..")
    assert (status, text.partition(";")[0]) == (2, f"{last} was not compared")
    assert "SyntaxError" in text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_leaves_nothing(repo, tmp_path, number):
    repo.commit("Start", {"svm.py": SOLVER})
    before, pid = repo.state(), tmp_path / "pid"
    build = f"touch made; echo $$ > {pid}.new; mv {pid}.new {pid}; sleep 100"
    process = repo.start(*MINE, "--against", "HEAD", "--build", build)
    while not pid.exists():
        assert process.poll() is None
        time.sleep(0.05)
    builder = psutil.Process(int(pid.read_text()))
    process.send_signal(number)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    deadline = time.monotonic() + 30
    while any(repo.temporary.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(repo.temporary.iterdir())
    assert not builder.is_running()
    assert repo.state() == before


def test_our_own_solvers_come_from_the_revision(tmp_path):
    checkout = Checkout(OURS, OURS, tmp_path).built()
    files = {
        "builtin/__init__.py": "",
        "builtin/exact.py": "from ..plugins.function import solver\nfrom ..numerics.old import f\n"
        "solve = solver()(f)",
        "numerics/__init__.py": "",
        "numerics/old.py": "from .. import gone\ndef f(problem, tol):\n    'Of that time.'",
        "gone.py": "",
    }
    for name, text in files.items():
        (file := checkout.root / "solvers" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    with closing(Imports(checkout=checkout)) as imports:
        assert imports.describe(Spec.parse("exact"), 60).about == "Of that time."
        assert imports.describe(Spec.parse("smo"), 60).missing
        checkout.note(imports.inputs)
    assert checkout.stray() is None


def test_an_export_has_what_a_checkout_has(repo, tmp_path):
    library = Scratch(tmp_path / "library")
    library.commit("Old", {"version": "1"})
    repo.git("submodule", "add", library.root, "lib")
    attributes = {".gitattributes": "kept export-ignore", ".gitignore": "ignored"}
    repo.commit("Start", attributes | {"kept": "", "run": "#!/bin/sh", "far/away": ""})
    library.commit("New", {"version": "2"})
    repo.git("submodule", "update", "--remote")
    repo.git("mv", "lib", "moved")
    repo.git("commit", "-am", "Move it")
    repo.git("sparse-checkout", "set", "--no-cone", "/*", "!/far")
    repo.write({"new": "", "ignored": "", "run": None, "env/pyvenv.cfg": "", "moved/more": ""})
    before, repository = repo.state(), Repository(repo.root)

    def exported(commit):
        repository.export(commit, to := tmp_path / commit.label)
        files = (f for f in to.rglob("*") if f.is_file() and not f.name.startswith(".git"))
        return {str(f.relative_to(to)): (f.read_text(), f.stat().st_mode & 0o100) for f in files}

    old, empty = repository.commits("HEAD~")[0], ("", 0)
    assert exported(old) == {
        **{"kept": empty, "far/away": empty},
        **{"run": ("#!/bin/sh", 0o100), "lib/version": ("1", 0)},
    }
    assert exported(WORKING_TREE) == {
        **{"kept": empty, "new": empty},
        **{"moved/more": empty, "moved/version": ("2", 0)},
    }
    assert repo.state() == before


def test_a_range_follows_first_parents_from_the_fork(repo, tmp_path):
    repo.commit("Fork")
    repo.git("switch", "-c", "side")
    repo.commit("Side")
    repo.git("switch", "-c", "feature", "main")
    repo.commit("Feature")
    repo.git("merge", "side", "-m", "Merge")
    repo.git("switch", "main")
    repo.commit("Later")
    repository = Repository(repo.root)
    assert [c.subject for c in repository.commits("main..feature")] == ["Fork", "Feature", "Merge"]
    assert repository.commits(":/Side")[0].subject == "Side"
    for bad, said in {"main..main": "no commit", "a...b": "two dots", "--all": "is no"}.items():
        with pytest.raises(InputError, match=said):
            repository.commits(bad)
    repo.git("clone", "--depth=1", "--no-single-branch", repo.root.as_uri(), tmp_path / "shallow")
    for bad in "HEAD~", "main..origin/feature":
        with pytest.raises(InputError, match="git fetch --unshallow"):
            Repository(tmp_path / "shallow").commits(bad)
    with pytest.raises(InputError, match="needs a git repository"):
        Repository(repo.temporary)


class Made:
    """Revisions whose time on each problem is `seconds(problem, revision)`: None if it is wrong."""

    def __init__(self, count, seconds, unbuilt=(), problems="p"):
        self.commits = [Commit(str(k), str(k)) for k in range(count)]
        self.seconds, self.unbuilt, self.problems = seconds, unbuilt, problems
        self.broken, self.tried = {}, set()

    def can_run(self, k):
        self.tried.add(k)
        self.broken |= {k: "it does not build"} if k in self.unbuilt else {}
        return k not in self.broken

    def check_not_idle(self, found):
        pass

    def run(self, revisions, problems=()):
        def cell(problem, k):
            seconds = self.seconds(problem, k)
            verdict = Verdict.VERIFIED if seconds else Verdict.WRONG
            return Cell(
                problem, "", f"s@{k}", 1e-6, verdict, samples=[seconds] * 15 * bool(seconds)
            )

        chosen = filter(self.can_run, sorted(revisions))
        return Round(None, [], {k: [cell(p, k) for p in problems or self.problems] for k in chosen})

    def found(self):
        findings = regress(self, 1.2).findings
        return [(f.change.kind, f.before, f.at, f.gone) for f in findings if f.change.is_regression]


@pytest.mark.parametrize(("slow", "wrong"), [(1, 2), (1, 599), (200, 201), (300, 450), (598, 599)])
def test_bisection_runs_few_of_600_revisions(slow, wrong):
    made = Made(600, lambda _, k: None if k >= wrong else 2.5 if k >= slow else 1)
    assert made.found() == [("slower", slow - 1, slow, None), ("lost", wrong - 1, wrong, None)]
    assert len(made.tried) <= 8 + 2 * 7


def test_each_cell_has_its_own_commit():
    made = Made(600, lambda p, k: 2 if k >= {"p": 100, "q": 110, "r": 600}[p] else 1, (), "pqr")
    assert made.found() == [("slower", 99, 100, None), ("slower", 109, 110, None)]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([3, 1, 2.5], [("slower", 1, 2, None)]),
        ([1, 1.1, 1.19, 1.3], [("slower", 2, 3, None)]),
        ([1, 2, 1], [("slower", 0, 1, 2)]),
        ([1, 2, 4, 2], [("slower", 0, 1, None), ("slower", 1, 2, 3)]),
        ([1, None, 1, None], [("lost", 0, 1, 2), ("lost", 2, 3, None)]),
        ([None, 1, None, 2], [("lost", 1, 2, 3), ("slower", 1, 3, None)]),
    ],
    ids=["gain undone", "creep", "mended", "half mended", "lost twice", "slower when regained"],
)
def test_a_cell_is_followed_through_its_changes(times, expected):
    assert Made(len(times), lambda _, k: times[k]).found() == expected


@pytest.mark.parametrize(
    ("unbuilt", "span"),
    [(range(200, 400), (199, 400)), (range(1, 599, 2), (298, 300)), (range(290), (299, 300))],
)
def test_bisection_steps_over_what_does_not_build(unbuilt, span):
    made = Made(600, lambda _, k: None if k >= 300 else 1, unbuilt)
    assert made.found() == [("lost", *span, None)]
    assert len(made.tried) < 40
