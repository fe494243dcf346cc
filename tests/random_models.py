"""Seeded random models with the features that break inference code."""

import numpy as np
from hypothesis import strategies

import bridge

seeds = strategies.integers(0, 2**32 - 1)


def random_variables(rng, most):
    sizes = rng.choice([1, 2, 2, 2, 3, 3, 4], size=rng.integers(1, most + 1))
    return {f"v{i}": [f"s{j}" for j in range(size)] for i, size in enumerate(sizes)}


def random_table(rng, shape, zeros, decades):
    table = rng.uniform(0.1, 1, shape) * 10.0 ** rng.uniform(-decades, decades, shape)
    return np.where(rng.random(shape) < zeros, 0.0, table)


def random_markov(rng, most=6, zeros=0.0, decades=0):
    """May have repeated equal factors, disconnected parts and variables in no factor."""
    variables = random_variables(rng, most)
    factors = []
    for _ in range(rng.integers(0, 2 * len(variables) + 1)):
        scope = [str(name) for name in rng.permutation(list(variables))[: rng.integers(1, 4)]]
        factors.append((scope, random_table(rng, [len(variables[name]) for name in scope], zeros, decades)))
        if rng.random() < 0.2:
            factors.append(factors[-1])
    return bridge.MarkovNetwork(variables, factors)


def random_bayesian(rng, most=6, zeros=0.0, decades=0):
    variables = random_variables(rng, most)
    order = [str(name) for name in rng.permutation(list(variables))]
    parents, tables = {}, {}
    for i, name in enumerate(order):
        parents[name] = [order[j] for j in rng.permutation(i)[: rng.integers(0, 4)]]
        table = random_table(rng, [len(variables[v]) for v in (*parents[name], name)], zeros, decades / 2)
        table[..., 0] += table.sum(axis=-1) == 0
        tables[name] = table / table.sum(axis=-1, keepdims=True)
    return bridge.BayesianNetwork(variables, parents, tables)


def random_evidence(rng, model):
    """States, sets of states and likelihoods."""
    evidence = {}
    for name, states in model.variables.items():
        kind = rng.integers(9)
        if kind == 0:
            evidence[name] = states[rng.integers(len(states))]
        elif kind == 1:
            evidence[name] = {states[i] for i in rng.integers(len(states), size=2)}
        elif kind == 2:
            evidence[name] = dict(zip(states, random_table(rng, len(states), 0.1, 1).tolist(), strict=True))
    return evidence


def random_case(seed, most=6, extreme=True):
    """A network of either kind, and evidence that may be impossible. `extreme` allows 1e-200 to 1e200."""
    rng = np.random.default_rng(seed)
    build = (random_markov, random_bayesian)[rng.integers(2)]
    model = build(rng, most, zeros=rng.choice([0, 0.1, 0.3]), decades=rng.choice([0, 1, 200 if extreme else 0]))
    return model, random_evidence(rng, model)
