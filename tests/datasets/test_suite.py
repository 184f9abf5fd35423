import pytest

from marginbench.datasets import InputError
from marginbench.datasets.suite import SUITES, read_suite

CSV = "a,b,y\n0,1,0\n1,3,0\n4,1,1\n5,2,1\n"


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "d.csv").write_text(CSV)

    def read(text, encoding="utf-8"):
        (tmp_path / "s.toml").write_text(text, encoding)
        return read_suite(tmp_path / "s.toml")

    return read


def names(suite, seed=0):
    return [recipe.name for recipe in suite.recipes(seed)]


@pytest.mark.parametrize("name", SUITES)
def test_built_in_suites_read(name):
    assert names(read_suite(name))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tables_give_every_point_of_the_grid(suite, encoding):
    text = '[[problems]]\ngenerator = "xor"\nn = [8, 12]\nC = ["hard", 2]\n'
    assert names(suite(text, encoding)) == [
        "xor[n=8,d=2]",
        "xor[n=8,d=2,C=2]",
        "xor[n=12,d=2]",
        "xor[n=12,d=2,C=2]",
    ]


def test_the_suites_C_yields_to_an_entrys(suite):
    read = suite('C = [1, 2]\nproblems = [{file = "d.csv"}, {generator = "noisy", C = "hard"}]')
    assert [recipe.build().C for recipe in read.recipes()] == [1, 2, None]


def test_the_seed_is_added_and_repeats_are_dropped(suite):
    read = suite('problems = [{generator = "xor", seed = [1, 1]}, {generator = "iris"}]')
    assert names(read, seed=2) == ["xor[n=200,d=2,seed=3]", "iris[positive=1,negative=0]"]


def test_different_problems_have_different_names(suite, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "t.csv").write_text(CSV)
    read = suite(
        'problems = [{file = ["a/t.csv", "b/t.csv"]}, {file = "d.csv", positive = [0, 1]},'
        ' {file = "d.csv", drop = ["a"]}]'
    )
    expected = ["a/t.csv", "b/t.csv", "d.csv[positive=0]", "d.csv[positive=1]", "d.csv[drop=a]"]
    assert names(read) == expected
    assert [recipe.build().d for recipe in read.recipes()] == [2, 2, 2, 2, 1]


@pytest.mark.parametrize(
    ("setting", "entry", "message"),
    [
        ("timout = 1", 'generator = "xor"', "'timout'; did you mean 'timeout'"),
        ("timeout = inf", 'generator = "xor"', "timeout"),
        ("accuracies = []", 'generator = "xor"', "accuracies"),
        ("accuracies = [nan]", 'generator = "xor"', "accuracies"),
        ('solvers = "smo"', 'generator = "xor"', "solvers"),
        ("repeats = ", 'generator = "xor"', "line 1"),
        ("", 'generater = "xor"', "problem 1: .* found generater"),
        ("", 'generator = "xro"', "'xro'"),
        ("", "generator = 3", "generator: Expected `str`"),
        ("", 'generator = "separable"\nmargn = 1', "'margn'; did you mean 'margin'"),
        ("", 'generator = "xor"\nn = "many"', "n must be"),
        ("", 'generator = "xor"\nn = [[4, 8]]', "n must be"),
        ("", 'generator = "xor"\nn = []', "n is an empty list"),
        ("", 'generator = "xor"\nC = "soft"', 'give "hard"'),
        ("", 'generator = "xor"\ntimeout = 3', "timeout is for the whole suite"),
        ("", 'file = "d.csv"\nlable = "y"', "'lable'; did you mean 'label'"),
        ("", 'file = "d.csv"\none_hot = "no"', "Expected `bool`.*one_hot"),
        ("", 'file = "absent.csv"', "no file .*absent.csv"),
        ("", "file = 3", "file: Expected"),
        ("", "file = []", "file is an empty list"),
        (
            "",
            "generator = 'xor'\nn = {0}\nd = {0}\nseed = {0}".format(list(range(2, 1002))),
            "n × d × seed gives 1,000,000,000 problems",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_names_the_file_and_the_key(suite, setting, entry, message):
    with pytest.raises(InputError, match=f"s.toml: .*{message}"):
        suite(f"{setting}\n[[problems]]\n{entry}\n")
