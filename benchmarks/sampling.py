"""`gibbs` against PyMC's stock steps and pyAgrum's GibbsSampling."""

import gzip
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import bridge
from benchmarks.harness import DATA, Table, duration, timed, times
from benchmarks.networks import bif, ising, leaf_evidence
from bridge.answers.convergence import diagnose
from bridge.chapter import weather
from bridge.core.arrays import Floats
from bridge.core.quiet import quiet
from bridge.engines.builtin.graph.lowering import graph_of
from bridge.engines.builtin.kernels.factors import unpack

SEEDS = range(3)


def _network(name: str) -> tuple[Any, dict[Any, Any]]:
    network = bif(name)
    return network, leaf_evidence(network, share=1)


def _models() -> Iterator[tuple[str, Any, Any]]:
    rng = np.random.default_rng(0)
    yield "Ising 6x6, coupling 0.2", ising(6, 0.2, rng), {}
    yield "Ising 10x10, coupling 0.05", ising(10, 0.05, rng), {}
    yield "Ising 10x10, coupling 0.3", ising(10, 0.3, rng), {}
    yield "weather, 50 steps", weather()[0], rng.choice(["out", "home"], 50).tolist()
    for name in ("alarm", "hepar2"):
        yield name, *_network(name)


def _stock(model: Any, evidence: Any, draws: int) -> tuple[Floats, float]:
    """PyMC's best stock step on a lean model: [variable, chain, draw] states, and the seconds spent sampling."""
    import pymc as pm
    import pytensor.tensor as pt

    posterior = graph_of(model.given(evidence)).posterior
    free, sizes = posterior.free, posterior.factors.sizes[posterior.free]
    tables = list(unpack(posterior.factors))
    strides = np.zeros((len(tables), max(len(scope) for scope, _ in tables)), dtype=np.int64)
    members = np.zeros_like(strides)
    for f, (scope, table) in enumerate(tables):
        members[f, : len(scope)] = np.searchsorted(free, scope)
        strides[f, : len(scope)] = np.array(table.strides) // table.itemsize
    with pm.Model():
        if sizes.max() == 2:
            x = inside = pm.Bernoulli("x", 0.5, shape=len(free))
        else:
            x = pm.Categorical("x", p=(np.arange(sizes.max()) < sizes[:, None]) / sizes[:, None])
            inside = pt.minimum(x, sizes - 1)
        entries = posterior.factors.table_starts[:-1] + (inside[members] * strides).sum(axis=1)
        pm.Potential("weight", pt.constant(posterior.factors.log_tables)[entries].sum())
        step = pm.BinaryGibbsMetropolis([x]) if sizes.max() == 2 else pm.CategoricalGibbsMetropolis([x])
        start = {"x": posterior.feasible_state(np.random.default_rng(0))[free]}
        options = {"cores": 1, "progressbar": False, "compute_convergence_checks": False, "random_seed": 0}
        trace = pm.sample(draws, tune=100, chains=2, step=step, initvals=start, **options)["posterior"]
    return np.moveaxis(trace["x"].values, 2, 0), trace.attrs["sampling_time"] * draws / (draws + 100)


def _smallest_ess(states: Floats) -> float:
    return min(diagnose(np.array([own == state for state in np.unique(own)])).ess.min() for own in states)


def _against_pymc() -> Table:
    table = Table(
        "Gibbs sampling against PyMC's own steps",
        "ArviZ's smallest ESS among all states, per second. Ours is a whole second call of `infer` with its defaults: "
        "planning, warm-up and diagnostics included. PyMC's is its sampling loop alone, on one vector of the "
        "unobserved variables, with `BinaryGibbsMetropolis` or `CategoricalGibbsMetropolis`. The last column is the "
        "largest error of each side's marginals.",
        ["model", "gibbs", "PyMC", "ratio", "errors"],
    )
    ratios = []
    for name, model, evidence in _models():
        bridge.infer(model, evidence, "gibbs", seed=0, draws=10)
        seconds, answer = timed(lambda m=model, e=evidence: bridge.infer(m, e, "gibbs", seed=0))
        ours = _smallest_ess(np.array([own.values for own in answer.trace["posterior"].data_vars.values()])) / seconds
        with quiet():
            states, seconds = _stock(model, evidence, 2000)
        theirs = _smallest_ess(states) / seconds
        posterior, exact = graph_of(model.given(evidence)).posterior, bridge.infer(model, evidence).marginals
        sizes = posterior.factors.sizes
        found = np.concatenate(
            [np.bincount(s.ravel(), minlength=n) / s.size for s, n in zip(states, sizes[sizes > 1], strict=True)]
        )
        their_error = np.abs(found - exact.probabilities[posterior.kept[np.repeat(sizes > 1, sizes)]]).max()
        our_error = np.abs(answer.marginals.probabilities - exact.probabilities).max()
        ratios.append(ours / theirs)
        table.rows.append(
            [name, f"{ours:,.0f}", f"{theirs:,.0f}", times(ratios[-1]), f"{our_error:.3f}, {their_error:.3f}"]
        )
    table.summary = (
        f"Smallest: {times(min(ratios))}. On `alarm` and `hepar2`, whose tables could trap single variables, `gibbs` "
        "draws the whole network as one block. On `alarm` PyMC's step hardly mixes."
    )
    return table


def _agrum_run(name: str, evidence: dict[Any, Any], drawn: int, seed: int) -> tuple[float, dict[Any, Any]]:
    """One second of GibbsSampling that redraws `drawn` variables a step: the seconds, and the marginals."""
    import pyagrum as gum

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "network.bif"
        path.write_bytes(gzip.decompress((DATA / "bif" / f"{name}.bif.gz").read_bytes()))
        network = gum.loadBN(str(path))
    gum.initRandom(seed + 1)
    started = time.perf_counter()
    engine = gum.GibbsSampling(network)
    engine.setEvidence({key: str(state) for key, state in evidence.items()})
    engine.setNbrDrawnVar(drawn)
    engine.setBurnIn(2000 // drawn)
    engine.setEpsilon(1e-300)
    engine.setMinEpsilonRate(1e-300)
    engine.setMaxTime(1.0)
    engine.makeInference()
    return time.perf_counter() - started, {key: engine.posterior(key).tolist() for key in network.names()}


def _against_pyagrum() -> Table:
    table = Table(
        "Gibbs sampling against pyAgrum",
        "The error is the largest of any marginal, averaged over three seeds, with the leaves observed. pyAgrum's "
        "`GibbsSampling` runs for a second, at the better of two numbers of variables drawn a step. `gibbs` doubles "
        "its draws until its error is no larger.",
        ["network", "pyAgrum's error", "pyAgrum", "our error", "gibbs", "ratio"],
    )
    for name in ("alarm", "hepar2", "andes"):
        network, evidence = _network(name)
        exact = bridge.infer(network, evidence)

        def error(marginals: Any, exact: Any = exact) -> float:
            return max(np.abs(np.subtract(marginals[key], list(exact[key].values()))).max() for key in exact)

        settings = [[_agrum_run(name, evidence, drawn, seed) for seed in SEEDS] for drawn in (4, len(exact) // 2)]
        their_error, theirs = min(np.mean([(error(m), s) for s, m in runs], axis=0).tolist() for runs in settings)
        draws, our_error = 25, np.inf
        while our_error > their_error:
            draws *= 2
            answers = [bridge.infer(network, evidence, "gibbs", seed=seed, draws=draws) for seed in SEEDS]
            our_error = np.mean([error({key: list(own[key].values()) for key in own}) for own in answers])
        ours = float(np.mean([answer.seconds for answer in answers]))
        table.rows.append(
            [name, f"{their_error:.3f}", duration(theirs), f"{our_error:.3f}", duration(ours), times(theirs / ours)]
        )
    return table


def run() -> list[Table]:
    return [_against_pymc(), _against_pyagrum()]
