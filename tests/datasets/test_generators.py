import pytest

from marginbench.datasets import InputError, generate
from marginbench.datasets.generators import GENERATORS, defaults
from marginbench.harness import certify


@pytest.mark.parametrize("family", GENERATORS)
def test_a_name_generates_its_problem_again(family):
    seeded = {"seed": 3} if "seed" in defaults(family) else {}
    problem = generate(family, C=2.5, **seeded)
    assert generate(problem.name).digest == problem.digest
    if seeded:
        assert generate(family, C=2.5, seed=4).digest != problem.digest


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        *((name, "optimal") for name in ("separable[shape=heavy]", "wide", "hairline", "offset")),
        *((name, "non-separable") for name in ("xor", "rings", "conflict", "hairline[gap=0]")),
        ("one-class", "one-class"),
    ],
)
def test_outcomes(name, outcome):
    assert certify(generate(name)).outcome == outcome


def test_traps_are_what_they_say():
    assert certify(generate("zero-w")).margin is None
    assert certify(generate("hairline")).margin == pytest.approx(1e-12, rel=1e-12, abs=0)
    assert certify(generate("lattice")).w.tolist() == [1, 0, 0]
    low, high = certify(generate("free-intercept")).b_interval
    assert high - low > 1
    assert certify(generate("breast-cancer")).margin == pytest.approx(8.274273685090611e-05)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("seperable", "did you mean 'separable'"),
        ("separable[marign=1]", "did you mean 'margin'"),
        ("separable[n=1e12]", "past the limit"),
        ("separable[n=2.5]", "whole number"),
        ("separable[margin=-1]", "at least 0"),
        ("separable[shape=round]", "unknown shape"),
        ("separable[n=]", "key=value"),
        ("units[scale=1e300]", "too large"),
        ("mixed-units[decades=1e4]", "infinite"),
        ("planted[C=1e-9]", "need n"),
        ("iris[positive=7]", "from 0 to 2"),
    ],
)
def test_bad_parameters_are_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        generate(name)
