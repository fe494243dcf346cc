"""Tables of cases against pyAgrum: inference on each, and EM over their blanks."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyagrum

import bridge
from benchmarks.harness import Table, duration, timed, times
from benchmarks.networks import bif, leaves, positions, to_pyagrum

CASES, PEER_CASES = 10_000, 500


def run():
    return [inference(), em()]


def with_blanks(frame, share):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < share)


def pyagrum_loop(network, names, cases, engine):
    inference = engine(network)
    inference.setNumberOfThreads(1)  # more threads are slower on tables this small
    rows = []
    for case in cases:
        inference.setEvidence(case)
        inference.makeInference()
        rows.append(np.concatenate([inference.posterior(name).toarray() for name in names]))
    return np.array(rows)


def inference():
    table = Table(
        "Many cases",
        f"All marginals for {CASES:,} cases, each observing a random half of the leaves, from a DataFrame to a "
        "DataFrame. pyAgrum reuses the faster of two engines. It answers one case at a time, so it is timed on the "
        f"first {PEER_CASES} and scaled. The answers agree to 1e-9.",
        ["network", "pgm-bridge", "pyAgrum", "ratio"],
    )
    for name in ("alarm", "hepar2"):
        model = bif(name)
        frame = with_blanks(bridge.sample(model, CASES, seed=0)[leaves(model)], 0.5)
        cases = [positions(model, row.dropna()) for _, row in frame[:PEER_CASES].iterrows()]
        loop = partial(pyagrum_loop, to_pyagrum(model), list(model.variables))
        engines = (pyagrum.LazyPropagation, pyagrum.ShaferShenoyInference)
        engine = min(engines, key=lambda engine: timed(partial(loop, cases[:50], engine), 0)[0])
        theirs, expected = timed(partial(loop, cases, engine), 0)
        theirs *= CASES / PEER_CASES
        ours, answers = timed(lambda model=model, frame=frame: bridge.infer_many(model, frame).to_frame(), 2)
        np.testing.assert_allclose(answers.iloc[:PEER_CASES, 2:], expected, atol=1e-9)
        table.rows.append([name, duration(ours), duration(theirs), times(theirs / ours)])
    return table


def em():
    iterations, model = 1, bif("alarm")
    frame = with_blanks(bridge.sample(model, CASES, seed=0), 0.2)
    ours, fitted = timed(partial(bridge.fit, model, frame, max_iterations=iterations, tolerance=0), 2)
    network = to_pyagrum(model)
    numbered = frame.apply(lambda column: column.map({s: str(i) for i, s in enumerate(model.variables[column.name])}))
    with tempfile.TemporaryDirectory() as folder:
        numbered.to_csv(path := Path(folder, "cases.csv"), index=False, na_rep="?")
        learner = pyagrum.BNLearner(str(path), network, ["?"])
    learner.setNumberOfThreads(os.cpu_count())
    learner.useSmoothingPrior(1e-9)
    learner.useEMWithDiffCriterion(1e-12, 0.0)
    learner.EMsetMaxIter(iterations)
    theirs, learned = timed(partial(learner.learnParameters, network), 0)
    for name, parents in model.parents.items():
        common = bridge.joint(model, parents).table > 0.05 if parents else np.ones((), bool)
        peer = learned.cpt(name).reorganize([name, *reversed(parents)]).toarray()
        np.testing.assert_allclose(fitted.model.tables[name][common], peer[common], atol=0.02)
    ours, theirs = ours / iterations, theirs / learner.EMnbrIterations()
    return Table(
        "EM on a Bayesian network",
        f"One iteration on {CASES:,} cases of alarm with 20% blanks. Our time includes reading the DataFrame. "
        "The well-observed rows of the two fits agree to 0.02.",
        ["pgm-bridge", "pyAgrum", "ratio"],
        [[duration(ours), duration(theirs), times(theirs / ours)]],
    )
