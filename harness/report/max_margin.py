"""Why the optimum is the maximum margin, in four steps that each enlarge a ball about every row.

y (w.x + b) ≥ 1 says that a ball of radius 1/‖w‖ about x stays on its own side of the hyperplane.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from scipy.optimize import brentq

from marginbench.datasets import generate
from marginbench.datasets.arrays import Array

from ..store.records import Picture, ProblemRecord
from . import formatting, formulations
from .figures import GREY, INK, Gallery, Panel, Point
from .geometry import BOUNDARY
from .viewport import CLASSES, Viewport

VISIBLE = 0.01  # the least margin, as a share of the data's extent, whose balls can be seen
GENERATED = "planted[n=24,d=2,margin=1.5,support=3]"
CAPTIONS = {
    "(a) Any feasible hyperplane": "No ball reaches it, so there is room to spare.",
    "(b) Scale w and b down": "The line stays; the balls grow until one touches.",
    "(c) Move b": "The line slides until both classes touch it.",
    "(d) Turn w": "No slide or turn makes more room: the optimum.",
}


@dataclass
class Step:
    """The hyperplane u.x = level, for a unit vector u, with ‖w‖ = 1 / radius."""

    u: Array
    level: float
    radius: float

    def touches(self, points: Array) -> Array:
        return abs(points @ self.u - self.level) <= self.radius * (1 + 1e-6)


def steps(points: Array, labels: Array, w: Array) -> list[Step]:
    """From a feasible hyperplane to the optimal one, whose normal is w."""

    def widest(turn: float) -> Step:
        angle = np.arctan2(w[1], w[0]) + turn
        u = np.array([np.cos(angle), np.sin(angle)])
        low, high = (points[labels < 0] @ u).max(), (points[labels > 0] @ u).min()
        return Step(u, (low + high) / 2, (high - low) / 2)

    best = widest(0)
    turns = (
        brentq(lambda t: widest(t).radius - 0.6 * best.radius, 0, end) for end in (np.pi, -np.pi)
    )
    slid = widest(max(turns, key=abs))
    level = slid.level + 0.4 * slid.radius
    return [*(Step(slid.u, level, share * slid.radius) for share in (0.36, 0.6)), slid, best]


def example(name: str, picture: Picture, w: list[float]) -> tuple[str, Viewport, list[Step]]:
    """The steps, in a viewport that closes in on the rows whose balls touch in any of them."""
    points, labels = np.array(picture.points), np.array(picture.labels)
    found = steps(points - points[0], labels, np.array(w))
    touching = points[np.any([step.touches(points - points[0]) for step in found], axis=0)]
    room = 3 * found[-1].radius
    corners = touching.min(axis=0) - room, touching.max(axis=0) + room
    middle, side = np.mean(corners, axis=0), np.ptp(corners, axis=0)
    side = np.maximum(side, side.max() / 2)  # a frame that keeps the balls round
    viewport = Viewport(picture, np.array([middle - side / 2, middle + side / 2]))
    return name, viewport, steps(viewport.points, labels, np.array(w))


def gallery(problems: list[ProblemRecord]) -> Gallery:
    def clarity(found: tuple[str, Viewport, list[Step]]) -> float:
        return float(found[2][-1].radius / found[1].span[1])

    planar = [p for p in problems if p.d == 2 and p.C is None and p.margin and p.picture and p.w]
    planar = list(filter(formulations.is_default, planar))  # the steps move b at no cost
    has_others = not all(map(formulations.is_default, problems))
    examples = [
        example(f"{p.name}, from this run", p.picture, p.w)
        for p in sorted(planar, key=lambda p: p.n)[:20]
        if p.picture and p.w and (p.margin or 0) > VISIBLE * np.ptp(p.picture.points, axis=0).max()
    ]
    if not examples:
        made: Any = generate(GENERATED)
        name = f"{GENERATED}, as this run has no picture of a separable two-dimensional problem"
        name += " of that formulation" * has_others
        name += " with a margin wide enough to see" * bool(planar)
        examples = [example(name, Picture(made.X.tolist(), made.y.tolist(), []), made.w)]
    source, viewport, found = max(examples, key=clarity)
    panels = []
    befores = None, None, found[1], found[2]
    for (title, note), step, before in zip(CAPTIONS.items(), found, befores, strict=True):
        note += f" Radius {formatting.number(step.radius * viewport.unit[0])}."
        panels.append(Panel(title, note, partial(_draw, viewport, step, before)))
    text = (
        "The constraint y (w·x + b) ≥ 1 says that a ball of radius 1/‖w‖ about each row stays on"
        " its own side of the hyperplane. To minimise ‖w‖ is to make the balls as large as they can"
        " be, and their diameter 2/‖w‖ is then the margin. Balls that touch are outlined, and a"
        " dashed line is the hyperplane of the step before."
    )
    text += " This is the hard margin with a free intercept and no weights." * has_others
    text += f" Computed from {source}."
    return Gallery("why", "Why this is the maximum margin", text, panels, columns=2)


def _draw(viewport: Viewport, step: Step, before: Step | None, ax: Axes) -> list[Point]:
    viewport.frame(ax, ("x₁", "x₂"))
    touches = step.touches(viewport.points)
    for label, (colour, marker) in CLASSES.items():
        for rows, look in (
            (~touches, {"facecolor": f"{colour}40", "edgecolor": colour, "linewidth": 0.6}),
            (touches, {"facecolor": f"{colour}d0", "edgecolor": INK, "linewidth": 1, "zorder": 2}),
        ):
            centres, size = viewport.points[rows & (viewport.labels == label)], 2 * step.radius
            place = {"units": "xy", "offsets": centres, "offset_transform": ax.transData}
            if len(centres):
                ax.add_collection(EllipseCollection(size, size, 0, **place, **look), autolim=False)  # type: ignore[arg-type]
        ax.plot(
            *viewport.points[viewport.labels == label].T, marker, color=GREY, ms=2, mew=0, zorder=3
        )
    if before:
        ax.plot(*viewport.ends(before.u, -before.level).T, **BOUNDARY, zorder=3)
    ax.plot(*viewport.ends(step.u, -step.level).T, color=INK, linewidth=1.6, zorder=4)
    unit = viewport.unit[0]
    distances = ((viewport.points @ step.u - step.level) * unit).tolist()
    radii = [step.radius * unit] * len(distances)
    return viewport.listing(touches, "touching ball", distance=distances, radius=radii)
