import shutil
import subprocess

import numpy as np
import pytest
from scipy.sparse import csr_array

from marginbench.datasets import InputError, Problem, generate
from marginbench.solvers.plugins.model_file import formulation_of, is_model, read_model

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
SVMLIGHT = """SVM-light Version V6.02
0 # kernel type
3 # kernel parameter -d
1 # kernel parameter -g
1 # kernel parameter -s
1 # kernel parameter -r
empty# kernel parameter -u
2 # highest feature index
2 # number of training documents
3 # number of support vectors plus 1
2 # threshold b
1 1:2 2:1 #
-1 qid:0 1:1 # a row's comment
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
        (LIBSVM.replace("2:1", "2000000000:1"), "past the limit"),
        (LIBSVM.replace("rho 2\n", ""), "no line 'rho'"),
        (LIBSVM.replace("2:1", "2:x"), "damaged"),
        (LIBSVM[:-8], "1 of its 2 support vectors"),
        (LIBSVM[:40], "ends before"),
        (LIBLINEAR[:-5], "2 of its 3 weights"),
        (SVMLIGHT.replace("0 # kernel", "2 # kernel"), "kernel is rbf"),
        (SVMLIGHT.replace("3 # number", "4 # number"), "2 of its 3 support vectors"),
        (SVMLIGHT[:150], "ends before the threshold"),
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


@pytest.mark.parametrize("text", [SVMLIGHT, SVMLIGHT.replace("\n", "\r\n")])
def test_an_svmlight_model_scores_the_label_one_positive(text):
    assert is_model(text)
    for problem, sign in (PROBLEM, 1), (PROBLEM.replace(labels=(1, -1)), -1):
        answer = read_model(text, problem)
        assert [*answer.w, answer.b] == [sign, sign, 0, -2 * sign]


def test_a_model_with_more_features_than_the_data_keeps_them():
    assert read_model(LIBSVM.replace("2:1", "5:1"), PROBLEM).w.tolist() == [1, 0, 0, 0, 1]
    assert read_model(LIBLINEAR, Problem([[1], [2]], [2, 4])).w.tolist() == [1, 1]


@pytest.mark.parametrize("store", [np.array, csr_array])
def test_the_index_base_is_the_one_that_makes_the_support_vectors_rows(store):
    text = LIBSVM.replace("2:1 ", "2:0.33333333")
    X = [[0, 1, 0], [0, 2, 1 / 3], [5, 9, 9]]  # only a row far from the margin has an index 0
    assert read_model(text, Problem(store(X), [2, 4, 4])).w == pytest.approx([0, 1, 1 / 3])
    X = [[1, 0, 0], [2, 1 / 3, 0], [9, 9, 5]]
    assert read_model(text, Problem(store(X), [2, 4, 4])).w == pytest.approx([1, 1 / 3, 0])


def test_labels_settle_the_base_where_rows_match_either_way():
    text = LIBSVM.replace("1:2 2:1", "2:1")
    assert read_model(text, Problem(np.eye(3), [4, 2, 4])).w.tolist() == [0, -1, 1]
    assert read_model(text, Problem(np.eye(3), [2, 4, 2])).w.tolist() == [-1, 1, 0]


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        (LIBLINEAR, {"loss": "hinge", "intercept": 10}),
        (
            LIBLINEAR.replace("L1LOSS_SVC_DUAL", "L2LOSS_SVC").replace("bias 10", "bias -1"),
            {"loss": "squared_hinge", "intercept": "none"},
        ),
        (
            LIBLINEAR.replace("L1LOSS", "L2LOSS").replace("bias 10", "bias 0"),
            {"loss": "squared_hinge", "intercept": "none"},
        ),
        (LIBSVM, {}),
        (SVMLIGHT, {}),
        ('{"w": [1], "b": 0}', {}),
    ],
    ids=range(6),
)
def test_a_liblinear_header_states_the_formulation(text, stated):
    assert formulation_of(text) == stated


@pytest.mark.parametrize("kind", ["L2R_LR", "L1R_L2LOSS_SVC", "L2R_L2LOSS_SVR"])
def test_another_liblinear_solver_is_refused_by_name(kind):
    with pytest.raises(InputError, match=f"{kind}, which is not an L2-regularised SVM"):
        formulation_of(LIBLINEAR.replace("L2R_L1LOSS_SVC_DUAL", kind))
