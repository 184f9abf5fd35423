"""Scaled features: their values, their storage and their names."""

import math

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

from marginbench.datasets import InputError, Problem, generate, load, scales
from marginbench.datasets.arrays import dense
from marginbench.datasets.scales import SCALES, scaled
from marginbench.datasets.targets import find

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4)) * [1, 1e3, 1e-3, 0] + [0, -50, 7, 0.1]
Y, OTHER = np.resize([1, -1], len(X)), rng.normal(size=(9, 4)) * 100
PEERS = dict(zip(SCALES, (StandardScaler, MinMaxScaler, Normalizer), strict=True))


def of(rows, how, **more):
    return scaled(Problem(rows, Y[: np.shape(rows)[0]], **more), how)


def names_of(*targets, **options):
    return [source.name for found in find(targets, options) for source in found.sources]


@pytest.mark.parametrize("how", SCALES)
def test_it_is_fitted_on_the_training_rows_as_scikit_learn_does(how):
    problem, peer = of(X, how, test=Problem(OTHER, Y[:9])), PEERS[how]().fit(X)
    np.testing.assert_allclose(problem.X, peer.transform(X), rtol=1e-9, atol=1e-10)
    np.testing.assert_allclose(problem.test.X, peer.transform(OTHER), rtol=1e-9)
    assert problem.digest == of(X, how).digest


def test_each_sum_adds_its_terms_in_order(monkeypatch):
    """Python's floats round as every machine's do, so these bits are the same everywhere."""

    def total(terms):
        found = 0.0
        for term in terms:
            found += term
        return found

    def standard(column):
        low, n = min(column), len(column)
        mean = low + total(x - low for x in column) / n
        deviation = math.sqrt(total((x - mean) * (x - mean) for x in column) / n)
        return [(x - mean) / (deviation or 1) for x in column]

    unit = [[x / math.sqrt(total(v * v for v in row)) for x in row] for row in X.T.tolist()]
    for block in scales.BLOCK, 28:
        monkeypatch.setattr(scales, "BLOCK", block)
        assert of(X, "standard").X.T.tolist() == list(map(standard, X.T.tolist()))
        assert of(X[:, :1], "standard").X.T.tolist() == [standard(X[:, 0].tolist())]
        assert of(X.T, "unit-rows").X.tolist() == unit


@pytest.mark.parametrize("how", SCALES)
def test_sparse_rows_stay_sparse_and_have_the_same_bits(how):
    rows = np.c_[X, np.abs(X) * (rng.random(X.shape) < 0.2), np.zeros(len(X))]
    rows[3] = 0
    weights = rng.choice([0, 0.3, 2], len(X))
    problem = of(sparse.csr_array(rows), how, sample_weight=weights, test=Problem(rows, Y))
    assert problem.is_sparse
    assert problem.digest == of(rows, how, sample_weight=weights).digest
    assert (problem.test.X == dense(problem.X)).all()


@pytest.mark.parametrize(
    ("how", "sign", "advice"), [("standard", 1, "minmax or unit-rows"), ("minmax", -1, "unit-rows")]
)
def test_a_scale_that_would_fill_sparse_rows_is_refused(how, sign, advice):
    with pytest.raises(InputError, match=f"--scale {how}: .* 50 stored .* 2,500; choose {advice}"):
        of(sign * sparse.eye_array(50), how)


@pytest.mark.parametrize("unit", [1, 2.0**-1000, 2.0**190])
def test_constant_columns_and_zero_rows_become_or_stay_zero_in_any_unit(unit):
    assert of(unit * np.array([[0.1, 1], [0.1, 3]]), "standard").X.tolist() == [[0, -1], [0, 1]]
    assert of(unit * np.array([[0.1, 1], [0.1, 3]]), "minmax").X.tolist() == [[0, 0], [0, 1]]
    assert of(unit * np.array([[0, 0], [3, -4]]), "unit-rows").X.tolist() == [[0, 0], [0.6, -0.8]]


@pytest.mark.parametrize("how", SCALES)
def test_a_matrix_with_no_entries_stays_so(how):
    assert of(sparse.csr_array((3, 2)), how).X.nnz == 0


@pytest.mark.parametrize("how", SCALES)
def test_row_weights_count_as_repeats_and_class_weights_do_not(how):
    counts = rng.integers(0, 4, len(X))
    counts[X.argmax(axis=0)] = 0
    rows = np.repeat(np.arange(len(X)), counts)
    weighted = of(X, how, sample_weight=counts, class_weight={1: 9})
    np.testing.assert_allclose(
        weighted.X[rows], scaled(Problem(X[rows], Y[rows]), how).X, atol=1e-9
    )


def test_a_held_out_row_that_overflows_is_refused():
    with pytest.raises(InputError, match="--scale minmax: the held-out rows: X is too large"):
        of([[0], [1e-70]], "minmax", test=Problem([[1]], [1]))


def test_every_kind_of_target_has_it_in_its_name(tmp_path):
    (file := tmp_path / "a.csv").write_text("x,label\n1,a\n3,b\n")
    (suite := tmp_path / "s.toml").write_text(
        'scale = "minmax"\n[[problems]]\nfile = "a.csv"\n'
        '[[problems]]\ngenerator = "iris"\nscale = ["none", "unit_rows"]\n'
    )
    iris = "iris[positive=1,negative=0"
    assert names_of(suite) == ["a.csv[scale=minmax]", f"{iris}]", f"{iris},scale=unit-rows]"]
    assert names_of(suite, scale="none") == ["a.csv", f"{iris}]"]
    assert names_of(f"{file}[scale=unit_rows,label=2]") == ["a.csv[label=2,scale=unit-rows]"]
    assert names_of(Problem(X, Y, name="p"), scale="minmax") == ["p[scale=minmax]"]

    problem = load(file, scale="standard")
    assert (problem.name, problem.features) == ("a.csv[scale=standard]", ("x",))
    assert (problem.X.tolist(), problem.summary[-14:]) == ([[-1], [1]], "scale standard")
    assert names_of(problem, scale="standard") == [problem.name]
    with pytest.raises(InputError, match="scaled already"):
        names_of(problem, scale="minmax")
    for target in file, "iris", suite, problem:
        with pytest.raises(InputError, match="did you mean 'standard'"):
            names_of(target, scale="standart")


def test_a_generated_problems_name_makes_it_again():
    problem = generate("noisy", scale="standard", sample_weight="counts")
    assert problem.is_generated
    assert generate(problem.name).digest == problem.digest
    assert np.average(problem.X**2, 0, problem.sample_weight) == pytest.approx(np.ones(5))


def test_a_scaling_takes_the_place_of_the_factor_of_units():
    huge = generate("units", scale=1e8)
    (found,) = find([huge, huge.name], {"scale": "minmax"})
    recipe, problem = found.sources
    assert recipe.name == problem.name == huge.name.replace("1e+08", "minmax")
    np.testing.assert_allclose(recipe.build().X, problem.X, atol=1e-15)
    assert names_of(huge, loss="hinge") == [huge.name]
