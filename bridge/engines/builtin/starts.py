"""Joint states of positive weight that lie far apart. Samplers and approximations start from them."""

import numpy as np

from bridge.core.arrays import Ints
from bridge.engines.builtin.kernels import support
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.lowering import graph_of
from bridge.engines.builtin.posterior import feasible_state
from bridge.models.spec import Discrete


def dispersed_starts(problem: Discrete, count: int, rng: np.random.Generator) -> Ints:
    """[count, variable], in the model's own state positions. Chains that start there can show separate modes."""
    posterior = graph_of(problem).posterior
    return posterior.model_states(dispersed_states(posterior.factors, count, rng))


def dispersed_states(factors: Factors, count: int, rng: np.random.Generator) -> Ints:
    """The first leans to each variable's first state, the second to its last, the others to states not yet taken."""
    variables, flat = len(factors.sizes), np.arange(factors.state_starts[-1])
    taken, found = np.zeros(len(flat)), []
    for number in range(count):
        leaning = (-flat, flat, -taken)[min(number, 2)] if count > 1 else 0
        noise = rng.gumbel(size=len(flat)) + 10.0 * leaning
        outcome, state = support.search(factors, rng.permutation(variables), noise, 100, np.zeros(variables, np.int64))
        found.append(state if outcome == support.FOUND else feasible_state(factors, rng))
        taken[factors.state_starts[:-1] + found[-1]] += 1
    return np.array(found)
