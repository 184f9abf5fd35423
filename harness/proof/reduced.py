"""A problem without what has no bearing on its optimum: rows of weight 0, and empty columns."""

from dataclasses import replace

import numpy as np
from flint import fmpq

from marginbench.datasets import Problem
from marginbench.datasets.arrays import Array

from .certificate import Certificate
from .verify import Data, Multipliers, Refused


class Reduced:
    """`rows` and `columns` are those of the problem that `data` has."""

    def __init__(self, problem: Problem) -> None:
        self.problem, smaller = problem, problem.counted()
        self.rows = np.arange(problem.n) if smaller is problem else np.flatnonzero(problem.weights)
        self.columns = np.arange(problem.d)
        if problem.is_sparse:
            is_used = np.zeros(problem.d, bool)
            is_used[smaller.X.indices] = is_used[0] = True
            if 2 * is_used.sum() < problem.d:  # else it is not worth a copy
                self.columns = np.flatnonzero(is_used)
                smaller = smaller.in_units(smaller.X[:, self.columns])
        self.data = Data(smaller)

    def widened(self, w: Array, zero: object = 0.0) -> Array:
        whole = np.full(self.problem.d, zero)
        whole[self.columns] = w
        return whole

    def lifted(self, proof: Certificate) -> Certificate:
        """A certificate for `data`, as one for the problem."""
        a = proof.alpha
        assert a
        alpha = Multipliers(self.rows[a.rows], a.values, self.rows[a.bound])
        return replace(
            proof, alpha=alpha, w=None if proof.w is None else self.widened(proof.w, fmpq())
        )

    def lowered(self, proof: Certificate) -> Certificate:
        """The reverse. It may have nothing on the rows and columns that are left out."""
        a, w = proof.alpha, proof.w
        assert a
        if not np.isin(np.concatenate([a.rows, a.bound]), self.rows).all():
            raise Refused("a row is not in the data, or has the weight 0")
        if w is not None and len(w) != self.problem.d:
            raise Refused(f"w has {len(w)} entries, and the data has {self.problem.d} columns")
        if w is not None and any(np.delete(w, self.columns)):
            raise Refused("w is not 0 in a column that is empty")
        alpha = Multipliers(
            self.rows.searchsorted(a.rows), a.values, self.rows.searchsorted(a.bound)
        )
        return replace(proof, alpha=alpha, w=None if w is None else w[self.columns])
