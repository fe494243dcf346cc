"""A Metropolis-Hastings step for `pm.sample` that takes any proposal. Importing this loads PyMC."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bridge.core.errors import OptionError
from bridge.core.names import Name
from bridge.core.options import takes
from bridge.core.quiet import using_pytensor

with using_pytensor():
    import pymc as pm
    from pymc.blocking import RaveledVars, StatsType
    from pymc.step_methods.arraystep import ArrayStep, metrop_select
    from pytensor.tensor import TensorVariable

#: A user's proposal: from {variable: state} to the new states, and log q(new to old) - log q(old to new).
Proposal = Callable[[dict[Name, Any], np.random.Generator], tuple[Mapping[Name, Any], float]]

#: The same on one flat array, which holds the values of a step's variables. It must not change that array.
Offer = Callable[[NDArray[Any], np.random.Generator], tuple[NDArray[Any], float]]


class MetropolisHastings(ArrayStep):
    """Accepts the offer x' with probability min(1, p(x') q(x' to x) / (p(x) q(x to x'))), and records `accepted`.

    PyMC's own Metropolis step takes only symmetric, additive proposals. This one must be the model's only step,
    because it remembers the log density of the point that it last returned.
    """

    name = "metropolis_hastings"
    stats_dtypes_shapes: ClassVar[dict[str, tuple[type, list[int]]]] = {"accepted": (bool, [])}

    def __init__(
        self,
        vars: list[TensorVariable],
        *,
        offer: Offer,
        model: pm.Model,
        compile_kwargs: Mapping[str, object] | None = None,
        blocked: bool = True,
    ) -> None:
        super().__init__(vars, [model.compile_logp(**(compile_kwargs or {}))], blocked=blocked)
        self.offer, self.last_point, self.last_logp = offer, b"", 0.0

    def astep(self, point: RaveledVars, *functions: Callable[[RaveledVars], float]) -> tuple[RaveledVars, StatsType]:
        (logp,) = functions
        if point.data.tobytes() != self.last_point:
            self.last_logp = float(logp(point))
        offered, log_ratio = self.offer(point.data, self.rng)
        offered_logp = float(logp(RaveledVars(offered, point.point_map_info)))
        kept, accepted = metrop_select(offered_logp - self.last_logp + log_ratio, offered, point.data, rng=self.rng)
        self.last_point, self.last_logp = kept.tobytes(), offered_logp if accepted else self.last_logp
        return RaveledVars(kept, point.point_map_info), [{"accepted": accepted}]


def checked_proposal(proposal: Proposal) -> Proposal:
    """The user's function, with a check of how it is called and of each result."""
    if not takes(proposal, "state", "rng"):
        raise OptionError(f"`proposal` must be a function of (state, rng), not {proposal!r}.")

    def checked(state: dict[Name, Any], rng: np.random.Generator) -> tuple[Mapping[Name, Any], float]:
        result: object = proposal(state, rng)
        if isinstance(result, tuple | list) and len(result) == 2:
            new, log_ratio = result
            if isinstance(new, Mapping) and isinstance(log_ratio, Real) and float(log_ratio) < math.inf:
                return new, float(log_ratio)
        raise OptionError(
            "A proposal must return the new {variable: state} and log q(new to old) - log q(old to new), which is 0 "
            f"if it is symmetric, and never NaN or +inf. This one returned {result!r:.200}."
        )

    return checked
