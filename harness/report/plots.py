"""The plots of times: performance profiles, error against time, and sweeps."""

import math
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import NullLocator, PercentFormatter

from marginbench.datasets import InputError, names

from ..store.records import ProblemRecord
from ..verdicts import Outcome, Verdict
from . import formatting, geometry
from .figures import GREY, Gallery, Panel, Pen
from .summary import Ranking, Summary, ladder, timed

T = TypeVar("T")
MOST_PANELS = 12  # in a gallery with a panel for each problem
MOST_SWEEPS = 24
MOST_SOLVERS = 28
WORST = 100  # a larger error is drawn at this one


class Plots:
    def __init__(self, summary: Summary, pens: dict[str, Pen]) -> None:
        self.summary = summary
        self.pens = [pens[solver] for solver in summary.solvers[:MOST_SOLVERS]]
        self.floor = min(summary.accuracies, default=1) / 1000  # a smaller error is drawn at it
        self.solvable = [p for p in summary.problems if p.outcome is Outcome.OPTIMAL]

    def timings(self) -> list[Gallery]:
        return [g for g in (self.profiles(), self.ladders(), self.sweeps()) if g.panels]

    def profiles(self) -> Gallery:
        panels = [
            Panel(r.title, formatting.count(len(r.problems), "problem"), partial(self._profile, r))
            for r in self.summary.rankings
            if r.best and len(self.pens) > 1
        ]
        text = (
            "The share of problems that a solver verified within a given factor of the fastest"
            " solver's time. Higher is better: the left edge shows how often it was the fastest,"
            " and the right edge how often it was verified at all."
        )
        return self._gallery("profiles", "Performance profiles", text, panels)

    def ladders(self) -> Gallery:
        climbed = [p for p in self.solvable if sum(len(self._rungs(p, s)) for s in self.pens) > 1]
        shown, aside = _some(climbed, MOST_PANELS)
        panels = [Panel(p.name, formatting.proved(p), partial(self._ladder, p)) for p in shown]
        text = (
            "Each line follows a solver as its tolerance tightens, one call a point. Lower and"
            " further left is better. Dotted lines are the accuracies. A hollow point is not"
            " verified at any of them, and its time counts nowhere else. Errors are clipped to"
            f" between {formatting.power(self.floor)} and {WORST}.{aside}"
        )
        return self._gallery("error-time", "Error against time", text, panels)

    def sweeps(self) -> Gallery:
        found = [
            Panel(
                name, f"accuracy {formatting.accuracy(a)}", partial(self._sweep, key, problems, a)
            )
            for (key, name), problems in sweeps(self.solvable).items()
            for a in self.summary.accuracies
            if any(self.summary.fastest(p, a) for p in problems.values())
        ]
        text = (
            "Median times as one parameter varies. A solver has a point only where it is verified."
        )
        if len(found) > MOST_SWEEPS:
            text += f" The first {MOST_SWEEPS} of {len(found)} panels are shown."
        return self._gallery("sweeps", "How time grows", text, found[:MOST_SWEEPS])

    def geometry(self) -> Gallery:
        drawable = [p for p in self.summary.problems if p.picture]
        planar, _ = _some([p for p in drawable if p.d == 2], MOST_PANELS * 3 // 4)
        others, _ = _some([p for p in drawable if p.d != 2], MOST_PANELS - len(planar))
        panels, drawn = [], set()
        for problem in planar + others:
            firsts = ((pen, self.summary.cells(problem, pen.name)) for pen in self.pens[::-1])
            found = ((pen, next((c.line for c in cells if c.line), None)) for pen, cells in firsts)
            lines = [(pen, line) for pen, line in found if line]
            drawn |= {pen for pen, _ in lines}
            assert problem.picture
            panels.append(geometry.panel(problem, problem.picture, lines))
        text = geometry.KEY
        if drawn:
            text += (
                " In two dimensions, coloured lines are the solvers' answers at the loosest"
                " accuracy, where they differ most."
            )
        if len(panels) < len(drawable):
            text += f" {len(panels)} of the {len(drawable):,} problems are shown."
        return Gallery("geometry", "Geometry", text, panels, [p for p in self.pens if p in drawn])

    def _gallery(self, key: str, title: str, text: str, panels: list[Panel]) -> Gallery:
        if len(self.pens) < len(self.summary.solvers):
            text += f" Only the {len(self.pens)} best solvers are drawn."
        return Gallery(key, title, text, panels, self.pens)

    def _profile(self, ranking: Ranking, ax: Axes) -> None:
        ratios = {pen: profile(self.summary, ranking, pen.name) for pen in self.pens}
        end = 2 * max([5.0, *(r[-1] for r in ratios.values() if r)])
        for k, (pen, found) in reversed(list(enumerate(ratios.items()))):
            if found:
                x = np.unique([1.0, *found, end])
                share = np.searchsorted(found, x, side="right") / len(ranking.problems)
                # A few markers, on steps that differ from one solver to the next.
                every = max(1, len(found) // 4)
                marks = np.flatnonzero(share[:-1])[k % every :: every].tolist()
                ax.plot(x, share, drawstyle="steps-post", markevery=marks, **pen.style)
        ax.set(xlabel="time ÷ the fastest verified time", ylabel="problems", ylim=(-0.02, 1.04))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.yaxis.labelpad = 0
        _logarithmic(ax.xaxis, 1, end, pad=0.02)
        ax.grid()

    def _rungs(self, problem: ProblemRecord, pen: Pen) -> list[tuple[float, float, bool]]:
        """The milliseconds and the error of each call, and whether it is verified."""
        cells = self.summary.cells(problem, pen.name)
        passed = [c for c in cells if c.verdict is Verdict.VERIFIED]
        return [
            (1000 * r.seconds, min(max(r.error, self.floor), WORST), is_verified)
            for r in ladder(cells)
            if r.error is not None and r.seconds > 0
            for is_verified in [any(r.error <= c.accuracy for c in passed)]
        ]

    def _ladder(self, problem: ProblemRecord, ax: Axes) -> None:
        times: list[float] = []
        errors = list(self.summary.accuracies)
        for pen in self.pens[::-1]:
            if rungs := self._rungs(problem, pen):
                x, y, is_verified = map(np.array, zip(*rungs, strict=True))
                ax.plot(x, y, **pen.style, linewidth=1, mfc="white", mew=0.8, ms=4.5)
                ax.plot(x[is_verified], y[is_verified], **pen.style)[0].set_linestyle("")
                times, errors = [*times, *x], [*errors, *y]
        for accuracy in self.summary.accuracies:
            ax.axhline(accuracy, color=GREY, linewidth=0.8, linestyle=":", zorder=1)
        ax.set(xlabel="time (ms)", ylabel="error")
        ax.yaxis.labelpad = 0
        _logarithmic(ax.xaxis, min(times), max(times))
        _logarithmic(
            ax.yaxis,
            min(errors),
            max(errors),
            write=lambda t: formatting.power(t) if t < 1 else f"{t:g}",
        )

    def _sweep(
        self, key: str, problems: dict[float, ProblemRecord], accuracy: float, ax: Axes
    ) -> None:
        x, times = sorted(problems), []
        for pen in self.pens[::-1]:
            cells = [self.summary.cell(problems[value], pen.name, accuracy) for value in x]
            y = [1000 * c.seconds if c and timed(c) and c.seconds else math.nan for c in cells]
            ax.plot(x, y, **pen.style)
            times += [t for t in y if t > 0]
        ax.set(xlabel={"n": "rows, n", "d": "columns, d"}.get(key, key), ylabel="time (ms)")
        ax.yaxis.labelpad = 0
        _logarithmic(ax.xaxis, x[0], x[-1])
        _logarithmic(ax.yaxis, min(times, default=1), max(times, default=1))
        ax.grid()


def profile(summary: Summary, ranking: Ranking, solver: str) -> list[float]:
    """A solver's verified times as multiples of each problem's fastest, in rising order."""
    cells = ((p, summary.cell(p, solver, ranking.accuracy)) for p in ranking.problems)
    return sorted(
        (cell.seconds or 1) / (summary.fastest(p, ranking.accuracy) or 1)
        for p, cell in cells
        if cell and timed(cell)
    )


def sweeps(problems: list[ProblemRecord]) -> dict[tuple[str, str], dict[float, ProblemRecord]]:
    """Problems that differ in one parameter alone, by that parameter and what they share."""
    groups: dict[tuple[str, str], dict[float, ProblemRecord]] = defaultdict(dict)
    for problem in problems:
        with suppress(InputError):  # a file may be called anything
            family, options = names.parse(problem.name)
            options |= {"n": problem.n, "d": problem.d} | ({"C": problem.C} if problem.C else {})
            for key, value in options.items():
                if type(value) in (int, float) and 0 < value < math.inf and key != "seed":
                    shared = {k: v for k, v in options.items() if k != key}
                    groups[key, names.spell(family, shared)][value] = problem
    found = {k: g for k, g in groups.items() if len(g) >= (2 if k[0] in ("n", "d") else 3)}
    return dict(sorted(found.items(), key=lambda item: (item[0][0] != "n", item[0][0] != "d")))


def _some(problems: list[T], most: int) -> tuple[list[T], str]:
    """At most so many, evenly spread, and a sentence to say so."""
    if len(problems) <= most:
        return problems, ""
    chosen = np.linspace(0, len(problems) - 1, most).round().astype(int)
    return [problems[k] for k in chosen], f" {most} of the {len(problems):,} problems are shown."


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
