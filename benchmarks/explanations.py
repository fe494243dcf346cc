"""The verbs that explain a diagnosis: how they grow, and `next_test` against pyAgrum."""

from functools import partial

import numpy as np
import pyagrum

import bridge
from benchmarks.harness import Table, duration, timed, times
from benchmarks.networks import bif, leaf_evidence, positions, to_pyagrum
from bridge.chapter import weather


def run():
    return [growth(), against_pyagrum()]


def chain_with_children(count):
    """A chain whose variables each have a hidden child and an observed grandchild; the evidence; the chain."""
    rng, steps = np.random.default_rng(0), range(count)
    parents = {f"x{t}": [f"x{t - 1}"] for t in steps[1:]}
    parents |= {f"{child}{t}": [f"{parent}{t}"] for t in steps for child, parent in ("hx", "yh")}
    tables = {"x0": [0.5, 0.5]} | {name: rng.dirichlet([1, 1], 2) for name in parents}
    model = bridge.BayesianNetwork(dict.fromkeys(tables, (0, 1)), parents, tables)
    return model, {f"y{t}": int(rng.integers(2)) for t in steps}, [f"x{t}" for t in steps]


def jobs(scale):
    model, evidence, chain = chain_with_children(40 * scale)
    hmm, days = weather()[0], np.random.default_rng(0).choice(["out", "home"], 1000 * scale).tolist()
    alarm = bif("alarm")
    cases = bridge.sample(alarm, 1000 * scale, seed=0)
    return {
        "`most_probable` of a chain of 40 targets, each with a hidden child": partial(
            bridge.most_probable, model, evidence, targets=chain
        ),
        "`impact` of that network's 40 findings": partial(bridge.impact, model, "x20", evidence),
        "`next_test` among its 80 unobserved variables": partial(bridge.next_test, model, "x20", evidence),
        "`explanations`: the 100 best paths of 1,000 steps": partial(bridge.explanations, hmm, 100, days),
        "`explanations`: the 1,000 best states of alarm": partial(bridge.explanations, alarm, 1000 * scale),
        "`joint` of the two ends of 1,000 steps": partial(bridge.joint, hmm, [0, len(days) - 1], days),
        "`log_likelihood` of 1,000 cases of alarm": partial(bridge.log_likelihood, alarm, cases),
    }


def growth():
    table = Table(
        "Explanations",
        "Each job as described, and with ten times the targets, findings, steps, states or cases.",
        ["job", "time", "ten times the size", "ratio"],
    )
    for (name, small), large in zip(jobs(1).items(), jobs(10).values(), strict=True):
        small()
        seconds = timed(small)[0], timed(large)[0]
        table.rows.append([name, *map(duration, seconds), times(seconds[1] / seconds[0])])
    return table


def pyagrum_bits(network, observed, target, names):
    """An engine that has answered one such question refuses the next, so each variable gets a new one."""
    bits = []
    for name in names:
        engine = pyagrum.LazyPropagation(network)
        engine.setNumberOfThreads(1)  # more threads are slower on tables this small
        engine.setEvidence(observed)
        bits.append(pyagrum.InformationTheory(engine, target, name).mutualInformationXY())
    return bits


def against_pyagrum():
    table = Table(
        "The next test",
        "The mutual information of a target with every unobserved variable, with half of the leaves observed. pyAgrum "
        "runs `InformationTheory` on `LazyPropagation`. The answers agree to 1e-9 bits.",
        ["network", "target", "pgm-bridge", "pyAgrum", "ratio"],
    )
    for name, target in (("alarm", "LVFAILURE"), ("hepar2", "Cirrhosis")):
        model = bif(name)
        evidence = leaf_evidence(model)
        ours, found = timed(partial(bridge.next_test, model, target, evidence))
        theirs, bits = timed(partial(pyagrum_bits, to_pyagrum(model), positions(model, evidence), target, found.index))
        np.testing.assert_allclose(found["bits"], bits, atol=1e-9)
        table.rows.append([name, target, duration(ours), duration(theirs), times(theirs / ours)])
    return table
