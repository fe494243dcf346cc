"""Seeded random chains, and the sum over all their paths from the specs' own numbers."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import bridge
from tests.brute_force import log
from tests.random_models import random_table

# hmmlearn 0.3.3 sets the shapes of arrays, which NumPy 2.5 deprecates.
old_hmmlearn = pytest.mark.filterwarnings("ignore::DeprecationWarning:hmmlearn")

KINDS = ("categorical", "poisson", "gaussian", "diagonal", "full")


def random_rows(rng, shape, zeros=0.0, decades=0):
    table = random_table(rng, shape, zeros, decades)
    table[..., 0] += table.sum(axis=-1) == 0
    return table / table.sum(axis=-1, keepdims=True)


def random_hmm(rng, size, kind, zeros=0.0, decades=0):
    roots = rng.normal(size=(size, 3, 3))
    emissions = {
        "categorical": bridge.Categorical(["a", "b", "c"], random_rows(rng, (size, 3), zeros, decades)),
        "poisson": bridge.Poisson(rng.uniform(0.5, 20, size) * (rng.random(size) >= zeros)),
        "gaussian": bridge.Gaussian(rng.normal(0, 3 + decades / 3, size), rng.uniform(0.5, 2, size)),
        "diagonal": bridge.Gaussian(rng.normal(0, 2, (size, 2)), rng.uniform(0.5, 2, (size, 2))),
        "full": bridge.Gaussian(rng.normal(0, 2, (size, 3)), roots @ roots.mT + 0.3 * np.eye(3)),
    }[kind]
    start, transitions = (random_rows(rng, shape, zeros, decades) for shape in (size, (size, size)))
    return bridge.HMM([f"s{k}" for k in range(size)], start, transitions, emissions)


def with_gaps(rng, sequence, share=0.2):
    """Some steps missing, and some entries of vectors."""

    def holed(value):
        return np.where(rng.random(value.shape) < share, np.nan, value) if np.ndim(value) else value

    return [None if rng.random() < share else holed(value) for value in sequence]


def random_chain_case(seed):
    """An HMM and evidence drawn from another, so that it may be far out or impossible."""
    rng = np.random.default_rng(seed)
    size, steps, kind = rng.integers(1, 6), rng.integers(1, 5), rng.choice(KINDS)
    zeros, decades = rng.choice([0, 0.3, 0.5]), rng.choice([0, 150])
    model, source = random_hmm(rng, size, kind, zeros, decades), random_hmm(rng, size, kind, 0, decades)
    observations = with_gaps(rng, bridge.sample(source, 1, steps=steps, seed=seed).observations[0])
    return model, bridge.Observed(
        observations, {t: rng.choice(model.states) for t in range(steps) if rng.random() < 0.1}
    )


def log_emission(emissions, state, value):
    if value is None:
        return 0.0
    if isinstance(emissions, bridge.Categorical):
        return log(emissions.probabilities[state, emissions.symbols.index(value)])
    if isinstance(emissions, bridge.Poisson):
        return float(stats.poisson.logpmf(value, emissions.rates[state]).sum())
    value, mean, covariance = map(np.atleast_1d, (value, emissions.means[state], emissions.covariances[state]))
    covariance, seen = covariance if covariance.ndim == 2 else np.diag(covariance), ~np.isnan(value)
    return stats.multivariate_normal.logpdf(value[seen], mean[seen], covariance[seen][:, seen]) if seen.any() else 0.0


class AllPaths:
    """`log_z`, the `best` log weight, `beliefs` [steps, K] and expected `moves` [K, K], from each path's log weight."""

    def __init__(self, size, steps, log_weight):
        self.log_weights = {path: log_weight(path) for path in itertools.product(range(size), repeat=steps)}
        self.best = self.log_z = max(self.log_weights.values())
        self.beliefs, self.moves = np.zeros((steps, size)), np.zeros((size, size))
        if self.best > -math.inf:
            self.log_z = logsumexp(list(self.log_weights.values()))
            for path in self.log_weights:
                self.beliefs[range(steps), path] += self.probability(path)
                for move in itertools.pairwise(path):
                    self.moves[move] += self.probability(path)

    def probability(self, path):
        return math.exp(self.log_weights[path] - self.log_z)


def all_paths(model, observations, pins=()):
    rows = [[log_emission(model.emissions, k, value) for k in range(len(model.states))] for value in observations]

    def log_weight(path):
        if any(model.states[path[t]] != state for t, state in dict(pins).items()):
            return -math.inf
        moves = sum(log(model.transitions[move]) for move in itertools.pairwise(path))
        return log(model.start[path[0]]) + moves + sum(row[k] for row, k in zip(rows, path, strict=True))

    return AllPaths(len(model.states), len(observations), log_weight)
