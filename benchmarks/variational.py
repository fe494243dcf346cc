"""Mean field and loopy belief propagation: growth with the size of a grid, and loopy against pyAgrum."""

from functools import partial

import numpy as np

import bridge
from benchmarks.harness import Table, duration, geometric_mean, timed, times
from benchmarks.networks import bif, leaf_evidence, positions, to_pyagrum

SIDES = (30, 100, 300)
NETWORKS = ("asia", "child", "alarm", "hepar2", "andes")


def grid(side):
    """An Ising model with random fields and couplings."""
    rng, cells = np.random.default_rng(0), np.arange(side * side).reshape(side, side)
    pairs = np.hstack([[cells[:, :-1].ravel(), cells[:, 1:].ravel()], [cells[:-1].ravel(), cells[1:].ravel()]]).T
    fields = np.exp(np.outer(rng.normal(0, 0.5, cells.size), [1, -1]))
    couplings = np.exp(np.multiply.outer(rng.normal(0, 0.3, len(pairs)), [[1, -1], [-1, 1]]))
    factors = [*zip(cells.reshape(-1, 1).tolist(), fields, strict=True), *zip(pairs.tolist(), couplings, strict=True)]
    return bridge.MarkovNetwork({cell: [0, 1] for cell in range(cells.size)}, factors)


def growth():
    table = Table(
        "Mean field and loopy on a grid",
        "An Ising grid with random fields and couplings. Each method runs to convergence with the default tolerance, "
        "and from two starts. The ELBO is checked to lie below the Bethe log Z.",
        ["grid", "mean-field", "per variable", "loopy", "per variable"],
    )
    for side in (3, *SIDES):  # the first one compiles
        model, row, answers = grid(side), [f"{side} x {side}"], []
        for method, options in (("mean-field", {"restarts": 1}), ("loopy", {})):
            seconds, answer = timed(partial(bridge.infer, model, method=method, **options))
            row += [duration(seconds), f"{seconds / side**2 * 1e6:.1f} µs"]
            answers.append(answer)
        assert all(answer.converged for answer in answers) and answers[0].elbo < answers[1].log_z
        table.rows += [row] * (side in SIDES)
    return table


def our_beliefs(model, evidence):
    return bridge.infer(model, evidence, "loopy", tolerance=1e-8).marginals.probabilities


def pyagrum_beliefs(network, names, observed):
    import pyagrum

    inference = pyagrum.LoopyBeliefPropagation(network)
    inference.setEvidence(observed)
    inference.makeInference()
    return np.concatenate([inference.posterior(name).toarray() for name in names])


def against_pyagrum():
    table = Table(
        "Loopy belief propagation",
        "Half of the leaves are observed. pyAgrum's LoopyBeliefPropagation has its default stopping rule, and ours "
        "runs to 1e-8. An error is the largest of any marginal, against the exact answer.",
        ["network", "pgm-bridge", "pyAgrum", "ratio", "our error", "pyAgrum's error"],
    )
    ratios = []
    for name in NETWORKS:
        model = bif(name)
        evidence = leaf_evidence(model)
        exact = bridge.infer(model, evidence).marginals.probabilities
        ours, beliefs = timed(partial(our_beliefs, model, evidence))
        theirs, peer = timed(partial(pyagrum_beliefs, to_pyagrum(model), model.variables, positions(model, evidence)))
        ratios.append(theirs / ours)
        errors = [f"{np.abs(each - exact).max():.4f}" for each in (beliefs, peer)]
        table.rows.append([name, duration(ours), duration(theirs), times(ratios[-1]), *errors])
    table.summary = f"Geometric mean: {geometric_mean(ratios)}."
    return table


def run() -> list[Table]:
    return [growth(), against_pyagrum()]
