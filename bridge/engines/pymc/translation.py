"""A discrete problem as a PyMC model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bridge.core.arrays import Floats, Ints, concatenated
from bridge.core.errors import BridgeError
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.core.quiet import using_pytensor
from bridge.engines.pymc.log_tables import LogTables, allowed_states, log_tables_of, log_weights
from bridge.models.spec import Discrete

if TYPE_CHECKING:
    import pymc as pm
    from pytensor.tensor import TensorVariable

#: The one random variable of a discrete model, and its potential.
STATE, LOG_WEIGHTS = "state", "log_weights"


class Starts(Protocol):
    """Finds `count` joint states of positive weight, [count, variable], or raises ImpossibleEvidence.

    They lie far apart, or else each follows its row of the flat marginals `near`.
    """

    def __call__(self, count: int, rng: np.random.Generator, near: Floats | None = None) -> Ints: ...


def discrete_model(problem: Discrete, starts: Ints, limits: Limits = DEFAULT_LIMITS) -> "pm.Model":
    """A model of one integer vector, which holds the position of each variable's state and begins at `starts[0]`.

    Its prior is uniform over the states that the findings allow. Its potential sums to the log weight plus the
    constant that cancels that prior, so the potential alone is enough to accept or reject a move.
    """
    variables = problem.variables
    count, widest = len(variables), int(variables.sizes.max(initial=2))
    needed = 80 * count * widest
    limits.require_memory(needed, f"PyMC's tables for {count:,} variables", "Use a smaller model.")
    tables = log_tables_of(problem)
    if not np.isfinite(log_weights(tables, starts)).all():
        raise BridgeError("PyMC's model gives weight 0 to a state that the built-in search found possible.")
    prior = np.arange(widest) < variables.sizes[:, None]
    prior[prior.nonzero()] = allowed_states(problem)
    choices = prior.sum(axis=1)
    constant = LogTables(np.zeros((1, 0), dtype=np.int64), np.log(choices).sum(keepdims=True))
    with using_pytensor():
        import pymc as pm

        with pm.Model(coords={"variable": [str(name) for name in variables.names]}) as model:
            state = pm.Categorical(STATE, p=prior / choices[:, None], dims="variable", initval=starts[0])
            pm.Potential(LOG_WEIGHTS, _entries_at([*tables, constant], widest, state))
    return model


def _entries_at(log_tables: Sequence[LogTables], widest: int, state: "TensorVariable") -> "TensorVariable":
    """Each table's entry at the state, by three gathers and a sum, so that the graph does not grow with the model.

    All tables lie in one flat array. An entry's place there is a sum with a part for each variable of its table:
    the state's position times a stride, and for the first part also the table's start. The parts are looked up
    rather than multiplied out, which is several times faster where the graph is not compiled.
    """
    import pytensor.tensor as pt

    slots = max(1, *(scopes.shape[1] for scopes, _ in log_tables))
    members, layouts, first = [], [], 0
    for scopes, values in log_tables:
        (count, arity), shape, size = scopes.shape, values.shape[1:], values[0].size
        layout = np.zeros((count, slots, 3), dtype=np.int64)
        layout[:, 0, 0] = first + size * (np.arange(count) % len(values))
        layout[:, :arity, 1] = size // np.cumprod(shape)
        layout[:, :arity, 2] = np.array(shape) - 1
        members.append(np.pad(scopes, [(0, 0), (0, slots - arity)]))
        layouts.append(layout.reshape(-1, 3))
        first += values.size
    distinct, kinds = np.unique(np.concatenate(layouts), axis=0, return_inverse=True)
    start, stride, last = distinct.T[..., None]
    # PyMC's own choice of step proposes positions that a variable with few states lacks. The prior rejects those.
    parts = pt.constant(start + stride * np.minimum(np.arange(widest), last))
    places = parts[kinds.reshape(-1, slots), state[np.concatenate(members)]].sum(axis=1)
    return pt.constant(concatenated([values for _, values in log_tables]))[places]
