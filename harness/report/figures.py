"""Panels, and their homes: an SVG each in a page, a PDF each for a paper, or a sheet of them."""

import io
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context, rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle

from . import formatting

INK, GREY, GRID, WASH = "#1c2430", "#6b7480", "#e8ebef", "#f1f3f6"
# The colours of Okabe and Ito and of Paul Tol that stay farthest apart under each kind of colour
# blindness. So many are still easy to confuse, so each also has its own marker.
COLOURS = [
    *("#0072b2", "#d55e00", "#663333", "#aa3377", "#66ccee", "#bbcc33", "#222255"),
    *("#ee99aa", "#666633", "#ee8866", "#6699cc", "#004488", "#ee3377", "#999933"),
]
BLUE, TAN = "#749dc8", "#e0bf98"  # the classes are pale, which leaves the strong colours to solvers
PALETTE = [*COLOURS, BLUE, TAN]
DARK_PALETTE = [  # the same hues, for a dark page
    *("#3d9be0", "#f0781e", "#b98b7a", "#d957a5", "#8fe0f7", "#bbcc33", "#d5d5ff"),
    *("#f7b3c0", "#8f9a62", "#ffb088", "#7fa6bd", "#7c7cff", "#ff4d6d", "#e8d27a"),
    *("#4a77a6", "#96703f"),
]
# In a page, these colours are CSS variables, so that they follow the reader's theme.
VARIABLES = {INK: "ink", GREY: "grey", GRID: "grid", WASH: "wash", "#ffffff": "paper"}
VARIABLES |= {colour: f"c{k}" for k, colour in enumerate(PALETTE)}
MARKERS: list[Any] = [*"os^Dv*PX<>", (6, 1, 0), *"pd"]
WIDTH, HEIGHT = 4.2, 3.3  # of a panel, in inches
BOX = (0.16, 0.145, 0.795, 0.83)  # its axes: left, bottom, width, height
ASPECT = WIDTH * BOX[2] / (HEIGHT * BOX[3])
STYLE: Any = {
    **{k: v for k, v in rcParamsDefault.items() if k != "backend"},  # not the user's matplotlibrc
    "font.size": 9.5,
    "text.parse_math": False,  # a $ in a name is a $
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "grid.color": GRID,
    "lines.linewidth": 1.3,
    "lines.markersize": 5,
    "legend.frameon": False,
    "savefig.dpi": 160,
    "svg.hashsalt": "marginbench",  # so that the same run gives the same file
}
COLUMN = 3.3  # inches, which fits a column of the usual two-column styles
PAPER_BOX = (0.58, 0.42, 2.58, 2.58 / ASPECT)  # its axes, in inches from the top of the legend
PAPER: Any = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # like a paper's Times, and quick to embed
    "font.size": 9,
    "lines.linewidth": 1.0,
    "lines.markersize": 4,
    "xtick.color": INK,
    "ytick.color": INK,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}
RAW_DASHES = (0, (3, 1.5))
DASHES: list[Any] = ["-", (0, (1, 1)), (0, (6, 1.2, 1, 1.2))]  # on paper, they stand in for colour
LIGHTEST = 0.45  # the luma of a line that is still plain when printed in grey
MOST_READINGS = 30  # points of a line that a page can read out

Key = Sequence[tuple[str, dict[str, Any]]]  # a legend's names, each with the style of its line


@dataclass(frozen=True)
class Pen:
    """How one solver is drawn, throughout a report."""

    name: str
    key: str  # stands for the name in a page's markup
    colour: str
    marker: Any
    dashes: Any = "-"

    @property
    def style(self) -> dict[str, Any]:
        look = {"color": self.colour, "marker": self.marker, "linestyle": self.dashes}
        return look | {"gid": self.key}

    @property
    def polygon(self) -> str:
        """The marker, as the points of an SVG polygon about the origin."""
        shape: Any = MarkerStyle(self.marker)
        # Curves are flattened to the nearest unit, so the shape is drawn large and then shrunk.
        path = shape.get_path().transformed(shape.get_transform().scale(80, -80))
        return " ".join(f"{x / 10:.1f},{y / 10:.1f}" for x, y in path.to_polygons()[0])


def pens(solvers: list[str], is_for_paper: bool = False) -> dict[str, Pen]:
    """Colours go by name and not by rank, so that runs of the same solvers look alike.

    `svc[raw]` has the colour of `svc`, dashed.
    """
    bases = sorted({solver.removesuffix("[raw]") for solver in solvers})
    found = {}
    for k, solver in enumerate(solvers):
        place = bases.index(solver.removesuffix("[raw]"))
        colour, marker, dashes = COLOURS[place % len(COLOURS)], MARKERS[place % len(MARKERS)], "-"
        if is_for_paper:
            colour, dashes = _darkened(colour), DASHES[place % len(DASHES)]
        is_raw = solver.endswith("[raw]")
        found[solver] = Pen(solver, f"pen{k}", colour, marker, RAW_DASHES if is_raw else dashes)
    return found


class Point(NamedTuple):
    """A point that a panel drew, and its values."""

    x: float
    y: float
    series: str  # the solver or the class
    numbers: dict[str, Any]  # in full, for a spreadsheet
    reading: str = ""  # in short, for a reader who points at it
    pen: Pen | None = None


@dataclass
class Panel:
    title: str
    note: str
    draw: Callable[[Axes], list[Point]]
    key: Key = ()  # what a legend needs besides the pens

    def svg(self, gallery: str) -> tuple[str, list[Any]]:
        """Markup for a page, which sets the title and the note, and what it can read out.

        Its ids are its gallery's own: a browser ignores a clip path in a view that is hidden.
        """
        with rc_context(STYLE | {"svg.fonttype": "none", "svg.hashsalt": gallery}):
            figure = Figure((WIDTH, HEIGHT))
            points = self.draw(ax := figure.add_axes(BOX))
            figure.savefig(buffer := io.StringIO(), format="svg")
        text = buffer.getvalue()
        text = re.sub(r"<(metadata|style)\b.*?</\1>", "", text[text.index("<svg") :], flags=re.S)
        text = re.sub(r'<g id="(pen\d+)"', r'<g class="pen \1"', text)
        text = re.sub(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;?|(?<=\.\d\d)\d+(?=[ "])', "", text)
        text = re.sub(r": (#[0-9a-f]{6})", lambda found: f":{themed(found[1])}", text)
        return " ".join(text.split()), _readings(points, ax)

    def pdf(self, path: Path) -> list[Point]:
        """One column wide, with a legend and no title, which a paper's caption gives."""
        left, bottom, width, height = PAPER_BOX
        with rc_context(STYLE | PAPER):
            figure = Figure((COLUMN, COLUMN))
            points = self.draw(ax := figure.add_axes(BOX))
            drawn = dict.fromkeys(point.pen for point in points if point.pen)
            bottom += _legend(figure, [*self.key, *((pen.name, pen.style) for pen in drawn)])
            figure.set_figheight(whole := bottom + height + 0.08)
            ax.set_position((left / COLUMN, bottom / whole, width / COLUMN, height / whole))
            figure.savefig(path, metadata={"CreationDate": None})
        return points


@dataclass
class Gallery:
    key: str  # names its files
    title: str
    text: str
    panels: list[Panel]
    pens: list[Pen] = field(default_factory=list)
    columns: int = 3
    is_view: bool = False  # one of several on the same runs, of which a page shows one at a time

    def save(self, path: Path, key: Key = ()) -> None:
        """All the panels on one sheet, with their titles and a legend of `key` and the pens."""
        columns = min(self.columns, len(self.panels))
        rows = -(-len(self.panels) // columns)
        heads = [(_fold(p.title, 46), _fold(p.note, 56)) for p in self.panels]
        head = 0.25 + 0.17 * max(f"{title}\n{note}".count("\n") + 1 for title, note in heads)
        with rc_context(STYLE):
            figure = Figure((width := columns * WIDTH, HEIGHT))
            legend = _legend(figure, [*key, *((pen.name, pen.style) for pen in self.pens)])
            figure.set_figheight(height := rows * (HEIGHT + head) + legend)
            for k, (panel, (title, note)) in enumerate(zip(self.panels, heads, strict=True)):
                x = (k % columns + BOX[0]) * WIDTH
                y = height - (k // columns + 1) * (HEIGHT + head) + BOX[1] * HEIGHT
                box = x / width, y / height, BOX[2] * WIDTH / width, BOX[3] * HEIGHT / height
                panel.draw(ax := figure.add_axes(box))
                above: Any = {"xycoords": "axes fraction", "textcoords": "offset points"}
                lift = 8 + 11.5 * len(note.splitlines())
                ax.annotate(title, (0, 1), (-30, lift), va="bottom", weight="bold", **above)
                ax.annotate(note, (0, 1), (-30, 6), va="bottom", size=9, color=GREY, **above)
            figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def themed(colour: str) -> str:
    return f"var(--{VARIABLES[colour]})" if colour in VARIABLES else colour


def _darkened(colour: str) -> str:
    rgb = np.array(to_rgb(colour))
    return to_hex(tuple(rgb * min(1, LIGHTEST / (rgb @ [0.299, 0.587, 0.114]))))


def _legend(figure: Figure, key: Key) -> float:
    """Set it at the figure's foot, in as many columns as fit. Returns its height in inches."""
    if not key:
        return 0
    em = rcParams["font.size"] / 72
    names = [textwrap.fill(formatting.plain(name), 32) for name, _ in key]
    longest = max(len(line) for name in names for line in name.splitlines() or [""])
    across = max(1, int(figure.get_figwidth() / (em * (4 + 0.55 * longest))))
    handles = [Line2D([], [], **style) for _, style in key]
    gaps: Any = {
        "handlelength": 2.6,
        "handletextpad": 0.5,
        "columnspacing": 0.9,
        "borderaxespad": 0,
    }
    figure.legend(handles, names, loc="lower center", ncols=across, **gaps)
    lines = max(name.count("\n") + 1 for name in names)
    return em * (0.6 + -(-len(names) // across) * (0.4 + 1.2 * lines))


def _readings(points: list[Point], ax: Axes) -> list[Any]:
    """For each series: its name, its pen's key, and [x, y, reading] in the units of the SVG."""
    series = defaultdict(list)
    for point in filter(lambda p: p.reading, points):
        series[point.series].append(point)
    found = []
    for name, own in series.items():
        own = [own[k] for k in spread_out(len(own), MOST_READINGS)]
        x, y = ax.transData.transform([(p.x, p.y) for p in own]).T * 72 / ax.figure.dpi
        places = zip(x, 72 * HEIGHT - y, own, strict=True)
        marks = [[round(x), round(y), point.reading] for x, y, point in places]
        found.append([formatting.plain(name), own[0].pen and own[0].pen.key, marks])
    return found


def spread_out(count: int, most: int) -> list[int]:
    """At most so many indices, evenly spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _fold(text: str, width: int) -> str:
    """Wrapped at spaces, or at the commas of a name such as `separable[n=100,d=2]`."""
    spaced = re.sub(r",(?=[^\s\d])", ",\N{EM SPACE} ", formatting.plain(text))
    folded = textwrap.fill(spaced, width, max_lines=4)
    return re.sub("\N{EM SPACE} ?", "", folded)
