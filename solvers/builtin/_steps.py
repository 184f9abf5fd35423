"""What `tol` means to a stochastic method, which has no cheap test of convergence."""

import math


def steps_for(tol: float) -> int:
    """3,000 steps at tol = 0.1, and three times as many for each further decade."""
    return round(1000 * 3 ** -math.log10(tol))
