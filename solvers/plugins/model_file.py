"""Linear models as LIBSVM, LIBLINEAR and SVMlight write them: a header, then numbers."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from marginbench.datasets import InputError, Problem, formulation
from marginbench.datasets.arrays import Array, Matrix
from marginbench.datasets.files.libsvm import LARGEST_INDEX

from ..answer import Answer

Header = dict[str, list[str]]

LIBLINEAR_LOSSES = {
    "L2R_L1LOSS_SVC_DUAL": "hinge",
    "L2R_L2LOSS_SVC_DUAL": "squared_hinge",
    "L2R_L2LOSS_SVC": "squared_hinge",
    "MCSVM_CS": "hinge",  # on two classes, at twice its C
}
SVMLIGHT = "SVM-light Version"
SVMLIGHT_KERNELS = {"0": "linear", "1": "polynomial", "2": "rbf", "3": "sigmoid"}
SVMLIGHT_LINES = 11  # in its header
ROUNDING = 1e-7  # of a support vector's entries, which are written to 8 digits


def is_model(text: str) -> bool:
    return re.match(rf"\s*(svm_type|solver_type|{SVMLIGHT})\s", text) is not None


def formulation_of(text: str) -> dict[str, Any]:
    """The loss and the intercept that a LIBLINEAR model states. Other files state none."""
    if not re.match(r"\s*solver_type\s", text):
        return {}
    with _reading():
        header, _ = _split(text)
        if (kind := header["solver_type"][0]) not in LIBLINEAR_LOSSES:
            raise InputError(
                f"the model's solver is {kind}, which is not an L2-regularised SVM;"
                " train it with -s 1, 2 or 3"
            )
        bias = float(header["bias"][0])
    intercept = formulation.intercept(None if bias <= 0 else bias)
    return {"loss": LIBLINEAR_LOSSES[kind], "intercept": intercept}


def read_model(text: str, problem: Problem) -> Answer:
    """The model's hyperplane, turned so that it is positive on the problem's positive class."""
    with _reading():
        header, body = _split(text)
        if (kernel := header.get("kernel_type", ["linear"])[0]) != "linear":
            raise InputError(f"the model's kernel is {kernel}, not linear; train it with -t 0")
        if "label" not in header:
            kind = (header.get("svm_type") or header["solver_type"])[0]
            raise InputError(f"the model has no labels: {kind} is not a two-class classifier")
        if (classes := len(header["label"])) not in (2, len(problem.labels)):
            raise InputError(f"the model must have two classes; it has {classes}")
        sign = _sign([float(label) for label in header["label"]], problem)
        is_liblinear = "solver_type" in header
        w, b = _liblinear(header, body) if is_liblinear else _libsvm(header, body, problem, sign)
    # No format records trailing columns that are zero wherever it looked.
    return Answer(sign * np.pad(w, (0, max(0, problem.d - len(w)))), sign * b)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except KeyError as key:
        raise InputError(f"the model is damaged: it has no line {key}") from None
    except (ValueError, IndexError, OverflowError) as error:
        raise InputError(f"the model is damaged: {error}") from None


def _split(text: str) -> tuple[Header, str]:
    """The header's lines of `key values`, and the numbers below it."""
    if text.lstrip().startswith(SVMLIGHT):
        return _svmlight(text)
    head, *body = re.split(r"^(?:SV|w)[ \t\r]*$", text, maxsplit=1, flags=re.MULTILINE)
    if not body:
        raise ValueError("it ends before the line `SV` or `w`")
    return {words[0]: words[1:] for line in head.splitlines() if (words := line.split())}, body[0]


def _svmlight(text: str) -> tuple[Header, str]:
    """Its header, whose lines are told by their order, in LIBSVM's words. The rest is the same."""
    *lines, body = f"{text.lstrip()}\n".split("\n", SVMLIGHT_LINES)
    if len(lines) < SVMLIGHT_LINES:
        raise ValueError("it ends before the threshold b")
    _, kernel, *_, count, threshold = (line.partition("#")[0].strip() for line in lines)
    return {
        "kernel_type": [SVMLIGHT_KERNELS.get(kernel, f"number {kernel}")],
        "label": ["1", "-1"],
        "total_sv": [str(int(count) - 1)],
        "rho": [threshold],
    }, body


def _libsvm(header: Header, body: str, problem: Problem, sign: float) -> tuple[Array, float]:
    """Each line is α y and a support vector; the score is Σ α y x_i.x − rho."""
    from sklearn.datasets import load_svmlight_file

    vectors, coefficients = load_svmlight_file(io.BytesIO(body.encode()), zero_based=True)
    if len(coefficients) != (count := int(header["total_sv"][0])):
        raise ValueError(f"it has {len(coefficients)} of its {count} support vectors")
    if (largest := vectors.shape[1] - 1) > LARGEST_INDEX:
        raise ValueError(f"index {largest:,} is past the limit of {LARGEST_INDEX:,}")
    # The indices are those of the file that it was trained on, which may have counted from 0.
    y = sign * np.sign(coefficients)
    is_from_zero = 0 in vectors.indices or (
        not _are_rows(vectors[:, 1:], y, problem) and _are_rows(vectors, y, problem)
    )
    return (vectors.T @ coefficients)[0 if is_from_zero else 1 :], -float(header["rho"][0])


def _are_rows(vectors: Matrix, y: Array, problem: Problem) -> bool:
    """Whether each vector is a row of the data with that label, as one random projection tells."""
    width = vectors.shape[1]
    direction = np.random.default_rng(0).uniform(1, 2, max(width, problem.d))
    rows, found = problem.X @ direction[: problem.d], vectors @ direction[:width]
    slack = ROUNDING * (abs(vectors) @ direction[:width])
    for label in -1, 1:
        known = np.sort(rows[problem.y == label])
        low, high = (found - slack)[y == label], (found + slack)[y == label]
        if (known.searchsorted(low) == known.searchsorted(high, "right")).any():
            return False
    return True


def _liblinear(header: Header, body: str) -> tuple[Array, float]:
    """A line for each feature, and one for the constant feature `bias` unless that is negative."""
    d, bias = int(header["nr_feature"][0]), float(header["bias"][0])
    w = np.array(body.split(), float)
    if header["solver_type"] == ["MCSVM_CS"]:  # a column for each class
        w = w.reshape(-1, 2) @ [1, -1]
    if len(w) != (count := d + (bias >= 0)):
        raise ValueError(f"it has {len(w)} of its {count} weights")
    return w[:d], float(bias * w[d]) if bias >= 0 else 0.0


def _sign(labels: list[float], problem: Problem) -> float:
    """A model scores its first label positive, which may be our negative class."""
    if set(labels) == set(problem.labels):
        return float(np.unique(problem.y)[problem.labels.index(labels[0])])
    if set(labels) == {-1, 1}:
        return labels[0]
    raise InputError(
        f"the model's labels are {' and '.join(f'{label:g}' for label in labels)},"
        f" but the data's are {' and '.join(map(repr, problem.labels))}"
    )
