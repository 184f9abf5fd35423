"""Linear models as LIBSVM and LIBLINEAR write them: a header of `key values`, then numbers."""

import io
import re

import numpy as np

from marginbench.datasets import InputError, Problem
from marginbench.datasets.arrays import Array

from ..answer import Answer

Header = dict[str, list[str]]


def is_model(text: str) -> bool:
    return re.match(r"\s*(svm|solver)_type\s", text) is not None


def read_model(text: str, problem: Problem) -> Answer:
    """The model's hyperplane, turned so that it is positive on the problem's positive class."""
    head, *body = re.split(r"^(?:SV|w)[ \t\r]*$", text, maxsplit=1, flags=re.MULTILINE)
    header = {words[0]: words[1:] for line in head.splitlines() if (words := line.split())}
    try:
        if not body:
            raise ValueError("it ends before the line `SV` or `w`")
        if (kernel := header.get("kernel_type", ["linear"])[0]) != "linear":
            raise InputError(f"the model's kernel is {kernel}, not linear; train it with -t 0")
        if "label" not in header:
            kind = (header.get("svm_type") or header["solver_type"])[0]
            raise InputError(f"the model has no labels: {kind} is not a two-class classifier")
        if (classes := len(header["label"])) != 2:
            raise InputError(f"the model must have two classes; it has {classes}")
        sign = _sign([float(label) for label in header["label"]], problem)
        w, b = (_libsvm if "svm_type" in header else _liblinear)(header, body[0])
    except InputError:
        raise
    except KeyError as key:
        raise InputError(f"the model is damaged: it has no line {key}") from None
    except (ValueError, IndexError, OverflowError) as error:
        raise InputError(f"the model is damaged: {error}") from None
    if w.shape[0] > problem.d:
        raise InputError(f"the model has {w.shape[0]} features, but the data has {problem.d}")
    # Neither format records trailing columns that are zero wherever it looked.
    return Answer(sign * np.pad(w, (0, problem.d - len(w))), sign * b)


def _libsvm(header: Header, body: str) -> tuple[Array, float]:
    """Each line is α y and a support vector; the score is Σ α y x_i.x − rho."""
    from sklearn.datasets import load_svmlight_file

    vectors, coefficients = load_svmlight_file(io.BytesIO(body.encode()))
    if len(coefficients) != (count := int(header["total_sv"][0])):
        raise ValueError(f"it has {len(coefficients)} of its {count} support vectors")
    return vectors.T @ coefficients, -float(header["rho"][0])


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
    """Both libraries score their first label positive, which may be our negative class."""
    if set(labels) == set(problem.labels):
        return 1.0 if labels[0] == problem.labels[-1] else -1.0
    if set(labels) == {-1, 1}:
        return labels[0]
    raise InputError(
        f"the model's labels are {labels[0]:g} and {labels[1]:g},"
        f" but the data's are {' and '.join(map(repr, problem.labels))}"
    )
