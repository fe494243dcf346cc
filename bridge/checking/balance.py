"""Tells a chain that is trapped in part of the space from one that is wrong.

A correct chain that has not yet found every mode misses the exact probabilities, but each of its variables still
follows its conditional distribution given the others. A faulty chain does not.
"""

import numpy as np

from bridge.answers.events import Draws
from bridge.answers.resolution import critical_value
from bridge.engines.builtin.kernels.factors import Factors, unpack
from bridge.engines.builtin.kernels.support import incidence

BATCHES, LONGEST_BATCH = 100, 400


def follows_conditionals(factors: Factors, draws: Draws) -> bool:
    """Whether 1[x_v = s] - P(x_v = s | the rest) sums to zero over the draws, within error, for every v and s.

    There must be at least BATCHES draws, all of positive weight.
    """
    pooled = draws.reshape(len(draws), -1)
    count = BATCHES * min(pooled.shape[1] // BATCHES, LONGEST_BATCH)
    states = pooled[:, np.linspace(0, pooled.shape[1] - 1, count).astype(np.int64)]
    tables, (starts, holders) = list(unpack(factors)), incidence(factors)
    z = critical_value(int(factors.state_starts[-1]))
    for v in np.flatnonzero(factors.sizes > 1):
        options = np.arange(factors.sizes[v])[:, None]
        logs = np.zeros((len(options), count))
        for scope, table in (tables[f] for f in holders[starts[v] : starts[v + 1]]):
            logs += table[tuple(options if u == v else states[u] for u in scope)]
        conditionals = np.exp(logs - logs.max(axis=0))
        conditionals /= conditionals.sum(axis=0)
        excess = ((states[v] == options) - conditionals).reshape(len(options), BATCHES, -1).sum(axis=2)
        variance = np.maximum(BATCHES * excess.var(axis=1, ddof=1), (conditionals * (1 - conditionals)).sum(axis=1))
        if (np.abs(excess.sum(axis=1)) > z * np.sqrt(variance) + z**2 / 3).any():  # Bernstein's term, for rare states
            return False
    return True
