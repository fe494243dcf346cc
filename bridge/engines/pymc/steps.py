"""Our step method for `pm.sample`, and PyMC's log density as a function. Importing this loads PyMC."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bridge.core.arrays import Floats, Ints
from bridge.core.errors import OptionError
from bridge.core.names import Name
from bridge.core.options import takes
from bridge.core.quiet import quiet
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.pymc.translation import STATE, discrete_model

with quiet():
    import pymc as pm
    import pytensor
    from pymc.blocking import RaveledVars
    from pymc.step_methods.arraystep import ArrayStep, metrop_select
    from pymc.step_methods.compound import BlockedStep
    from pytensor.compile import Mode

#: A call of the density costs little more for many chains than for one, so the samplers that use it run many.
MANY_CHAINS = 16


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
    stats_dtypes_shapes = {"accepted": (bool, [])}  # noqa: RUF012

    def __init__(
        self,
        vars: list[Any],
        *,
        offer: Offer,
        model: pm.Model,
        compile_kwargs: Mapping[str, Any] | None = None,
        blocked: bool = True,
    ) -> None:
        super().__init__(vars, [model.compile_logp(**(compile_kwargs or {}))], blocked=blocked)
        self.offer, self.last_point, self.last_logp = offer, b"", 0.0

    def astep(self, point: RaveledVars, *functions: Any) -> tuple[RaveledVars, list[dict[str, Any]]]:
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


class StretchStep(BlockedStep):
    """Moves all chains on by a stretch of draws, since an iteration of `pm.sample` costs as much as many sweeps."""

    name = "stretch"

    def __init__(self, vars: list[Any], move: Callable[[Ints], Ints], **_: Any) -> None:
        self.vars, self.move = vars, move
        self.rng = np.random.default_rng(0)  # pm.sample requires one; `move` has its own

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        return {STATE: self.move(point[STATE])}, [{}]


def interpreted() -> AbstractContextManager[Any]:
    """Have PyTensor run graphs with NumPy. Ours are a few array operations, and compiling costs more than it saves."""
    return pytensor.config.change_flags(mode=Mode(linker="py", optimizer=None), cxx="")


def side_by_side(factors: Factors, starts: Ints) -> Any:
    """A PyMC model with a copy of the variables for each chain, so that its state is [chain, variable]."""
    coords = {"copy": range(len(starts)), "variable": range(len(factors.sizes))}
    with quiet(), interpreted():
        return discrete_model(factors, np.zeros(factors.state_starts[-1]), starts, coords)


def log_terms(model: Any) -> Callable[[Ints], Floats]:
    """PyMC's function from states [chain, variable] to the terms of their log density, [chain, term]."""
    with quiet(), interpreted():
        (terms,) = model.logp(vars=model.potentials, sum=False)
        return pytensor.function(model.value_vars, terms, trust_input=True)


def density_work(factors: Factors) -> float:
    """Roughly the operations that one call of that function costs, most of them the interpreter's."""
    padded = (len(factors.sizes) + len(factors.scope_starts)) * np.diff(factors.scope_starts).max(initial=1)
    return 2e5 + 300.0 * padded
