"""Mehrotra's interior-point method on the rows near the margin, the rest being fixed.

    minimise ½‖w‖² − g.z + C Σ ξ   subject to   Z z + ξ − s = 1,  ξ, s ≥ 0

for z = (w, b) and rows Z = y (x, 1). With many columns it sorts the rows in a dozen factorisations,
where the active-set method would take thousands of pivots.
"""

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpotrf, dpotrs

from marginbench.datasets.problem import Array

MAX_STEPS = 40
GAP = 1e-4  # the fall in α s after which few rows are in doubt


def sort_rows(Z: Array, g: Array, C: float, z: Array, guess: Array) -> tuple[Array, Array]:
    """Improve z and a guess of α. Each α that is clearly at a bound is put on it."""
    e, inside = 1 - Z @ z, (guess > 0) & (guess < C)
    if not inside.any():
        return z, guess
    unit_e, unit_alpha = np.abs(e[inside]).mean() + 1e-9, guess[inside].mean()
    cap = min(C, 1e12 * unit_alpha)
    # A start near the central path. The pairs (α, s) and (C − α, ξ) are the two halves of u and v.
    s, xi = np.maximum(-e, 0) + unit_e / 2, np.maximum(e, 0) + unit_e / 2
    alpha = np.minimum(cap * xi / (s + xi), unit_alpha * xi / s)
    u, v = np.array([alpha, cap - alpha]), np.array([s, alpha * s / (cap - alpha)])
    z, first = z.copy(), np.vdot(u, v)
    for _ in range(MAX_STEPS):
        if not np.vdot(u, v) > GAP * first or not _step(Z, g, z, u, v):
            break
    unit_alpha = min(cap, np.sqrt(np.vdot(u[0], u[0]) / len(e)))
    is_settled = u * unit_e < v * unit_alpha
    return z, np.where(is_settled[0], 0, np.where(is_settled[1] & (cap == C), cap, u[0]))


def _step(Z: Array, g: Array, z: Array, u: Array, v: Array) -> bool:
    """One predictor and corrector, in place. False if rounding leaves no way on."""
    weight = 1 / (v / u).sum(axis=0)
    scaled = Z * np.sqrt(weight)[:, None]
    H = dsyrk(1.0, scaled.T, lower=True)
    diagonal = H.ravel("F")[:: len(z) + 1]
    diagonal *= 1 + 1e-14
    diagonal[:-1] += 1
    factor, failed = dpotrf(H, lower=True, overwrite_a=True, clean=False)
    if failed:
        return False
    pull, slack = g + u[0] @ Z, 1 + v[0] - v[1] - Z @ z
    pull[:-1] -= z[:-1]

    def direction(target: Array) -> tuple[Array, Array, Array, float]:
        """The Newton step that changes u v by `target`, and how far it can go."""
        rest = slack + target[0] / u[0] - target[1] / u[1]
        dz = dpotrs(factor, pull + (weight * rest) @ Z, lower=True)[0]
        du = np.outer([1, -1], weight * (rest - Z @ dz))
        dv = (target - v * du) / u
        return dz, du, dv, 1 / max(1, -(du / u).min(), -(dv / v).min())

    products = u * v
    _, du, dv, length = direction(-products)
    centring = (np.vdot(u + length * du, v + length * dv) / products.sum()) ** 3
    dz, du, dv, length = direction(centring * products.mean() - products - length * du * dv)
    if not np.isfinite(dz).all():
        return False
    for x, dx in (z, dz), (u, du), (v, dv):
        x += 0.99 * length * dx
    return True
