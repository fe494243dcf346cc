"""Gaussian Markov random fields."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from bridge.core import checks
from bridge.core.arrays import Floats
from bridge.core.errors import ModelError
from bridge.core.labelled import aligned
from bridge.core.names import Name, Names, glimpse
from bridge.densities.bounds import Bounds
from bridge.models.continuous import FieldProblem, observed_values
from bridge.models.spec import Evidence, Spec

#: Two mirrored entries may differ by this much, relative to their diagonal entries, as after a numerical inverse.
ASYMMETRY = 1e-8

#: A pivot below this share of its diagonal entry is rounding error: the matrix is singular.
SMALLEST_PIVOT = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class GaussianField(Spec):
    """A multivariate normal, given by its `mean` and its `precision`, the inverse of its covariance.

    `precision` is a symmetric, positive definite matrix, dense or one of SciPy's sparse ones. A zero in it says that
    two variables are independent given the rest. Evidence maps variables to their values.
    """

    variables: Sequence[Name]
    mean: Any
    precision: Any
    #: The log density is `log_normalizer` - d' `matrix` d / 2, where d = x - mean.
    matrix: sparse.csr_array = field(init=False)
    log_normalizer: float = field(init=False)

    form = "field"

    def __post_init__(self) -> None:
        names = checks.checked_names(self.variables, "the variables")
        mean, matrix = _checked_mean(self.mean, names), _checked_precision(self.precision, names)
        log_determinant = float(np.log(factorized(matrix).U.diagonal()).sum())
        shown = matrix.copy() if sparse.issparse(self.precision) else matrix.toarray()
        for array in (mean, shown.data if sparse.issparse(shown) else shown):
            array.flags.writeable = False
        log_normalizer = (log_determinant - len(names) * math.log(2 * math.pi)) / 2
        self._settle(variables=names, mean=mean, precision=shown, matrix=matrix, log_normalizer=log_normalizer)

    def __repr__(self) -> str:
        return f"<GaussianField over {glimpse(self.variables)}>"

    def _arguments(self) -> tuple[object, ...]:
        return self.variables, self.mean, self.matrix.indptr, self.matrix.indices, self.matrix.data

    def given(self, evidence: Evidence = None) -> FieldProblem:
        names = Names(self.variables)
        values = observed_values(names, evidence)
        endless = np.full(np.isnan(values).sum(), np.inf)
        return FieldProblem(self, names, values, Bounds(-endless, endless))


def factorized(precision: sparse.csr_array) -> SuperLU:
    """SuperLU without pivoting, so that U = D L'. That succeeds only if the precision is positive definite."""
    with suppress(RuntimeError):  # an exactly singular matrix
        lu = splu(precision.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        if (lu.perm_r == lu.perm_c).all() and (
            lu.U.diagonal()[lu.perm_c] > SMALLEST_PIVOT * precision.diagonal()
        ).all():
            return lu
    raise ModelError(
        "The precision is not positive definite, so the field has no distribution. "
        "Check the signs of its entries, or add to its diagonal."
    )


def _checked_mean(given: Any, names: Sequence[Name]) -> Floats:
    mean = checks.numbers(aligned(given, [names], "the mean"), "the mean").copy()
    if mean.shape != (len(names),):
        raise ModelError(
            f"The mean must list one number for each of the {len(names)} variables; its shape is {mean.shape}."
        )
    if not np.isfinite(mean).all():
        v = int(np.argmin(np.isfinite(mean)))
        raise ModelError(f"The mean of {names[v]!r} is {mean[v]}; it must be finite.", variable=names[v])
    return mean


def _checked_precision(given: Any, names: Sequence[Name]) -> sparse.csr_array:
    """Exactly symmetric, with sorted indices and no stored zeros."""
    given = aligned(given, [names, names], "the precision")
    table = given if sparse.issparse(given) else checks.numbers(given, "the precision")
    if table.shape != (len(names),) * 2:
        raise ModelError(f"The shape of the precision is {table.shape}, but it must be {(len(names),) * 2}.")
    matrix = sparse.csr_array(table, copy=True)
    matrix.data = checks.numbers(matrix.data, "the precision")
    matrix.sum_duplicates()
    entries, diagonal = matrix.tocoo(), matrix.diagonal()
    for at in np.flatnonzero(~np.isfinite(entries.data))[:1]:
        place = f"{names[entries.row[at]]!r} and {names[entries.col[at]]!r}"
        raise ModelError(f"The precision of {place} is {entries.data[at]}; it must be finite.")
    for v in np.flatnonzero(diagonal <= 0)[:1]:
        raise ModelError(
            f"The precision is not positive definite: its diagonal entry for {names[v]!r} is {diagonal[v]:g}.",
            variable=names[v],
        )
    skew, scale = (matrix - matrix.T).tocoo(), np.sqrt(diagonal)
    for at in np.flatnonzero(np.abs(skew.data) > ASYMMETRY * scale[skew.row] * scale[skew.col])[:1]:
        row, column = skew.row[at], skew.col[at]
        raise ModelError(
            f"The precision must be symmetric, but for {names[row]!r} and {names[column]!r} it has "
            f"{matrix[row, column]:g} one way and {matrix[column, row]:g} the other."
        )
    if skew.nnz:
        matrix = sparse.csr_array((matrix + matrix.T) / 2).sorted_indices()
    matrix.eliminate_zeros()
    return matrix
