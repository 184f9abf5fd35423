"""Compile our solvers into numba's cache, which otherwise happens on their first use."""

import numpy as np

from marginbench.datasets import generate

from .. import get
from .rows import rows_of
from .seidel import relax

# Between them they reach every compiled method.
PROBLEMS = ["separable", "noisy[n=9000]", "wide", "sparse", "binary[d=150]", "zero-w[C=1e6]"]

if __name__ == "__main__":
    for name in "exact", "smo", "sgd":
        print(f"compiling {name}", flush=True)
        for problem in PROBLEMS:
            get(name)(generate(problem), 0.1)
    relax(rows_of(np.eye(2)), 0.0, *np.ones((3, 2)), 0.1)  # which only the proof uses
