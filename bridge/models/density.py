"""A continuous model given by its log density."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core import checks
from bridge.core.arrays import Floats
from bridge.core.errors import ImpossibleEvidence, ModelError
from bridge.core.names import Name, Names, glimpse
from bridge.core.values import Frozen
from bridge.densities.bounds import Bounds
from bridge.models.continuous import Continuous, observed_values
from bridge.models.spec import Evidence, Spec

if TYPE_CHECKING:
    from bridge.densities.formula import Formula


@dataclass(frozen=True, eq=False, repr=False)
class Density(Spec):
    """p(x) = exp(log_density(x)) / Z, within `bounds`, which maps each variable to (low, high).

    A bound may be infinite or None. `log_density` takes one argument for each variable: by name if the names match,
    otherwise in order. It is written with arithmetic and `pymc.math`, so that it has a gradient. Evidence maps
    variables to their values.
    """

    log_density: Callable[..., Any]
    bounds: Mapping[Name, tuple[Any, Any]]
    formula: "Formula" = field(init=False)

    form = "density"

    def __post_init__(self) -> None:
        from bridge.densities.formula import traced

        if not callable(self.log_density):
            raise ModelError(f"Give the log density as a function of the variables, not as {self.log_density!r}.")
        if not isinstance(self.bounds, Mapping):
            raise ModelError("Give the bounds as a mapping from each variable to (low, high): {'x': (0, None)}.")
        names = checks.checked_names(list(self.bounds), "the variables")
        bounds = Frozen(zip(names, map(_checked_bounds, names, self.bounds.values()), strict=True))
        self._settle(bounds=bounds, formula=traced(self.log_density, names))

    def __repr__(self) -> str:
        return f"<Density over {glimpse(self.bounds)}>"

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.bounds)

    def given(self, evidence: Evidence = None) -> "DensityProblem":
        names = Names(self.variables)
        values, (low, high) = observed_values(names, evidence), np.array(list(self.bounds.values())).T
        for v in np.flatnonzero((values < low) | (values > high))[:1]:
            raise ImpossibleEvidence(f"{names[v]} = {values[v]:g} lies outside its bounds, {low[v]:g} to {high[v]:g}.")
        free = np.isnan(values)
        return DensityProblem(self, names, values, Bounds(low[free], high[free]))


@dataclass(frozen=True, eq=False)
class DensityProblem(Continuous):
    spec: Density

    def log_densities(self, x: Floats) -> Floats:
        return self._conditioned.evaluate(x)[0]

    def unconstrained_density(self, y: Floats) -> tuple[Floats, Floats]:
        x, log_slopes = self.bounds.bounded(y)
        logs, *gradient = self._conditioned.differentiate(x)
        with np.errstate(all="ignore"):
            logs = np.where(logs < np.inf, logs + log_slopes, -np.inf)
            return logs, self.bounds.chain_rule(y, np.column_stack(gradient))

    @property
    def landmarks(self) -> Floats:
        numbers = np.concatenate([self.values, *self.spec.formula.constants])
        return np.unique(numbers[np.isfinite(numbers)])

    @property
    def work(self) -> float:
        return self.spec.formula.work

    @cached_property
    def _conditioned(self) -> "Formula":
        return self.spec.formula.given(self.values)


def _checked_bounds(name: Name, given: Any) -> tuple[float, float]:
    try:
        low, high = given
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError, OverflowError):
        low = high = np.nan
    if not low < high:
        raise ModelError(
            f"The bounds of {name!r} must be (low, high), with low below high and None for no bound, not {given!r}.",
            variable=name,
        )
    return low, high
