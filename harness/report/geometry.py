"""A problem's optimum, drawn: the hyperplane, margin, support vectors and slacks, or the hulls."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from msgspec.structs import replace
from scipy.spatial import ConvexHull

from marginbench.datasets import InputError, Problem
from marginbench.datasets.arrays import Array

from ..checking.projection import NEAR, view
from ..store.records import Picture, ProblemRecord
from ..verdicts import Outcome
from . import formatting, formulations
from .figures import ASPECT, COLOURS, GREY, INK, WASH, Gallery, Key, Panel, Pen, Point
from .viewport import CLASSES, Viewport

if TYPE_CHECKING:
    from marginbench.solvers import Answer

    from ..checking.optimum import Optimum

KEY = (
    "Blue circles are the positive class and tan squares the negative one. The thick line is the"
    " proved hyperplane, and the dashed ones are its boundaries at ±1. Support vectors are"
    " outlined, and a thin line from a row to its boundary is its slack. Rows far from a narrow"
    " margin are cropped."
)
HYPERPLANE: Any = {"color": INK, "linewidth": 2.2, "zorder": 4}
BOUNDARY: Any = {"color": GREY, "linewidth": 0.9, "linestyle": (0, (4, 3))}
SLACK: Any = {"color": GREY, "linewidth": 0.5, "alpha": 0.6, "zorder": 1}
LABEL: Any = {"size": 9, "bbox": {"fc": "white", "ec": "none", "alpha": 0.85, "pad": 1.5}}
Lines = list[tuple[Pen, list[float]]]  # w1, w2 and b, in the picture's coordinates


def panel(problem: ProblemRecord, picture: Picture, lines: Lines) -> Panel:
    note = formatting.proved(problem).replace("margin", "margin 2/‖w‖ =")
    if problem.outcome is Outcome.NON_SEPARABLE:
        is_about_origin = problem.intercept == "none"
        note += ": 0 is in the hull of the y x" if is_about_origin else ": the hulls share a point"
    if words := formulations.words(problem):
        note += f"; {words}"
    if picture.projected:
        note += f"; projected from {problem.d:,} dimensions" * (problem.d > 2)
    if len(picture.points) < problem.n:
        note += f"; {len(picture.points):,} of {problem.n:,} rows"
    key = _key(problem, picture, {-1: "−1", 1: "+1"})
    return Panel(problem.name, note, lambda ax: _draw(ax, problem, picture, lines), key)


def save_plot(
    problem: Problem,
    optimum: "Optimum",
    path: str | PathLike[str],
    answer: "Answer | None" = None,
) -> None:
    """Draw a problem's optimum, with an answer's hyperplane over it, to an image file."""
    path = Path(path)
    types = sorted(set(FigureCanvasBase.get_supported_filetypes()) - {"pgf", "raw", "rgba"})
    if path.suffix[1:].lower() not in types:
        raise InputError(f"{path}: an image's name must end in .{formatting.series(types, 'or')}")
    plane = _hyperplane(answer, problem.d)
    picture, basis, shift = view(problem, optimum, 1500, None if plane is None else plane[:-1])
    record = ProblemRecord(
        problem.name, "", problem.n, problem.d, problem.C, problem.is_sparse, optimum.outcome
    )
    record.loss, record.intercept = problem.loss, problem.intercept
    record.weighted = problem.is_weighted
    if optimum.w is not None:
        record.margin, record.w, record.b = optimum.margin, optimum.w.tolist(), optimum.b
    lines: Lines = []
    if plane is not None:
        w = plane[:-1] @ basis
        lines = [(Pen("the answer", "pen0", COLOURS[1], ""), [*w, plane[-1] - w @ shift])]
    sheet = Gallery("", "", "", [panel(record, picture, lines)], [pen for pen, _ in lines])
    labels = (formatting.number(v, 12) if isinstance(v, float) else v for v in problem.labels)
    sheet.save(path, _key(record, picture, dict(zip(np.unique(problem.y), labels, strict=True))))


def _key(problem: ProblemRecord, picture: Picture, labels: dict[int, Any]) -> Key:
    key: list[tuple[str, dict[str, Any]]] = []
    for sign in sorted(set(picture.labels)):
        colour, marker = CLASSES[sign]
        key.append((f"class {labels[sign]}", {"color": colour, "marker": marker, "linestyle": ""}))
    if any(picture.weights):
        key.append((_role(problem), {"marker": "o", "mfc": "white", "mec": INK, "linestyle": ""}))
    if problem.margin:
        key += [("hyperplane", HYPERPLANE), ("boundaries at ±1", BOUNDARY)]
        key += [("slack", SLACK)] * (problem.C is not None)
    return key


def _role(problem: ProblemRecord) -> str:
    """What a row with a positive multiplier is."""
    return "support vector" if problem.outcome is Outcome.OPTIMAL else "conflicting row"


def _hyperplane(answer: "Answer | None", d: int) -> Array | None:
    """w and then b, if the answer has a hyperplane that can be drawn."""
    try:
        plane = np.append(answer.w, answer.b).astype(float)  # type: ignore[union-attr]
    except (AttributeError, TypeError, ValueError):
        return None
    return plane if len(plane) == d + 1 and np.isfinite(plane).all() and plane[:d].any() else None


def _draw(ax: Axes, problem: ProblemRecord, picture: Picture, lines: Lines) -> list[Point]:
    names = ("widest direction", "across it") if picture.projected else ("x₁", "x₂")
    is_conflict = problem.outcome is Outcome.NON_SEPARABLE
    is_about_origin = is_conflict and problem.intercept == "none"
    names = ("x", "") if problem.d == 1 and problem.margin is None else names
    if is_about_origin:
        signed = np.array(picture.points) * np.array(picture.labels)[:, None]
        picture = replace(picture, points=signed.tolist())
        names = (f"y x, {names[0]}", names[1]) if problem.d > 2 else (f"y {names[0]}", "y x₂")
    if problem.margin is None:
        viewport = Viewport(picture)
    else:
        if picture.projected:
            names, w, b = ("distance along w", "across w"), [2 / problem.margin, 0.0], 0.0
        else:
            w, b = problem.w or [], problem.b or 0.0
        viewport = Viewport(picture, _near_margin(picture, np.array(w), b))
        _optimum(ax, viewport, *viewport.plane(w[0], w[1], b), problem)
    viewport.frame(ax, names)
    if is_about_origin:
        # A flat picture has the classes apart, and their one hull between them.
        _hull(ax, viewport, viewport.points * [1, not viewport.is_flat], GREY)
        _star(ax, viewport, -viewport.origin / viewport.unit, "0 is in the hull")
    elif is_conflict:
        for label, (colour, _) in CLASSES.items():
            _hull(ax, viewport, viewport.points[viewport.labels == label], colour)
        weights = viewport.weights * (viewport.labels > 0)
        _star(ax, viewport, weights @ viewport.points / weights.sum(), "in both hulls")
    viewport.rows(ax, viewport.weights > 0)
    for pen, line in lines:
        normal, intercept = viewport.plane(*line)
        if normal.any() and np.isfinite([*normal, intercept]).all():
            style: Any = pen.style | {"marker": "", "linewidth": 1.0, "zorder": 5}
            ax.plot(*viewport.ends(normal, intercept).T, **style)
    return viewport.listing(viewport.weights > 0, _role(problem), weight=picture.weights)


def _near_margin(picture: Picture, w: Array, b: float) -> Array:
    """What the frame must hold: the support vectors, some more rows and, unless the margin dwarfs
    the data, a point of each boundary."""
    points, is_support = np.array(picture.points), np.array(picture.weights) > 0
    scores = abs(points @ w + b)
    reach = np.sort(scores[~is_support])[: 2 * NEAR].max(initial=12)
    seen = points[is_support | (scores <= reach)]
    centre = seen.mean(axis=0)
    feet = centre + np.outer(np.array([-1, 1]) - (centre @ w + b), w / (w @ w))
    return (
        np.vstack([seen, feet])
        if abs(feet - centre).max() < 5 * np.ptp(points, axis=0).max()
        else seen
    )


def _optimum(ax: Axes, viewport: Viewport, w: Array, b: float, problem: ProblemRecord) -> None:
    below, above = viewport.ends(w, b, -1), viewport.ends(w, b, 1)
    ax.fill(*np.vstack([below, above[::-1]]).T, color=WASH, zorder=0)
    for ends in (below, above):
        ax.plot(*ends.T, **BOUNDARY)
    ax.plot(*viewport.ends(w, b).T, **HYPERPLANE)

    # One step raises the score by 1, at right angles to the hyperplane as the reader sees it.
    step = w * (viewport.span / [ASPECT, 1]) ** 2
    step /= step @ w
    if problem.C is not None:
        slack = 1 - viewport.labels * (viewport.points @ w + b)
        starts = viewport.points[slack > 1e-6]
        stops = starts + np.outer((viewport.labels * slack)[slack > 1e-6], step)
        path = np.stack([starts, stops, np.full_like(starts, np.nan)], axis=1).reshape(-1, 2)
        ax.plot(*path.T, **SLACK)

    # The arrow goes where the hyperplane is in view and farthest from any row.
    first, last = viewport.ends(w, b)
    spots = first + np.outer(np.linspace(0, 1, 41), last - first)
    spots = spots[(abs(spots - viewport.middle) + abs(step) < 0.46 * viewport.span).all(axis=1)]
    if len(spots) and abs(step / viewport.span).max() > 0.015 and (viewport.is_true or not w[1]):
        apart = np.linalg.norm((spots[:, None] - viewport.points) / viewport.span, axis=2).min(
            axis=1
        )
        spot = spots[np.argmax(apart)]
        arrow = {"arrowstyle": "<->", "shrinkA": 0, "shrinkB": 0, "mutation_scale": 8, "color": INK}
        ax.annotate("", tuple(spot + step), tuple(spot - step), arrowprops=arrow, zorder=6)


def _hull(ax: Axes, viewport: Viewport, points: Array, colour: str) -> None:
    # Qhull's joggle copes with rows on one line; it needs three rows or more.
    points = np.tile(points, (3, 1))
    hull = ConvexHull((points - viewport.middle) / viewport.span + 1, qhull_options="QJ")
    ax.fill(*points[hull.vertices].T, facecolor=f"{colour}38", edgecolor=colour, linewidth=1.2)


def _star(ax: Axes, viewport: Viewport, point: Array, text: str) -> None:
    x, y = point
    if viewport.is_flat:
        ax.plot([x, x], [-1, 1], color=INK, linewidth=0.8)
        y = 0
    ax.plot(x, y, "*", color=INK, mec="white", mew=0.8, ms=14, zorder=6)
    side = 1 if x < viewport.middle[0] else -1
    place: Any = {"textcoords": "offset points", "ha": "left" if side > 0 else "right"}
    ax.annotate(text, (x, y), (10 * side, -3), zorder=7, **place, **LABEL)
