"""A warm start for many rows: Newton's method on a smoothed hinge, over growing samples.

With e = 1 − y f(x), the hinge's slope becomes α = clip(σ e, 0, C), and σ rises in stages. Rows are
clear (α = 0), in the band, or at the bound (α = C). While no row changes zone the objective is
quadratic, so only rows that do change cost more than one product with X.
"""

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dposv

from marginbench.datasets.arrays import Array

from .jit import compiled
from .rows import Rows, add_row, dot

CLEAR, BAND, BOUND = range(3)
MAX_STEPS = 100


def smoothed(X: Rows, y: Array, C: float, radius: float) -> tuple[Array, Array, float]:
    """z = (w, b), every row's e, and σ, once the band is too thin to guide Newton's method."""
    D = X.d + 1
    z, stride, thin = np.zeros(D), 1, 2.5 * D + 10
    while 3 * stride * (4 * D + 200) < X.n:
        stride *= 3
    sigma = min(C, 100 * D / (X.n * radius**2))
    zones, steps = Zones(X, y, stride, z, C / sigma), 0
    for _ in range(MAX_STEPS):
        dz = zones.minimiser(sigma, C) - z
        if not np.isfinite(dz).all():
            break
        length = zones.search(z, dz, sigma, C)
        z, width, steps = z + length * dz, C / sigma, steps + 1
        changed, band = zones.update(width), zones.band
        if changed > 0.2 * band + 2 and steps < 8:
            continue
        # A band that a higher σ leaves as it is holds rows that tie, or that no hyperplane clears.
        is_stable = steps == 1 and changed <= 0.05 * band
        is_narrow = width < 1e-7 + 1e-2 * radius * np.linalg.norm(z[:-1]) or width == np.inf
        is_thin = band < (8 if length < 0.2 else 1.5) * thin  # short steps say so too
        is_done, steps = is_thin or (is_stable and is_narrow), 0
        if zones.stride > 1 and (is_done or band**2 < 4 * D * len(zones.e)):
            zones = Zones(X, y, zones.stride // 3, z, width)
        elif is_done:
            break
        elif width > 1.01:  # few rows reach the bound yet, so go straight on until they do
            sigma *= min(width, 100 if is_stable else min(8, (band / thin) ** 2))
        else:
            sigma *= min(2 + 3 * (1 - width) ** 2, band / thin)
    return z, zones.e if zones.stride == 1 else residuals(X, y, 1, z, 1.0), sigma


class Zones:
    """Every stride-th row's residual and zone, and the sums over the zones. Rows end in a 1."""

    def __init__(self, X: Rows, y: Array, stride: int, z: Array, width: float) -> None:
        self.X, self.y, self.stride = X, y, stride
        self.e = residuals(X, y, stride, z, 1.0)
        self.zone = np.zeros(len(self.e), np.int8)
        self.moved = np.empty(len(self.e), np.int64)
        self.sums = np.zeros((3, X.d + 1))  # Σ y x
        self.gram = np.zeros((X.d + 1, X.d + 1), order="F")  # Σ x xᵀ over the band, lower half
        self.band = 0
        self.update(width)

    def update(self, width: float) -> int:
        """Sort the rows into zones anew, and count those that changed."""
        changed, entered, left = _rezone(
            self.X, self.y, self.stride, self.e, width, self.zone, self.sums, self.moved
        )
        self.band += entered - left
        if entered + left < self.band:
            self._add(self.moved[:entered], 1.0)
            self._add(self.moved[len(self.moved) - left :], -1.0)
        else:
            self.gram[:] = 0.0
            self._add(np.flatnonzero(self.zone == BAND) * self.stride, 1.0)
        return changed

    def _add(self, rows: Array, sign: float) -> None:
        if len(self.X.starts):
            _add_sparse(self.X, rows, sign, self.gram.T)
            return
        for start in range(0, len(rows), 512):
            block = lifted(self.X, rows[start : start + 512])
            dsyrk(sign, block.T, 1.0, self.gram, lower=True, overwrite_c=True)

    def minimiser(self, sigma: float, C: float) -> Array:
        """The optimal (w, b) if no row changed zone; NaN if rounding hides it."""
        pull = self.sums[BAND] + (C / sigma * self.sums[BOUND] if C < np.inf else 0)
        H = self.gram.copy("F")
        diagonal = H.ravel("F")[:: len(H) + 1]
        diagonal *= 1 + 1e-12
        diagonal[:-1] += 1 / (sigma * self.stride)
        diagonal[-1] = max(diagonal[-1], 1.0)  # an empty band says nothing of b
        _, z, failed = dposv(H, pull, lower=True, overwrite_a=True)
        return z * np.nan if failed else z

    def search(self, z: Array, dz: Array, sigma: float, C: float) -> float:
        """Step to the minimum along dz, and return the step's length."""
        de = residuals(self.X, self.y, self.stride, dz, 0.0)
        w, dw, weight = z[:-1], dz[:-1], sigma * self.stride
        return _line_search(self.e, de, C / sigma, w @ dw / weight, dw @ dw / weight)


@compiled
def residuals(X: Rows, y: Array, stride: int, z: Array, target: float) -> Array:
    """target − y f(x) on every stride-th row."""
    e, b = np.empty((X.n + stride - 1) // stride), z[-1]
    for p in range(len(e)):
        e[p] = target - y[p * stride] * (dot(X, p * stride, z) + b)
    return e


@compiled
def _line_search(e: Array, de: Array, width: float, slope: float, curvature: float) -> float:
    """Newton's method, kept in a bracket, on the piecewise linear derivative. Updates e."""
    low, high, t = 0.0, np.inf, 1.0
    for _ in range(30):
        first, second = slope + t * curvature, curvature
        for p in range(len(e)):
            moved = e[p] + t * de[p]
            clipped = min(max(moved, 0.0), width)
            first += clipped * de[p]
            second += de[p] * de[p] if clipped == moved else 0.0
        low, high = (t, high) if first < 0 else (low, t)
        guess = t - first / second
        if abs(guess - t) <= 0.03 * t:
            t = guess
            break
        t = guess if low < guess < high else min(2 * t, low + (high - low) / 3)
    for p in range(len(e)):
        e[p] += t * de[p]
    return t


@compiled
def _rezone(
    X: Rows, y: Array, stride: int, e: Array, width: float, zone: Array, sums: Array, moved: Array
) -> tuple[int, int, int]:
    """Rows that enter the band are listed at the start of `moved`, those that leave at its end."""
    changed = entered = left = 0
    for p in range(len(e)):
        old, new = zone[p], np.int8(e[p] > 0) + np.int8(e[p] > width)
        if new != old:
            i, zone[p] = p * stride, new
            changed += 1
            for which, sign in (old, -y[i]), (zone[p], y[i]):
                if which != CLEAR:
                    add_row(sign, X, i, sums[which])
                    sums[which, -1] += sign
            if new == BAND:
                moved[entered] = i
                entered += 1
            elif old == BAND:
                left += 1
                moved[-left] = i
    return changed, entered, left


@compiled
def lifted(X: Rows, rows: Array) -> Array:
    """These rows, dense, each followed by a 1."""
    block = np.zeros((len(rows), X.d + 1))
    for p, i in enumerate(rows):
        add_row(1.0, X, i, block[p])
        block[p, -1] = 1.0
    return block


@compiled
def _add_sparse(X: Rows, rows: Array, sign: float, upper: Array) -> None:
    for i in rows:
        upper[-1, -1] += sign
        for k in range(X.starts[i], X.starts[i + 1]):
            line, value = upper[X.columns[k]], sign * X.values[k]
            line[-1] += value
            for m in range(k, X.starts[i + 1]):
                line[X.columns[m]] += value * X.values[m]
