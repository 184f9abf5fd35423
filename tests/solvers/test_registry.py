import pickle
import sys
from functools import partial
from pathlib import Path

import pytest

from marginbench.datasets import InputError, Problem
from marginbench.solvers import get, registry
from marginbench.solvers.spec import Kind, Spec

SQUARE = Problem([[1, 0], [1, 1], [2, 0], [2, 1]], [0, 0, 1, 1])


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text=""):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)

    return write


def test_a_sweep_gives_every_combination():
    assert [*map(str, Spec.sweep("old=a.py:f[k=1|2,raw,s=x | y]"))] == [
        f"old=a.py:f[k={k},raw,s={s}]" for k in "12" for s in "xy"
    ]
    assert Spec.sweep("svc[raw]") == [Spec(Kind.BUILTIN, "svc", options={"raw": True})]
    with pytest.raises(InputError, match="1,024 solvers"):
        Spec.sweep(f"svc[{','.join(f'{key}=0|1' for key in 'abcdefghij')}]")


@pytest.mark.parametrize("helper", ["helper", "package.helper", "namespace.helper"])
def test_two_versions_keep_their_own_siblings(write, tmp_path, helper):
    path = sys.path.copy()
    for version in "12":
        write(f"v{version}/package/__init__.py")
        write(f"v{version}/{helper.replace('.', '/')}.py", f"K = {version}")
        write(f"v{version}/late.py", f"K = {version}")
        write(
            f"v{version}/a.py",
            f"from {helper} import K\ndef solve(p, tol, k=0):\n import late\n return K, late.K, k",
        )
    old, new = get("old=v1/a.py:solve[k=3]"), get("v2/a.py:solve")
    assert (old.name, new.name) == ("old[k=3]", "solve")
    assert [s(SQUARE) for s in (old, new, old)] == [(1, 1, 3), (2, 2, 0), (1, 1, 3)]
    assert pickle.loads(pickle.dumps(new))(SQUARE) == (2, 2, 0)
    assert old.files == (tmp_path / "v1/a.py",)
    assert sys.path == path


@pytest.mark.parametrize(
    ("file", "spec"),
    [
        ("mine.py", "mine:solve"),
        ("pkg/core.py", "pkg.core:solve"),
        ("pkg/__init__.py", "pkg/__init__.py:solve"),
        ("random.py", "random.py:solve"),
        ("my svm-1.2.py", "my svm-1.2.py:solve"),
        ("C=1/a[1].py", "./C=1/a[1].py:solve"),
    ],
)
def test_any_file_name_will_do_and_an_edit_is_seen(write, tmp_path, file, spec):
    for value in 1, 2:
        write(file, f"def solve(problem, tol): return {value}")
        assert get(spec)(SQUARE) == value
    assert tmp_path / file in get(spec).files


def test_a_file_in_a_package_imports_relatively(write):
    write("pkg/__init__.py", "K = 7")
    write("pkg/a.py", "from . import K\ndef solve(problem, tol): return K")
    assert get("pkg/a.py:solve")(SQUARE) == 7


def test_an_entry_point_is_listed_and_named(write, tmp_path, monkeypatch):
    write("site/acme_svm.py", "def fit(problem, tol, k=1): return k")
    write("site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    write("site/acme-1.dist-info/entry_points.txt", "[marginbench.solvers]\nacme = acme_svm:fit\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert registry.available() == [*registry.BUILTIN, "acme"]
    assert (get("acme[k=2]").name, get("acme[k=2]")(SQUARE)) == ("acme[k=2]", 2)


def test_a_file_is_imported_once_and_leaves_standard_output_clean(write, capfd):
    write(
        "a.py",
        "import argparse, os\nargparse.ArgumentParser().parse_args()\n"
        "print('one')\nos.write(1, b'two')\ndef solve(problem, tol): pass",
    )
    get("a.py:solve")
    get("again=a.py:solve")
    assert capfd.readouterr() == ("", "one\ntwo")


@pytest.mark.parametrize(
    ("text", "spec", "message"),
    [
        ("", "b.py:solve", "b.py: no such file"),
        ("", "a.py", "as in a.py:solve"),
        ("", "absent:solve", "No module named 'absent'"),
        ("", "smoo", "unknown solver 'smoo'"),
        ("def solve(:", "a.py:solve", r"a.py: SyntaxError: .*line 1"),
        ("\n1 / 0", "a.py:solve", r"a.py: ZeroDivisionError: .*line 2"),
        ("import absent", "a.py:solve", "a.py: .*No module named 'absent'"),
        ("import sys; sys.exit(0)", "a.py:solve", r"a.py: it called exit\(0\)"),
        ("def solver(p, t): pass", "a.py:solve", "a.py: .*did you mean 'solver'"),
        ("solve = 3", "a.py:solve", "a.py: .*not int"),
        ("def solve(p): pass", "a.py:solve", r"a.py: solve must take \(problem, tol\)"),
        ("def solve(X, y, C): pass", "a.py:solve", r"solve needs .*C.* \(problem, tol\)"),
        ("def solve(p, t, steps=1): pass", "a.py:solve[step=2]", "did you mean 'steps'"),
        ("def solve(p, t, k=1): pass", "a.py:solve[k=1|2]", "is a sweep"),
        ("def solve(p, t): pass", "a.py:solve[hard=no]", "hard must be true or false"),
        (
            "from marginbench.solvers import solver\n@solver(hrad=False)\ndef solve(p, t): pass",
            "a.py:solve",
            "a.py: .*did you mean 'hard'",
        ),
    ],
)
def test_a_broken_plug_in_names_the_file_and_the_cause(write, text, spec, message):
    write("a.py", text)
    with pytest.raises(InputError, match=message):
        get(spec)


def test_limits_are_declared_in_the_file_or_in_the_spec(write):
    write(
        "a.py",
        "from marginbench.solvers import solver\n"
        "@solver(hard=False, reach=lambda p: 'C is large' if p.C > 9 else None)\n"
        "def solve(problem, tol): pass",
    )
    assert get("a.py:solve").skip_reason(SQUARE) == "does not solve hard margins"
    assert get("a.py:solve").skip_reason(SQUARE.replace(C=10)) == "C is large"
    assert get("a.py:solve").skip_reason(SQUARE.replace(C=1)) is None
    assert get("a.py:solve[max_n=3]").skip_reason(SQUARE.replace(C=1)) == "takes at most 3 rows"


def test_a_partial_is_named_by_its_function():
    def steps(problem, tol, k):
        return k

    assert (get(partial(steps, k=2)).name, get(partial(steps, k=2))(SQUARE)) == ("steps", 2)


def test_a_plug_in_can_use_a_built_in_solver(tmp_path):
    (tmp_path / "wrapper.py").write_text(
        "from marginbench.solvers import get\n"
        "exact = get('exact')\n"
        "def solve(problem, tol):\n"
        "    return exact(problem, tol)\n"
    )
    answer = get(f"{tmp_path}/wrapper.py:solve")(Problem([[0], [4]], [0, 1]))
    assert (*answer.w, answer.b) == pytest.approx((0.5, -1))
