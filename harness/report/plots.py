"""The plots of times: performance profiles, error against time, and sweeps."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from statistics import median
from typing import Any, NamedTuple, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import NullLocator, PercentFormatter

from marginbench.datasets import names

from ..store.records import Rung
from . import claims, formatting, geometry, notes
from .figures import GREY, Gallery, Panel, Pen, Point, spread_out
from .replicates import Row, parse
from .summary import HARD, SOFT, Ranking, Summary

T = TypeVar("T")
MOST_PANELS = 12  # in a gallery with a panel for each problem
MOST_SETS = 24  # in one with a panel for each set of problems
MOST_SOLVERS = 28
WORST = 100  # a larger error is drawn at this one
NOT_SWEPT = ("seed", "intercept")  # one makes replicates, the other a formulation
BAR = {"marker": "", "linestyle": "-", "linewidth": 2.5, "alpha": 0.3, "solid_capstyle": "butt"}
HOLLOW = {"linestyle": "", "mfc": "white", "mew": 0.8}


class Mark(NamedTuple):
    """A point of a line, at the median of its replicates."""

    xs: list[float]
    ys: list[float]
    is_verified: bool
    numbers: dict[str, Any]
    reading: str


class Plots:
    def __init__(self, summary: Summary, pens: dict[str, Pen]) -> None:
        self.summary, self.pens = summary, pens
        self.floor = min(summary.accuracies, default=1) / 1000  # a smaller error is drawn at it
        self.pens_of: dict[Row, list[Pen]] = {}
        self.solvable: dict[str, list[Row]] = {}  # by formulation
        for group in summary.groups:
            own = [pens[solver] for solver in group.solvers[:MOST_SOLVERS]]
            self.pens_of |= dict.fromkeys(group.rows, own)
            kinds = (kind for kind in group.kinds if kind.name in (HARD, SOFT))
            self.solvable[group.formulation] = [row for kind in kinds for row in kind.rows]

    def timings(self) -> list[Gallery]:
        return [g for g in (self.profiles(), self.ladders(), self.sweeps()) if g.panels]

    def profiles(self) -> Gallery:
        found = [
            (
                r.rows[0],
                r.title,
                formatting.count(len(r.rows), "problem"),
                partial(self._profile, r),
            )
            for r in self.summary.rankings
            if r.standings[1:] and any(self.summary.fastest(row, r.accuracy) for row in r.rows)
        ]
        text = (
            "The share of problems that a solver verified within a given factor of the fastest"
            " solver's time. Higher is better: the left edge shows how often it was the fastest,"
            " and the right edge how often it was verified at all."
        )
        if self.summary.has_replicates:
            text += " A problem counts only if every replicate was verified."
        return self._gallery("profiles", "Performance profiles", text, found)

    def ladders(self) -> Gallery:
        def is_climbed(row: Row) -> bool:
            return sum(len(self._rungs(row, pen)) for pen in self.pens_of[row]) > 1

        climbed = [
            (row, f) for f, rows in self.solvable.items() for row in filter(is_climbed, rows)
        ]
        found = [
            (row, row.name, _note(row.proved, formulation), partial(self._ladder, row))
            for row, formulation in _some(climbed, MOST_PANELS)
        ]
        text = (
            "Each line follows a solver as its tolerance tightens, one call a point. Lower and"
            " further left is better. Level dotted lines are the accuracies. A hollow point is not"
            " verified at any of them, and its time counts nowhere else. Errors are clipped to"
            f" between {formatting.power(self.floor)} and {WORST}."
        )
        if self.summary.has_replicates:
            text += (
                " With seeds, a point is the median of those that tried its tolerance, and its bars"
                " their range. It is hollow if any replicate failed."
            )
        if len(found) < len(climbed):
            text += f" {len(found)} of the {len(climbed):,} problems are shown."
        return self._gallery("error-time", "Error against time", text, found)

    def sweeps(self) -> Gallery:
        found = [
            (
                next(iter(rows.values())),
                name,
                _note(f"accuracy {formatting.accuracy(a)}", formulation),
                partial(self._sweep, key, rows, a),
            )
            for formulation, solvable in self.solvable.items()
            for (key, name), rows in sweeps(solvable).items()
            for a in self.summary.accuracies
            if any(self.summary.fastest(row, a) for row in rows.values())
        ]
        text = (
            "Median times as one parameter varies. A solver has a point only where it is verified."
        )
        if self.summary.has_replicates:
            text += " A bar is the range of the seeds, and a point is hollow if any of them failed."
        return self._gallery("sweeps", "How time grows", text, found)

    def geometry(self, has_answers: bool = True) -> Gallery:
        drawable = [(row, row.records[0]) for row in self.summary.rows if row.records[0].picture]
        planar = _some([(r, p) for r, p in drawable if p.d == 2], MOST_PANELS * 3 // 4)
        others = _some([(r, p) for r, p in drawable if p.d != 2], MOST_PANELS - len(planar))
        panels, drawn = [], set()
        for row, problem in planar + others:
            lines = []
            for pen in self.pens_of[row][::-1] if has_answers else []:
                cells = self.summary.cells([row], pen.name)
                lines += [(pen, c.line) for c in cells if c.line and c.problem == problem.name][:1]
            drawn |= {pen for pen, _ in lines}
            assert problem.picture
            panels.append(geometry.panel(problem, problem.picture, lines))
        texts = [geometry.KEY] if panels else []
        if drawn:
            texts.append(
                "In two dimensions, coloured lines are the solvers' answers at the loosest"
                " accuracy, where they differ most."
            )
        if len(panels) < len(drawable):
            texts.append(f"{len(panels)} of the {len(drawable):,} problems are shown.")
        text = " ".join([*texts, notes.withheld(self.summary)]).strip()
        return Gallery("geometry", "Geometry", text, panels, self._in_order(drawn))

    def _gallery(
        self, key: str, title: str, text: str, found: list[tuple[Row, str, str, Any]]
    ) -> Gallery:
        """`found` has, for each panel, one of its problems and its title, note and `draw`."""
        if len(found) > MOST_SETS:
            text += f" The first {MOST_SETS} of {len(found)} panels are shown."
        if any(group.solvers[MOST_SOLVERS:] for group in self.summary.groups):
            text += f" Only the {MOST_SOLVERS} best solvers are drawn."
        panels = [Panel(name, note, draw) for _, name, note, draw in found[:MOST_SETS]]
        pens = {pen for row, *_ in found[:MOST_SETS] for pen in self.pens_of[row]}
        return Gallery(key, title, text, panels, self._in_order(pens))

    def _in_order(self, pens: set[Pen]) -> list[Pen]:
        return [pen for pen in self.pens.values() if pen in pens]

    def _profile(self, ranking: Ranking, ax: Axes) -> list[Point]:
        pens, total = self.pens_of[ranking.rows[0]], len(ranking.rows)
        ratios = {pen: profile(self.summary, ranking, pen.name) for pen in pens}
        end = 2 * max([5.0, *(r[-1] for r in ratios.values() if r)])
        points = []
        for k, (pen, found) in enumerate(ratios.items()):
            if not found:
                continue
            x = np.unique([1.0, *found, end])
            counts = np.searchsorted(found, x, side="right")
            # A few markers, on steps that differ from one solver to the next.
            every = max(1, len(found) // 4)
            marks = np.flatnonzero(counts[:-1])[k % every :: every].tolist()
            ax.plot(x, counts / total, drawstyle="steps-post", markevery=marks, **_look(pen, k))
            for ratio, count in zip(x[:-1].tolist(), counts.tolist(), strict=False):
                numbers = {"time_ratio": ratio, "verified": count, "problems": total}
                reading = f"{count} of {total} within {formatting.number(ratio)} times"
                points.append(Point(ratio, count / total, pen.name, numbers, reading, pen))
        ax.set(xlabel="time ÷ the fastest verified time", ylabel="problems", ylim=(-0.02, 1.04))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.yaxis.labelpad = 0
        _logarithmic(ax.xaxis, 1, end, pad=0.02)
        ax.grid()
        return points

    def _rungs(self, row: Row, pen: Pen) -> list[list[Rung]]:
        """For each rung, from loose to tight, the replicates' calls that gave a hyperplane."""
        found = defaultdict(list)
        for cells in self.summary.trials(row, pen.name):
            for tol, rungs in groupby(claims.ladder(cells), lambda rung: rung.tol):
                for k, rung in enumerate(rungs):  # several at one tolerance stay apart
                    if rung.error is not None and rung.seconds > 0:
                        found[-tol, k].append(rung)
        return [found[key] for key in sorted(found)]

    def _calls(self, row: Row, pen: Pen) -> Iterator[Mark]:
        entries = self.summary.entries(row, pen.name)
        passed = max((e.accuracy for e in entries if e.verified == e.planned), default=-1)
        for rungs in self._rungs(row, pen):
            seconds, errors = [r.seconds for r in rungs], [r.error or 0 for r in rungs]
            tol, is_verified, planned = rungs[0].tol, max(errors) <= passed, entries[0].planned
            numbers = {"tol": tol, **_band("seconds", seconds), **_band("error", errors)}
            numbers |= {"verified": is_verified, "calls": len(rungs), "replicates": planned}
            reading = (
                f"{formatting.ms(median(seconds))} ms, error {formatting.power(median(errors))},"
                f" tol {formatting.power(tol)}"
            )
            reading += f", {len(rungs)} of {planned} seeds" * (planned > 1)
            clipped = [min(max(error, self.floor), WORST) for error in errors]
            yield Mark([1000 * t for t in seconds], clipped, is_verified, numbers, reading)

    def _ladder(self, row: Row, ax: Axes) -> list[Point]:
        lines = {pen: list(self._calls(row, pen)) for pen in self.pens_of[row]}
        points = _draw(ax, lines)
        for accuracy in self.summary.accuracies:
            ax.axhline(accuracy, color=GREY, linewidth=0.8, linestyle=":", zorder=1)
        ax.set(xlabel="time (ms)", ylabel="error")
        ax.yaxis.labelpad = 0
        times = [x for marks in lines.values() for mark in marks for x in mark.xs]
        errors = [y for marks in lines.values() for mark in marks for y in mark.ys]
        errors += self.summary.accuracies
        _logarithmic(ax.xaxis, min(times), max(times))
        _logarithmic(
            ax.yaxis,
            min(errors),
            max(errors),
            write=lambda t: formatting.power(t) if t < 1 else f"{t:g}",
        )
        return points

    def _sweep(self, key: str, rows: dict[float, Row], accuracy: float, ax: Axes) -> list[Point]:
        def mark(value: float, pen: Pen) -> Mark | None:
            entry = self.summary.entry(rows[value], pen.name, accuracy)
            if not (entry and entry.median):
                return None
            numbers = {"parameter": key, "value": value, **_band("seconds", entry.times)}
            numbers |= {"verified": entry.verified, "replicates": entry.planned}
            reading = f"{entry.text} ms at {key} = {formatting.number(value, 12)}"
            reading = ", ".join(filter(None, [reading, entry.band, entry.tally]))
            times = [1000 * t for t in entry.times if t]
            return Mark([value], times, entry.seconds is not None, numbers, reading)

        values = sorted(rows)
        lines = {pen: [mark(v, pen) for v in values] for pen in self.pens_of[rows[values[0]]]}
        points = _draw(ax, lines)
        times = [y for marks in lines.values() for m in marks if m for y in m.ys]
        ax.set(xlabel={"n": "rows, n", "d": "columns, d"}.get(key, key), ylabel="time (ms)")
        ax.yaxis.labelpad = 0
        _logarithmic(ax.xaxis, values[0], values[-1])
        _logarithmic(ax.yaxis, min(times, default=1), max(times, default=1))
        ax.grid()
        return points


def _draw(ax: Axes, lines: Mapping[Pen, Sequence[Mark | None]]) -> list[Point]:
    """Each solver's line, in which None is a gap, with bars for the range of the replicates."""
    points, gap = [], (math.nan, math.nan)
    for place, (pen, marks) in enumerate(lines.items()):
        path = [(median(m.xs), median(m.ys)) if m else gap for m in marks]
        bars, look = [], _look(pen, place)
        for mark, (x, y) in zip(marks, path, strict=True):
            if mark:
                points.append(Point(x, y, pen.name, mark.numbers, mark.reading, pen))
                bars += [(min(mark.xs), y), (max(mark.xs), y), gap] * (len(mark.xs) > 1)
                bars += [(x, min(mark.ys)), (x, max(mark.ys)), gap] * (len(mark.ys) > 1)
        if bars:
            ax.plot(*np.transpose(bars), **look | BAR)
        if any(marks):
            filled = [bool(m and m.is_verified) for m in marks]
            ax.plot(*np.transpose(path), **look, markevery=filled)
        if hollow := [k for k, m in enumerate(marks) if m and not m.is_verified]:
            ax.plot(*np.transpose(path), **look | HOLLOW, markevery=hollow)
    return points


def profile(summary: Summary, ranking: Ranking, solver: str) -> list[float]:
    """A solver's verified times as multiples of each problem's fastest, in rising order."""
    entries = ((row, summary.entry(row, solver, ranking.accuracy)) for row in ranking.rows)
    return sorted(
        (entry.seconds or 1) / (summary.fastest(row, ranking.accuracy) or 1)
        for row, entry in entries
        if entry and entry.seconds is not None
    )


def sweeps(rows: list[Row]) -> dict[tuple[str, str], dict[float, Row]]:
    """Problems that differ in one parameter alone, by that parameter and what they share."""
    groups: dict[tuple[str, str], dict[float, Row]] = defaultdict(dict)
    for row in rows:
        problem, (family, options) = row.records[0], parse(row.name)
        options |= {"n": problem.n, "d": problem.d} | ({"C": problem.C} if problem.C else {})
        for key, value in options.items():
            if type(value) in (int, float) and 0 < value < math.inf and key not in NOT_SWEPT:
                shared = {k: v for k, v in options.items() if k != key}
                groups[key, names.spell(family, shared)][value] = row
    found = {k: g for k, g in groups.items() if len(g) >= (2 if k[0] in ("n", "d") else 3)}
    return dict(sorted(found.items(), key=lambda item: (item[0][0] != "n", item[0][0] != "d")))


def _some(items: list[T], most: int) -> list[T]:
    return [items[k] for k in spread_out(len(items), most)]


def _note(text: str, formulation: str) -> str:
    return f"{text}; {formulation}" if formulation else text


def _band(name: str, values: list[float]) -> dict[str, float]:
    return {name: median(values), f"least_{name}": min(values), f"greatest_{name}": max(values)}


def _look(pen: Pen, place: int) -> Any:
    """Its style, which draws a better solver over a worse one."""
    return pen.style | {"zorder": 2.4 - place / 100}


def _logarithmic(axis: Axis, low: float, high: float, pad: float = 0.05, write: Any = None) -> None:
    """A log scale with a few plain labels; matplotlib's own are slow to lay out."""
    start, stop = math.log10(low), math.log10(high)
    room = max(pad * (stop - start), (0.8 - (stop - start)) / 2)
    start, stop = start - room, stop + room
    stride = math.ceil((stop - start) / 6)
    leads = (1, 2, 5) if stop - start < 1.7 else (1,)
    decades = [k for k in range(math.floor(start), math.ceil(stop) + 1) if k % stride == 0]
    ticks = [m * 10.0**k for k in decades for m in leads if start <= k + math.log10(m) <= stop]
    name = axis.axis_name  # type: ignore[attr-defined]
    axis.axes.set(**{f"{name}scale": "log"})
    axis.axes.set(**{f"{name}lim": (10**start, 10**stop)})
    axis.set_minor_locator(NullLocator())
    axis.set_ticks(ticks, [write(t) if write else formatting.number(t, 6) for t in ticks])
