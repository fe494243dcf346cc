"""Sparse linear algebra on a precision matrix. Importing this loads SciPy."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu, spsolve_triangular

from bridge.core.arrays import Floats, Ints

#: A pivot below this share of its diagonal entry is rounding error: the matrix is singular.
SMALLEST_PIVOT = 1e-12


class Cholesky:
    """P = L D L' with its variables in a fill-reducing order, in which variable v has the place `places[v]`.

    Raises LinAlgError unless P is positive definite.
    """

    def __init__(self, precision: sparse.csr_array) -> None:
        try:  # SuperLU without pivoting gives U = D L'
            lu = splu(precision.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:
            raise np.linalg.LinAlgError from None
        self.precision, self.places = precision, lu.perm_c.astype(np.int64)
        self.lower, self.pivots = lu.L, lu.U.diagonal()
        smallest = SMALLEST_PIVOT * np.abs(precision.diagonal())
        if (lu.perm_r != self.places).any() or not (self.pivots[self.places] > smallest).all():
            raise np.linalg.LinAlgError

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
