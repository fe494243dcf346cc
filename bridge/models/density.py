"""A continuous model given by its log density."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge.core.errors import ImpossibleEvidence, ModelError
from bridge.core.names import Name, Names, listing
from bridge.core.options import takes
from bridge.core.quiet import quiet
from bridge.models import checks
from bridge.models.bounds import Bounds
from bridge.models.continuous import Formula, observed_values
from bridge.models.spec import Frozen, Spec


@dataclass(frozen=True, eq=False, repr=False)
class Density(Spec):
    """p(x) = exp(log_density(x)) / Z, within `bounds`, which maps each variable to (low, high).

    A bound may be infinite or None. `log_density` takes one argument for each variable: by name if the names match,
    otherwise in order. It is written with arithmetic and `pymc.math`, so that it has a gradient. Evidence maps
    variables to their values.
    """

    log_density: Callable[..., Any]
    bounds: Mapping[Name, tuple[Any, Any]]
    _traced: tuple[tuple[Any, ...], Any] = field(init=False)

    def __post_init__(self) -> None:
        if not callable(self.log_density):
            raise ModelError(f"Give the log density as a function of the variables, not as {self.log_density!r}.")
        if not isinstance(self.bounds, Mapping):
            raise ModelError("Give the bounds as a mapping from each variable to (low, high): {'x': (0, None)}.")
        names = checks.checked_names(list(self.bounds), "the variables")
        bounds = Frozen(zip(names, map(_checked_bounds, names, self.bounds.values()), strict=True))
        self._settle(bounds=bounds, _traced=_traced(self.log_density, names))

    def __repr__(self) -> str:
        return f"<Density over {listing(self.bounds)}>"

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.bounds)

    def given(self, evidence: Any = None) -> Formula:
        names = Names(self.variables)
        values, (low, high) = observed_values(names, evidence), np.array(list(self.bounds.values())).T
        for v in np.flatnonzero((values < low) | (values > high))[:1]:
            raise ImpossibleEvidence(f"{names[v]} = {values[v]:g} lies outside its bounds, {low[v]:g} to {high[v]:g}.")
        free = np.isnan(values)
        return Formula(self, names, values, Bounds(low[free], high[free]), *self._traced)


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


def _traced(function: Callable[..., Any], names: tuple[Name, ...]) -> tuple[tuple[Any, ...], Any]:
    """A symbolic argument for each variable, and the function's expression in them."""
    with quiet():
        import pytensor.tensor as pt
        from pymc.logprob.utils import local_check_parameter_to_ninf_switch
        from pymc.pytensorf import find_rng_nodes
        from pytensor.graph import rewrite_graph
        from pytensor.graph.rewriting.basic import in2out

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
        # In `pm.logp`, a parameter out of range then means density zero, as it does in a PyMC model.
        unchecked = in2out(local_check_parameter_to_ninf_switch)
        return tuple(arguments.values()), rewrite_graph(expression, include=(), custom_rewrite=unchecked)
