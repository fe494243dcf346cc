"""A continuous model given by its log density."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core import checks
from bridge.core.arrays import Floats
from bridge.core.errors import ImpossibleEvidence, ModelError
from bridge.core.names import Name, Names, listing
from bridge.core.options import takes
from bridge.core.quiet import using_pytensor
from bridge.core.values import Frozen
from bridge.models.continuous import Bounds, Continuous, observed_values
from bridge.models.spec import Evidence, Spec

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable


@dataclass(frozen=True, eq=False, repr=False)
class Density(Spec):
    """p(x) = exp(log_density(x)) / Z, within `bounds`, which maps each variable to (low, high).

    A bound may be infinite or None. `log_density` takes one argument for each variable: by name if the names match,
    otherwise in order. It is written with arithmetic and `pymc.math`, so that it has a gradient. Evidence maps
    variables to their values.
    """

    log_density: Callable[..., Any]
    bounds: Mapping[Name, tuple[Any, Any]]
    #: The log density is the PyTensor scalar `expression` of the scalars `symbols`, one for each variable.
    symbols: tuple["TensorVariable", ...] = field(init=False)
    expression: "TensorVariable" = field(init=False)

    form = "density"

    def __post_init__(self) -> None:
        if not callable(self.log_density):
            raise ModelError(f"Give the log density as a function of the variables, not as {self.log_density!r}.")
        if not isinstance(self.bounds, Mapping):
            raise ModelError("Give the bounds as a mapping from each variable to (low, high): {'x': (0, None)}.")
        names = checks.checked_names(list(self.bounds), "the variables")
        bounds = Frozen(zip(names, map(_checked_bounds, names, self.bounds.values()), strict=True))
        symbols, expression = _traced(self.log_density, names)
        self._settle(bounds=bounds, symbols=symbols, expression=expression)

    def __repr__(self) -> str:
        return f"<Density over {listing(self.bounds)}>"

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
        return self._evaluate(x)[0]

    def unconstrained_density(self, y: Floats) -> tuple[Floats, Floats]:
        x, log_slopes = self.bounds.bounded(y)
        logs, *gradient = self._differentiate(x)
        with np.errstate(all="ignore"):
            logs = np.where(logs < np.inf, logs + log_slopes, -np.inf)
            return logs, self.bounds.chain_rule(y, np.column_stack(gradient))

    @property
    def landmarks(self) -> Floats:
        from bridge.densities.numpy_graphs import constants_in

        numbers = np.concatenate([self.values, *constants_in([self.spec.expression])])
        return np.unique(numbers[np.isfinite(numbers)])

    @cached_property
    def work(self) -> float:
        from bridge.densities.numpy_graphs import work_of

        return work_of([self.spec.expression])

    @cached_property
    def _evaluate(self) -> Callable[[Floats], list[Floats]]:
        from bridge.densities.numpy_graphs import on_points

        free, expression = self._conditioned()
        return on_points(free, [expression])

    @cached_property
    def _differentiate(self) -> Callable[[Floats], list[Floats]]:
        from bridge.densities.numpy_graphs import gradient_of, on_points

        free, expression = self._conditioned()
        with using_pytensor():
            return on_points(free, [expression, *gradient_of(expression, free)])

    def _conditioned(self) -> tuple[list["TensorVariable"], "TensorVariable"]:
        """The symbols of the free variables, and a copy of the expression with the observed values put in."""
        with using_pytensor():
            import pytensor.tensor as pt
            from pytensor.graph.replace import clone_replace

            pairs = zip(self.spec.symbols, self.values, strict=True)
            known = {symbol: pt.constant(value) for symbol, value in pairs if not np.isnan(value)}
            return [self.spec.symbols[v] for v in self.free], clone_replace(self.spec.expression, known)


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


def _traced(
    function: Callable[..., Any], names: tuple[Name, ...]
) -> tuple[tuple["TensorVariable", ...], "TensorVariable"]:
    """A symbolic argument for each variable, and the function's expression in them."""
    with using_pytensor():
        import pytensor.tensor as pt
        from pymc.pytensorf import find_rng_nodes

        from bridge.densities.numpy_graphs import unchecked

        arguments = {str(name): pt.dscalar(str(name)) for name in names}
        try:
            result = function(**arguments) if takes(function, **arguments) else function(*arguments.values())
            expression = pt.as_tensor_variable(result).astype("float64")
        except Exception as error:
            raise ModelError(
                f"The log density could not be evaluated ({type(error).__name__}: {error}). It must take one argument "
                f"for each of {listing(names)}, and return a number made with arithmetic and pymc.math: "
                "pymc.math.exp in place of math.exp, and pymc.math.switch in place of `if`."
            ) from error
        if expression.ndim:
            raise ModelError("The log density returns an array; it must return one number. Sum its terms.")
        if find_rng_nodes([expression]):
            raise ModelError(
                "The log density holds a random variable. Use pymc.logp(distribution, value) for its density."
            )
        return tuple(arguments.values()), unchecked(expression)
