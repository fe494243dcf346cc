"""Our step method for `pm.sample`, and PyMC's log density as a function. Importing this loads PyMC."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.core.quiet import quiet
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.pymc.translation import STATE, discrete_model

with quiet():
    import pytensor
    from pymc.step_methods.compound import BlockedStep
    from pytensor.compile import Mode

#: A call of the density costs little more for many chains than for one, so the samplers that use it run many.
MANY_CHAINS = 16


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
