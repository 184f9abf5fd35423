"""Binary tasks from the data sets bundled with scikit-learn, in their own units."""

from ..errors import InputError
from ..problem import Problem

__all__ = ["breast_cancer", "digits", "iris", "wine"]


def iris(positive: int = 1, negative: int = 0, C: float | None = None) -> Problem:
    """Two of Fisher's three species of iris."""
    return _pair("iris", positive, negative, C)


def wine(positive: int = 1, negative: int = 0, C: float | None = None) -> Problem:
    """Two of Forina's three wine cultivars."""
    return _pair("wine", positive, negative, C)


def digits(positive: int = 8, negative: int = 3, C: float | None = None) -> Problem:
    """Two of Alpaydin and Kaynak's handwritten digits, 8 × 8 pixels."""
    return _pair("digits", positive, negative, C)


def breast_cancer(C: float | None = None) -> Problem:
    """Wolberg, Street and Mangasarian's tumours: separable, with a margin of 8.3e-5."""
    return _pair("breast_cancer", 0, 1, C)


def _pair(name: str, positive: int, negative: int, C: float | None) -> Problem:
    from sklearn import datasets  # takes a second, which other problems should not pay

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    if positive == negative or max(positive, negative) > y.max():
        raise InputError(f"{name}: positive and negative must differ, and be from 0 to {y.max()}")
    rows = (y == positive) | (y == negative)
    return Problem(X[rows], y[rows] == positive, C)
