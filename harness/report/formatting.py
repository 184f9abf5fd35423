"""How numbers and names are written, the same in every format."""

import math
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from statistics import median

from ..store.records import ProblemRecord
from ..verdicts import Outcome, Verdict

NONE = "–"


def plain(text: object) -> str:
    """One line, with control and direction-changing characters spelled out as escapes."""
    return _spelled(" ".join(str(text).split()))


def lines(text: str) -> list[str]:
    """As `plain`, but the lines and their spaces are kept, which a traceback needs."""
    return [_spelled(line.expandtabs()) for line in text.rstrip().splitlines()]


def _spelled(line: str) -> str:
    if line.isprintable():
        return line
    hidden = ("Cc", "Cf", "Cs", "Cn")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in line)


def cut(reason: str, most: int = 600) -> str:
    return reason if len(reason) <= most else reason[: most - 1] + "…"


def number(value: float | None, digits: int = 3) -> str:
    """Such as 0.25, 1e-6 or 3.1e8."""
    if value is None:
        return NONE
    head, _, exponent = f"{value:.{digits}g}".partition("e")
    return f"{head}e{int(exponent)}" if exponent else head


def power(value: float | None, digits: int = 2) -> str:
    """An error, tolerance or accuracy, with its exponent unless that is 0: 1e-1, 2.5e-7."""
    if not value or not math.isfinite(value):
        return number(value)
    head, _, exponent = f"{value:.{digits - 1}e}".partition("e")
    return f"{float(head):.{digits}g}e{int(exponent)}".removesuffix("e0")


def accuracy(value: float) -> str:
    return power(value, 12)


def ms(seconds: float | None) -> str:
    """Milliseconds, to three digits at most: 0.012, 0.12, 1.23, 12.3, 1234."""
    if seconds is None:
        return NONE
    value = 1000 * seconds
    return f"{value:.{sum(value < limit for limit in (0.0995, 9.995, 99.95))}f}"


def size(count: int | None) -> str:
    return NONE if count is None else f"{count / 1e6:,.{1 if count < 1e7 else 0}f} MB"


def percent(shares: Iterable[float | None]) -> str:
    """The median of those that are known, or nothing."""
    known = [value for value in shares if value is not None]
    return f"{median(known):.2%}" if known else ""


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def series(items: Iterable[str], last: str = "and") -> str:
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def share(value: Fraction) -> str:
    """A count of problems, rounded down so that a failed replicate always shows."""
    return f"{math.floor(100 * value) / 100:.2f}".rstrip("0").removesuffix(".")


def proved(*seeds: ProblemRecord) -> str:
    """A problem's outcome, with its margin."""
    if seeds[0].outcome is not Outcome.OPTIMAL:
        return proof(*seeds)
    return f"optimal, {'margin ' * any(p.margin for p in seeds)}{proof(*seeds)}"


def proof(*seeds: ProblemRecord) -> str:
    """A problem's margin, or else its outcome, and the optimum's held-out accuracy."""
    margins = sorted(p.margin or math.inf for p in seeds)
    if seeds[0].outcome is not Outcome.OPTIMAL:
        text = series(dict.fromkeys(p.outcome or Verdict.UNCHECKED for p in seeds), "or")
    elif margins[0] == math.inf:
        text = "w = 0"
    elif margins[0] == margins[-1]:
        text = number(margins[0], 8)
    else:
        text = f"{number(margins[0], 4)} to {number(margins[-1], 4)}"
    if test := percent(p.test_accuracy for p in seeds):
        text += f", test {test}"
    return f"{text}, {len(seeds)} seeds" if seeds[1:] else text
