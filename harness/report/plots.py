"""The plots of times: performance profiles, convergence, and sweeps."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from statistics import median
from typing import Any, NamedTuple, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.patches import Polygon
from matplotlib.ticker import NullLocator, PercentFormatter

from marginbench.datasets import names

from ..store.records import Rung
from . import claims, convergence, formatting, geometry, notes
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
BAND: Any = {"alpha": 0.2, "linewidth": 0, "zorder": 1.5}
TRACE_MARKERS = 5  # enough to tell lines apart in grey
ROUNDING = 1e-16  # float64 shows no smaller gap
GAP = math.nan, math.nan  # breaks a line


class Measure(NamedTuple):
    key: str  # the field of a Rung
    title: str
    label: str
    text: str
    power: int = 1  # of the error, as which it may shrink


class Against(NamedTuple):
    key: str
    field: str  # of a Rung
    label: str
    unit: int  # of the axis, in one of the field's
    write: Callable[[float], str]


MEASURES = (
    Measure("error", "Error", "error", "Level dotted lines are the accuracies."),
    Measure(
        *("gap", "Objective gap", "relative objective gap"),
        "The gap is |P − P*| / P*, for an answer's objective P and the proved P*. An answer that"
        " violates a hard margin can lie below P*.",
        power=2,
    ),
    Measure(
        *("violation", "Violation", "constraint violation"),
        "The violation of a hard margin is the largest 1 − y f(x) over the rows.",
    ),
)
AGAINST = (
    Against("time", "seconds", "time (ms)", 1000, lambda x: f"{formatting.ms(x)} ms"),
    Against("iterations", "iteration", "iterations", 1, lambda x: f"iteration {x:,.0f}"),
)


class Mark(NamedTuple):
    """A point of a line, at the median of its replicates."""

    xs: list[float]
    ys: list[float]
    is_verified: bool
    numbers: dict[str, Any]
    reading: str

    @property
    def middle(self) -> tuple[float, float]:
        return median(self.xs), median(self.ys)


class Plots:
    def __init__(self, summary: Summary, pens: dict[str, Pen]) -> None:
        self.summary, self.pens = summary, pens
        self.floor = min(summary.accuracies, default=1) / 1000  # a smaller error is drawn at it
        self.pens_of: dict[Row, list[Pen]] = {}
        self.solvable: dict[str, list[Row]] = {}  # by formulation
        # Every measure's plot draws on the same ones.
        self._ladders, self._stages = cache(self._read_ladders), cache(self._fold_ladders)
        for group in summary.groups:
            own = [pens[solver] for solver in group.solvers[:MOST_SOLVERS]]
            self.pens_of |= dict.fromkeys(group.rows, own)
            kinds = (kind for kind in group.kinds if kind.name in (HARD, SOFT))
            self.solvable[group.formulation] = [row for kind in kinds for row in kind.rows]

    def timings(self) -> list[Gallery]:
        views = [self.view(measure, against) for measure in MEASURES for against in AGAINST]
        return [g for g in (self.profiles(), *views, self.sweeps()) if g.panels]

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

    def view(self, measure: Measure, against: Against) -> Gallery:
        def is_climbed(row: Row) -> bool:
            ladders = (ladder for own in self._ladders(row).values() for ladder in own)
            rungs = (r for ladder in ladders for r in ladder if _has(r, measure.key, against.field))
            return len(list(islice(rungs, 2))) > 1

        climbed = [
            (row, f) for f, rows in self.solvable.items() for row in filter(is_climbed, rows)
        ]
        shown = _some(climbed, MOST_PANELS)
        found = [
            (row, row.name, _note(row.proved, f), partial(self._progress, row, measure, against))
            for row, f in shown
        ]
        drawn = [
            (pen, claims.is_trace(ladders[0]), len(ladders) > 1)
            for row, _ in shown
            for pen, ladders in self._ladders(row).items()
            if _has(ladders[0][0], against.field)
        ]
        low, high = map(_tick, self._limits(measure))
        text = _lines_text({kind[1:] for kind in drawn})
        text += f" {measure.text} Values are clipped to between {low} and {high}."
        if len(found) < len(climbed):
            text += f" {len(found)} of the {len(climbed):,} problems are shown."
        key, title = f"{measure.key}-{against.key}", f"{measure.title} against {against.key}"
        gallery = self._gallery(key, title, text, found)
        return replace(gallery, pens=self._in_order({pen for pen, *_ in drawn}), is_view=True)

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
        logarithmic(ax.xaxis, 1, end, pad=0.02)
        ax.grid()
        return points

    def _read_ladders(self, row: Row) -> dict[Pen, list[list[Rung]]]:
        trials = ((pen, self.summary.trials(row, pen.name)) for pen in self.pens_of[row])
        return {pen: ladders for pen, own in trials if (ladders := convergence.ladders(own))}

    def _fold_ladders(self, row: Row, pen: Pen, against: Against) -> list[convergence.Stage]:
        return convergence.stages(self._ladders(row)[pen], against.field)

    def _limits(self, measure: Measure) -> tuple[float, float]:
        return max(self.floor**measure.power, ROUNDING), WORST**measure.power

    def _marks(self, row: Row, pen: Pen, measure: Measure, against: Against) -> Iterator[Mark]:
        entries, (low, high) = self.summary.entries(row, pen.name), self._limits(measure)
        passed = max((e.accuracy for e in entries if e.verified == e.planned), default=-1)
        planned, key = entries[0].planned, measure.key
        for rungs, at, running in self._stages(row, pen, against):
            if not (values := [v for r in rungs if (v := getattr(r, key)) is not None]):
                continue
            sizes, errors = list(map(abs, values)), [r.error or 0 for r in rungs]
            said = [f"{key} {'−' * (max(values) < 0)}{formatting.power(median(sizes))}"]
            if at is None:
                xs, calls, error = [r.seconds for r in rungs], len(rungs), max(errors)
                said.append(f"tol {formatting.power(rungs[0].tol)}")
            else:
                xs, calls, error = [at], running, median(errors)
            said += [f"{calls} of {planned} seeds"] * (planned > 1)
            numbers = {"tol": rungs[0].tol or None, **_band(against.field, xs), **_band(key, sizes)}
            numbers |= {"negative": sum(v < 0 for v in values)} if key == "gap" else {}
            numbers |= {"verified": error <= passed, "calls": calls, "replicates": planned}
            yield Mark(
                [against.unit * x for x in xs],
                np.clip(sizes, low, high).tolist(),
                error <= passed,
                numbers,
                ", ".join([against.write(median(xs)), *said]),
            )

    def _progress(self, row: Row, measure: Measure, against: Against, ax: Axes) -> list[Point]:
        ladders = self._ladders(row)
        lines = {pen: list(self._marks(row, pen, measure, against)) for pen in ladders}
        points = _draw(ax, lines, {pen for pen in lines if claims.is_trace(ladders[pen][0])})
        levels = self.summary.accuracies if measure.key == "error" else []
        for accuracy in levels:
            ax.axhline(accuracy, color=GREY, linewidth=0.8, linestyle=":", zorder=1)
        ax.set(xlabel=against.label, ylabel=measure.label)
        ax.yaxis.labelpad = 2
        xs = [x for marks in lines.values() for mark in marks for x in mark.xs]
        ys = [y for marks in lines.values() for mark in marks for y in mark.ys] + levels
        logarithmic(ax.xaxis, min(xs, default=1), max(xs, default=1))
        logarithmic(ax.yaxis, min(ys, default=1), max(ys, default=1), write=_tick)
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
        logarithmic(ax.xaxis, values[0], values[-1])
        logarithmic(ax.yaxis, min(times, default=1), max(times, default=1))
        ax.grid()
        return points


def _draw(
    ax: Axes, lines: Mapping[Pen, Sequence[Mark | None]], traces: Container[Pen] = ()
) -> list[Point]:
    """Each solver's line, in which None is a gap, with the range of its replicates."""
    points = []
    for place, (pen, marks) in enumerate(lines.items()):
        if not (present := [mark for mark in marks if mark]):
            continue
        points += [Point(*m.middle, pen.name, m.numbers, m.reading, pen) for m in present]
        look, marked = _look(pen, place), range(len(marks))
        if pen in traces:
            _shade(ax, present, look)
            # Once most replicates have stopped, their median would look like a stall.
            marks = [m for m in present if 2 * m.numbers["calls"] >= len(m.ys)] or present[:1]
            marked = range(len(marks) - 1, -1, -math.ceil(len(marks) / TRACE_MARKERS))
        else:
            _bars(ax, present, look)
        path = np.transpose([mark.middle if mark else GAP for mark in marks])
        is_filled = {k: mark.is_verified for k in marked if (mark := marks[k])}
        ax.plot(*path, **look, markevery=[k for k in is_filled if is_filled[k]])
        if hollow := [k for k in is_filled if not is_filled[k]]:
            ax.plot(*path, **look | HOLLOW, markevery=hollow)
    return points


def _bars(ax: Axes, marks: list[Mark], look: Any) -> None:
    bars = []
    for mark in marks:
        x, y = mark.middle
        bars += [(min(mark.xs), y), (max(mark.xs), y), GAP] * (len(mark.xs) > 1)
        bars += [(x, min(mark.ys)), (x, max(mark.ys)), GAP] * (len(mark.ys) > 1)
    if bars:
        ax.plot(*np.transpose(bars), **look | BAR)


def _shade(ax: Axes, marks: list[Mark], look: Any) -> None:
    if any(mark.ys[1:] for mark in marks):
        outline = [(m.xs[0], min(m.ys)) for m in marks] + [
            (m.xs[0], max(m.ys)) for m in marks[::-1]
        ]
        ax.add_artist(Polygon(outline, color=look["color"], gid=look["gid"], **BAND))


def _lines_text(kinds: set[tuple[bool, bool]]) -> str:
    """How to read the lines. `kinds` has whether each is a trace, and whether it has replicates."""
    has = {is_trace for is_trace, _ in kinds}
    parts = ["through its iterates"] * (True in has)
    parts += ["as its tolerance tightens, one call a point"] * (False in has)
    text = (
        f"Each line follows a solver {', or '.join(parts)}. Lower and further left is better."
        " A hollow point is not verified at any accuracy, and its time counts nowhere else."
    )
    if ranges := ["a band"] * ((True, True) in kinds) + ["bars"] * ((False, True) in kinds):
        text += (
            f" With seeds a line is their median, with {' or '.join(ranges)} for their range, and"
            " is hollow if any failed."
        )
    return text


def _tick(value: float) -> str:
    return formatting.power(value) if value < 1 else f"{value:g}"


def _has(rung: Rung, *fields: str) -> bool:
    return all(getattr(rung, field) is not None for field in fields)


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


def logarithmic(axis: Axis, low: float, high: float, pad: float = 0.05, write: Any = None) -> None:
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
