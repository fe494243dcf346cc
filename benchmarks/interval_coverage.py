"""How often the 90% intervals of a fitted network hold the true answer."""

import numpy as np

import bridge
from benchmarks.harness import Table
from benchmarks.networks import uniform_like

DATA_SETS = 80
DRAWS = 150

#: The cases in each data set, and the share of cells that are blank.
SETTINGS = [(30, 0.0), (300, 0.0), (300, 0.3)]

VARIABLES = {"age": [0, 1, 2], "ill": [0, 1], "test": [0, 1], "sign": [0, 1]}
PARENTS = {"ill": ["age"], "test": ["ill"], "sign": ["age", "ill"]}


def random_network(rng):
    shapes = {name: [len(VARIABLES[parent]) for parent in PARENTS.get(name, ())] for name in VARIABLES}
    tables = {name: rng.dirichlet(np.ones(len(VARIABLES[name])), shape) for name, shape in shapes.items()}
    return bridge.BayesianNetwork(VARIABLES, PARENTS, tables)


def queries(model):
    diagnosis = bridge.infer(model, {"test": 1, "sign": 0})
    return [diagnosis["ill"][1], *diagnosis["age"].values(), *model.tables["sign"][..., 1].ravel()]


def run(data_sets=DATA_SETS):
    table = Table(
        "Intervals of a fitted network",
        f"Each row draws {data_sets} random networks of four variables, and a data set from each. It fits the tables "
        f"with the true arrows, and takes 90% intervals from {DRAWS} draws. The queries are four posterior "
        "probabilities given two findings, and the six rows of one table.",
        ["cases", "blank cells", "posterior intervals that hold the truth", "table intervals that hold it"],
    )
    rng = np.random.default_rng(0)
    for cases, blanks in SETTINGS:
        held = []
        for seed in range(data_sets):
            truth = random_network(rng)
            data = bridge.sample(truth, cases, seed=seed)
            fitted = bridge.fit(uniform_like(truth), data.mask(rng.random(data.shape) < blanks))
            found, true = fitted.interval(queries, draws=DRAWS, seed=seed), queries(truth)
            held.append((found["low"] <= true) & (true <= found["high"]))
        shares = np.mean(held, axis=0)
        table.rows.append([cases, f"{blanks:.0%}", f"{shares[:4].mean():.1%}", f"{shares[4:].mean():.1%}"])
    return [table]
