"""The viewport in which a picture's rows and lines are drawn."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from marginbench.datasets.arrays import Array

from ..store.records import Picture
from . import formatting
from .figures import ASPECT, BLUE, INK, TAN, Point

CLASSES = {1: (BLUE, "o"), -1: (TAN, "s")}


class Viewport:
    """A picture in coordinates (x − origin) / unit, so that no offset or unit upsets the plot.

    It holds the points `seen`, by default every row.
    """

    def __init__(self, picture: Picture, seen: Array | None = None) -> None:
        self.points, self.labels = np.array(picture.points), np.array(picture.labels)
        self.picture, self.weights = picture, np.array(picture.weights)
        seen = self.points if seen is None else seen
        middle, span = (seen.max(axis=0) + seen.min(axis=0)) / 2, np.ptp(seen, axis=0)
        self.is_flat = picture.projected and span[1] <= 1e-12 * span[0]  # as when d = 1
        self.is_true = not picture.projected and span.max() <= 20 * span.min()  # keeps angles
        span = np.where(span > 0, span, span.max() or 1.0)
        if self.is_true:
            span = max(span[0] / ASPECT, span[1]) * np.array([ASPECT, 1])
        self.unit = 10 ** np.floor(np.log10(np.full(2, span[1]) if self.is_true else span))
        self.origin = np.where(
            abs(middle) > 100 * span, np.round(middle / self.unit) * self.unit, 0
        )
        self.unit[(self.unit >= 0.01) & (self.unit <= 100)] = 1
        self.points = (self.points - self.origin) / self.unit
        self.middle, self.span = (middle - self.origin) / self.unit, 1.12 * span / self.unit
        if self.is_flat:  # each class gets a row of its own
            self.points[:, 1], self.middle[1], self.span[1] = self.labels, 0, 5
        self.in_view = (abs(self.points - self.middle) <= self.span / 2).all(axis=1)

    def frame(self, ax: Axes, names: tuple[str, str]) -> None:
        low, high = self.middle - self.span / 2, self.middle + self.span / 2
        ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        for axis, name, origin, unit in zip(
            (ax.xaxis, ax.yaxis), names, self.origin, self.unit, strict=True
        ):
            if origin:
                shift = min(
                    (formatting.power(abs(origin), 15), formatting.number(abs(origin), 15)), key=len
                )
                name += f" {'−' if origin > 0 else '+'} {shift}"
            axis.set_label_text(
                name + (f", in units of {formatting.number(unit)}" if unit != 1 else "")
            )
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda v, _: f"{v:g}".replace("-", "−")))
        if self.is_flat:
            ax.set(ylabel="class", yticks=[-1, 1])

    def plane(self, w1: float, w2: float, b: float) -> tuple[Array, float]:
        """A hyperplane of the picture, in the viewport's coordinates."""
        w = np.array([w1, 0.0 if self.is_flat else w2])
        return w * self.unit, b + w @ self.origin

    def ends(self, w: Array, b: float, level: float = 0.0) -> Array:
        """Two points of the line w.x + b = level, on opposite edges of the frame."""
        k = int(np.argmax(abs(w) * self.span))  # solve for this coordinate
        ends = self.middle + np.outer([-0.5, 0.5], self.span)
        ends[:, k] = (level - b - w[1 - k] * ends[:, 1 - k]) / w[k]
        return ends.clip(self.middle - 1e3 * self.span, self.middle + 1e3 * self.span)

    def rows(self, ax: Axes, outlined: Array) -> None:
        size = np.interp(self.in_view.sum(), [60, 300, 1500], [4.5, 3.4, 2.2])
        width = 0.8 if size > 3 else 0.4
        for label, (colour, marker) in CLASSES.items():
            for is_outlined in (False, True):
                x, y = self.points[
                    (self.labels == label) & (outlined == is_outlined) & self.in_view
                ].T
                edge = width * is_outlined
                ax.plot(x, y, marker, color=colour, mec=INK, mew=edge, ms=size + edge, zorder=3)

    def listing(self, outlined: Array, role: str, **columns: Any) -> list[Point]:
        """Every row, in the picture's own coordinates. The outlined ones in view are read out."""
        found, is_read = [], outlined & self.in_view
        for k in np.argsort(self.points[:, 0]).tolist():
            (x, y), label = self.picture.points[k], self.picture.labels[k]
            numbers = {"label": label, "x": x, "y": y} | {c: v[k] for c, v in columns.items()}
            reading = ""
            if is_read[k]:
                reading = f"{role} at ({formatting.number(x, 6)}, {formatting.number(y, 6)})"
            name = "positive class" if label > 0 else "negative class"
            found.append(Point(self.points[k, 0], self.points[k, 1], name, numbers, reading))
        return found
