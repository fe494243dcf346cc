"""Seeded random dynamic networks, and the sum over all their joint states from the specs' own numbers."""

import itertools
import math

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import bridge
from tests.brute_force import log
from tests.chain_cases import random_rows


def pump():
    return bridge.DynamicNetwork(
        variables={"wear": ["ok", "worn"], "alarm": ["off", "on"], "heat": float},
        previous={"wear": ["wear"]},
        parents={"alarm": ["wear"], "heat": ["wear"]},
        start={"wear": [0.9, 0.1]},
        tables={
            "wear": [[0.95, 0.05], [0, 1]],
            "alarm": [[0.9, 0.1], [0.3, 0.7]],
            "heat": bridge.Gaussian([60, 75], [4, 9]),
        },
    )


def random_dynamic_network(rng, zeros=0.0):
    """Up to three discrete variables and two measurements, with any arrows, declared in any order."""
    states = {f"x{v}": ["a", "b", "c"][: rng.choice([1, 2, 2, 2, 3])] for v in range(rng.integers(1, 4))}
    names = [*states, *(f"y{m}" for m in range(rng.integers(3)))]

    def some(candidates):
        return [name for name in rng.permutation(list(candidates)).tolist() if rng.random() < 0.45]

    def table(name, given):
        shape = [len(states[parent]) for parent in given]
        if name in states:
            return random_rows(rng, (*shape, len(states[name])), zeros)
        size = math.prod(shape)
        if name == "y0":
            return bridge.Gaussian(rng.normal(0, 2, size), rng.uniform(0.5, 2, size))
        return bridge.Poisson(rng.uniform(0.5, 5, size) * (rng.random(size) >= zeros))

    previous = {name: some(states) for name in names}
    parents = {name: some(list(states)[:v]) for v, name in enumerate(names)}
    return bridge.DynamicNetwork(
        {name: states.get(name, float) for name in rng.permutation(names).tolist()},
        previous,
        parents,
        {name: table(name, parents[name]) for name in names if previous[name] or rng.random() < 0.1},
        {name: table(name, previous[name] + parents[name]) for name in names},
    )


def random_log(rng, model, steps):
    """Each column is absent, full or partly blank. The cells need not be possible."""
    columns = {}
    for name, states in model.variables.items():
        cells = rng.poisson(2, steps).tolist() if states is float else rng.choice(states, steps).tolist()
        if (share := rng.choice([0, 0.4, 0.4, 1])) < 1:
            columns[name] = [None if rng.random() < share else cell for cell in cells]
    return pd.DataFrame(columns, index=range(steps), dtype=object)


class AllStates:
    """The log weight of every joint state of an unrolled network that agrees with a log."""

    def __init__(self, model, frame):
        self.model = model
        self.seen = {(name, t): cell for name in frame for t, cell in enumerate(frame[name]) if not pd.isna(cell)}
        self.names = [(name, t) for t in range(len(frame)) for name in model.variables]
        discrete = [at for at in self.names if model.variables[at[0]] is not float]
        choices = [[self.seen[at]] if at in self.seen else model.variables[at[0]] for at in discrete]
        self.states = [dict(zip(discrete, each, strict=True)) for each in itertools.product(*choices)]
        log_weights = np.array([self.log_weight(state) for state in self.states])
        self.best = log_weights.max()
        self.log_z = logsumexp(log_weights) if self.best > -math.inf else -math.inf
        self.chances = np.exp(log_weights - self.log_z) if self.best > -math.inf else None

    def row(self, state, name, t):
        """The table that applies, and the positions of the parents' states in it."""
        model = self.model
        parents = [(parent, t - 1) for parent in model.previous[name] if t] + [(p, t) for p in model.parents[name]]
        table = model.start[name] if t == 0 and name in model.start else model.tables[name]
        positions = tuple(model.variables[at[0]].index(state[at]) for at in parents)
        if model.variables[name] is not float:
            return table, positions
        flat = 0
        for at, position in zip(parents, positions, strict=True):
            flat = flat * len(model.variables[at[0]]) + position
        return table, flat

    def log_weight(self, state):
        total = 0.0
        for name, t in self.names:
            table, row = self.row(state, name, t)
            if (name, t) in state:
                total += log(table[row][self.model.variables[name].index(state[name, t])])
            elif (value := self.seen.get((name, t))) is None:
                continue
            elif isinstance(table, bridge.Gaussian):
                variance = table.covariances[row]
                total -= (value - table.means[row]) ** 2 / (2 * variance) + math.log(2 * math.pi * variance) / 2
            else:
                total += log(table.rates[row] ** value * math.exp(-table.rates[row]) / math.factorial(value))
        return total

    def weights(self, name, t):
        """The posterior of a measurement's parents."""
        table, _ = self.row(self.states[0], name, t)
        return np.bincount([self.row(state, name, t)[1] for state in self.states], self.chances, table.state_count)

    def marginal(self, name, t):
        """The probabilities of the states, or the mean and the sd."""
        if self.model.variables[name] is not float:
            return [self.chances @ [state[name, t] == s for state in self.states] for s in self.model.variables[name]]
        if (name, t) in self.seen:
            return [self.seen[name, t], 0]
        table, weights = self.row(self.states[0], name, t)[0], self.weights(name, t)
        means, variances = (table.means, table.covariances) if isinstance(table, bridge.Gaussian) else [table.rates] * 2
        return [weights @ means, math.sqrt(weights @ (variances + (means - weights @ means) ** 2))]


def figures(marginal):
    return list(marginal.values() if isinstance(marginal, dict) else marginal)
