"""Mehrotra's interior-point method on the rows near the margin, the rest being fixed.

    minimise ½‖w‖² − g.z + C Σ ξ   subject to   Z z + ξ − s = 1,  ξ, s ≥ 0

for z = (w, b) and rows Z = y (x, 1). With many columns it sorts the rows in a dozen factorisations,
where the active-set method would take thousands of pivots. It only has to be nearly right, so it
works in float32 while that holds, and fixes rows at their bounds as they settle.
"""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from marginbench.datasets.arrays import Array

MAX_STEPS = 40
GAP = 1e-4  # the fall in the mean of α s after which few rows are in doubt
SETTLED = 0.02  # a row is fixed once its α is this small beside its s, each in its own unit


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
    z, first, live = z.copy(), (u * v).mean(), np.arange(len(e))
    kind: type = np.float32
    for steps_left in range(MAX_STEPS, -1, -1):
        if not (is_moving := _step(Z, g, z, u, v, kind)) and kind is np.float32:
            kind = np.float64
            is_moving = _step(Z, g, z, u, v, kind)
        fall = (u * v).mean() / first
        is_last = not (is_moving and steps_left and fall > GAP)
        is_settled = u * unit_e < v * unit_alpha * (1 if is_last else SETTLED * (fall < 0.3))
        is_settled[1] &= cap == C
        alpha[live] = np.where(is_settled[0], 0, np.where(is_settled[1], cap, u[0]))
        keep = ~is_settled.any(axis=0)
        if is_last or not keep.any():
            break
        if keep.mean() < 0.9:
            g = g + (alpha[live] * ~keep) @ Z
            Z, u, v, live = Z[keep], u[:, keep], v[:, keep], live[keep]
    return z, alpha


def _step(Z: Array, g: Array, z: Array, u: Array, v: Array, kind: type) -> bool:
    """One predictor and corrector, in place. False if rounding leaves no way on."""
    weight = 1 / (v / u).sum(axis=0)
    potrf, potrs = get_lapack_funcs(("potrf", "potrs"), dtype=kind)
    with np.errstate(over="ignore"):
        scaled = np.multiply(Z, np.sqrt(weight)[:, None], dtype=kind, casting="same_kind")
    H = get_blas_funcs("syrk", dtype=kind)(1.0, scaled.T, lower=True)
    diagonal = H.ravel("F")[:: len(z) + 1]
    diagonal *= 1 + 1e-14
    diagonal[:-1] += 1
    noise = diagonal * (1e-4 if kind is np.float32 else 0)
    factor, failed = potrf(H, lower=True, overwrite_a=True, clean=False)
    if failed or not (factor.diagonal() ** 2 > noise).all():
        return False
    pull, slack = g + u[0] @ Z, 1 + v[0] - v[1] - Z @ z
    pull[:-1] -= z[:-1]

    def direction(target: Array) -> tuple[Array, Array, Array, float]:
        """The Newton step that changes u v by `target`, and how far it can go."""
        rest = slack + target[0] / u[0] - target[1] / u[1]
        dz = potrs(factor, pull + (weight * rest) @ Z, lower=True)[0].astype(float)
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
