"""Compile our solvers into numba's cache, which otherwise happens on their first use."""

from marginbench.datasets import generate

from .. import get

if __name__ == "__main__":
    for name in "exact", "smo", "sgd":
        print(f"compiling {name}", flush=True)
        for problem in "noisy[n=3000,d=130]", "sparse", "sparse[n=3000,d=50]":
            get(name)(generate(problem), 0.1)
