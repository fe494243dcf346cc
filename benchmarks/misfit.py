"""How often a fit gets a `misfit` when its model is of the right kind, and when it is not."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import bridge
from benchmarks.harness import Table, duration
from benchmarks.learning import SENSORS, machine, sensors
from benchmarks.networks import bif, uniform_like

FITS = 30
SIZES = (100, 400, 2000)
FEW_STARTS = {"seed": 0, "restarts": 2, "max_iterations": 100}


def seed_of(rng):
    return int(rng.integers(2**31))


def blanked(frame, rng, share=0.2):
    return frame.mask(rng.random(frame.shape) < share)


def random_network(rng, count=8):
    variables = {f"v{v}": list("abcd")[: rng.integers(2, 5)] for v in range(count)}
    parents = {name: [f"v{u}" for u in rng.permutation(v)[: rng.integers(3)]] for v, name in enumerate(variables)}
    tables = {
        name: rng.dirichlet(np.full(len(states), 0.7), [len(variables[parent]) for parent in parents[name]])
        for name, states in variables.items()
    }
    return bridge.BayesianNetwork(variables, parents, tables)


def random_hmm(rng, emissions):
    size = emissions.state_count
    transitions = 0.7 * np.eye(size) + 0.3 * rng.dirichlet(np.ones(size), size)
    return bridge.HMM(range(size), np.full(size, 1 / size), transitions, emissions)


def shown(rng, model, steps, count=1):
    return list(bridge.sample(model, count, steps=steps, seed=seed_of(rng)).observations)


def network(rng, size, blanks=0.0):
    truth = random_network(rng)
    return bridge.fit(uniform_like(truth), blanked(bridge.sample(truth, size, seed=seed_of(rng)), rng, blanks))


def learnt_network(rng, size):
    return bridge.fit("network", bridge.sample(random_network(rng), size, seed=seed_of(rng)), seed=0)


def mixture(rng, size):
    truth = bridge.BayesianNetwork(
        {"kind": [0, 1], "sign": [0, 1, 2], "kg": float, "count": float},
        dict.fromkeys(["sign", "kg", "count"], ("kind",)),
        {
            "kind": [0.4, 0.6],
            "sign": rng.dirichlet(np.ones(3), 2),
            "kg": bridge.Gaussian([0, rng.uniform(1, 5)], [1, 2]),
            "count": bridge.Poisson(rng.uniform(0.5, 9, 2)),
        },
    )
    cases = bridge.sample(truth, size, seed=seed_of(rng)).drop(columns="kind")
    return bridge.fit(truth, blanked(cases, rng), **FEW_STARTS)


def gaussian_hmm(rng, size, count=1):
    truth = random_hmm(rng, bridge.Gaussian(rng.uniform(1, 4, 3).cumsum(), rng.uniform(0.5, 2, 3)))
    return bridge.fit(truth, shown(rng, truth, size // count, count), **FEW_STARTS)


def mixed_hmm(rng, size):
    families = {
        "sky": bridge.Categorical(list("abc"), rng.dirichlet(np.ones(3), 2)),
        "count": bridge.Poisson([1, rng.uniform(2, 9)]),
        "heat": bridge.Gaussian([0, 4], [4, 4]),
    }
    truth = random_hmm(rng, bridge.Mixed(families))
    days = pd.DataFrame(shown(rng, truth, size)[0], columns=truth.columns).infer_objects().round()
    return bridge.fit(truth, blanked(days, rng), **FEW_STARTS)


def markov_chain(rng, size):
    truth = bridge.MarkovChain(list("abcde"), np.full(5, 0.2), rng.dirichlet(np.full(5, 0.5), 5))
    return bridge.fit(truth, shown(rng, truth, size))


def dynamic_network(rng, size):
    return bridge.fit(machine(), sensors(machine(), size, SENSORS, seed_of(rng)), restarts=0, max_iterations=30)


def autoregression(rng, size, coefficient, states):
    return bridge.fit(states, lfilter([1], [1, -coefficient], rng.normal(size=size)), **FEW_STARTS)


def dynamic_walk(rng, size):
    template = replace(machine(), tables={**machine().tables, "heat": bridge.Gaussian([-9, -3, 3, 9], [25] * 4)})
    return bridge.fit(template, pd.DataFrame({"heat": rng.normal(size=size).cumsum()}), restarts=0, max_iterations=30)


def xor(rng, size, others=5):
    cases = pd.DataFrame(rng.integers(2, size=(size, 2 + others))).add_prefix("x")
    cases["y"] = cases["x0"] ^ cases["x1"]
    return bridge.fit(bridge.BayesianNetwork({name: [0, 1] for name in cases}, tables="uniform"), cases)


def second_order(rng, size):
    steps = [0, 1]
    for slips in rng.random(size - 2) < 0.1:
        steps.append(steps[-1] ^ steps[-2] ^ int(slips))
    return bridge.fit(bridge.MarkovChain([0, 1], [0.5, 0.5], np.full((2, 2), 0.5)), steps)


RIGHT = {
    "a network with its true arrows": network,
    "the same, 20% blank": lambda rng, size: network(rng, size, 0.2),
    "a network with learnt arrows": learnt_network,
    "a mixture of a symbol, a number and a count, 20% blank": mixture,
    "a Gaussian HMM": gaussian_hmm,
    "the same, on a panel of 5 steps a unit": lambda rng, size: gaussian_hmm(rng, size, size // 5),
    "an HMM on a symbol, a count and a rounded number, 20% blank": mixed_hmm,
    "a Markov chain": markov_chain,
    "a dynamic network, 20% blank": dynamic_network,
}

WRONG = {
    "3 states on a random walk": lambda rng, size: autoregression(rng, size, 1.0, 3),
    "a dynamic network on a random walk": dynamic_walk,
    "2 states on an AR(1) of 0.9": lambda rng, size: autoregression(rng, size, 0.9, 2),
    "3 states on the same": lambda rng, size: autoregression(rng, size, 0.9, 3),
    "5 states on the same": lambda rng, size: autoregression(rng, size, 0.9, 5),
    "XOR without its arrows, beside 5 other columns": xor,
    "a Markov chain on steps that depend on two": second_order,
}


def rates(title, text, fitters, fits) -> Table:
    table = Table(title, text, ["fit", *(f"{size:,} rows" for size in SIZES)])
    for n, (name, fitter) in enumerate(fitters.items()):
        rng = np.random.default_rng(n)
        counts = [sum(fitter(rng, size).misfit is not None for _ in range(fits)) for size in SIZES]
        table.rows.append([name, *(f"{count} of {fits}" for count in counts)])
    return table


def cost() -> Table:
    table = Table(
        "The time of the check",
        "The check runs when `misfit` or `checks()` is first read, or the fit is printed. These are CPU times, with "
        "default settings.",
        ["fit", "fit alone", "check", "share"],
    )
    rng, alarm = np.random.default_rng(0), bif("alarm")
    cases, log = bridge.sample(alarm, 10_000, seed=0), sensors(machine(), 10_000, SENSORS)
    for name, template, data in [
        ("4 states, 10,000 steps of three columns", 4, log),
        ("3 states, 1,000 numbers", 3, rng.normal(size=1000).cumsum()),
        ("a dynamic network, 10,000 steps", machine(), log),
        ("`alarm` from 10,000 cases, arrows learnt", "network", cases),
        ("`alarm` with its arrows, 20% blank", uniform_like(alarm), blanked(cases, rng)),
        ("`alarm` with its arrows, by counting", uniform_like(alarm), cases),
    ]:
        bridge.fit(template, data[:200], seed=0).checks()
        started = time.process_time()
        fitted = bridge.fit(template, data, seed=0)
        fitting = time.process_time() - started
        fitted.checks()
        checking = time.process_time() - started - fitting
        table.rows.append([name, duration(fitting), duration(checking), f"{checking / fitting:.0%}"])
    return table


def run() -> list[Table]:
    return [
        rates(
            "Misfits where the model is of the right kind",
            "The fits that got a `misfit`. Each is to data of its own, drawn from a random model of the kind that is "
            "fitted. The networks have eight variables. The dynamic network is always the same one.",
            RIGHT,
            FITS,
        ),
        rates("Misfits where the model is wrong", "The fits that got a `misfit`.", WRONG, FITS // 2),
        cost(),
    ]
