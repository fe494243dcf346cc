"""A pump wears out unseen. Three patchy sensors let us track its state, forecast it, and learn the tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

import bridge
from bridge import plots

pump = bridge.DynamicNetwork(
    variables={
        "load": ["low", "high"],
        "wear": ["ok", "worn"],
        "noise": ["quiet", "loud"],
        "alarm": ["off", "on"],
        "heat": float,
    },
    previous={"load": ["load"], "wear": ["wear"]},
    parents={"wear": ["load"], "noise": ["load"], "alarm": ["wear"], "heat": ["load", "wear"]},
    start={"load": [0.5, 0.5], "wear": [[1, 0], [1, 0]]},
    tables={
        "load": [[0.9, 0.1], [0.2, 0.8]],
        # A high load wears the pump out sooner. A worn pump is usually repaired on a day of low load.
        "wear": [[[0.99, 0.01], [0.9, 0.1]], [[0.1, 0.9], [0.02, 0.98]]],
        "noise": [[0.85, 0.15], [0.1, 0.9]],
        "alarm": [[0.95, 0.05], [0.3, 0.7]],
        "heat": bridge.Gaussian([60, 68, 66, 76], [9, 9, 9, 16]),
    },
)
print(pump)

print("\n# A simulated log, in which a fifth of the readings are lost\n")
days = pd.date_range("2012-01-01", periods=5000, name="day")
truth = bridge.sample(pump, 1, steps=len(days), seed=0).loc[0].set_axis(days)
log = truth[["noise", "alarm", "heat"]]
log = log.mask(np.random.default_rng(0).random(log.shape) < 0.2)
print(log.head().round(1))

print("\n# Filtering uses only what was known on the day. Smoothing also uses the days that followed\n")
beliefs = {"filtering": bridge.filtering(pump, log), "smoothing": bridge.infer(pump, log)}
worn = pd.DataFrame({name: answer.by_step()["wear", "worn"] for name, answer in beliefs.items()})
right = (worn > 0.5).eq(truth["wear"] == "worn", axis=0).mean()
first = days.get_loc((truth["wear"] == "worn").idxmax())
print(worn.assign(truth=truth["wear"]).iloc[first - 2 : first + 4].round(3).rename_axis(columns="P(worn)"))
print(f"\nDays judged rightly: {right['filtering']:.1%} by filtering, and {right['smoothing']:.1%} by smoothing.")

print("\n# The next five days\n")
ahead = bridge.forecast(pump, log, steps=5)
print(ahead.to_frame()[["wear", "heat"]].round(2))

print("\n# Learning the tables from the sensors alone, starting from a rough guess at what the states mean\n")
guess = replace(
    pump,
    tables={
        "load": "uniform",
        "wear": "uniform",
        "noise": [[0.6, 0.4], [0.4, 0.6]],
        "alarm": [[0.6, 0.4], [0.4, 0.6]],
        "heat": bridge.Gaussian([62, 67, 67, 72], [25, 25, 25, 25]),
    },
)
fitted = bridge.fit(guess, [log], fixed=["start"], seed=0)
errors = {name: np.abs(fitted.model.tables[name] - pump.tables[name]).max() for name in pump.numbered.names}
print(pd.Series(errors, name="largest error").to_frame().round(3))
print(f"\nThe mean heat for each load and wear: {fitted.model.tables['heat'].means.round(1)}")

plots.save(plots.chain(pump, log[:120], variable="wear"), "figures/machine_wear.png")
plots.save(plots.regimes(pump, log[:120]), "figures/machine_heat.png")
plots.save(plots.history(fitted), "figures/machine_learning.png")
