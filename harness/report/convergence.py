"""How a solver nears the optimum, with its replicates side by side.

A ladder's replicates meet at each tolerance. Those of a trace, from a solver that yields its
iterates, were checked at different moments, so each is read off at the same times or iterations.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import groupby
from math import log
from operator import attrgetter
from typing import Any, NamedTuple

from ..store.records import Cell, Rung
from . import claims
from .figures import spread_out

MOST_STAGES = 60  # of a folded trace, which is as many as a run stores of one


class Stage(NamedTuple):
    """A rung for each replicate that gave a hyperplane."""

    rungs: list[Rung]
    at: float | None = None  # on a trace: the seconds or the iteration that they share,
    running: int = 0  # and how many had not yet stopped


def ladders(trials: list[list[Cell]]) -> list[list[Rung]]:
    """Each replicate's rungs that can be drawn."""
    found = ([r for r in claims.ladder(t) if r.error is not None and r.seconds > 0] for t in trials)
    return list(filter(None, found))


def stages(replicates: list[list[Rung]], against: str) -> list[Stage]:
    """From the first to the last. `against` is "seconds", or "iteration", which a ladder lacks."""
    if traces := list(filter(claims.is_trace, replicates)):
        return _of_traces(traces, against)
    found = defaultdict(list)
    for ladder in replicates if against == "seconds" else []:
        for tol, rungs in groupby(ladder, lambda rung: rung.tol):
            for k, rung in enumerate(rungs):  # several at one tolerance stay apart
                found[-tol, k].append(rung)
    return [Stage(found[key]) for key in sorted(found)]


def _of_traces(traces: list[list[Rung]], against: str) -> list[Stage]:
    """From when all have begun until all have stopped."""
    places = [list(map(attrgetter(against), trace)) for trace in traces]
    start, ends = max(own[0] for own in places), sorted(own[-1] for own in places)
    checked = sorted({x for own in places for x in own if x >= start})
    grid = {checked[k] for k in spread_out(len(checked), MOST_STAGES)}
    grid.add(max(start, ends[len(ends) // 2]))  # where the median stops
    return [
        Stage(
            [_read_off(trace, own, x) for trace, own in zip(traces, places, strict=True)],
            x,
            len(ends) - bisect_left(ends, x),
        )
        for x in sorted(grid)
    ]


def _read_off(trace: list[Rung], places: list[float], x: float) -> Rung:
    """The rung at x, on the straight line that logarithmic axes show between two checked ones.

    A trace that has stopped keeps its last answer: to leave it out would favour the survivors.
    """
    k = min(bisect_left(places, x), len(trace) - 1)
    if places[k] <= x:
        return trace[k]
    before, after = trace[k - 1], trace[k]
    share = log(x / places[k - 1]) / log(places[k] / places[k - 1])

    def between(field: str) -> Any:
        a, b = getattr(before, field), getattr(after, field)
        return a * (b / a) ** share if a and b and b / a > 0 else a

    seconds, error, gap, violation = map(between, ("seconds", "error", "gap", "violation"))
    return Rung(0.0, seconds, error, True, gap, violation, round(between("iteration")))
