"""How an iteration of EM grows with the length of a log, and how far default fits depend on the seed."""

import numpy as np
import pandas as pd

import bridge
from benchmarks.harness import DATA, Table, duration, timed

STEPS = (10_000, 100_000, 1_000_000)
ITERATIONS = 5
SEEDS = 5
SENSORS = ["alarm", "noise", "heat"]


def machine():
    """Two hidden variables and three sensors."""
    return bridge.DynamicNetwork(
        variables={
            "load": ["low", "high"],
            "wear": ["ok", "worn"],
            "alarm": ["off", "on"],
            "noise": ["quiet", "loud"],
            "heat": float,
        },
        previous={"load": ["load"], "wear": ["wear"]},
        parents={"wear": ["load"], "alarm": ["wear"], "noise": ["load"], "heat": ["load", "wear"]},
        start={"load": [0.5, 0.5], "wear": [[0.9, 0.1], [0.8, 0.2]]},
        tables={
            "load": [[0.9, 0.1], [0.15, 0.85]],
            "wear": [[[0.97, 0.03], [0.85, 0.15]], [[0.15, 0.85], [0.05, 0.95]]],
            "alarm": [[0.9, 0.1], [0.2, 0.8]],
            "noise": [[0.85, 0.15], [0.1, 0.9]],
            "heat": bridge.Gaussian([60, 70, 65, 78], [2, 3, 2, 4]),
        },
    )


def sensors(model, steps, columns, seed=0):
    """A log of these columns, with a fifth of the cells blank."""
    drawn = bridge.sample(model, 1, steps=steps, seed=seed).loc[0][columns]
    return drawn.mask(np.random.default_rng(seed).random(drawn.shape) < 0.2)


def growth() -> Table:
    table = Table(
        "EM on long logs",
        f"A whole `fit` of {ITERATIONS} iterations from one start, reading the DataFrame included. The log has two "
        "columns of words and one of numbers, with 20% of the cells blank. The dynamic network has two hidden "
        "variables, and the HMM four states.",
        ["model", *(f"{steps:,} steps" for steps in STEPS)],
    )
    log = sensors(machine(), STEPS[-1], SENSORS)
    options = {"restarts": 0, "max_iterations": ITERATIONS, "tolerance": 0, "seed": 0}
    for name, template in (("dynamic network", machine()), ("HMM on mixed columns", 4)):
        bridge.fit(template, log[:100], **options)
        seconds = [timed(lambda n=n, start=template: bridge.fit(start, log[:n], **options))[0] for n in STEPS]
        table.rows.append([name, *map(duration, seconds)])
    return table


def stability() -> Table:
    table = Table(
        "Default fits under different seeds",
        f"`fit(states, data)` on four years of the Seattle weather, under {SEEDS} seeds. The range is the highest log "
        "likelihood less the lowest.",
        ["columns", "states", "median time", "range", "fits with a doubt"],
    )
    days = pd.read_csv(DATA / "sequences/seattle-weather.csv", index_col="date", parse_dates=True)
    for columns in (["temp_max"], ["temp_max", "weather"], ["precipitation", "temp_max", "temp_min", "wind"]):
        for size in (3, 5):
            fits = [bridge.fit(size, days[columns], seed=seed) for seed in range(SEEDS)]
            seconds, spread = np.median([each.seconds for each in fits]), np.ptp([each.log_likelihood for each in fits])
            doubts = sum(not each.converged for each in fits)
            table.rows.append([", ".join(columns), size, duration(seconds), f"{spread:.2f}", doubts])
    return table


def run() -> list[Table]:
    return [growth(), stability()]
