"""The plot of a run of `regress`: each problem's times and verdicts over the commits."""

import math
from collections import defaultdict
from functools import partial
from itertools import cycle, pairwise

from matplotlib.axes import Axes

from ..store.records import Cell, Revision, Run
from ..verdicts import Verdict
from . import formatting
from .figures import COLOURS, MARKERS, WASH, Gallery, Panel, Point, spread_out
from .plots import MOST_SETS, logarithmic

MOST_LABELS = 16  # of commits on an axis
ROW = 0.055  # of the axes' height, for the crosses of one accuracy
SUBJECT = 60  # characters of one in a reading


def gallery(run: Run) -> Gallery:
    """It has no text unless the run is of revisions."""
    found: dict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell in run.cells if run.revisions else ():
        found[cell.problem, cell.unrevised].append(cell)
    # Those whose verdicts change come first, and then those whose times change most.
    shown = sorted(found, key=lambda key: _movement(found[key]), reverse=True)[:MOST_SETS]
    panels = [Panel(*key, partial(_draw, run.revisions, found[key])) for key in shown]
    text = (
        "Median times at each accuracy, from the oldest revision to the newest. A cross at the top"
        " is a cell that is not verified, and a grey band a revision that cannot be run. A dotted"
        " line passes over commits that were not timed."
    )
    if len(shown) < len(found):
        text += f" Of {len(found):,} panels, the {len(shown)} that change most are shown."
    return Gallery("commits", "Over the commits", text if panels else "", panels)


def _movement(cells: list[Cell]) -> tuple[bool, float]:
    series = _by_accuracy(cells).values()
    times = [[cell.seconds for cell in own.values() if cell.seconds] for own in series]
    flips = any(len({cell.verdict for cell in own.values()}) > 1 for own in series)
    return flips, max((max(own) / min(own) for own in times if own), default=1)


def _by_accuracy(cells: list[Cell]) -> dict[float, dict[str, Cell]]:
    found: dict[float, dict[str, Cell]] = defaultdict(dict)
    for cell in cells:
        found[cell.accuracy][cell.revision] = cell
    return found


def _draw(revisions: list[Revision], cells: list[Cell], ax: Axes) -> list[Point]:
    series = _by_accuracy(cells)
    times = [1000 * cell.seconds for cell in cells if cell.seconds] or [1]
    logarithmic(ax.yaxis, min(times), max(times))
    low, high = ax.get_ylim()
    room = ROW * (len(series) + 2.5)  # for the legend and the crosses
    top = high * (high / low) ** (room / max(1 - room, 0.3))
    ax.set(xlim=(-0.5, len(revisions) - 0.5), ylim=(low, top), ylabel="time (ms)")
    ax.yaxis.labelpad = 0
    points = []
    looks = zip(series.items(), cycle(COLOURS), cycle(MARKERS))
    for row, ((accuracy, own), colour, marker) in enumerate(looks):
        name, path, crosses = formatting.accuracy(accuracy), [], []
        strip = top * (low / top) ** (ROW * (row + 2.2))
        for x, revision in enumerate(revisions):
            if not (cell := own.get(revision.label)):
                continue
            seconds = cell.seconds if cell.verdict is Verdict.VERIFIED else None
            path.append((x, 1000 * seconds if seconds else math.nan))
            crosses += [] if seconds else [x]
            numbers = {"commit": revision.label, "subject": revision.subject}
            what = f"{formatting.ms(seconds)} ms" if seconds else cell.verdict
            subject = formatting.cut(formatting.plain(revision.subject), SUBJECT)
            points.append(
                Point(
                    *(x, 1000 * seconds if seconds else strip, f"accuracy {name}"),
                    numbers | {"verdict": str(cell.verdict), "seconds": seconds},
                    f"{what} at {revision.label} {subject}".strip(),
                )
            )
        for (x0, y0), (x1, y1) in pairwise(path):
            is_next = revisions[x1].position == revisions[x0].position + 1
            ax.plot([x0, x1], [y0, y1], color=colour, linestyle="-" if is_next else ":")
        size = max(8 - 2 * row, 3)  # accuracies often share a time, and each is to show
        ax.plot(*zip(*path, strict=True), c=colour, marker=marker, ms=size, ls="", label=name)
        ax.plot(crosses, [strip] * len(crosses), color=colour, marker="x", linestyle="", mew=1.4)
    for x, revision in enumerate(revisions):
        if revision.reason:
            ax.axvspan(x - 0.4, x + 0.4, color=WASH, linewidth=0, zorder=0)
    ticks = spread_out(len(revisions), MOST_LABELS)
    labels = [revisions[x].label.removesuffix("-tree") for x in ticks]
    ax.set_xticks(ticks, labels, rotation=40, ha="right", rotation_mode="anchor", size=7)
    ax.legend(loc="upper center", ncols=6, borderaxespad=0, handletextpad=0, columnspacing=0.8)
    ax.grid(axis="y")
    return points
