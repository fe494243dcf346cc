"""How often the 90% intervals of a fitted network hold the true answer."""

import numpy as np

import bridge
from benchmarks.harness import Table
from benchmarks.networks import uniform_like

DRAWS = 200

#: The number of data sets, the cases in each, and the share of cells that are blank. Blanks make draws slow.
SETTINGS = [(400, 30, 0.0), (400, 300, 0.0), (80, 300, 0.3)]

VARIABLES = {"age": [0, 1, 2], "ill": [0, 1], "test": [0, 1], "sign": [0, 1]}
PARENTS = {"ill": ["age"], "test": ["ill"], "sign": ["age", "ill"]}


def random_network(rng):
    shapes = {name: [len(VARIABLES[parent]) for parent in PARENTS.get(name, ())] for name in VARIABLES}
    tables = {name: rng.dirichlet(np.ones(len(VARIABLES[name])), shape) for name, shape in shapes.items()}
    return bridge.BayesianNetwork(VARIABLES, PARENTS, tables)


def queries(model):
    """P(ill = 1) and P(age), given test = 1 and sign = 0; then the rows of the table of sign."""
    age, ill, test, sign = model.tables.values()
    joint = age[:, None] * ill * test[:, 1] * sign[..., 0]
    joint /= joint.sum()
    return [joint[:, 1].sum(), *joint.sum(axis=1), *sign[..., 1].ravel()]


def run():
    table = Table(
        "Intervals of a fitted network",
        "Each data set comes from a random network of its own, with four variables. The study fits the tables "
        f"with the true arrows and pseudo-counts of 0.5, and takes 90% intervals from {DRAWS} draws. The "
        "queries are four posterior probabilities given two findings, and the six rows of one table.",
        [
            "data sets",
            "cases",
            "blank cells",
            "posterior intervals that hold the truth",
            "table intervals that hold it",
        ],
    )
    rng = np.random.default_rng(0)
    for data_sets, cases, blanks in SETTINGS:
        held = []
        for seed in range(data_sets):
            truth = random_network(rng)
            data = bridge.sample(truth, cases, seed=seed)
            fitted = bridge.fit(uniform_like(truth), data.mask(rng.random(data.shape) < blanks), priors=0.5)
            found, true = fitted.interval(queries, draws=DRAWS, seed=seed), queries(truth)
            held.append((found["low"] <= true) & (true <= found["high"]))
        shares = np.mean(held, axis=0)
        table.rows.append([data_sets, cases, f"{blanks:.0%}", f"{shares[:4].mean():.1%}", f"{shares[4:].mean():.1%}"])
    return [table]
