"""A Gaussian field given its evidence, and sparse linear algebra on its precision. Importing this loads SciPy."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from bridge.core.arrays import Floats, Ints
from bridge.models.continuous import FieldProblem
from bridge.models.gaussian_field import factorized


class Conditioned:
    """Over the free variables, log density = constant + shift'd - d' precision d / 2, where d = x - centre.

    Get it with `problem.derived(Conditioned)`.
    """

    def __init__(self, problem: FieldProblem) -> None:
        field, free = problem.spec, problem.free
        deviation = np.nan_to_num(problem.values - field.mean)
        pull = field.matrix @ deviation
        self.centre, self.precision, self.shift = field.mean[free], field.matrix[free][:, free], -pull[free]
        self.constant = field.log_normalizer - float((deviation * pull).sum()) / 2

    @cached_property
    def cholesky(self) -> "Cholesky":
        return Cholesky(self.precision)

    @cached_property
    def mean(self) -> Floats:
        return self.centre + self.cholesky.solve(self.shift)

    @cached_property
    def rows(self) -> tuple[Ints, Ints, Floats]:
        """The precision as kernels read it."""
        matrix = self.precision
        return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data.copy()

    def log_density(self, x: Floats) -> float:
        deviation = x - self.centre
        return float(self.constant + (deviation * (self.shift - self.precision @ deviation / 2)).sum())


class Cholesky:
    """P = L D L' with its variables in a fill-reducing order, in which variable v has the place `places[v]`."""

    def __init__(self, precision: sparse.csr_array) -> None:
        lu = factorized(precision)
        self.precision, self.places = precision, lu.perm_c.astype(np.int64)
        self.lower, self.pivots = lu.L, lu.U.diagonal()

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.pivots).sum())

    def solve(self, right: Floats) -> Floats:
        """The inverse of P times `right[variable, ...]`."""
        forward = spsolve_triangular(self.lower, right[np.argsort(self.places)], unit_diagonal=True)
        return self._backward((forward.T / self.pivots).T)

    def correlate(self, noise: Floats) -> Floats:
        """Standard normals [variable, draw] to draws whose precision is P."""
        return self._backward(noise / np.sqrt(self.pivots)[:, None])

    def _backward(self, right: Floats) -> Floats:
        return spsolve_triangular(self.lower.T, right, lower=False, unit_diagonal=True)[self.places]

    def covariances(self, pairs: Ints) -> tuple[Floats, Floats]:
        """The diagonal of the inverse, and its entries at `pairs[pair, 2]`. Pairs that P does not link add fill."""
        from bridge.engines.builtin.kernels.sparse_precision import filled_pattern, selected_inverse

        order = np.argsort(self.places)
        asked = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=self.precision.shape)
        permuted, lower = (abs(self.precision) + asked + asked.T)[order][:, order], self.lower
        # SuperLU leaves out entries that cancel or underflow, so the full pattern is worked out afresh.
        starts, rows = filled_pattern(permuted.indptr.astype(np.int64), permuted.indices.astype(np.int64))
        factor = lower.indptr.astype(np.int64), lower.indices.astype(np.int64), lower.data
        diagonal, entries = selected_inverse(starts, rows, factor, self.pivots)
        if not len(pairs):
            return diagonal[self.places], np.zeros(0)
        column, row = np.sort(self.places[pairs], axis=1).T
        return diagonal[self.places], sparse.csc_array((entries, rows, starts), shape=lower.shape)[row, column]
