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
