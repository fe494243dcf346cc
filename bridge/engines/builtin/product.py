"""Product distributions over discrete variables, held as flat marginals: what mean field and ADVI search among."""

import numpy as np

from bridge.core.arrays import Floats, Ints, log_of
from bridge.engines.builtin.kernels import support
from bridge.engines.builtin.kernels.coordinate_ascent import expected_log_weight
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.support import feasible_state

#: A softened zero lies this far, in logs, below the smallest positive entry of its table.
SOFT_ZERO = 4.0


def log_sums(logits: Floats, starts: Ints) -> Floats:
    """log sum exp of each piece `[starts[v]:starts[v + 1]]`."""
    top = np.maximum.reduceat(logits, starts[:-1])
    return top + np.log(np.add.reduceat(np.exp(logits - np.repeat(top, np.diff(starts))), starts[:-1]))


def softmax(logits: Floats, starts: Ints) -> Floats:
    return np.exp(logits - np.repeat(log_sums(logits, starts), np.diff(starts)))


def start(factors: Factors, rng: np.random.Generator, random: bool) -> Floats:
    """Uniform or random marginals."""
    return softmax(rng.normal(0, 2 * random, factors.state_starts[-1]), factors.state_starts)


def point_mass(factors: Factors, joint_state: Ints) -> Floats:
    marginals = np.zeros(factors.state_starts[-1])
    marginals[factors.state_starts[:-1] + joint_state] = 1.0
    return marginals


def entropy(q: Floats) -> float:
    positive = q[q > 0]
    return -float((positive * np.log(positive)).sum())


def elbo(factors: Factors, q: Floats) -> float:
    """E[log weight] + entropy, in closed form."""
    return expected_log_weight(factors, q)[0] + entropy(q)


def has_zeros(factors: Factors) -> bool:
    return bool(factors.log_tables.min(initial=0) == -np.inf)


def softened(factors: Factors) -> Factors:
    """The factors with small weights in place of zeros, so that every product distribution has a finite ELBO."""
    zeros = factors.log_tables == -np.inf
    smallest = np.minimum.reduceat(np.where(zeros, np.inf, factors.log_tables), factors.table_starts[:-1])
    soft = np.repeat(smallest - SOFT_ZERO, np.diff(factors.table_starts))
    return factors._replace(log_tables=np.where(zeros, soft, factors.log_tables))


def feasible_state_near(factors: Factors, q: Floats, rng: np.random.Generator) -> Ints:
    """A joint state of positive weight that follows q where it can, starting with the variables that q is surest of."""
    order = np.argsort(-np.maximum.reduceat(q, factors.state_starts[:-1]), kind="stable")
    # Magnified, so that q outweighs the search's own liking for large entries.
    preference = 10 * log_of(np.maximum(q, 1e-30))
    outcome, state = support.search(factors, order, preference, 1000, np.zeros_like(order))
    return state if outcome == support.FOUND else feasible_state(factors, rng)
