"""The search for an elimination order: quick when the first one is cheap to run, longer when it is costly.

Effort is counted, not timed, so the same model always gets the same order.
"""

import numpy as np

from bridge.core.arrays import Floats, Ints
from bridge.engines.builtin.kernels.buckets import Tree, tree_of
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.kernels.ordering import min_fill

# Costs are in the units of `Tree.work`, of which a core does about a billion in two seconds.
SEARCH_SHARE = 0.15
MOST_EFFORT = 1e9
WORTH_A_SWEEP = 2e8
HOPELESS = 1e17  # no search brings such an order within reach


def best_tree(factors: Factors, sizes: Ints, runs: int = 1) -> Tree | None:
    """The cheapest tree found in a share of the time that its `runs` would take. None if all are too wide."""
    best = _greedy(factors, sizes, sizes.astype(np.float64))
    if best is None or runs * best.work > WORTH_A_SWEEP:
        best = _cheaper(best, tree_of(factors, sizes, _sweep(factors)))
    return best if best is None or best.work > HOPELESS else improved(factors, best, runs)


def improved(factors: Factors, best: Tree, runs: int = 1, most_effort: float = MOST_EFFORT) -> Tree:
    """Try min-fill again and again, with noise on the weights that it gives the variables."""
    count = len(best.order)
    trial = 300 * count + 5e4  # a lower bound, which settles small models at once
    if SEARCH_SHARE * runs * best.work < trial:
        return best
    trial += 15 * float(np.square(np.diff(best.clique_starts)).sum())
    rng, spent = np.random.default_rng(0), trial
    while spent < min(most_effort, SEARCH_SHARE * runs * best.work):
        weights = best.sizes ** rng.uniform(0.7, 1.5) * np.exp(rng.uniform(0.02, 0.3) * rng.standard_normal(count))
        best = _cheaper(best, _greedy(factors, best.sizes, weights)) or best
        spent += trial
    return best


def _greedy(factors: Factors, sizes: Ints, weights: Floats) -> Tree | None:
    order = min_fill(factors, sizes, weights)
    return None if order is None else tree_of(factors, sizes, order)


def _cheaper(one: Tree | None, other: Tree | None) -> Tree | None:
    return other if one is None or (other is not None and other.work < one.work) else one


def _sweep(factors: Factors) -> Ints:
    """Breadth first from an edge of the graph, which suits lattices as min-fill does not."""
    from scipy import sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    shape = (len(factors.scope_starts) - 1, len(factors.sizes))
    holds = sparse.csr_array((np.ones(len(factors.scopes)), factors.scopes, factors.scope_starts), shape=shape)
    return reverse_cuthill_mckee((holds.T @ holds).tocsr().sorted_indices(), symmetric_mode=True).astype(np.int64)
