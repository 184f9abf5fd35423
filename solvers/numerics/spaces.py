"""What `lagrangian.py` asks of its linear algebra, which `columns.py` and `kernel.py` each give.

A space keeps the gradient's negative, `pull` = Σ β x − w, by adding up changes, so that its
rounding is relative to those. numba compiles the method for a space only when a problem needs it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload

from .jit import OPTIONS, leaf
from .working import Working

RIDGES = (4e-15, 4e-12)  # on a diagonal, relative: what rounding takes from it, and a second try
UPDATES = 20  # a factor costs as much as updating it with one row for every this many of its order
ZERO = 1e-5  # a w whose scores spread by less than this is measured against that

Step = tuple[float, float, float, float]


def shift(space: Any, i: int, change: float) -> None:
    """Row i's β has changed by this much."""


def direction(space: Any, W: Working, live: int, sigma: float) -> Step:
    """Find Newton's step.

    Returns the slope and the curvature of ½‖w‖² − w.Σ β x along it (NaN if there is no step), its
    size beside w's, and the radius times ‖w‖.
    """
    raise NotImplementedError


def measure(space: Any, W: Working, start: int, stop: int, is_stale: bool) -> None:
    """Write the change that the step makes in these rows' e, and if it is stale e itself."""


def advance(space: Any, length: float) -> None:
    """Take that much of the step."""


def method(kind: type, generic: Callable[..., Any], **more: Any) -> Callable[[Any], Any]:
    """Make a function the one that compiled code calls as `generic`, on a space of this kind."""

    def register(function: Any) -> Any:
        options: Any = OPTIONS | {"_nrt": False} | more

        @overload(generic, jit_options=options, strict=False)
        def choose(space: Any, *_: Any) -> Any:
            return function if space.instance_class is kind else None

        return function

    return register


@leaf
def step(slope: float, curvature: float, dw2: float, w2: float, radius: float) -> Step:
    """From ‖dw‖² and ‖w‖²."""
    size = np.sqrt(max(dw2, 0.0) / max(w2, (ZERO / radius) ** 2))
    return slope, max(curvature, 0.0), size, np.sqrt(max(w2, 0.0)) * radius
