"""Continuous problems: a spec, and the values of its observed variables.

Arrays called x hold points of the free (unobserved) variables on the user's own scale. Arrays called y hold the same
points on the unconstrained scale, where every vector of real numbers is allowed.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import EvidenceError, TooLarge
from bridge.core.names import Name, Names, is_missing
from bridge.densities.bounds import Bounds
from bridge.models.spec import Evidence, Problem, Spec

if TYPE_CHECKING:
    from bridge.models.gaussian_field import GaussianField

#: In a field of more variables than this, only neighbours count as pairs.
ALL_PAIRS = 20

#: Samplers and ADVI take at most this many free variables: ArviZ diagnoses one at a time, and a trace holds all.
MOST_VARIABLES = 2000

#: The name of the vector that holds a field's free variables in its PyMC model.
FIELD_VECTOR = "state"


@dataclass(frozen=True, eq=False)
class Continuous(Problem):
    """`values` has the value of each observed variable, and NaN for the others. `bounds` are those of the free ones."""

    spec: Spec
    variables: Names
    values: Floats
    bounds: Bounds

    #: Whether the density is known to have one mode, so that there is no need to look for others.
    unimodal: ClassVar[bool] = False

    #: Whether an answer from quadrature keeps its nodes, so that more can be averaged over them.
    keeps_nodes: ClassVar[bool] = False

    def __getstate__(self) -> dict[str, object]:
        """Cached functions cannot be pickled, so a copy works them out again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def names(self) -> Names:
        return self.variables

    def evidence_in_words(self) -> dict[Name, str]:
        return {name: f"{name} = {x:g}" for name, x in zip(self.names, self.values, strict=True) if not np.isnan(x)}

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero(np.isnan(self.values))

    @cached_property
    def free_names(self) -> list[Name]:
        return [self.names[v] for v in self.free.tolist()]

    @cached_property
    def computed(self) -> Ints:
        """The variables that are functions of the others, as a Deterministic is in PyMC."""
        return np.setdiff1d(np.flatnonzero(np.isnan(self.values)), self.free)

    @property
    def pairs(self) -> Ints:
        """[pair, 2]: the free variables, by their place among those, whose correlations a verdict tests."""
        return np.column_stack(np.triu_indices(len(self.free), 1))

    @property
    def coupled(self) -> Sequence[Name]:
        """The arrays with constraints that `bounds` cannot express, as on a simplex."""
        return ()

    def within_limit(self, most: int = MOST_VARIABLES) -> Self:
        """This problem, if it has at most so many free variables."""
        if len(self.free) > most:
            instead = ' Try method="exact".' if self.unimodal else ' Try method="nuts".' * (most < MOST_VARIABLES)
            raise TooLarge(f"This method handles up to {most:,} unobserved variables, not {len(self.free):,}.{instead}")
        return self

    def filled(self, x: Floats) -> Floats:
        """[..., free variable] to [..., variable], with the values of the other variables put in."""
        full = np.empty((*x.shape[:-1], len(self.values)))
        full[...] = self.values
        full[..., self.free] = x
        return full

    def named(self, x: Floats) -> dict[Name, float]:
        """One point of the free variables, as {variable: value} for all."""
        return dict(zip(self.names, self.filled(x).tolist(), strict=True))

    def described(self, x: Floats) -> str:
        """The first few values of a point, for a message."""
        terms = [f"{name} = {value:g}" for name, value in zip(self.free_names, x, strict=True)]
        return ", ".join(terms[:6]) + (", ..." if len(terms) > 6 else "")

    def elements(self, draws: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """The variables of a trace, with each vector of the PyMC model split into its elements, [chain, draw]."""
        return draws

    @abstractmethod
    def log_densities(self, x: Floats) -> Floats:
        """[point, free variable] to [point]. It ignores the bounds, and is NaN where the formula is undefined."""

    def unconstrained_log_density(self, y: Floats) -> Floats:
        """The log density of y[point, :], which includes the Jacobian. It is -inf where the formula is undefined."""
        x, log_slopes = self.bounds.bounded(y)
        logs = self.log_densities(x)
        return np.where(logs < np.inf, logs, -np.inf) + log_slopes

    @abstractmethod
    def unconstrained_density(self, y: Floats) -> tuple[Floats, Floats]:
        """That log density and its gradient. Raises NotApplicable if there is no gradient."""

    def to_unconstrained(self, x: Floats) -> Floats:
        return self.bounds.unbounded(x)

    def to_constrained(self, y: Floats) -> Floats:
        return self.bounds.bounded(y)[0]

    @property
    def unconstrained_names(self) -> list[str]:
        sides = np.isfinite(self.bounds).sum(axis=0).tolist()
        return [("{}", "log({})", "logit({})")[n].format(name) for n, name in zip(sides, self.free_names, strict=True)]

    @property
    def origin(self) -> Floats:
        """The y around which a search for modes begins."""
        return np.zeros(len(self.free))

    @property
    def transformed(self) -> Bools:
        """For each element of y, whether it is on another scale than the user's."""
        return np.asarray(np.isfinite(self.bounds).any(axis=0))

    @property
    @abstractmethod
    def landmarks(self) -> Floats:
        """Numbers that appear in the model, near which a variable may have a mode."""

    @property
    def landmark_points(self) -> Floats:
        """[point, free variable]: vectors that appear in the model and could be the centre of a mode."""
        return np.zeros((0, len(self.free)))

    @property
    @abstractmethod
    def work(self) -> float:
        """Roughly the operations that the log density of one point costs."""


@dataclass(frozen=True, eq=False)
class FieldProblem(Continuous):
    spec: "GaussianField"

    unimodal = True

    @property
    def pairs(self) -> Ints:
        if len(self.free) <= ALL_PAIRS:
            return super().pairs
        linked = np.column_stack(self.spec.matrix[self.free][:, self.free].nonzero()).astype(np.int64)
        return linked[linked[:, 0] < linked[:, 1]]

    def elements(self, draws: Mapping[Any, Any]) -> Mapping[Any, Any]:
        if np.shape(draws.get(FIELD_VECTOR, ()))[2:] != (len(self.free),):
            return draws
        return dict(zip(map(str, self.free_names), np.moveaxis(draws[FIELD_VECTOR], 2, 0), strict=True))

    def log_densities(self, x: Floats) -> Floats:
        return self.unconstrained_density(x)[0]

    def unconstrained_density(self, y: Floats) -> tuple[Floats, Floats]:
        deviations = self.filled(y) - self.spec.mean
        pulls = (self.spec.matrix @ deviations.T).T
        return self.spec.log_normalizer - (deviations * pulls).sum(axis=1) / 2, -pulls[:, self.free]

    @property
    def landmarks(self) -> Floats:
        return np.unique(self.spec.mean[self.free])

    @property
    def work(self) -> float:
        return 10.0 * self.spec.matrix.nnz


def observed_values(names: Names, evidence: Evidence) -> Floats:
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
            values[v] = math.nan if is_missing(known) else float(known)
        except (TypeError, ValueError, OverflowError):
            values[v] = math.inf
        if math.isinf(values[v]):
            raise EvidenceError(f"{names[v]!r} takes one finite number as its evidence, not {known!r}.")
    if not np.isnan(values).any():
        raise EvidenceError("The evidence gives a value for every variable. Leave at least one unobserved.")
    return values
