"""Compile our solvers into numba's cache, which otherwise happens on their first use."""

from marginbench.datasets import generate

from .. import get

# Between them they reach every compiled method.
PROBLEMS = ["separable", "noisy[n=9000]", "wide", "sparse", "binary[d=150]", "zero-w[C=1e6]"]

if __name__ == "__main__":
    for name in "exact", "smo", "sgd":
        print(f"compiling {name}", flush=True)
        for problem in PROBLEMS:
            get(name)(generate(problem), 0.1)
