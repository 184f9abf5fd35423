"""Files that could be misread in silence. Each gives the problem that was meant, or a question."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from marginbench.datasets import InputError, load
from marginbench.datasets.files import layout

SAMPLES = Path(__file__).with_name("misread")
N = 30
RNG = np.random.default_rng(0)
A, B = (RNG.integers(0, 900, (2, N)) + 0.5) / 100
Y = np.arange(N) % 2
OTHER = np.arange(N) // 2 % 2
SHUFFLED = RNG.permutation(N)
SCATTERED = RNG.choice(10**6, N, replace=False)
WORDS = np.array(["no", "yes"])
X = np.column_stack([A, B]).tolist()


def table(columns, header=True):
    return pd.DataFrame(columns).to_csv(index=False, header=header)


def is_clean(problem):
    return problem.X.tolist() == X and np.array_equal(problem.y, 2 * Y - 1)


@pytest.mark.parametrize(
    ("name", "options", "n", "features"),
    [
        ("numeric_header.csv", {}, 100, tuple("0123456789")),
        ("shuffled_index.csv", {}, 30, ("a", "b")),
        ("id_is_a_feature.csv", {"keep": "Id"}, 30, ("Vgs", "Id")),
        ("two_labels.csv", {"label": "DEATH_EVENT"}, 30, ("age", "bp", "smoker")),
        ("two_labels.csv", {"keep": "smoker"}, 30, ("age", "bp", "smoker")),
        ("two_labels.csv", {"keep": 1}, 30, ("DEATH_EVENT", "age", "bp")),
        ("class_first.arff", {}, 4, ("awful", "great", "zebra")),
        ("sample_weight.csv", {"sample_weight": "sample_weight"}, 4, ("x1",)),
        ("sample_weight.csv", {"keep": "sample_weight"}, 4, ("x1", "sample_weight")),
        (
            "genotypes.csv",
            {"one_hot": True, "keep": "geno"},
            30,
            ("geno=AA", "geno=Aa", "geno=aa", "bp"),
        ),
        ("label_first.csv", {"label": 1, "positive": 8, "negative": 3}, 3, None),
    ],
)
def test_samples_that_load(name, options, n, features):
    problem = load(SAMPLES / name, **options)
    assert (problem.n, problem.features) == (n, features)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("text_in_first_row.csv", "line 2, column 'age': '<0.1' is not a number"),
        ("short_row.csv", "line 5 has 2 cells"),
        ("id_is_a_feature.csv", "--drop 'Id'.*--keep 'Id'"),
        ("two_labels.csv", "'DEATH_EVENT', 'smoker'.*--label"),
        ("sample_weight.csv", "--sample-weight 'sample_weight'.*--keep"),
        ("genotypes.csv", "'AA' and 'Aa'.*--ignore-case.*--keep 'geno'"),
        ("label_first.csv", "--label 1 --positive 8 --negative 3$"),
        ("nanoseconds.csv", "'x' has 1700000000000000001 and 1700000000000000002"),
    ],
)
def test_samples_that_ask(name, cause):
    with pytest.raises(InputError, match=cause):
        load(SAMPLES / name, one_hot=True)


def numbered(header, d, whole=False):
    rows = RNG.integers(10, 99, (N, d)) + (0 if whole else 0.25)
    return header + "\n" + table({**dict(enumerate(rows.T)), "y": Y}, header=False)


@pytest.mark.parametrize(
    ("header", "d", "whole"),
    [
        ("0,1,2,3,4,0", 5, False),
        ("0,1,2,0,1,2,0", 6, False),
        ("1,2,3,4,5,6,7,0", 7, False),
        ("0,1,2,0.1", 3, True),
        (",".join(map(str, [*range(784), 0])), 784, True),
    ],
)
def test_an_evident_header_of_numbers(read, header, d, whole):
    assert read(numbered(header, d, whole)).X.shape == (N, d)


@pytest.mark.parametrize(
    ("header", "d", "whole"),
    [
        ("0,1,0", 2, False),
        ("0,1,2,0", 3, False),
        ("0,0,1,2,0", 4, True),
        ("0,1,2,3,4,5,0", 6, True),
        ("0.0,1.0,2.0,3.0,4.0,0.0", 5, False),
        ("2019,2020,2021,1", 3, False),
        ("400,401,402,403,404,405,406,0", 7, True),
    ],
)
def test_a_doubtful_header_of_numbers(read, header, d, whole):
    text = numbered(header, d, whole)
    with pytest.raises(InputError, match=r"line 1 could be a header.*--no-header"):
        read(text)
    assert read(text, header=True).n == N
    assert read(text, header=False, positive=1).n == N + 1


@pytest.mark.parametrize(
    ("row", "whole"),
    [("0,0,0,0", False), ("0.0,1.0,2.0,0", False), ("1,2,3,1", True), ("0,1,0,1", True)],
)
def test_a_first_row_of_small_numbers_is_data(read, row, whole):
    assert read(numbered(row, 3, whole)).n == N + 1


WORDY = table({"age": A, "bp": B, "sick": WORDS[Y]}, header=False)


@pytest.mark.parametrize(
    "row", ["<0.1,<0.1,yes", "low,high,YES", "5%,$3,yes", "BDL,BDL,no", "low,3,no", "n.a,low,"]
)
@pytest.mark.parametrize("title", ["", "Trial 4\n\n"])
def test_a_row_with_text_is_no_header(read, title, row):
    line = title.count("\n") + 2
    with pytest.raises(InputError, match=f"line {line}, column 'age'.*not a number"):
        read(f"{title}age,bp,sick\n{row}\n{WORDY}")


@pytest.mark.parametrize("row", ["<0.1,<0.1,yes", "BDL,BDL,no"])
def test_nor_is_it_where_there_is_none(read, row):
    with pytest.raises(InputError, match=r"line 1, column 1.*--header"):
        read(f"{row}\n{WORDY}")


@pytest.mark.parametrize(
    "top",
    [
        "age,bp,yes",
        "Results,of,May\nage,bp,sick",
        "Ward 3,May,2024\n\n1st,2nd,sick",
        "#RUN\nage,bp,sick",
    ],
)
def test_titles_and_headers_that_are_evident(read, top):
    assert is_clean(read(f"{top}\n{WORDY}"))


@pytest.mark.parametrize(
    "row",
    ["#N/A,8.04", "#N/A", "#div/0!,yes", "#NV,3", "#WERT!,no", "#12,no", "####,1", "#REF!,1,2,no"],
)
@pytest.mark.parametrize("delimiter", ", ")
def test_a_broken_row_is_no_comment(read, row, delimiter):
    with pytest.raises(InputError, match=f"line {N + 1} has . cell"):
        read(f"{WORDY}{row}\n{WORDY}".replace(",", delimiter))


@pytest.mark.parametrize("row", ["# seed, 42", "# 30 3 4 5", "#TODO", "%% notes", "// 2024"])
@pytest.mark.parametrize("delimiter", ", ")
def test_a_comment_is_skipped(read, row, delimiter):
    assert is_clean(read(WORDY.replace(",", delimiter) + row + "\n"))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, np.arange(1, N + 1)) for name in ("RowNumber", "Sl. No.", "S.No", "#", "row_id")),
        *((name, SHUFFLED) for name in ("index", "Index", "idx", "level_0", "Id")),
        *((name, SCATTERED) for name in ("CustomerId", "patient_id", "Patient ID", "userID")),
        ("ID", np.sort(SCATTERED)),
        ("uuid", [f"{k:x}-f" for k in SCATTERED]),
        ("tweet_id", 2**60 + SHUFFLED),
        ("id", 2**60 + np.arange(N)),
    ],
)
@pytest.mark.parametrize("place", [0, 1, 3])
def test_identifiers_are_left_out(read, name, values, place):
    frame = pd.DataFrame({"a": A, "b": B, "sick": Y})
    frame.insert(place, name, values)
    for problem in read(table(frame)), load(frame):
        assert is_clean(problem)
        assert f"left out column {name!r}" in problem.summary


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Id", A),
        ("Id", SCATTERED),
        ("Id (mA)", SCATTERED),
        ("id", SHUFFLED // 3),
        ("patient_id", SHUFFLED // 3),
        ("customerid", SCATTERED),
        ("index", SCATTERED),
        ("index", SHUFFLED // 2),
        ("Account Number", SCATTERED),
        ("sample_weight", A),
        ("Sample Weights", Y),
        ("instanceWeight", A),
    ],
)
def test_doubtful_columns_are_asked_about(read, name, values):
    text = table({"a": A, name: values, "b": B, "sick": Y})
    with pytest.raises(InputError, match=r"--drop .*--keep"):
        read(text)
    assert is_clean(read(text, drop=name))
    assert read(text, keep=name).X[:, 1].tolist() == values.tolist()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, A) for name in ("index", "NO", "acid", "weight", "sample weight (g)", "Id_sat")),
        *((name, SHUFFLED % 7) for name in ("UV index", "Number", "row", "lipid")),
        ("age", np.arange(N)),
    ],
)
def test_features_with_such_names_stay(read, name, values):
    assert read(table({name: values, "b": B, "sick": Y})).features == (name, "b")


def test_keep_outranks_every_rule(read):
    assert read(table({"id": SHUFFLED, "b": B, "y": Y}), keep="id").features == ("id", "b")
    assert read(table({0: np.arange(N), 1: B, 2: Y}, header=False), keep=1).d == 2
    assert read(table({"class": OTHER, "b": B, "y": Y}), keep="class").features == ("class", "b")


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"died": Y, "a": A, "smoker": OTHER}, {}),
        ({"died": Y, "a": A, "smoker": OTHER}, {"positive": 1}),
        ({"died": Y, "a": A, "smoker": OTHER, "male": Y}, {"keep": "male"}),
        ({"id": SHUFFLED, "died": 2 * Y + 2, "a": A, "smoker": OTHER}, {}),
        ({"died": WORDS[Y], "a": A, "smoker": OTHER}, {}),
        ({"died": Y, "a": A, "smoker": WORDS[OTHER]}, {"one_hot": True}),
        ({"spam": Y, "w1": OTHER, "w2": OTHER}, {}),
        ({"digit": SHUFFLED % 10, "p1": A, "p2": 0 * Y}, {"positive": 0}),
    ],
)
def test_a_label_at_either_end_is_asked_about(read, columns, options):
    with pytest.raises(InputError, match=r"the label could be .*--label"):
        read(table(columns), **options)
    if "id" not in columns and "keep" not in options:
        with pytest.raises(InputError, match="the label could be columns 1, 3"):
            read(table(columns, header=False), **options)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"smoker": OTHER, "a": A, "class": Y}, {}),
        ({"target": Y, "a": A, "smoker": OTHER}, {}),
        ({"smoker": OTHER, "a": A, "Outcome": Y}, {}),
        ({"x1": OTHER, "x2": A, "sick": Y}, {}),
        ({"smoker": OTHER, "a": A, "sick": WORDS[Y]}, {}),
        ({"sick": pd.Categorical(Y), "a": A, "smoker": OTHER}, {}),
        ({"a": A, "sick": pd.Categorical(WORDS[Y]), "b": B}, {}),
        ({"smoker": OTHER, "a": A, "sick": Y + 1}, {"positive": 2}),
        ({"a": A, "b": B, "species_id": Y}, {}),
    ],
)
def test_a_name_or_a_type_settles_the_label(columns, options):
    assert np.array_equal(load(pd.DataFrame(columns), **options).y, 2 * Y - 1)


def test_a_nominal_column_in_the_middle_is_a_rival_of_the_last():
    with pytest.raises(InputError, match="the label could be columns 'male', 'sick'"):
        load(pd.DataFrame({"a": A, "male": pd.Categorical(OTHER), "b": B, "sick": Y}))


def test_a_gap_does_not_make_names_of_measurements(read):
    with pytest.raises(InputError, match="--keep 'Id'"):
        read(table({"Id": ["-", *A[1:]], "b": B, "sick": Y}), drop_incomplete=True)


def test_case_in_features_and_labels(read):
    text = "job,y\ncook,Yes\nCook ,no\ncook, YES\nclerk,No\n"
    merged = read(text, one_hot=True, ignore_case=True)
    assert (merged.X.tolist(), merged.y.tolist()) == ([[0, 1]] * 3 + [[1, 0]], [1, -1, 1, -1])
    apart = read(text, one_hot=True, keep="job")
    assert apart.features == ("job=clerk", "job=Cook", "job=cook")
    assert apart.X.tolist() == [[0, 0, 1], [0, 1, 0], [0, 0, 1], [1, 0, 0]]


def test_a_spreadsheet_error_is_never_a_value(read):
    with pytest.raises(InputError, match=r"line 3, column 'y'.*missing"):
        read("a,y\n1,yes\n2,#DIV/0!\n3,yes\n")


@pytest.mark.parametrize("options", [{}, {"drop": 2, "drop_incomplete": True}])
def test_a_large_index_costs_nothing(read, options):
    text = (SAMPLES / "far_index.svm").read_text().replace("1048576", str(2**27))
    text += "1 3:nan\n" * bool(options)
    read("1 1:1\n-1 2:1\n")  # the imports
    tracemalloc.start()
    problem = read(text, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (problem.X.shape, problem.X.nnz) == ((2, 2**27 - bool(options)), 2)
    assert peak < 10**7


@pytest.mark.parametrize("top", ["", "names", "numbers", "title"])
def test_rows_too_wide_to_be_judged_whole(read, top):
    d = 3 * layout.ENDS
    rows, names = RNG.integers(0, 99, (10, d)), [f"g{j}" for j in range(d)]
    header = [*range(d), 0] if top == "numbers" else [*names, "kind"]
    lines = ["A note\n" * 9] * (top == "title") + [",".join(map(str, header)) + "\n"] * bool(top)
    lines += [",".join(f"{v:30}" for v in [*row, k % 2]) + "\n" for k, row in enumerate(rows)]
    assert np.array_equal(read("".join(lines)).X, rows)


def test_a_header_of_many_megabytes(read):
    names = [f"{'gene' * 250}{j}" for j in range(5000)]
    rows = RNG.integers(0, 99, (3, 5000))
    text = table({**dict(zip(names, rows.T, strict=True)), "y": [0, 1, 0]})
    assert np.array_equal(read(text).X, rows)
