"""What is kept out of a run folder, as it is made to be passed around: paths, and users' rows."""

import os
import re
from pathlib import Path

import numpy as np

from marginbench.datasets import Problem

# Where a path may start: not within a word, a fraction or an address.
START = re.compile(r"(?<![\w.:/~)\]}*-])(?:~?/|(?:\./)?\.\./)(?=[^\s/])|(?<=:)/(?=[^\s/])")
NAME = r"""[^\s'"`/:;,|<>()\[\]]+"""
NUMBER = re.compile(
    r"(?<![\w.])(?<!line )(?<!status )-?(\d+\.?\d*|\.\d+)(?:[eE]([-+]?\d+))?(?![\w])"
)
HIDDEN = "#"
DIGITS = 3  # with fewer, a number gives an entry away only if it is exactly that
BLOCK = 2**18  # entries compared at a time


def without_paths(text: str) -> str:
    """Each path made relative to the working folder or, if it is outside that, its bare name."""
    parts, place = [], 0
    while found := START.search(text, place):
        path = _longest_path(text[found.start() :].partition("\n")[0])
        parts += [text[place : found.start()], shortened(path)]
        place = found.start() + len(path)
    return "".join([*parts, text[place:]])


def shortened(path: str) -> str:
    whole = Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111 (never raise)
    for candidate in whole, Path(os.path.realpath(whole)):
        if candidate.is_relative_to(Path.cwd()):
            return str(candidate.relative_to(Path.cwd()))
    return whole.name


def without_entries(text: str, problem: Problem) -> str:
    """What a solver printed, less each number that could be an entry of X, to the digits shown."""
    text = without_paths(text)  # first, as a path with a number hidden could not be followed
    if not (found := list(NUMBER.finditer(text))):
        return text
    values = np.array([float(m[0]) for m in found])
    places = [int(m[2] or 0) - len(m[1].partition(".")[2]) for m in found]
    is_short = np.array([len(m[1].replace(".", "").lstrip("0")) < DIGITS for m in found])
    slack = np.where(is_short, 0, 0.51 * 10.0 ** np.clip(places, -300, 300))
    is_entry = np.zeros(len(found), bool)
    entries = problem.X.data if problem.is_sparse else problem.X.ravel()
    for start in range(0, len(entries), BLOCK):
        block = np.sort(np.abs(entries[start : start + BLOCK]))  # either sign, as y x is as good
        low, high = np.abs(values) - slack, np.abs(values) + slack
        is_entry |= block.searchsorted(low) < block.searchsorted(high, "right")
    hidden = iter(is_entry)
    return NUMBER.sub(lambda m: HIDDEN if next(hidden) else m[0], text)


def _longest_path(line: str) -> str:
    """The path that starts the line. A folder's name may hold any character, if it exists."""
    ends = [m.end() for m in re.finditer("/", line[:4096])]
    folders = (end for end in reversed(ends) if os.path.isdir(os.path.expanduser(line[:end])))  # noqa: PTH111, PTH112
    end = next(folders, ends[0])
    rest = re.match(rf"(?:{NAME}/)*(?:{NAME})?", line[end:])
    return line[: end + (rest.end() if rest else 0)]
