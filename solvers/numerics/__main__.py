"""Compile our solvers into numba's cache, which otherwise happens as each method is first used."""

import numpy as np

from marginbench.datasets import generate

from .. import get
from . import seidel, working
from .program import program_of
from .rows import sparse_copy
from .survey import Scaling

# Between them they reach the methods that problems choose by their shape.
PROBLEMS = [
    "separable",
    "noisy[n=9000]",
    "wide[n=100,d=400]",
    "sparse[n=2000,d=5000]",
    "binary[d=150]",
]


def compile_all() -> None:
    for name in "exact", "smo", "sgd":
        for problem in PROBLEMS:
            get(name)(generate(problem), 0.1)
    sparse_copy(np.eye(2))
    P = program_of(tiny := generate("noisy[n=3,d=2]"), Scaling(tiny))
    ones = abs(P.y)
    working.precise_pull(P, ones, ones)
    seidel.relax(P.X, 0.0, ones, ones, ones, 0.1)


if __name__ == "__main__":
    print("compiling the solvers", flush=True)
    compile_all()
