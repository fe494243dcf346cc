"""How often the 90% intervals of a fitted network hold the true answer."""

import numpy as np

import bridge
from benchmarks.harness import Table
from benchmarks.networks import uniform_like

DATA_SETS = 200
DRAWS = 200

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
    return [diagnosis["ill"][1], diagnosis["age"][0], model.tables["sign"][0, 1, 1]]


def run(data_sets=DATA_SETS):
    table = Table(
        "Intervals of a fitted network",
        f"Each row draws {data_sets} random networks of four variables, and a data set from each. It fits the tables "
        f"with the true arrows, and takes 90% intervals from {DRAWS} draws for two diagnoses and one entry of a table.",
        ["cases", "blank cells", "intervals that hold the truth"],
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
        table.rows.append([cases, f"{blanks:.0%}", f"{np.mean(held):.1%}"])
    return [table]
