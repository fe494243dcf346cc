"""How often 90% intervals hold the truth, where the bins and the arrows were learnt too."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

import bridge
from benchmarks.harness import Table, duration, timed

CASES, DATA_SETS, DRAWS = 1500, 20, 50
EFFECTS = (0.0, 0.05, 0.15)
CONFOUNDERS = list("abcd")

#: What the user tells the fit.
KNOWLEDGE = {
    "nothing": {},
    "the order in time": {"forbidden": [("y", "t"), *((late, early) for late in "ty" for early in CONFOUNDERS)]},
    "the arrows": {"parents": {"t": CONFOUNDERS, "y": [*CONFOUNDERS, "t"]}},
}

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


def treated(total):
    return expit(-1 + 0.5 * total)


def outcome(total, shift):
    return expit(-1.5 + 0.5 * total + shift)


def mean_outcome(shift, known=0.0, unknown=4):
    """Over the sum of so many standard normal confounders."""
    return outcome(known + np.sqrt(unknown) * _NODES, shift) @ _WEIGHTS / _WEIGHTS.sum()


def one_study(effect, options, seed, draws=DRAWS):
    """[the effect of t on y; P(y) given t and a; P(y) given all], by (holds the truth, width)."""
    rng = np.random.default_rng([seed, round(100 * effect)])
    shift = brentq(lambda shift: mean_outcome(shift) - mean_outcome(0) - effect, -1, 5)
    frame = pd.DataFrame(rng.normal(size=(CASES, 4)), columns=CONFOUNDERS)
    total, case = frame.sum(axis=1), dict(zip(CONFOUNDERS, rng.normal(size=4), strict=True))
    frame["t"] = rng.random(CASES) < treated(total)
    frame["y"] = rng.random(CASES) < outcome(total, shift * frame["t"])
    totals = case["a"] + np.sqrt(3) * _NODES
    truth = [
        effect,
        np.average(outcome(totals, shift), weights=_WEIGHTS * treated(totals)),
        outcome(sum(case.values()), 0),
    ]

    def queries(model):
        def chance(network, evidence=None):
            return bridge.infer(network, evidence, targets=["y"])["y"][True]

        found = chance(model.intervene({"t": True})) - chance(model.intervene({"t": False}))
        return [found, chance(model, {"a": case["a"], "t": True}), chance(model, case | {"t": False})]

    found = bridge.fit("network", frame, seed=seed, **options).interval(queries, draws=draws, seed=seed)
    return np.transpose([(found["low"] <= truth) & (truth <= found["high"]), found["high"] - found["low"]])


def wide_table(rows=5000, columns=15):
    """Numbers, each of which depends on two earlier ones."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(columns, rows))
    for v in range(2, columns):
        numbers[v] += 0.6 * numbers[rng.choice(v, 2, replace=False)].sum(axis=0)
    return pd.DataFrame(numbers.T).add_prefix("x").assign(x14=numbers[-1] > 0)


def run(data_sets=DATA_SETS):
    table = Table(
        "Intervals with learnt bins and arrows",
        f"Each data set has {CASES:,} cases. Four normal columns each add 0.5 to the log odds of a treatment t and of "
        f"an outcome y, and t raises P(y) by a known effect. There are {data_sets} data sets for each effect, and "
        f"{DRAWS} refits for each 90% interval. A cell gives the share of intervals that hold the truth, and their "
        "mean width. The probabilities are at a random case, over the data sets of all three effects.",
        ["the fit is told", *(f"effect of {each:g}" for each in EFFECTS), "P(y) given two", "P(y) given all five"],
    )
    for name, options in KNOWLEDGE.items():
        found = np.array([[one_study(effect, options, seed) for seed in range(data_sets)] for effect in EFFECTS])
        cells = [*found[:, :, 0].mean(axis=1), *found[:, :, 1:].mean(axis=(0, 1))]
        table.rows.append([name, *(f"{held:.0%}, {width:.2f} wide" for held, width in cells)])
    fitted = bridge.fit("network", wide_table(), seed=0)
    seconds, _ = timed(lambda: fitted.interval("x14", {"x0": 1.0, "x5": -0.5}, seed=0), budget=0)
    table.summary = f"A default `interval` on 5,000 rows of 15 numeric columns takes {duration(seconds)}."
    return [table]
