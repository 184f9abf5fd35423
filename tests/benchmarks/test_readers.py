"""`load` on files of 200 MB, beside the library calls that give the same arrays."""

import subprocess
import sys

import numpy as np
import pytest
from pyarrow import csv
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from marginbench.datasets import load

SIZE = 200e6
ROWS = 2000  # distinct rows, repeated to fill the file

PEAK = """
import sys, psutil, pyarrow.csv
from marginbench.datasets import load
before = psutil.Process().memory_info().rss
problem = load(sys.argv[1])
X = problem.X
arrays = [X.data, X.indices, X.indptr] if problem.is_sparse else [X]
peak = 1024 * next(int(s.split()[1]) for s in open("/proc/self/status") if s.startswith("VmHWM"))
print((peak - before) / (problem.y.nbytes + sum(a.nbytes for a in arrays)))
"""


def arrow(path):
    table = csv.read_csv(path, csv.ReadOptions(autogenerate_column_names=True))
    *features, y = (column.to_numpy() for column in table.columns)
    return np.column_stack(features), y


def numpy(path):
    table = np.loadtxt(path)
    return np.ascontiguousarray(table[:, :-1]), table[:, -1]


def svmlight(path):
    return load_svmlight_file(str(path))


def pairs(row, label):
    return " ".join([str(label), *(f"{j}:{v!r}" for j, v in enumerate(row, 1) if v)])


# The columns, the share of nonzeros, how a row is written, and the library call.
KINDS = {
    "csv": (50, 1, lambda row, label: ",".join(map(repr, [*row, label])), arrow),
    "spaces": (50, 1, lambda row, label: " ".join(map(repr, [*row, label])), numpy),
    "libsvm-sparse": (2000, 0.025, pairs, svmlight),
    "libsvm-dense": (50, 1, pairs, svmlight),
}


@pytest.fixture(scope="module", params=KINDS)
def case(request, tmp_path_factory):
    d, density, spell, library = KINDS[request.param]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, d)) * (rng.random((ROWS, d)) < density)
    y = rng.choice([-1, 1], ROWS)
    text = "".join(spell(*row) + "\n" for row in zip(X.tolist(), y.tolist(), strict=True))
    copies = round(SIZE / len(text))
    path = tmp_path_factory.mktemp("readers") / request.param
    path.write_text(text * copies)

    def is_right(found, labels):
        last = found[-ROWS:].toarray() if sparse.issparse(found) else found[-ROWS:]
        return np.array_equal(last, X) and np.array_equal(labels, np.tile(y, copies))

    yield path, library, is_right
    path.unlink()


def test_load(benchmark, case):
    path, _, is_right = case
    benchmark.group = f"read 200 MB: {path.name}"
    problem = benchmark.pedantic(load, (path,), rounds=3)
    assert is_right(problem.X, problem.y)


def test_library(benchmark, case):
    path, library, is_right = case
    benchmark.group = f"read 200 MB: {path.name}"
    assert is_right(*benchmark.pedantic(library, (path,), rounds=3))


def test_a_million_columns(benchmark, tmp_path):
    X = np.random.default_rng(0).integers(0, 100, (10, 10**6))
    rows = [[*(f"g{j}" for j in range(X.shape[1])), "label"]]
    rows += [[*row, k % 2] for k, row in enumerate(X.tolist())]
    path = tmp_path / "wide.csv"
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    assert np.array_equal(benchmark.pedantic(load, (path,), rounds=1).X, X)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_peak_memory(case, capsys):
    ratio = float(subprocess.check_output([sys.executable, "-c", PEAK, case[0]]))
    with capsys.disabled():
        print(f"\n{case[0].name}: the peak memory is {ratio:.2f} times the arrays")
    assert ratio < 3
