import shlex
import shutil
import sys

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from marginbench.datasets import InputError, Problem, generate, load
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
