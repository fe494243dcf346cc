"""NUTS with the discrete variables summed out, against `pm.sample` as written, pymc-extras, and a sum by hand.

pymc-extras pins PyMC to one version, so it runs in an environment of its own: BRIDGE_EXTRAS names that one's Python.
"""

import logging
import os
import subprocess
import sys
import time
import warnings

import arviz as az
import numpy as np
import pymc as pm

from benchmarks.harness import Table, duration, times

SIZES, LARGE = (300, 3000), (300, 3000, 30_000)

#: The run of each sampler. PyMC's stock steps get about this many moves of a discrete element in each phase.
CHAINS, TUNE, DRAWS, STOCK_MOVES = 2, 400, 1000, 75_000


def hidden_states(kind, count):
    rng = np.random.default_rng(0)
    states = rng.random(count) < 0.4 if kind == "mixture" else np.cumsum(rng.random(count) < 0.1) % 2
    return states.astype(int), rng.normal(2.0 * states - 1, 1)


def model_of(kind, count, form="written"):
    """Two overlapping normals, whose states are independent or form a chain."""
    _, y = hidden_states(kind, count)
    with pm.Model() as model:
        mu = pm.Normal("mu", [-1, 1], 0.5)
        w = pm.Dirichlet("w", np.ones(2) if kind == "mixture" else np.ones((2, 2)))
        if form == "by hand":
            pm.NormalMixture("y", w, mu, 1, observed=y)
            return model
        if kind == "mixture":
            z = pm.Categorical("z", w, shape=count)
        elif form == "extras":
            from pymc_extras.distributions import DiscreteMarkovChain

            z = DiscreteMarkovChain("z", P=w, init_dist=pm.Categorical.dist([0.5, 0.5]), shape=count)
        else:
            z = pm.Bernoulli("z", 0.5, shape=count)
            pm.Potential("chain", pm.math.log(w)[z[:-1], z[1:]].sum())
        pm.Normal("y", mu[z], 1, observed=y)
    if form == "extras":
        from pymc_extras import marginalize

        return marginalize(model, ["z"])
    return model


def rate(kind, count, form, draws=DRAWS):
    """The smallest ESS of the continuous variables, over the processor time of the whole call. It is compiled first."""
    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    tune, start = TUNE, None
    if form == "stock":  # it starts at the true states, so that a short warm-up is enough
        draws, start = STOCK_MOVES // count, {"z": hidden_states(kind, count)[0]}
        tune = draws // 2
    for length in (4, draws):
        model, started = model_of(kind, count, form), time.process_time()
        if form == "ours":
            import bridge

            trace = bridge.infer(model, method="nuts", seed=0, chains=CHAINS if length > 4 else 1, draws=length).trace
        else:
            options = {"cores": 1, "progressbar": False, "compute_convergence_checks": False, "initvals": start}
            options["init"] = "adapt_diag"  # with jitter, a chain may start among swapped labels and stay there
            trace = pm.sample(length, tune=min(tune, length), chains=CHAINS, model=model, random_seed=0, **options)
    seconds = time.process_time() - started
    series = [each for name in ("mu", "w") for each in trace["posterior"][name].values.reshape(CHAINS, draws, -1).T]
    return min(float(az.ess(each.T, method="mean")) for each in series) / seconds


def rate_of_extras(kind, count):
    if not (python := os.environ.get("BRIDGE_EXTRAS")):
        return None
    draws = DRAWS if kind == "mixture" else 30_000 // count
    script = f"from benchmarks.mixed import rate; print(rate({kind!r}, {count}, 'extras', {draws}))"
    return float(subprocess.check_output([python, "-c", script], text=True).split()[-1])


def speeds(kinds=("mixture", "chain"), sizes=SIZES):
    table = Table(
        "Mixed PyMC models",
        f"The smallest ESS of the continuous variables for each second of processor time, over {CHAINS} chains of "
        f"{DRAWS:,} draws, with set-up and warm-up. Ours includes the marginals and draws of the discrete variables. "
        "The slow peers take shorter runs, and `pm.sample` as written starts at the true states. In brackets is our "
        "rate over the peer's.",
        ["model", "points", "`nuts`", "`pm.sample` as written", "pymc-extras", "summed out by hand"],
    )
    for kind in kinds:
        for count in sizes:
            ours = rate(kind, count, "ours")
            by_hand = rate(kind, count, "by hand") if kind == "mixture" else None
            peers = [rate(kind, count, "stock"), rate_of_extras(kind, count), by_hand]
            cells = ["" if peer is None else f"{peer:.3g} ({times(ours / peer)})" for peer in peers]
            table.rows.append([kind, f"{count:,}", f"{ours:.3g}", *cells])
            print(table.rows[-1], file=sys.stderr)
    return table


def growth(kinds=("mixture", "chain"), sizes=LARGE):
    import bridge
    from bridge.core.limits import Limits
    from bridge.engines.builtin.mixed.summing import summed

    table = Table(
        "Growth of a mixed model's cost",
        "Processor time to read the model, check its tables and plan the sum, and then for one gradient.",
        ["model", "discrete elements", "reading", "one gradient"],
    )
    for kind in kinds:
        summed(bridge.from_pymc(model_of(kind, sizes[0])).given(), Limits())
        for count in sizes:
            model, started = model_of(kind, count), time.process_time()
            density = summed(bridge.from_pymc(model).given(), Limits()).density
            reading, points = time.process_time() - started, np.tile(density.origin, (100, 1))
            density.unconstrained_density(points[:2])
            started = time.process_time()
            density.unconstrained_density(points)
            table.rows.append([kind, f"{count:,}", duration(reading), duration((time.process_time() - started) / 100)])
    return table


def run():
    return [speeds(), growth()]
