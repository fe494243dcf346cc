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
from scipy.special import xlogy

from bridge.core.arrays import Floats, starts_of
from bridge.core.limits import DEFAULT_LIMITS
from bridge.learning.network.binning import Bins, network_of, read_columns
from bridge.learning.network.class_odds import Feature, Odds, class_odds
from bridge.learning.network.counting import NetworkEM
from bridge.learning.network.cuts import halving_cuts, telling_cuts
from bridge.learning.network.intervals import FittedNetwork, Refits
from bridge.learning.network.leaning import counted, leaning, normalized
from bridge.learning.network.raw_table import refuse_large_search
from bridge.learning.network.score import Score
from bridge.learning.network.training_set import Parents, TrainingSet
from bridge.models.bayesian import BayesianNetwork

#: A number is first cut finely: where the odds change, and so that no bin has more than this share of the cases.
MOST_TELLING_CUTS, WIDEST = 6, 0.05

#: A bin is halved only if it has more cases than this.
FEW_CASES = 15

#: Neighbouring bins are joined again while that costs less log likelihood than this, in all or for each case.
SMALL_LOSS, SMALL_LOSS_PER_CASE = 0.1, 3e-5

#: They stay apart if their shares of the classes differ by this much log likelihood.
PLAIN_GAIN = 10.0


def fit_for_class(table: pd.DataFrame, bins: Bins, flags: Mapping[int, int]) -> FittedNetwork:
    """The class is the last column, and has no blanks. `flags` is as in `ClassRecipe`."""
    started, (columns, codes, notes) = time.perf_counter(), read_columns(table, bins)
    refuse_large_search(columns, len(table), DEFAULT_LIMITS)
    recipe, sample = ClassRecipe(flags), TrainingSet.of(columns, codes, np.random.default_rng(0))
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

    def arrows(self, resample: TrainingSet, rng: np.random.Generator) -> Parents:
        return self._learnt(resample)[1]

    def network(self, resample: TrainingSet, rng: np.random.Generator | None = None) -> BayesianNetwork:
        settled, parents, odds = self._learnt(resample)
        return network_of(settled.columns, parents, _tables(settled, parents, odds))

    def _learnt(self, sample: TrainingSet) -> tuple[TrainingSet, Parents, Odds]:
        sample.cut({v: _fine_cuts(sample, v) for v in sample.grids})
        odds = class_odds(_features(sample), sample.states[-1], sample.sizes[-1])
        for v in sample.grids:
            odds = _coarsened(sample, v, odds)
        return sample.settled(), self._parents(sample, odds), odds

    def _parents(self, sample: TrainingSet, odds: Odds) -> Parents:
        """A forest that holds the pairs of the odds, and then the pairs that depend most on each other."""
        target = len(sample.sizes) - 1
        score, links = Score(sample.states, sample.sizes, sample.shares), nx.empty_graph(target)
        scores = [score.with_each(v, 0) for v in range(target)]
        for u, v in combinations(range(target), 2):
            if (u, v) in odds or (scores[v][u] > scores[v][v] and self.flags.get(v) != u):
                links.add_edge(u, v, weight=1e300 if (u, v) in odds else scores[v][u] - scores[v][v])
        other = nx.dfs_predecessors(nx.maximum_spanning_tree(links))
        return [*([target, other[v]] if v in other else [target] for v in range(target)), []]


def _features(sample: TrainingSet) -> list[Feature]:
    return [
        Feature(np.where(sample.blank[v], -1, sample.states[v]), len(column.states), column.centres)
        for v, column in enumerate(sample.settled().columns[:-1])
    ]


def _fine_cuts(sample: TrainingSet, v: int) -> list[int]:
    grid, target = sample.grids[v], len(sample.sizes) - 1
    telling = telling_cuts(grid, [sample.relation(v, [], [target])], MOST_TELLING_CUTS)
    cuts = [*grid.spikes, *(cut for _, cut in telling)]
    widest = min(0.7, max(WIDEST, FEW_CASES / len(sample)))
    return cuts + [cut for _, cut in halving_cuts(sample.histograms[v], cuts, widest)]


def _coarsened(sample: TrainingSet, v: int, odds: Odds) -> Odds:
    """Join the bins of a number between which the odds hardly change, and give the odds for the bins that are left."""
    cuts, size = sample.cuts[v], sample.sizes[v]
    effects = [np.zeros((size, 1))]
    for scope in (scope for scope in odds if v in scope):
        others = normalized(_seen_counts(sample, [u for u in scope if u != v]) + 1e-3) if scope != (v,) else np.ones(1)
        effects.append((np.moveaxis(odds[scope], scope.index(v), 0) * np.sqrt(others)[:, None]).reshape(size, -1))
    counts = _seen_counts(sample, [v, len(sample.sizes) - 1]) + 1e-3
    small = max(SMALL_LOSS, SMALL_LOSS_PER_CASE * len(sample))
    kept, cases = list(range(1, size)), counts.sum(axis=1)
    while len(kept) > 1:
        classes, sums = (np.add.reduceat(each, [0, *kept]) for each in (counts, cases[:, None] * np.hstack(effects)))
        totals, joined = classes.sum(axis=1), classes[1:] + classes[:-1]
        doubts = 1 - (normalized(joined) ** 2).sum(axis=1)  # where the class is sure, its odds matter little
        gaps = (np.diff(sums / totals[:, None], axis=0) ** 2).sum(axis=1)
        losses = gaps * doubts / (1 / totals[1:] + 1 / totals[:-1]) / 2
        losses[np.isin(np.take(cuts, np.subtract(kept, 1)), sample.grids[v].spikes)] = np.inf
        apart = sum(xlogy(each, normalized(each) / normalized(joined)) for each in (classes[1:], classes[:-1]))
        losses[np.sum(apart, axis=1) > PLAIN_GAIN] = np.inf
        if losses.min() > small:
            break
        del kept[losses.argmin()]
    sample.cut({v: [cuts[at - 1] for at in kept]})
    means = normalized(np.add.reduceat(np.diag(cases), [0, *kept]))  # [new bin, old bin]
    return odds | {
        scope: np.moveaxis(np.tensordot(means, table, (1, scope.index(v))), 0, scope.index(v))
        for scope, table in odds.items()
        if v in scope
    }


def _tables(sample: TrainingSet, parents: Parents, odds: Odds) -> list[Floats]:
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
        return log_z - float(shares @ (scaled * units)), (np.concatenate(pairs) - shares) * units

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


def _seen_counts(sample: TrainingSet, scope: Sequence[int]) -> Floats:
    seen = ~sample.blank[scope].any(axis=0)
    return counted(sample.states[scope][:, seen], [sample.sizes[v] for v in scope], range(len(scope)))
