from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from marginbench.datasets import InputError, Problem

X = [[0.0, 1.0], [2.0, 0.0], [3.0, 4.0]]


@pytest.mark.parametrize(
    "y",
    [[0, 1, 1], [1, 2, 2], ["M", "R", "R"], [False, True, True], pd.Series(["no", "yes", "yes"])],
)
def test_the_larger_label_is_positive(y):
    assert Problem(X, y).y.tolist() == [-1, 1, 1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[1, 2], [3, np.nan]], [0, 1]), "NaN at row 2, column 2"),
        ((sparse.csr_array([[0, 0], [np.inf, 1]]), [0, 1]), "infinite at row 2, column 1"),
        (([[1e200], [0]], [0, 1]), "too large"),
        ((np.zeros((0, 2)), []), "no rows"),
        ((np.zeros((2, 0)), [0, 1]), "no columns"),
        (([1, 2], [0, 1]), "two dimensions"),
        (([[1, 2], [3]], [0, 1]), "rectangular"),
        (([["a"], ["b"]], [0, 1]), "real numbers"),
        (([[1j], [2]], [0, 1]), "complex"),
        ((X, [0, 1]), "needs 3 labels"),
        ((X, [0, 1, 2]), "at most two labels"),
        ((X, [0, np.nan, 0]), "NaN"),
        ((X, ["a", None, "a"]), "none missing"),
        *(((X, [0, 1, 1], C), "C must be") for C in (0, -1, np.nan, np.inf, "1", True)),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Problem(*arguments)


def test_an_untidy_sparse_matrix_is_tidied_in_a_copy():
    given = sparse.csr_array(([1.0, 2.0, 3.0, 0.0], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    problem = Problem(given, [0, 1])
    assert problem.X.toarray().tolist() == [[2, 4], [0, 0]]
    assert (problem.X.nnz, problem.X.indices.dtype) == (2, np.int32)
    assert given.indices.tolist() == [1, 0, 1, 0]


def test_the_digest_is_of_the_numbers_alone():
    digest = Problem(X, [0, 1, 1]).digest
    assert Problem(sparse.coo_array(X), ["a", "b", "b"], name="other").digest == digest
    others = [
        Problem(X, [0, 1, 1], C=1),
        Problem(X, [0, 0, 1]),
        Problem(np.fliplr(X), [0, 1, 1]),
        Problem(np.nextafter(X, 9), [0, 1, 1]),
        Problem(np.c_[X, np.zeros(3)], [0, 1, 1]),
    ]
    assert len({digest, *(other.digest for other in others)}) == 6


WEIGHTED = Problem(
    [[1], [2], [3], [4]], list("abab"), 2, loss="squared_hinge", intercept=3,
    sample_weight=[1, 2, 0, 4], class_weight={"a": 5},
)  # fmt: skip


def test_it_is_frozen_and_no_copy_loses_a_field():
    with pytest.raises(AttributeError):
        WEIGHTED.C = 1
    assert (
        WEIGHTED.replace(name="other").digest
        == WEIGHTED.take(slice(None)).digest
        == WEIGHTED.digest
    )
    part = WEIGHTED.take([3, 0]).replace(X=[[7], [8]])
    assert (part.formulation, part.labels) == (WEIGHTED.formulation, ("a", "b"))
    assert part.costs.tolist() == [8, 10]
    assert (WEIGHTED.take([0]).y.tolist(), WEIGHTED.take([0]).labels) == ([-1], ("a",))


def test_each_formulation_has_a_digest_of_its_own():
    changes = {"loss": "hinge", "intercept": "none", "sample_weight": None, "class_weight": None}
    digests = {WEIGHTED.replace(**{key: value}).digest for key, value in changes.items()}
    assert len(digests | {WEIGHTED.digest}) == 5


def test_balanced_weights_are_exact_and_count_the_rows_weights():
    assert WEIGHTED.replace(class_weight="balanced").class_weights == (
        Fraction(7, 2),
        Fraction(7, 12),
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sample_weight": [1, -1, 1, 1]}, "row 2 is -1"),
        ({"sample_weight": [1, np.nan, 1, 1]}, "row 2 is missing"),
        ({"sample_weight": [0, 0, 0, 0]}, "every row has the weight 0"),
        ({"sample_weight": [1, 1]}, "needs 4 numbers"),
        ({"sample_weight": [1e70, 1, 1, 1]}, "largest weight"),
        ({"class_weight": {"c": 1}}, "class weight for 'c'"),
        ({"class_weight": "balance"}, "LABEL=WEIGHT"),
        ({"intercept": -1}, "positive number B"),
        ({"intercept": True}, "positive number B"),
        ({"los": "hinge"}, "did you mean 'loss'"),
    ],
)
def test_a_bad_formulation_is_named(change, cause):
    with pytest.raises(InputError, match=cause):
        WEIGHTED.replace(**change)


def test_replacing_the_labels_checks_them():
    assert Problem(X, [0, 1, 1]).replace(labels=("a", "b")).labels == ("a", "b")
    with pytest.raises(InputError, match="a label for each"):
        Problem(X, [0, 1, 1]).replace(labels=("a",))
