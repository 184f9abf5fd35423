import shutil
import subprocess

import numpy as np
import pytest

from marginbench.datasets import InputError, Problem, generate
from marginbench.solvers.plugins.model_file import is_model, read_model

PROBLEM = Problem([[1, 0, 0], [2, 1, 0]], [2, 4])
LIBSVM = """svm_type c_svc
kernel_type linear
nr_class 2
total_sv 2
rho 2
label 4 2
nr_sv 1 1
SV
1 1:2 2:1 
-1 1:1 
"""  # noqa: W291
LIBLINEAR = """solver_type L2R_L1LOSS_SVC_DUAL
nr_class 2
label 4 2
nr_feature 2
bias 10
w
1
1
-0.2
"""


@pytest.mark.parametrize("text", [LIBSVM, LIBLINEAR, LIBSVM.replace("\n", "\r\n")])
@pytest.mark.parametrize(("labels", "sign"), [("4 2", 1), ("2 4", -1), ("-1 1", -1)])
def test_the_first_label_is_the_one_scored_positive(text, labels, sign):
    answer = read_model(text.replace("label 4 2", f"label {labels}"), PROBLEM)
    assert is_model(text)
    assert [*answer.w, answer.b] == [sign, sign, 0, -2 * sign]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LIBSVM.replace("linear", "rbf"), "kernel is rbf"),
        (LIBSVM.replace("label 4 2", "label 4 2 3"), "two classes; it has 3"),
        (LIBSVM.replace("label 4 2", "label 1 2"), "labels are 1 and 2, but the data's are 2 and"),
        (LIBSVM.replace("label 4 2\n", "").replace("c_svc", "nu_svr"), "nu_svr is not"),
        (LIBSVM.replace("2:1", "7:1"), "7 features, but the data has 3"),
        (LIBSVM.replace("rho 2\n", ""), "no line 'rho'"),
        (LIBSVM.replace("2:1", "2:x"), "damaged"),
        (LIBSVM[:-8], "1 of its 2 support vectors"),
        (LIBSVM[:40], "ends before"),
        (LIBLINEAR[:-5], "2 of its 3 weights"),
    ],
    ids=lambda text: text[-25:],
)
def test_a_model_that_is_no_answer_says_why(text, message):
    with pytest.raises(InputError, match=message):
        read_model(text, PROBLEM)


@pytest.mark.parametrize("labels", [(2, 4), (4, 2), (-1, 1), (0, 1)], ids=str)
@pytest.mark.parametrize(
    "command",
    [
        "svm-train -t 0",
        "svm-train -t 0 -b 1",
        "liblinear-train -s 3",
        "liblinear-train -s 3 -B 5",
        "liblinear-train -s 4 -B 1",
    ],
)
def test_a_real_model_predicts_as_its_library_does(tmp_path, command, labels):
    train, *options = command.split()
    if not shutil.which(train):
        pytest.skip(f"{train} is not installed")
    base = generate("overlapping", n=80, d=3)
    problem = Problem(base.X + 1, np.where(base.y == base.y[0], *labels))
    y = np.take(problem.labels, problem.y > 0)
    lines = [f"{k} 1:{a} 2:{b} 3:{c}\n" for k, (a, b, c) in zip(y, problem.X, strict=True)]
    (tmp_path / "data").write_text("".join(lines))
    subprocess.run([train, *options, "data", "model"], cwd=tmp_path, check=True)
    predict = train.replace("train", "predict")
    subprocess.run([predict, "data", "model", "out"], cwd=tmp_path, check=True)
    answer = read_model((tmp_path / "model").read_text(), problem)
    ours = np.take(problem.labels, problem.X @ answer.w + answer.b > 0)
    assert ours.tolist() == np.loadtxt(tmp_path / "out").tolist()
