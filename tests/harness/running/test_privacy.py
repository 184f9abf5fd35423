"""A run folder and its reports hold no row of the user's data, and no path of their machine."""

from pathlib import Path

import pytest

from marginbench.datasets import Problem
from marginbench.harness.isolation.forkserver import MESSAGE
from marginbench.harness.isolation.process import KEPT_OUTPUT
from marginbench.harness.running.privacy import without_entries, without_paths
from marginbench.harness.store import read_run

SOLVERS = """
from marginbench.solvers import Answer

def talks(problem, tol):
    print(__file__, problem.X, problem.X.tolist())
    raise ValueError(f"cannot take {problem.X.max()} from {__file__}")

def misses(problem, tol):
    return Answer([0.0] * problem.d, 0.0)
"""


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_a_planted_number_and_name_are_found_nowhere(cli, tmp_path_factory, columns):
    secret = tmp_path_factory.mktemp("elsewhere") / "9" / "Jane Xyzzy's files"  # 9 is an entry too
    secret.mkdir(parents=True)
    rows = [[0.25, 1, 2], [7.654321987, 3, 1], [-1, 0, 0], [9, 9, 5]]
    (secret / "data.csv").write_text("\n".join(",".join(map(str, row[:columns])) for row in rows))
    (secret / "y.txt").write_text("0\n1\n0\n1\n")
    (secret / "mine.py").write_text(SOLVERS)
    words = f'run "{secret}/data.csv" --labels "{secret}/y.txt" --solver exact --repeats 1'
    words += "".join(f' --solver "{secret}/mine.py:{name}"' for name in ("talks", "misses"))
    assert cli(f'{words} --out "{Path.cwd()}/shared"')[0] == 0
    for suffix in "md", "csv", "tex", "txt":
        assert cli(f"report shared -o shared/again.{suffix}")[0] == 0
    stored = read_run("shared")
    assert [cell.verdict for cell in stored.cells[::3]] == ["verified", "failed", "inaccurate"]
    assert "mine.py, line 6" in stored.cells[3].reason
    assert not any([stored.problems[0].picture, stored.problems[0].w, stored.cells[0].line])
    for file in filter(Path.is_file, Path("shared").rglob("*")):
        for word in b"Xyzzy", b"7.65432", b"654321", b"elsewhere", bytes(Path.cwd()):
            assert word not in file.read_bytes(), file
    assert "--show-data" in Path("shared/report.html").read_text()
    cli(f"{words} --show-data --out shown")
    assert read_run("shown").problems[0].picture


@pytest.mark.parametrize(
    ("said", "kept"), [("/home/Xyzzy/mine.py", "Xyzzy/mine.py"), ("7.654321987", "654321987")]
)
def test_output_that_is_cut_leaves_no_part_of_a_path_or_a_number(cli, said, kept):
    rest = " then" + "!" * (KEPT_OUTPUT - len(kept) - 5)
    Path("mine.py").write_text(
        f"import os\ndef solve(problem, tol):\n    os.write(2, b'{said}{rest}')\n    os._exit(1)"
    )
    Path("data.csv").write_text("0.25,0\n7.654321987,1")
    cli("run data.csv --solver mine.py:solve --out shared")
    output = read_run("shared").cells[0].output
    assert output.endswith(rest)
    assert kept[:5] not in output


def test_a_long_message_is_not_cut_within_a_path(cli):
    message = "!" * (MESSAGE - 12) + " /home/Xyzzy/mine.py"
    Path("mine.py").write_text(f"def solve(problem, tol):\n    raise ValueError('{message}')")
    cli("run separable --solver mine.py:solve --out shared")
    assert "!!! ... (mine.py, line 2)" in read_run("shared").cells[0].reason


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('File "/usr/lib/python3/x.py", line 3', 'File "x.py", line 3'),
        ("{cwd}/src/my.py:solve[k=/srv/private/k.txt]", "src/my.py:solve[k=k.txt]"),
        ("old=../other/my.py:solve", "old=my.py:solve"),
        ("~/project/my.py and ./train", "my.py and ./train"),
        ("--out=/no/such/folder/", "--out=folder"),
        ("1/2 of w / b at tcp://127.0.0.1:8786 in a/b.csv", None),
    ],
)
def test_paths(text, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert without_paths(text.replace("{cwd}", str(tmp_path))) == (expected or text)


def test_only_numbers_that_could_be_entries_are_hidden():
    problem = Problem([[3.14159, 2], [0.123, -40]], [0, 1])
    said = "line 2: [3.142 2. 40] after 17 steps at tol 0.1, gap 1.23e-1"
    assert without_entries(said, problem) == "line 2: [# # #] after 17 steps at tol 0.1, gap #"
