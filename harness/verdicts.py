"""What is asked of a solver, and the words for a problem's outcome and a cell's verdict."""

from enum import StrEnum

TIMEOUT = 10.0  # seconds for one call
ACCURACY = 1e-6  # where only one is asked for
ACCURACIES = (1e-1, 1e-3, 1e-6)
LADDER = tuple(float(f"1e-{k}") for k in range(1, 13))  # the tolerances that a solver is given
IGNORED_TOL = 1e-6  # the only one for a solver that ignores them


class Outcome(StrEnum):
    OPTIMAL = "optimal"  # two classes, and a soft margin or separable data
    NON_SEPARABLE = "non-separable"  # a hard margin that no hyperplane has
    ONE_CLASS = "one-class"  # a single label, and a free intercept


class Verdict(StrEnum):
    VERIFIED = "verified"  # within the accuracy, or rightly says that there is no solution
    INACCURATE = "inaccurate"  # an answer, but not within this accuracy
    WRONG = "wrong"  # a false claim about the outcome, a NaN or a wrong shape
    FAILED = "failed"  # raised an exception, or gave up where no solution exists
    TIMEOUT = "timeout"  # a call overran
    OUT_OF_MEMORY = "out-of-memory"
    CRASHED = "crashed"  # its process died
    SKIPPED = "skipped"  # not installed, past its declared reach, or beyond float64
    UNCHECKED = "unchecked"  # the problem could not be certified, which is our fault


class Unchecked(RuntimeError):
    """No proof of the problem's outcome was found."""
