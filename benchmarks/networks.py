"""The real networks, an Ising grid, evidence, and pyAgrum's copy of a model."""

import math

import numpy as np

import bridge
from benchmarks.harness import DATA


def bif(name):
    return bridge.load(DATA / "bif" / f"{name}.bif.gz")


def uai(name):
    """The model, its evidence, the published flat marginals, and the published log10 Z as printed."""
    path = DATA / "uai" / f"{name}.uai"
    model = bridge.load(path)
    numbers = iter(path.with_suffix(".uai.MAR").read_text().split()[2:])
    marginals = [float(next(numbers)) for size in numbers for _ in range(int(size))]
    log10_z = path.with_suffix(".uai.PR").read_text().split()[1]
    return model, bridge.load_evidence(path.with_suffix(".uai.evid"), model), np.array(marginals), log10_z


def ising(side: int, coupling: float, rng: np.random.Generator) -> bridge.MarkovNetwork:
    """A square grid of spins that prefer to be alike, each with a weak random field."""
    cells = range(side * side)
    edges = [(v, v + 1) for v in cells if (v + 1) % side] + [(v, v + side) for v in cells[:-side]]
    fields = [((v,), np.exp(rng.normal(0, 0.1) * np.array([-1, 1]))) for v in cells]
    alike = np.exp(coupling * np.array([[1, -1], [-1, 1]]))
    return bridge.MarkovNetwork({v: [0, 1] for v in cells}, fields + [(edge, alike) for edge in edges])


def names_in(folder, suffix):
    return sorted(path.name.removesuffix(suffix) for path in (DATA / folder).glob(f"*{suffix}"))


def leaves(model):
    parents = {parent for each in model.parents.values() for parent in each}
    return [name for name in model.variables if name not in parents]


def leaf_evidence(model, seed=0, share=0.5):
    """A share of the leaves, at their states in one draw from the network."""
    names, draw = leaves(model), bridge.sample(model, 1, seed=seed).iloc[0]
    chosen = np.random.default_rng(seed).permutation(len(names))[: math.ceil(share * len(names))]
    return {names[i]: draw[names[i]] for i in chosen}


def to_pyagrum(model):
    """With the same variable names, and states numbered from 0."""
    import pyagrum

    network = pyagrum.BayesNet()
    for name, states in model.variables.items():
        network.add(pyagrum.RangeVariable(name, name, 0, len(states) - 1))
    for name, parents in model.parents.items():
        for parent in reversed(parents):  # pyAgrum's first axis varies fastest
            network.addArc(parent, name)
        network.cpt(name).fillWith(model.tables[name].ravel().tolist())
    return network


def positions(model, evidence):
    return {name: model.variables[name].index(state) for name, state in evidence.items()}


def uniform_like(model):
    return bridge.BayesianNetwork(model.variables, model.parents, "uniform")
