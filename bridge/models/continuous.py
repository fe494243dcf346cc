"""The continuous forms: a log density over the unobserved variables, given the values of the others."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.errors import EvidenceError
from bridge.core.names import Name, Names
from bridge.models.bounds import Bounds
from bridge.models.spec import Problem, Spec

if TYPE_CHECKING:
    from bridge.engines.builtin.precision import Cholesky

#: In a field of more variables than this, only neighbours count as pairs.
ALL_PAIRS = 20


@dataclass(frozen=True, eq=False)
class Continuous(Problem):
    """`values` has the value of each observed variable and NaN for the free ones, which `bounds` are about."""

    spec: Spec
    variables: Names
    values: Floats
    bounds: Bounds

    @property
    def names(self) -> Names:
        return self.variables

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero(np.isnan(self.values))

    @cached_property
    def free_names(self) -> list[Name]:
        return [self.names[v] for v in self.free.tolist()]

    def filled(self, x: Floats, observed: float | None = None) -> Floats:
        """[..., free variable] to [..., variable], with the observed values, or else `observed`, put in."""
        full = np.empty((*x.shape[:-1], len(self.values)))
        full[...] = self.values if observed is None else observed
        full[..., self.free] = x
        return full

    def named(self, x: Floats) -> dict[Name, Any]:
        """One point of the free variables, as {variable: value} for all."""
        return dict(zip(self.names, self.filled(x).tolist(), strict=True))

    def described(self, x: Floats) -> str:
        return ", ".join(f"{name} = {value:g}" for name, value in self.named(x).items())

    @abstractmethod
    def log_density(self, x: Any) -> Any:
        """PyTensor's expression for the log density of the points `x[..., free variable]`."""

    @property
    @abstractmethod
    def landmarks(self) -> Floats:
        """Numbers that appear in the model, near which a variable may have a mode."""

    @property
    @abstractmethod
    def work(self) -> float:
        """Roughly the operations that the log density of one point costs."""

    @property
    def pairs(self) -> Ints:
        """[pair, 2]: the free variables, by their place among those, whose correlations a verdict tests."""
        return np.column_stack(np.triu_indices(len(self.free), 1))


@dataclass(frozen=True, eq=False)
class Formula(Continuous):
    """A user's log density: the PyTensor scalar `expression` of the scalars `arguments`, one for each variable."""

    arguments: tuple[Any, ...]
    expression: Any

    def log_density(self, x: Any) -> Any:
        import pytensor.tensor as pt
        from pytensor.graph.replace import vectorize_graph

        given = [pt.constant(value) for value in self.values]
        for place, v in enumerate(self.free.tolist()):
            given[v] = x[..., place]
        return vectorize_graph(self.expression, dict(zip(self.arguments, given, strict=True))) + pt.zeros(x.shape[:-1])

    @cached_property
    def _nodes(self) -> list[Any]:
        from pytensor.graph.traversal import ancestors

        return list(ancestors([self.expression]))

    @cached_property
    def _constants(self) -> list[Floats]:
        arrays = [np.asarray(node.data) for node in self._nodes if hasattr(node, "data")]
        return [array.astype(np.float64).ravel() for array in arrays if array.dtype.kind in "iuf"]

    @property
    def landmarks(self) -> Floats:
        numbers = np.concatenate([self.values, *self._constants])
        return np.unique(numbers[np.isfinite(numbers)])

    @property
    def work(self) -> float:
        return len(self._nodes) + 5.0 * sum(map(len, self._constants))


@dataclass(frozen=True, eq=False)
class Quadratic(Continuous):
    """log density = constant + shift'd - d' precision d / 2, where d = x - centre. `precision` is a csr_array."""

    centre: Floats
    precision: Any
    shift: Floats
    constant: float

    @cached_property
    def cholesky(self) -> "Cholesky":
        from bridge.engines.builtin.precision import Cholesky

        return Cholesky(self.precision)

    @cached_property
    def mean(self) -> Floats:
        return self.centre + self.cholesky.solve(self.shift)

    @cached_property
    def rows(self) -> tuple[Ints, Ints, Floats]:
        """The precision as kernels read it."""
        matrix = self.precision
        return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data.copy()

    def log_density_at(self, x: Floats) -> float:
        deviation = x - self.centre
        return float(self.constant + (deviation * (self.shift - self.precision @ deviation / 2)).sum())

    def log_density(self, x: Any) -> Any:
        entries, deviation = self.precision.tocoo(), x - self.centre
        products = deviation[..., entries.row] * deviation[..., entries.col] * entries.data
        return np.float64(self.constant) + (deviation * self.shift).sum(axis=-1) - products.sum(axis=-1) / 2

    @property
    def landmarks(self) -> Floats:
        return self.centre

    @property
    def work(self) -> float:
        return 10.0 * self.precision.nnz

    @property
    def pairs(self) -> Ints:
        if len(self.free) <= ALL_PAIRS:
            return super().pairs
        linked = np.column_stack(self.precision.nonzero()).astype(np.int64)
        return linked[linked[:, 0] < linked[:, 1]]


def observed_values(names: Names, evidence: Any) -> Floats:
    """Check a user's {variable: number}. A variable that is absent, or mapped to None or NaN, gets NaN."""
    values = np.full(len(names), np.nan)
    if evidence is not None and not hasattr(evidence, "items"):
        raise EvidenceError(
            f"Evidence for a continuous model is a mapping such as {{'x': 1.5}}, not a {type(evidence).__name__}."
        )
    for name, known in () if evidence is None else evidence.items():
        v = names.position(name)
        if not math.isnan(values[v]):
            raise EvidenceError(f"The evidence names {names[v]!r} twice.")
        try:
            values[v] = math.nan if known is None else float(known)
        except (TypeError, ValueError, OverflowError):
            values[v] = math.inf
        if math.isinf(values[v]):
            raise EvidenceError(f"{names[v]!r} is continuous, so its evidence is one finite number, not {known!r}.")
    if not np.isnan(values).any():
        raise EvidenceError("The evidence gives a value for every variable. Leave at least one unobserved.")
    return values
