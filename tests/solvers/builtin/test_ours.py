"""Our own solvers, held to more than the contract, through the pytest plug-in."""

import pytest

from marginbench.datasets import Problem, generate
from marginbench.harness import certify, check
from marginbench.solvers import get

# Each is large enough to take one of the paths that small problems skip.
LARGER = [
    "separable[n=20000,d=10,margin=0.01]",
    "separable[n=1500,d=80]",
    "overlapping[n=20000,d=10,shape=heavy]",
    "overlapping[n=1500,d=80,shape=correlated]",
    "overlapping[n=1500,d=80,C=hard]",
    "unbalanced[n=5000,d=8]",
    "overlapping[n=800,d=12,C=1e4]",
    "binary[n=5000,d=12]",
    "zero-w[n=3000,d=5]",
    "wide[n=100,d=600]",
    "separable[n=150,d=200,shape=correlated]",
    "separable[n=400,d=800,shape=correlated]",
    "overlapping[n=500,d=250]",
    "sparse[n=600,d=2000]",
    "sparse[n=4000,d=100,nonzeros=5,noise=0.1]",
    "sparse[n=3000,d=450,nonzeros=5,noise=0.1,C=100]",
]


@pytest.mark.marginbench(
    "traps", "real", *LARGER, xfail={"hairline*1e-12*": "1e-4 is float64's best"}
)
def test_exact(problem, verify):
    verify("exact", problem, accuracy=1e-6)


@pytest.mark.marginbench("smoke", *LARGER[:-1])
def test_smo(problem, verify):
    verify("smo", problem, accuracy=1e-6)


@pytest.mark.marginbench("overlapping[n=5000,d=10]", "sparse", "offset[n=2000,C=1]", "iris")
def test_sgd(problem, verify):
    verify("sgd", problem, accuracy=1e-1)


@pytest.mark.marginbench("smoke", invariances=True)
@pytest.mark.parametrize("name", ["exact", "smo"])
def test_invariances(name, problem, verify):
    verify(name, problem)


@pytest.mark.parametrize(("name", "accuracy"), [("exact", 1e-6), ("smo", 1e-6), ("sgd", 0.1)])
def test_rows_sorted_by_class(name, accuracy):
    mixed = generate("overlapping", n=9000, d=4, balance=0.2)
    order = mixed.y.argsort()
    problem = Problem(mixed.X[order], mixed.y[order], 1.0)
    assert check(problem, get(name)(problem, 1e-8 if name != "sgd" else 1e-5)).passes(accuracy)


def test_smo_ends_on_hulls_that_only_touch():
    problem = generate("hairline", gap=0)
    assert check(problem, get("smo")(problem)).verdict() in ("verified", "failed")


FORMULATIONS = [
    {"loss": loss, "intercept": intercept, "sample_weight": weights}
    for loss in ("hinge", "squared_hinge")
    for intercept, weights in [("free", "counts"), ("none", "lognormal"), (2, None)]
]
SHAPES = [
    "overlapping[n=4000,d=6,C=0.1]",
    "wide[n=40,d=200,C=0.01]",
    "wide[n=40,d=200]",
    "sparse[n=900,d=2000]",
    "sparse[n=900,d=60,nonzeros=5,noise=0.1]",
    "xor[n=40]",
    "one-class[C=1]",
]


@pytest.mark.parametrize("formulation", FORMULATIONS, ids=lambda f: "-".join(map(str, f.values())))
@pytest.mark.parametrize("shape", SHAPES)
def test_every_formulation(shape, formulation):
    problem = generate(shape, **formulation)
    if problem.is_one_class:
        return
    optimum = certify(problem)
    for name in "exact", "smo", "smo[textbook]":
        assert check(problem, get(name)(problem, 1e-9), optimum).passes(1e-6), name
    for name in ("sgd", "sgd[textbook]") * (problem.C is not None):
        assert check(problem, get(name)(problem, 1e-7), optimum).passes(0.1), name
