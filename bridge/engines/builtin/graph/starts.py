"""Starting points that lie far apart, and the doubt that is due when approximations from them end apart."""

import numpy as np

from bridge.answers.events import in_words
from bridge.core.arrays import Floats, Ints, log_of
from bridge.engines.builtin.graph.factor_graph import FactorGraph
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.kernels import support
from bridge.engines.builtin.kernels.factors import Factors
from bridge.models.spec import Discrete

#: Two results of an approximation count as different if some probability differs by more than this.
DIFFERENT = 0.05


def dispersed_starts(problem: Discrete, count: int, rng: np.random.Generator, near: Floats | None = None) -> Ints:
    """[count, variable], in the model's own state positions. Chains that start there can show separate modes.

    With `near`, which holds flat marginals for each start, the starts follow those instead.
    """
    posterior = graph_of(problem).posterior
    if near is None:
        return posterior.model_states(dispersed_states(posterior.factors, count, rng))
    return posterior.model_states(np.array([state_near(posterior.factors, q[posterior.kept], rng) for q in near]))


def dispersed_states(factors: Factors, count: int, rng: np.random.Generator) -> Ints:
    """The first leans to each variable's first state, the second to its last, the others to states not yet taken."""
    variables, flat = len(factors.sizes), np.arange(factors.state_starts[-1])
    taken, found = np.zeros(len(flat)), []
    for number in range(count):
        leaning = (-flat, flat, -taken)[min(number, 2)] if count > 1 else 0
        noise = rng.gumbel(size=len(flat)) + 10.0 * leaning
        outcome, state = support.search(factors, rng.permutation(variables), noise, 100, np.zeros(variables, np.int64))
        found.append(state if outcome == support.FOUND else support.feasible_state(factors, rng))
        taken[factors.state_starts[:-1] + found[-1]] += 1
    return np.array(found)


def state_near(factors: Factors, q: Floats, rng: np.random.Generator) -> Ints:
    """A joint state of positive weight that follows q where it can, starting with the variables that q is surest of."""
    order = np.argsort(-np.maximum.reduceat(q, factors.state_starts[:-1]), kind="stable")
    # Magnified, so that q outweighs the search's own liking for large entries.
    preference = 10 * log_of(np.maximum(q, 1e-30))
    outcome, state = support.search(factors, order, preference, 1000, np.zeros_like(order))
    return state if outcome == support.FOUND else support.feasible_state(factors, rng)


def opposite_of(factors: Factors, q: Floats) -> Floats:
    """Flat marginals that are sure of the state of each variable that q finds least probable."""
    owners = np.repeat(np.arange(len(factors.sizes)), factors.sizes)
    least = np.flatnonzero(q == np.minimum.reduceat(q, factors.state_starts[:-1])[owners])
    opposite = np.zeros(len(q))
    opposite[least[np.diff(owners[least], prepend=-1) > 0]] = 1.0
    return opposite


def runner_up_of(factors: Factors, q: Floats) -> Floats:
    """Flat marginals that are sure of the state of each variable that q finds second most probable."""
    return opposite_of(factors, 2 * opposite_of(factors, -q) - q)


def differ(q: Floats, other: Floats) -> bool:
    return bool(np.abs(q - other).max() > DIFFERENT)


def disagreement(graph: FactorGraph, q: Floats, other: Floats) -> str:
    """Half a sentence on the probability that differs most, between two flat marginals of the graph's posterior."""
    state = int(np.argmax(np.abs(q - other).round(9)))
    flat, starts = graph.posterior.kept[state], graph.variables.starts
    v = int(np.searchsorted(starts, flat, side="right")) - 1
    return f"P({in_words(graph.variables, v, flat - starts[v])}) is {q[state]:.3f} here and {other[state]:.3f}"
