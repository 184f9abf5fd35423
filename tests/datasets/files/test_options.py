"""Labels kept apart, two classes of many, weights, the formulation, and held-out files."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from marginbench.datasets import InputError, load

X = [[1.5, 2.0], [3.0, 4.5], [5.0, 0.0]]
Y = [1, -1, 1]
BARE = "1.5 2\n3 4.5\n5 0\n"


@pytest.mark.parametrize(
    "labels",
    [
        "1\n-1\n1\n",
        "+1\r\n-1\r\n+1\r\n\r\n",
        "spam\nnot spam\nSpam",
        "kind\nb\na\nb\n",
        "1.0e+00\n0.0e+00\n1.0e+00\n",
        ",target\n0,1\n1,0\n2,1\n",
        "id;y\n1;yes\n2;no\n3;yes\n",
        lambda file: np.save(file, Y),
        lambda file: np.save(file, ["b", "a", "b"]),
    ],
)
@pytest.mark.parametrize(
    "data",
    [
        BARE,
        "a,b\n" + BARE.replace(" ", ","),
        "0 1:1.5 2:2\n0 1:3 2:4.5\n0 1:5\n",
        lambda file: np.savez(file, X=X),
    ],
)
def test_labels_in_a_file_of_their_own(read, write, data, labels):
    problem = read(data, labels=write(labels, "y"))
    assert (problem.X.tolist(), problem.y.tolist()) == (X, Y)
    assert problem.summary.endswith("labels from 'y'")


def test_labels_as_pandas_saves_them(read, write):
    frame, labels = pd.DataFrame(X, [7, 2, 4], ["a", "b"]), pd.Series(Y, [7, 2, 4])
    for index in True, False:
        problem = read(frame.to_csv(index=index), labels=write(labels.to_csv(index=index), "y"))
        assert (problem.X.tolist(), problem.y.tolist()) == (X, Y)


@pytest.mark.parametrize(
    ("data", "labels", "cause"),
    [
        (BARE, "1\n0\n", "--labels .*y: it has 2 labels for 3 rows"),
        (BARE, "0\n1\n0\n1\n", "4 labels for 3 rows"),
        (BARE, "a\nb\na\nb\n", "4 labels for 3 rows"),
        (BARE, "1\n?\n0\n", "line 2: the label is missing"),
        (BARE, "1,0,0\n0,1,0\n0,0,1\n", "one label to a line"),
        ("id,a\n2,5\n1,6\n3,7\n", "id,y\n1,0\n2,1\n3,1\n", "order of the rows"),
        ("a,label\n5,0\n6,1\n7,1\n", "0\n1\n1\n", "'label' is named like a label.*--drop"),
    ],
)
def test_labels_that_do_not_fit(read, write, data, labels, cause):
    with pytest.raises(InputError, match=cause):
        read(data, labels=write(labels, "y"))


DIGITS = "a,digit\n1.5,3\n2.5,8\n?,5\n4.5,3\n5.5,1\n"


def test_two_classes_of_many(read):
    problem = read(DIGITS, positive=3, negative="8")
    assert (problem.X.tolist(), problem.y.tolist()) == ([[1.5], [2.5], [4.5]], [1, -1, 1])
    assert (problem.labels, problem.lines.tolist()) == ((8, 3), [2, 3, 5])
    assert "left out 2 rows of other classes" in problem.summary


def test_the_rest_against_one_class(read):
    problem = read(DIGITS, negative=3, drop_incomplete=True)
    assert (problem.y.tolist(), problem.labels) == ([-1, 1, -1, 1], (3, "the rest"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"positive": 3, "negative": 9}, "--negative 9 is not a class.*1, 3, 5, 8"),
        ({"positive": 7, "negative": 9}, "--positive 7 is not a class"),
        ({"positive": 3, "negative": "3.0"}, "the same class"),
        ({"positive": 3, "negative": 5}, "line 4.*1 row of 3 incomplete"),
        ({"positive": 3, "negative": 5, "drop_incomplete": True}, "every row of this class"),
        ({"labels": "y"}, "not both"),
        ({"keep": "digit"}, "both --label and --keep"),
    ],
)
def test_classes_that_cannot_be_taken(read, options, cause):
    with pytest.raises(InputError, match=cause):
        read(DIGITS, label="digit", **options)


def weighted(*cells):
    return "a,weight,b,y\n" + "".join(
        f"{a},{cell},{b},{y}\n" for (a, b), cell, y in zip(X, cells, Y, strict=True)
    )


@pytest.mark.parametrize(
    ("content", "given"),
    [
        (weighted(0, 0.1, "1e12"), "weight"),
        (weighted(0, 0.1, "1e12"), np.int64(2)),
        ("1.5,2,1,0\n3,4.5,0,0.1\n5,0,1,1e12\n", 4),
        ("1 1:1.5 2:2\n0 1:3 2:4.5 3:0.1\n1 1:5 3:1e12\n", 3),
        ("1.5,2,1\n3,4.5,0\n5,0,1\n", [0, 0.1, 1e12]),
        ("1.5,2,1\n3,4.5,0\n5,0,1\n", pd.Series([0, 0.1, 1e12])),
        (lambda file: np.savez(file, X=X, y=Y, w=[0, 0.1, 1e12]), "w"),
        (lambda file: savemat(file, {"X": X, "y": Y, "w": [0, 0.1, 1e12]}), "w"),
    ],
)
def test_weights(read, content, given):
    problem = read(content, sample_weight=given)
    assert (problem.X.tolist(), problem.y.tolist()) == (X, Y)
    assert problem.sample_weight.tolist() == [0, 0.1, 1e12]


def test_weights_follow_their_rows(read):
    assert read(DIGITS, positive=3, negative=1, sample_weight=range(5)).weights.tolist() == [
        0,
        3,
        4,
    ]
    for gap in "", "-":
        problem = read(weighted(gap, 2, 3), sample_weight=2, drop_incomplete=True)
        assert problem.weights.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("cells", "given", "cause"),
    [
        ((1, -2, 1), 2, "line 3, column 'weight': the weight is -2"),
        ((1, 1, "inf"), 2, "line 4, column 'weight': the weight is inf"),
        ((1, 1, "heavy"), 2, "line 4, column 'weight': the weight is 'heavy'"),
        ((1, "NA", 1), 2, "line 3, column 'weight'.*missing.*--drop-incomplete"),
        ((0, 0, 0), 2, "line 2, column 'weight': the weight is 0 in this and every other"),
        ((1, 1, 1), "wieght", "did you mean 'weight'"),
        ((1, 1, 1), [1, -1, 1], "line 3: the weight is -1"),
        ((1, 1, 1), [1, None, 1], "line 3: the weight is missing"),
        ((1, 1, 1), [1, 1], "3 rows, but the shape"),
        *(
            ((1, 1, 1), given, "bad option")
            for given in (True, 1.5, ["a", "b", "c"], [[1], [1, 2]])
        ),
    ],
)
def test_bad_weights(read, cells, given, cause):
    with pytest.raises(InputError, match=cause):
        read(weighted(*cells), sample_weight=given)


def test_a_variable_of_weights_is_asked_about(write):
    path = write(lambda file: np.savez(file, X=X, y=Y, sample_weight=[1, 2, 3]))
    with pytest.raises(InputError, match=r"--sample-weight sample_weight.*--drop sample_weight"):
        load(path)
    assert load(path, drop="sample_weight").sample_weight is None
    with pytest.raises(InputError, match="unknown variable 'w'"):
        load(path, sample_weight="w")


def test_the_formulation_is_passed_on(read):
    text = "a,y\n1,no\n2,yes\n"
    problem = read(text, C=2, loss="squared_hinge", intercept=1, class_weight={"yes": 3})
    assert (problem.loss, problem.intercept, problem.costs.tolist()) == ("squared_hinge", 1, [2, 6])
    with pytest.raises(InputError, match=r"data\.csv: .*class weight for 'maybe'"):
        read(text, class_weight={"maybe": 3})


@pytest.mark.parametrize("bad", [{"loss": "log"}, {"intercept": -1}, {"class_weight": "heavy"}])
def test_the_formulation_is_checked_before_the_file(tmp_path, bad):
    with pytest.raises(InputError, match=r"^(unknown loss|intercept must|class_weight must)"):
        load(tmp_path / "absent", **bad)


TRAIN = "id,job,a,weight,kind\n1,cook,1.5,1,b\n2,clerk,2.5,2,a\n3,cook,3.5,3,c\n"
READING = {"one_hot": True, "positive": "b", "sample_weight": "weight"}


@pytest.mark.parametrize(
    ("test", "weights"),
    [
        ("id,job,a,weight,kind\n7,nurse,5,4,a\n7,cook,6,5,B\n", [4, 5]),
        ("7,nurse,5,4,a\n8,cook,6,5,b\n", [4, 5]),
        ("kind;a;job\nc;5;nurse\nb;6;cook\n", None),
        (
            pd.DataFrame({"a": [5, 6], "job": [3, "cook"], "kind": ["a", "b"]})
            .astype(str)
            .to_parquet,
            None,
        ),
    ],
)
def test_a_held_out_file_is_read_like_its_training_file(read, write, test, weights):
    problem = read(TRAIN, test=write(test, "test"), **READING)
    held = problem.test
    assert (held.X.tolist(), held.y.tolist()) == ([[0, 0, 5], [0, 1, 6]], [-1, 1])
    assert held.features == problem.features == ("job=clerk", "job=cook", "a")
    assert held.labels == problem.labels == ("the rest", "b")
    assert np.array_equal(held.sample_weight, weights)
    assert problem.digest == read(TRAIN, **READING).digest


def test_held_out_rows_keep_their_signs(read, write):
    held = read("a,y\n5,1\n6,2\n", test=pd.DataFrame({"a": [7], "y": [1]})).test
    assert (held.y.tolist(), held.labels) == ([-1], (1,))
    held = read(DIGITS, positive=3, negative=8, test=write("a,digit\n7,9\n8,8\n", "test")).test
    assert (held.X.tolist(), held.y.tolist()) == ([[8]], [-1])


def test_a_held_out_file_has_the_same_decimal_mark(read, write):
    held = read("a;y\n1,5;0\n2;1\n", test=write("a;y\n1.234;0\n", "test")).test
    assert held.X.tolist() == [[1234]]


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        ("1 1:1 3:1\n-1 2:1\n", "1 1:5\n", [5, 0, 0]),
        ("1 1:1 3:1\n-1 2:1\n", "1 2:5 9:1\n", [0, 5, 0]),
        ("1 0:1 2:1\n-1 1:1\n", "1 1:5\n", [0, 5, 0]),
    ],
)
def test_a_sparse_held_out_file_has_the_same_indices(read, write, train, test, expected):
    held = read(train, test=write(test, "test")).test
    assert sparse.csr_array(held.X).toarray().tolist() == [expected]


@pytest.mark.parametrize(
    ("train", "test", "cause"),
    [
        (TRAIN, "job,kind\ncook,a\n", "lacks columns .*'a'"),
        (TRAIN, "job,a,b,kind\ncook,1,2,a\n", "training file lacks: 'b'"),
        (TRAIN, "cook,1,a\ncook,2,b\n", "3 columns, but the training file has 5"),
        (TRAIN, "job,a,kind\ncook,1,a\ncook,2,b.\n", "line 3: the label 'b.' is not among"),
        (TRAIN, "id,job,a,kind\n1,cook,low,a\n", "text in column 'a'"),
        (TRAIN, "job,a,kind\nCook,1,a\n", "'cook' and 'Cook'"),
        (TRAIN, "1 1:1\n", "labels must be in a column"),
        ("1 1:1\n-1 2:1\n", "1 0:1\n", "indices from 0, but.*--zero-based"),
        ("1 1:1\n-1 2:1\n", "0 1:1\n", "the label 0 is not among"),
    ],
)
def test_a_held_out_file_that_does_not_match(read, write, train, test, cause):
    with pytest.raises(InputError, match=f"/test: .*{cause}"):
        read(train, test=write(test, "test"), **(READING if train is TRAIN else {}))


def test_held_out_rows_go_with_the_data(read, write):
    problem = read("a,y\n5,1\n6,2\n", test=write("a,y\n7,1\n", "test"))
    assert problem.replace(C=1, name="other").test is problem.test is not None
    assert problem.replace(X=2 * problem.X, test=problem.test).test is problem.test
    changed = problem.replace(X=2 * problem.X), problem.take([0]), problem.in_units(problem.X, 2)
    assert [other.test for other in changed] == [None] * 3
