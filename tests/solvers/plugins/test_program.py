import os
import shlex
import shutil
import sys
import tempfile

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from marginbench.datasets import InputError, Problem, generate, load
from marginbench.datasets.formulation import Formulation
from marginbench.harness import check, run
from marginbench.solvers import get
from marginbench.solvers.plugins.program import write_libsvm

PROBLEM = Problem([[1, 0], [2, 0]], [0, 1])


@pytest.fixture
def program(tmp_path):
    def program(code, arguments="{data}"):
        (script := tmp_path / "my solver.py").write_text(f"import json, os, sys\n{code}")
        return get(f"{shlex.join([sys.executable, str(script)])} {arguments}")

    return program


@pytest.mark.parametrize("name", ["mixed-units", "sparse[n=5000,d=50,nonzeros=2]", "wide[d=9000]"])
def test_the_file_holds_the_problem_exactly(tmp_path, name):
    problem = generate(name)
    write_libsvm(problem, tmp_path / "data")
    X, y = load_svmlight_file(tmp_path / "data", zero_based=False)
    assert Problem(X, y, problem.C).digest == problem.digest


def test_arguments_arrive_as_written_with_no_shell(program, tmp_path):
    echo = program(
        "print(json.dumps({'w': sys.argv[2:], 'b': open(sys.argv[1]).read(), 'converged': False}))",
        "{data} {C} --tol={tol} {n} {d} {k} '$HOME; a' > * a.py:f[k=true,max_n=1]",
    )
    answer = echo(PROBLEM, 1e-3)
    assert answer.w == ["Infinity", "--tol=0.001", "2", "2", "true", "$HOME; a", ">", "*", "a.py:f"]
    assert (answer.b, answer.converged) == ("-1 1:1.0 2:0.0\n+1 1:2.0\n", False)
    assert (echo.name, echo.max_n) == ("my solver[k,max_n=1]", 1)
    assert tmp_path / "my solver.py" in echo.files


def test_a_program_can_say_that_there_is_no_solution(program):
    assert not program("print(json.dumps({'outcome': 'non-separable'}))")(PROBLEM).separable


def test_an_old_answer_does_not_pass_for_a_new_one(program):
    code = "if sys.argv[3] == '0.1': json.dump({'w': [2, 0], 'b': -3}, open(sys.argv[2], 'w'))"
    once = program(code, "{data} {answer} {tol}")
    assert once(PROBLEM, 0.1).b == -3
    with pytest.raises(RuntimeError, match="wrote no answer"):
        once(PROBLEM, 0.01)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("sys.exit('no licence')", "status 1: no licence"),
        ("os.kill(os.getpid(), 9)", "died: Killed"),
        ("print('iteration 1')", "neither JSON nor a model.*iteration 1"),
        ("print('[1, 2]')", '"w"'),
    ],
)
def test_a_failure_keeps_its_cause(program, code, message):
    with pytest.raises(Exception, match=message):
        program(code)(PROBLEM)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("no-such-program {data}", "no-such-program was not found"),
        (f"{__file__} {{data}}", "is not executable"),
        ("true -c {C}", "needs {data}"),
        ("true {data} {toll}", "did you mean 'tol'"),
        ("true {data}[k=1]", "option of true 'k'"),
        ("true {data} {bias}", "cannot state a free intercept"),
        ("true {data}[loss=log]", "unknown loss"),
        ("true '{data}", "No closing quotation"),
    ],
)
def test_a_bad_command_is_refused_before_it_runs(spec, message):
    with pytest.raises(InputError, match=message):
        get(spec)


@pytest.mark.skipif(not shutil.which("svm-train"), reason="libsvm-tools is not installed")
@pytest.mark.parametrize("C", [None, 1])
def test_svm_train_finds_the_planted_optimum(C):
    problem = generate("planted", C=C)
    answer = get("svm-train -t 0 -c {C} -e {tol} {data} {answer}")(problem, 1e-8)
    np.testing.assert_allclose([*answer.w, answer.b], [*problem.w, problem.b], atol=1e-3)


@pytest.mark.skipif(not shutil.which("svm-train"), reason="libsvm-tools is not installed")
def test_a_model_is_read_by_the_labels_that_the_program_saw(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n1,1\n2,-1\n")
    answer = get("svm-train -t 0 -c {C} {data} {answer}")(load(tmp_path / "d.csv", positive=-1))
    assert [*answer.w, answer.b] == pytest.approx([2, -3])


ECHO = "print(json.dumps({'w': sys.argv[2:], 'b': 0}))"


@pytest.mark.parametrize(
    ("options", "asked", "words"),
    [
        ("loss=squared_hinge+hinge,intercept=none+penalised", {"intercept": 2.5}, "hinge 2.5 2.5"),
        ("intercept=free+none", {"intercept": "none"}, "hinge none -1"),
        ("intercept=free+none", {}, "hinge free -1"),
        ("loss=squared_hinge,intercept=none+10", {}, "squared_hinge 10 10"),  # the nearest
        ("loss=3,intercept=true,bias=7", {}, "3 true 7"),  # options that declare nothing
    ],
)
def test_a_program_is_told_the_formulation(program, options, asked, words):
    echo = program(ECHO, f"{{data}} {{loss}} {{intercept}} {{bias}} [{options}]")
    assert echo(PROBLEM.replace(C=1, **asked)).w == words.split()


def test_only_a_loss_or_an_intercept_that_we_know_is_a_declaration(program):
    scope = program(ECHO, "{data} {loss} [loss=squared_hinge,intercept=1]").scope
    assert (scope.own, scope.weights) == (Formulation("squared_hinge", 1), False)
    plain = program(ECHO, "{data} {loss} {weights} [loss=l2,weights=w.txt]")
    assert (plain.scope.own, plain.scope.weights) == (Formulation(), False)
    assert plain(PROBLEM).w == ["l2", "w.txt"]


@pytest.mark.parametrize("options", ["", "[weights]"])
def test_a_program_gets_a_file_of_weights(program, options):
    code = "print(json.dumps({'w': [*map(float, open(sys.argv[2]))], 'b': 0}))"
    reader = program(code, f"{{data}} {{weights}} {options}")
    weighted = PROBLEM.replace(sample_weight=[0.1, 0], class_weight={0: 3})
    reader.stage(weighted)
    assert reader.skip_reason(weighted) is None
    assert (reader(weighted).w, reader(PROBLEM).w) == ([0.1 * 3, 0], [1, 1])


def test_staged_data_is_written_once_and_nothing_beside_it_is_kept(program, tmp_path, monkeypatch):
    leaver = program(
        "data = os.path.realpath(sys.argv[1])\n"
        "found = os.listdir(os.path.dirname(data)), os.stat(data).st_nlink\n"
        "open(data + '.cache', 'w')\n"
        "print(json.dumps({'w': found, 'b': data}))"
    )
    leaver.stage(PROBLEM)
    (forked := tmp_path / "forked").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(forked))
    first, second = leaver(PROBLEM), leaver(PROBLEM)
    assert first.w == second.w == [["data.libsvm"], 2]
    assert first.b != second.b
    assert first.b.startswith(str(forked))
    assert not any(forked.iterdir())


def test_a_program_that_changes_its_input_fails_and_spoils_no_later_call(program):
    code = "text = open(sys.argv[1]).read()\nif sys.argv[2] == '0.1': open(sys.argv[1], 'w')\n"
    vandal = program(code + "print(json.dumps({'w': text, 'b': 0}))", "{data} {tol}")
    vandal.stage(PROBLEM)
    with pytest.raises(RuntimeError, match="changed its input"):
        vandal(PROBLEM, 0.1)
    assert vandal(PROBLEM, 0.01).w == "-1 1:1.0 2:0.0\n+1 1:2.0\n"


def test_a_program_named_by_its_path_is_never_sought_on_the_PATH(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name, w in ("train", 9), ("bin/train", 2):  # the one on the PATH is right
        (tmp_path / name).write_text(f"""#!/bin/sh\necho '{{"w": [{w}, 0], "b": -3}}'\n""")
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    cells = run(PROBLEM, ["here=./train {data}", "path=train {data}"], accuracies=1e-6, repeats=1)
    verdicts = dict(zip(cells.solver, cells.verdict, strict=True))
    assert verdicts == {"here": "inaccurate", "path": "verified"}


@pytest.mark.skipif(not shutil.which("liblinear-train"), reason="liblinear-tools is not installed")
@pytest.mark.parametrize("intercept", ["none", 0.5])
def test_liblinear_train_solves_what_it_declares(intercept):
    command = "liblinear-train -s 2 -B {bias} -c {C} -e {tol} {data} {answer}"
    train = get(f"{command} [loss=squared_hinge,intercept=none+penalised]")
    problem = generate("overlapping").replace(loss="squared_hinge", intercept=intercept)
    assert train.skip_reason(problem) is None
    assert check(problem, train(problem, 1e-8)).passes(1e-5)
