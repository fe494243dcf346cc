"""A Bayesian network that aims at one variable, the class.

The class is a parent of every feature, and each feature has at most one other parent. The tables are not counted,
since features that repeat each other would then count twice. They are the most likely ones among those that give the
class the odds of `class_odds`. Such a network always exists (Roos and others, 2005).
"""

import time
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import optimize

from bridge.core.arrays import Floats, starts_of
from bridge.core.limits import DEFAULT_LIMITS
from bridge.learning.network.binning import Bins, network_of, read_columns
from bridge.learning.network.class_odds import Feature, Odds, class_odds
from bridge.learning.network.counting import NetworkEM
from bridge.learning.network.cuts import halving_cuts, telling_cuts
from bridge.learning.network.intervals import FittedNetwork, Refits
from bridge.learning.network.leaning import counted, leaning, normalized
from bridge.learning.network.sample import Parents, Sample
from bridge.learning.network.score import Score
from bridge.models.bayesian import BayesianNetwork

#: Cuts where the odds change, for each number. Other cuts leave no bin with more than this share of the cases.
MOST_TELLING_CUTS, WIDEST = 6, 0.11

#: A bin is halved only if it has more cases than this.
FEW_CASES = 15


def fit_for_class(table: pd.DataFrame, bins: Bins, flags: Mapping[int, int]) -> FittedNetwork:
    """The class is the last column, and has no blanks. `flags` is as in `ClassRecipe`."""
    started, (columns, codes, notes) = time.perf_counter(), read_columns(table, bins)
    recipe, sample = ClassRecipe(flags), Sample.of(columns, codes, np.random.default_rng(0))
    network = recipe.network(sample)
    problem = NetworkEM(network, sample.cases(table.index), (), 0.0, DEFAULT_LIMITS)
    log_likelihood = problem.log_likelihood(problem.start)
    return FittedNetwork(
        model=network,
        log_likelihood=log_likelihood,
        history=(log_likelihood,),
        parameters=problem.parameters,
        observations=problem.observations,
        method="lbfgs",
        notes=tuple(notes),
        seconds=time.perf_counter() - started,
        examine=problem.examine,
        draw=problem.draw,
        refits=Refits(recipe, sample),
    )


class ClassRecipe(NamedTuple):
    """The class is the last variable. `flags` maps the variable that marks a feature's blanks to that feature."""

    flags: Mapping[int, int]

    def arrows(self, resample: Sample, rng: np.random.Generator) -> Parents:
        return self._learnt(resample)[1]

    def network(self, resample: Sample, rng: np.random.Generator | None = None) -> BayesianNetwork:
        settled, parents, odds = self._learnt(resample)
        return network_of(settled.columns, parents, _tables(settled, parents, odds))

    def _learnt(self, sample: Sample) -> tuple[Sample, Parents, Odds]:
        sample.cut({v: _cuts(sample, v) for v in sample.grids})
        settled = sample.settled()
        features = [
            Feature(np.where(settled.blank[v], -1, settled.states[v]), len(column.states), column.centres)
            for v, column in enumerate(settled.columns[:-1])
        ]
        odds = class_odds(features, settled.states[-1], settled.sizes[-1])
        return settled, self._parents(settled, odds), odds

    def _parents(self, sample: Sample, odds: Odds) -> Parents:
        """A forest that holds the pairs of the odds, and then the pairs that depend most on each other."""
        target = len(sample.sizes) - 1
        score, links = Score(sample.states, sample.sizes, sample.shares), nx.empty_graph(target)
        scores = [score.with_each(v, 0) for v in range(target)]
        for u, v in combinations(range(target), 2):
            if (u, v) in odds or (scores[v][u] > scores[v][v] and self.flags.get(v) != u):
                links.add_edge(u, v, weight=1e300 if (u, v) in odds else scores[v][u] - scores[v][v])
        other = nx.dfs_predecessors(nx.maximum_spanning_tree(links))
        return [*([target, other[v]] if v in other else [target] for v in range(target)), []]


def _cuts(sample: Sample, v: int) -> list[int]:
    grid, target = sample.grids[v], len(sample.sizes) - 1
    telling = telling_cuts(grid, [sample.relation(v, [], [target])], MOST_TELLING_CUTS)
    cuts = [*grid.spikes, *(cut for _, cut in telling)]
    widest = min(0.7, max(WIDEST, FEW_CASES / len(sample)))
    return cuts + [cut for _, cut in halving_cuts(sample.histograms[v], cuts, widest)]


def _tables(sample: Sample, parents: Parents, odds: Odds) -> list[Floats]:
    """Multiplying in any table over a feature and its other parent leaves the class's odds alone.

    The logs of those tables are chosen so that the network gives each such pair the shares that the data does.
    """
    *features, classes = sample.sizes
    other = {v: sources[1] for v, sources in enumerate(parents) if len(sources) == 2}
    order = list(nx.topological_sort(nx.DiGraph([(other.get(v, -1), v) for v in range(len(features))])))[1:]
    if not order:
        return [normalized(np.exp(odds[()]))]
    effects, wanted, start = {}, dict[int, Floats](), []
    for v in order:
        counts = _seen_counts(sample, [other[v], v] if v in other else [v])
        rows = normalized(counts + leaning(counts)).reshape(-1, features[v])
        wanted[v] = rows * wanted[other[v]].sum(axis=0)[:, None] if v in other else rows
        effects[v] = _effect(odds, v, other.get(v), (*rows.shape, classes))
        start.append(np.log(rows).ravel())
    shares, ends = np.concatenate([wanted[v].ravel() for v in order]), starts_of([len(each) for each in start])[1:-1]
    units = (shares + 1 / len(sample)) ** -0.5

    def conditionals(logs: Floats) -> tuple[float, Floats, dict[int, Floats]]:
        """log Z, P(class), and each P(feature | class, other parent), by summing from the leaves up."""
        below = {v: np.zeros((classes, size)) for v, size in enumerate(features)} | {-1: odds[()][:, None].copy()}
        tables = {}
        for v, part in reversed(list(zip(order, np.split(logs, ends), strict=True))):
            sums, tables[v] = _summed(effects[v] + part.reshape(wanted[v].shape) + below[v][:, None])
            below[other.get(v, -1)] += sums
        log_z, prior = _summed(below[-1][:, 0])
        return float(log_z), prior, tables

    def loss(scaled: Floats) -> tuple[float, Floats]:
        log_z, prior, tables = conditionals(scaled * units)
        with_class, pairs = {-1: prior[:, None]}, []
        for v in order:
            joint = with_class[other.get(v, -1)][..., None] * tables[v]
            with_class[v] = joint.sum(axis=1)
            pairs.append(joint.sum(axis=0).ravel())
        return log_z - shares @ (scaled * units), (np.concatenate(pairs) - shares) * units

    options = {"gtol": 0.1 / np.sqrt(len(sample)), "maxiter": 200}
    best = optimize.minimize(loss, np.concatenate(start) / units, jac=True, method="L-BFGS-B", options=options)
    _, prior, tables = conditionals(best.x * units)
    return [*(tables[v] if v in other else tables[v][:, 0] for v in range(len(features))), prior]


def _summed(logs: Floats) -> tuple[Floats, Floats]:
    """Along the last axis, the log of the sum of the exponentials, and their shares of it."""
    peaks = logs.max(axis=-1)
    weights = np.exp(logs - peaks[..., None])
    return peaks + np.log(weights.sum(axis=-1)), normalized(weights)


def _effect(odds: Odds, v: int, other: int | None, shape: tuple[int, int, int]) -> Floats:
    """[class, state of the other parent, state]: what a feature adds to the log odds."""
    effect = np.zeros(shape) + odds.get((v,), 0.0)
    if other is not None and (pair := (min(other, v), max(other, v))) in odds:
        effect += odds[pair] if other < v else odds[pair].swapaxes(0, 1)
    return np.moveaxis(effect, -1, 0)


def _seen_counts(sample: Sample, scope: Sequence[int]) -> Floats:
    seen = ~sample.blank[scope].any(axis=0)
    return counted(sample.states[scope][:, seen], [sample.sizes[v] for v in scope], range(len(scope)))
