"""Smoothing a dynamic network against pyAgrum on the unrolled network, and how the queries grow with the log."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pyagrum as gum

import bridge
from benchmarks.harness import Table, duration, timed, times
from benchmarks.learning import SENSORS, STEPS, machine, sensors

UNROLLED_STEPS = 1000
HIDDEN = ["load", "wear"]


def with_discrete_heat(model):
    """pyAgrum has no measurements."""
    heat = [[[0.8, 0.15, 0.05], [0.2, 0.6, 0.2]], [[0.4, 0.5, 0.1], [0.05, 0.15, 0.8]]]
    variables, tables = {**model.variables, "heat": ["cool", "warm", "hot"]}, {**model.tables, "heat": heat}
    return replace(model, variables=variables, tables=tables)


def unrolled_in_pyagrum(model, steps, scale):
    """The sensors' tables are multiplied by `scale`, which changes no posterior."""
    network = gum.BayesNet()
    for t in range(steps):
        for name, states in model.variables.items():
            network.add(gum.LabelizedVariable(f"{name}{t}", "", list(states)))
    for t in reversed(range(steps)):  # in this order, pyAgrum's search for a cycle ends at once
        for name in model.variables:
            parents = [f"{u}{t - 1}" for u in model.previous[name] if t] + [f"{u}{t}" for u in model.parents[name]]
            for parent in reversed(parents):
                network.addArc(parent, f"{name}{t}")
            table = model.start[name] if not t and name in model.start else model.tables[name]
            network.cpt(f"{name}{t}").fillWith((table * (scale if name in SENSORS else 1)).ravel().tolist())
    return network


def smoothed_by_pyagrum(network, evidence, steps):
    engine = gum.LazyPropagation(network)
    engine.setEvidence(evidence)
    engine.makeInference()
    return np.array([[engine.posterior(f"{name}{t}").tolist() for name in HIDDEN] for t in range(steps)])


def against_pyagrum() -> Table:
    table = Table(
        "Dynamic networks",
        "Smoothing with two hidden variables and three discrete sensors, with 20% of the cells blank. Our time "
        "includes reading the DataFrame. pyAgrum's `LazyPropagation` is handed the unrolled network ready made, "
        "with its tables rescaled, since it otherwise underflows and calls the evidence impossible.",
        ["steps", "pgm-bridge", "pyAgrum", "speed-up", "largest difference"],
    )
    model = with_discrete_heat(machine())
    for steps in (UNROLLED_STEPS // 10, UNROLLED_STEPS):
        log = sensors(model, steps, SENSORS)
        evidence = {f"{name}{t}": state for name in log for t, state in log[name].dropna().items()}
        network = unrolled_in_pyagrum(model, steps, np.exp(-bridge.infer(model, log).log_z / len(evidence)))
        ours, answer = timed(partial(bridge.infer, model, log))
        theirs, expected = timed(partial(smoothed_by_pyagrum, network, evidence, steps))
        gap = np.abs(answer.by_step()[HIDDEN].to_numpy() - expected.reshape(steps, -1)).max()
        table.rows.append([f"{steps:,}", duration(ours), duration(theirs), times(theirs / ours), f"{gap:.0e}"])
    return table


def growth() -> Table:
    table = Table(
        "Dynamic networks on long logs",
        "The same network, with a Gaussian measurement as its third sensor. Times include reading the DataFrame.",
        ["verb", *(f"{steps:,} steps" for steps in STEPS)],
    )
    model = machine()
    log = sensors(model, STEPS[-1], SENSORS)
    for verb in (bridge.infer, bridge.filtering, bridge.most_probable, bridge.log_likelihood, bridge.forecast):
        verb(model, log[:100])
        table.rows.append([f"`{verb.__name__}`", *(duration(timed(partial(verb, model, log[:n]))[0]) for n in STEPS)])
    return table


def panels() -> Table:
    table = Table(
        "Panels",
        "`fit(2, ..., seed=0)` on 10,000 units of 10 steps, as a list of arrays and as one long table whose units are "
        "mixed. A table's time includes grouping its rows and checking their order.",
        ["data", "time", "against the list"],
    )
    model = bridge.HMM([0, 1], [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], bridge.Gaussian([0, 4], [1, 1]))
    values = bridge.sample(model, 10_000, steps=10, seed=0).observations
    units, steps = np.indices(values.shape).reshape(2, -1)
    frame = pd.DataFrame({"id": [f"unit {n}" for n in units], "t": steps, "x": values.ravel()})
    frame = frame.sort_values("t", kind="stable", ignore_index=True)
    dated = frame.assign(t=(pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["t"], "D")).astype(str))
    forms = {
        "a list of arrays": (list(values), None),
        "a table, with `by`": (frame, "id"),
        "the same with dates as text": (dated, "id"),
        "an index of two levels": (frame.set_index(["id", "t"]), None),
    }
    bridge.fit(2, list(values), seed=0)
    seconds = {name: timed(partial(bridge.fit, 2, data, by=by, seed=0))[0] for name, (data, by) in forms.items()}
    table.rows += [
        [name, duration(each), f"{each / seconds['a list of arrays']:.2f}"] for name, each in seconds.items()
    ]
    return table


def run() -> list[Table]:
    return [against_pyagrum(), growth(), panels()]
