"""Panels, and their two homes: one SVG each in a page, or a sheet of them in an image file."""

import io
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from matplotlib import rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle

from . import formatting

INK, GREY = "#1c2430", "#6b7480"
# The colours of Okabe and Ito and of Paul Tol that stay farthest apart under each kind of colour
# blindness. So many are still easy to confuse, so each also has its own marker.
COLOURS = [
    *("#0072b2", "#d55e00", "#663333", "#aa3377", "#66ccee", "#bbcc33", "#222255"),
    *("#ee99aa", "#666633", "#ee8866", "#6699cc", "#004488", "#ee3377", "#999933"),
]
MARKERS: list[Any] = [*"os^Dv*PX<>", (6, 1, 0), *"pd"]
WIDTH, HEIGHT = 4.2, 3.3  # of a panel, in inches
BOX = (0.145, 0.145, 0.81, 0.83)  # its axes: left, bottom, width, height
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
    "grid.color": "#e8ebef",
    "lines.linewidth": 1.3,
    "lines.markersize": 5,
    "legend.frameon": False,
    "savefig.dpi": 160,
    "svg.hashsalt": "marginbench",  # so that the same run gives the same file
}


@dataclass(frozen=True)
class Pen:
    """How one solver is drawn, throughout a report."""

    name: str
    key: str  # stands for the name in a page's markup
    colour: str
    marker: Any
    is_dashed: bool = False

    @property
    def style(self) -> dict[str, Any]:
        line = (0, (3, 1.5)) if self.is_dashed else "-"
        return {"color": self.colour, "marker": self.marker, "linestyle": line, "gid": self.key}

    @property
    def polygon(self) -> str:
        """The marker, as the points of an SVG polygon about the origin."""
        shape: Any = MarkerStyle(self.marker)
        # Curves are flattened to the nearest unit, so the shape is drawn large and then shrunk.
        path = shape.get_path().transformed(shape.get_transform().scale(80, -80))
        return " ".join(f"{x / 10:.1f},{y / 10:.1f}" for x, y in path.to_polygons()[0])


def pens(solvers: list[str]) -> dict[str, Pen]:
    """Colours go by name and not by rank, so that runs of the same solvers look alike.

    `svc[raw]` has the colour of `svc`, dashed.
    """
    bases = sorted({solver.removesuffix("[raw]") for solver in solvers})
    found = {}
    for k, solver in enumerate(solvers):
        place = bases.index(solver.removesuffix("[raw]"))
        colour, marker = COLOURS[place % len(COLOURS)], MARKERS[place % len(MARKERS)]
        found[solver] = Pen(solver, f"pen{k}", colour, marker, solver.endswith("[raw]"))
    return found


@dataclass
class Panel:
    title: str
    note: str
    draw: Callable[[Axes], None]

    def svg(self) -> str:
        """Markup for a page. The title and the note are left to the page, which wraps them."""
        with rc_context(STYLE | {"svg.fonttype": "none"}):
            figure = Figure((WIDTH, HEIGHT))
            self.draw(figure.add_axes(BOX))
            figure.savefig(buffer := io.StringIO(), format="svg")
        text = buffer.getvalue()
        text = re.sub(r"<(metadata|style)\b.*?</\1>", "", text[text.index("<svg") :], flags=re.S)
        text = re.sub(r'<g id="(pen\d+)"', r'<g class="pen \1"', text)
        text = re.sub(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;?|(?<=\.\d\d)\d+(?=[ "])', "", text)
        return " ".join(text.split())


@dataclass
class Gallery:
    key: str  # names its file
    title: str
    text: str
    panels: list[Panel]
    pens: list[Pen] = field(default_factory=list)
    columns: int = 3

    def save(self, path: Path, key: Sequence[tuple[str, dict[str, Any]]] = ()) -> None:
        """All the panels on one sheet, with their titles and a legend of `key` and the pens."""
        entries = [*key, *((pen.name, pen.style) for pen in self.pens)]
        columns = min(self.columns, len(self.panels))
        rows = -(-len(self.panels) // columns)
        names = [textwrap.fill(formatting.plain(name), 32) for name, _ in entries]
        longest = max((len(line) for name in names for line in name.splitlines()), default=0)
        across = max(1, int(columns * WIDTH / (0.7 + 0.08 * longest)))
        legend = (
            -(-len(names) // across) * 0.22 * max((n.count("\n") + 1 for n in names), default=0)
        )
        heads = [(_fold(p.title, 46), _fold(p.note, 56)) for p in self.panels]
        head = 0.25 + 0.17 * max(f"{title}\n{note}".count("\n") + 1 for title, note in heads)
        width, height = columns * WIDTH, rows * (HEIGHT + head) + legend + 0.15
        with rc_context(STYLE):
            figure = Figure((width, height))
            for k, (panel, (title, note)) in enumerate(zip(self.panels, heads, strict=True)):
                x = (k % columns + BOX[0]) * WIDTH
                y = height - (k // columns + 1) * (HEIGHT + head) + BOX[1] * HEIGHT
                box = x / width, y / height, BOX[2] * WIDTH / width, BOX[3] * HEIGHT / height
                panel.draw(ax := figure.add_axes(box))
                above: Any = {"xycoords": "axes fraction", "textcoords": "offset points"}
                lift = 8 + 11.5 * len(note.splitlines())
                ax.annotate(title, (0, 1), (-30, lift), va="bottom", weight="bold", **above)
                ax.annotate(note, (0, 1), (-30, 6), va="bottom", size=9, color=GREY, **above)
            if names:
                handles = [Line2D([], [], **style) for _, style in entries]
                figure.legend(handles, names, loc="lower center", ncols=across)
            figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def _fold(text: str, width: int) -> str:
    """Wrapped at spaces, or at the commas of a name such as `separable[n=100,d=2]`."""
    spaced = re.sub(r",(?=[^\s\d])", ",\N{EM SPACE} ", formatting.plain(text))
    folded = textwrap.fill(spaced, width, max_lines=4)
    return re.sub("\N{EM SPACE} ?", "", folded)
