"""LIBSVM, ARFF, workbooks, Parquet, npz, DataFrames, and the ways in which bytes arrive."""

import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import sys
import zipfile
from datetime import date

import click
import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from marginbench.datasets import InputError, load
from marginbench.datasets.files import read_text, source
from marginbench.harness.cli import reading

X = [[0.1, 0.0, 2.0], [0.0, -3.5, 0.0], [4.0, 5.0, 0.0]]
Y = [1, -1, 1]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(label=["yes", "no", "yes"])
CSV = FRAME.to_csv(index=False).encode()
SVM = "+1 1:0.1 3:2\n-1 2:-3.5\n+1 1:4 2:5\n"
ARFF = (
    "% about\n@RELATION r\n@attribute a integer\n@attribute\t'b b'\tREAL\n@attribute c numeric\n"
    "@attribute class {no, yes} % the label\n\n@data\n"
)
ROWS = [list(FRAME.columns), *FRAME.to_numpy().tolist()]


@pytest.fixture
def saved(write):
    return lambda content: write(content, "data.gz")  # wrong for most: the content decides


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


def npz(**arrays):
    return written(lambda file: np.savez(file, **arrays))


def sparse_npz(kind, **changes):
    matrix = written(lambda file: sparse.save_npz(file, sparse.csr_array(X).asformat(kind)))
    return npz(**{**np.load(io.BytesIO(matrix)), "y": Y, **changes})


def mat(**variables):
    return written(lambda file: savemat(file, variables, do_compression=True))


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("data.csv", CSV)


SAME = {
    "libsvm": SVM,
    "libsvm from windows": SVM.replace("\n", " \r\n").encode("utf-8-sig"),
    "libsvm in utf-16": SVM.encode("utf-16"),
    "libsvm from 0": "1 0:0.1 2:2\n0 1:-3.5\n1 0:4 1:5",
    "libsvm unsorted": "1 3:2 1:0.1 2:0\n\n-1\t2:-3.5\n1  2:5  1:+4\n",
    "svmlight": "# head\n1 qid:1 1:0.1 3:2 # a:b\n-1 qid:1 2:−3.5\n1 qid:2 1:4 2:5#c\n",
    "libsvm by scikit-learn": written(lambda file: dump_svmlight_file(np.array(X), Y, file)),
    "arff": ARFF + "0.1,0,2,yes\n% c\n0, -3.5, 0, 'no'\n4,5,0,yes % d\n",
    "arff with tabs": ARFF.replace("no, yes", "no\tyes")
    + "0.1\t0\t 2\tyes\n0\t-3.5,\t0 \tno\n4\t5\t0\t'yes'\n",
    "sparse arff": ARFF + "{0 0.1, 2 2, 3 yes}\n{1 -3.5}\n{1 5,0 4,3 yes}\n",
    "xlsx": workbook(data=ROWS),
    "xlsx with a title": workbook(notes=[["Read me"]], data=[["Title"], [], *ROWS]),
    "xlsx with a margin": workbook(data=[[None, *map(str, row)] for row in ROWS]),
    "parquet": written(FRAME.set_axis([5, 3, 9]).to_parquet),
    "npz": npz(X=X, y=["b", "a", "b"]),
    "npz by position": written(lambda file: np.savez_compressed(file, X, np.array(Y) > 0)),
    "npy": written(lambda file: np.save(file, np.column_stack([X, Y]))),
    **{f"npz {kind}": sparse_npz(kind) for kind in ("csr", "csc", "coo")},
    "mat": mat(X=X, y=np.array(Y)[:, None], note="made by hand"),
    "mat with a row of labels": mat(X=X, Y=np.array(Y) > 0),
    "mat with a cell array": mat(X=X, Y=np.array(["yes", "no", "yes"], object)),
    "sparse mat": mat(X=sparse.csc_array(X), y=sparse.csc_array([[1.0], [0], [1]])),
    "gzip": gzip.compress(CSV),
    "bz2": bz2.compress(SVM.encode()),
    "xz": lzma.compress(CSV),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_every_format_gives_the_same_problem(saved, content):
    problem = load(saved(content))
    assert (problem.X.tolist(), problem.y.tolist()) == (X, Y)


REFUSED = [
    (SVM + "1 2:1 1:1 2:3\n", "line 4: index 2 is repeated"),
    (SVM + "1 2:nan\n", "line 4, column 2.*--drop-incomplete"),
    (SVM + "1 2:inf\n", "line 4, column 2.*infinite"),
    (SVM + f"1 {2**32}:1\n", "line 4: index 4294967296 is past the limit"),
    (SVM + f"1 {10**30}:1\n", "line 4.*past the limit"),
    (SVM + "1 -2:1\n", "line 4: '-2:1'"),
    (SVM + "1 2:\n", "line 4: '2:'"),
    (SVM + "1 2:1 7\n", "line 4: '7'"),
    (SVM + "1 2:1:3\n", "line 4: '2:1:3'"),
    (SVM + "1 2:1,234\n", "line 4.*decimal point"),
    (SVM + "1:2 2:1\n", "line 4.*label"),
    (SVM + "1,2 2:1\n", "line 4.*several labels"),
    (SVM + "2 2:1\n", "--positive"),
    (ARFF, "no rows"),
    (ARFF + "1,2,3,yes\n1,2,yes\n", "line 10.*one cell for each"),
    (ARFF + "1,2,3,maybe\n", "line 9.*declares"),
    (ARFF + "1,x,3,yes\n", "line 9.*not a number"),
    (ARFF + "1,2,3,no\n1,?,3,yes\n", "line 10, column 'b b'.*--drop-incomplete"),
    (ARFF + "{0 1, 0 2}\n", "line 9.*repeated"),
    (ARFF + "{9 1}\n", "line 9"),
    (ARFF.replace("c numeric", "c {1,2,3}") + "1,2,3,no\n1,2,1,yes\n", "'c'.*--one-hot"),
    (workbook(one=ROWS, two=ROWS), "'one', 'two'.*--sheet"),
    (workbook(data=[*ROWS, [1, None, 2, "no"]]), "row 5, column 'b'.*missing"),
    (workbook(data=[["a", "y"], [date(2024, 1, 2), 1]]), "row 2, column 'a'.*dates"),
    (workbook(data=[]), "no rows"),
    (workbook(data=[*ROWS, ["#DIV/0!", "#N/A", "#REF!", "#VALUE!"]]), "row 5.*missing"),
    (workbook(data=[*ROWS, [1, 2, 3, "#NAME?"]]), "row 5, column 'label'.*missing"),
    (ARFF + "1,2,3,no, {5}\n", "line 9.*--sample-weight"),
    (ARFF + "{0 1}, {5}\n", "line 9.*--sample-weight"),
    (ARFF + "1,NA,3,yes\n", "line 9.*not a number"),
    (ARFF + "1,2,3,YES\n", "line 9.*declares"),
    (mat(A=X, y=Y), "X and y, but has 'A', 'y'"),
    (mat(X=X, y=[1, 0]), "3 rows"),
    (mat(X={"a": 1}, y=Y), "real numbers"),
    (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "save -v7"),
    (npz(a=X), "X and y"),
    (npz(X=X, y=[1, 0]), "3 rows"),
    (npz(X=np.array(X) * 1j, y=Y), "real numbers"),
    (npz(X=np.array([None]), y=Y), "pickle"),
    (sparse_npz("csr", indices=[0, 99, 1, 0, 1]), "damaged"),
    (written(zipped), "'data.csv'; unpack it"),
    *((SAME[kind][:-12], "cut short") for kind in ("gzip", "bz2", "xz", "parquet", "npz", "mat")),
    (SAME["xlsx"][:-100], "cut short"),
    (gzip.compress(b""), "empty"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_refusals_name_the_file_and_the_cause(saved, content, cause):
    with pytest.raises(InputError, match=f"data.gz: .*{cause}"):
        load(saved(content))


def test_libsvm_stays_sparse_and_exact_across_blocks(saved, monkeypatch):
    monkeypatch.setattr(source, "HEAD", 512)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 40)) * (rng.random((300, 40)) < 0.05)
    pairs = (" ".join(f"{j}:{v!r}" for j, v in enumerate(row, 1) if v) for row in X.tolist())
    problem = load(saved("".join(f"{k % 2} {row}\n" for k, row in enumerate(pairs))))
    assert problem.is_sparse
    assert np.array_equal(problem.X.toarray(), X)
    assert pickle.loads(pickle.dumps(problem)).summary == problem.summary


def test_libsvm_options(saved):
    path = saved(SVM + "1 1:nan\n")
    assert load(path, drop=1).X.tolist() == [[0, 2], [-3.5, 0], [5, 0], [0, 0]]
    assert load(path, drop_incomplete=True, zero_based=True).X.tolist() == [[0, *x] for x in X]
    with pytest.raises(InputError, match="--label does not apply"):
        load(path, label=1)


@pytest.mark.parametrize(
    ("declared", "values"),
    [
        ("AA,Aa,aa", ["AA", "Aa", "aa"]),
        ("'?',NA,null", ["?", "NA", "null"]),
        ("01,1,1.0", ["01", "1", "1.0"]),
        ("'5%','a\tb',nan", ["5%", "a\tb", "nan"]),
    ],
)
def test_each_value_that_arff_declares_is_its_own(saved, declared, values):
    rows = "".join(
        f"{cell}\t{y}\n" for cell, y in zip([*declared.split(","), "?"], "AaAa", strict=True)
    )
    path = saved(f"@relation r\n@attribute g {{{declared}}}\n@attribute y {{A,a}}\n@data\n{rows}")
    problem = load(path, one_hot=True, drop_incomplete=True)
    assert problem.features == tuple(f"g={value}" for value in values)
    assert (problem.X.tolist(), problem.y.tolist()) == (np.eye(3).tolist(), [-1, 1, -1])


def test_a_declared_class_can_be_named(saved):
    path = saved(ARFF.replace("no, yes", "EU,NA") + "1,2,3,NA\n4,5,6,EU\n")
    assert load(path, negative="NA").y.tolist() == [-1, 1]


@pytest.mark.parametrize("cells", [[[1, 2], [3, 4], [1, 2]], [{"k": 1}] * 3, [[1], None, []]])
@pytest.mark.parametrize("options", [{}, {"one_hot": True}, {"label": "v"}])
def test_lists_in_parquet_are_no_categories(saved, cells, options):
    path = saved(written(FRAME.assign(v=cells).to_parquet))
    with pytest.raises(InputError, match="column 'v' holds lists"):
        load(path, **options)
    assert load(path, drop="v").X.tolist() == X


def test_features_have_names_where_the_file_has(saved):
    found = [load(saved(SAME[kind])).features for kind in ("xlsx", "arff", "libsvm", "npy")]
    assert found == [("a", "b", "c"), ("a", "b b", "c"), None, None]


def test_a_sheet_by_name_or_number(saved):
    path = saved(workbook(one=ROWS[:3], two=ROWS))
    assert [load(path, sheet=sheet).n for sheet in ("one", "two", 1, "2")] == [2, 3, 2, 3]
    with pytest.raises(InputError, match="unknown sheet"):
        load(path, sheet="three")


def test_a_data_frame_with_every_kind_of_column():
    r_missing = np.array([0x7FF00000000007A2], np.uint64).view(float)[0]
    frame = pd.DataFrame(
        {
            "count": pd.array([1, 2, None, 4], "Int64"),
            "size": [0.5, 1.5, 2.5, r_missing],
            "flag": [True, False, True, True],
            "grade": pd.Categorical([3, 2, 2, 2]),
            "text": ["1.5", "2", "3", "4"],
            "class": ["b", "a", "a", "a"],
        }
    )
    before = frame.copy()
    problem = load(frame, drop_incomplete=True, one_hot=True, label=np.int64(6))
    assert problem.X.tolist() == [[1, 0.5, 1, 0, 1, 1.5], [2, 1.5, 0, 1, 0, 2]]
    assert problem.y.tolist() == [1, -1]
    assert frame.equals(before)
    with pytest.raises(InputError, match="dates"):
        load(FRAME.assign(when=pd.Timestamp(2024, 1, 2)), one_hot=True)
    with pytest.raises(InputError, match="no rows"):
        load(FRAME[:0])


@pytest.mark.parametrize("read", [load, read_text])
def test_what_is_not_a_file(tmp_path, read):
    with pytest.raises(InputError, match="folder"):
        read(tmp_path)
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "absent")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_read_text(saved, encoding):
    text = 'description = "Größe für Bäume"\nw = [1, -2.5e-3]\n'
    assert read_text(saved(text.replace("\n", "\r\n").encode(encoding))) == text


def test_a_bomb_is_refused_long_before_its_end(saved, monkeypatch):
    monkeypatch.setattr(source, "memory", lambda: 2 * 10**9)
    shares = []
    with pytest.raises(InputError, match="unpacks to about"):
        load(
            saved(gzip.compress((b"1," + b" " * 9995 + b"0\n") * 1000) * 2000),
            progress=shares.append,
        )
    assert shares[-1] < 0.1
    with pytest.raises(InputError, match="line 1 is longer"):
        load(saved(gzip.compress(b"1" * 10**7) * 20))


def test_a_pipe_and_no_heavy_imports():
    code = (
        "import sys; from marginbench.datasets import load; print(load('-').X.tolist());"
        "print({'pandas', 'sklearn', 'chardet'} & set(sys.modules))"
    )
    for content in (gzip.compress(CSV), SVM.encode()):
        output = subprocess.check_output([sys.executable, "-c", code], input=content)
        assert output.decode().splitlines() == [str(X), "set()"]


def test_the_command_line_passes_only_what_was_given(saved):
    @click.command()
    @reading.file_options
    def command(**keywords):
        click.echo(keywords["reading"])
        reading.read(saved("5,6,0\n7,8,1\n"), None, keywords["reading"])

    result = CliRunner().invoke(command, ["--no-header", "--drop", "1"])
    assert result.stdout == "{'drop': ('1',), 'header': False}\n"
    assert result.stderr.startswith("data.gz: 2 rows, 1 feature; label column 3;")
