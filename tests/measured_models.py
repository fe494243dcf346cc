"""Seeded random networks with measurements, and their brute-force answers from SciPy's densities."""

import numpy as np
from scipy import stats

import bridge
from tests.brute_force import BruteForce, tables_of
from tests.random_models import random_bayesian


def random_measured(rng, most=4):
    """Each measurement has up to two parents. The measurements are listed first."""
    model = random_bayesian(rng, most, zeros=rng.choice([0, 0.3]))
    measured, parents, tables = {}, dict(model.parents), dict(model.tables)
    for name in ("m0", "m1", "m2")[: rng.integers(1, 4)]:
        parents[name] = [str(v) for v in rng.permutation(list(model.variables))[: rng.integers(3)]]
        count = int(np.prod([len(model.variables[v]) for v in parents[name]]))
        gaussian = bridge.Gaussian(rng.normal(2, 2, count), rng.uniform(0.3, 2, count))
        measured[name], tables[name] = (
            float,
            gaussian if rng.random() < 0.5 else bridge.Poisson(rng.uniform(1, 6, count)),
        )
    return bridge.BayesianNetwork({**measured, **model.variables}, parents, tables)


def random_reading(rng, model):
    """Evidence on about a third of the discrete variables and half of the measurements."""
    return {
        name: float(rng.integers(6)) if states is float else str(rng.choice(states))
        for name, states in model.variables.items()
        if rng.random() < (0.5 if states is float else 0.3)
    }


def distributions(model, name):
    """SciPy's distribution of a measurement, with an axis for each parent."""
    family, shape = model.tables[name], [len(model.variables[v]) for v in model.parents[name]]
    if isinstance(family, bridge.Poisson):
        return stats.poisson(family.rates.reshape(shape))
    return stats.norm(family.means.reshape(shape), np.sqrt(family.covariances).reshape(shape))


def density(model, name, value):
    frozen = distributions(model, name)
    return frozen.pmf(value) if isinstance(model.tables[name], bridge.Poisson) else frozen.pdf(value)


class MeasuredTruth(BruteForce):
    """Brute force on a Markov network that has a factor for each observed measurement."""

    def __init__(self, network, evidence):
        self.network = network
        discrete = {name: states for name, states in network.variables.items() if states is not float}
        factors = [(scope, table) for scope, table in tables_of(network) if scope[-1] in discrete]
        first = next(iter(discrete))
        for name in evidence.keys() - discrete.keys():
            table, parents = density(network, name, evidence[name]), network.parents[name]
            factors.append((parents, table) if parents else ([first], np.full(len(discrete[first]), table)))
        super().__init__(bridge.MarkovNetwork(discrete, factors), {v: evidence[v] for v in evidence if v in discrete})

    def joint(self, names):
        table = np.zeros([len(self.model.variables[name]) for name in names])
        for state, weight in zip(self.states, self.log_weights, strict=True):
            table[tuple(self.model.variables[name].index(state[name]) for name in names)] += np.exp(weight - self.log_z)
        return table

    def moments(self, name):
        """The mean and the sd of an unobserved measurement."""
        weights, frozen = self.joint(self.network.parents[name]), distributions(self.network, name)
        mean = (weights * frozen.mean()).sum()
        return mean, np.sqrt((weights * (frozen.var() + (frozen.mean() - mean) ** 2)).sum())
