"""Dynamic networks in the pgmpy engine and in enumeration, against a sum written from the spec's public fields."""

import itertools
import math
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bridge
from bridge.core.quiet import quiet
from tests.chain_cases import random_rows

with quiet():
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DynamicBayesianNetwork


def random_dynamic_case(rng):
    """Up to three discrete variables and a measurement, and a log with blanks that may be impossible."""
    variables = {name: list(range(rng.integers(2, 4))) for name in "abc"[: rng.integers(1, 4)]}
    names, previous, parents, start, tables = list(variables), {}, {}, {}, {}

    def some(choices):
        return [str(name) for name in rng.permutation(choices) if rng.random() < 0.6]

    def table(name, sources):
        shape = [len(variables[source]) for source in sources]
        if name == "x":
            return bridge.Gaussian(rng.normal(size=math.prod(shape)), rng.uniform(0.5, 2, math.prod(shape)))
        return random_rows(rng, [*shape, len(variables[name])], zeros=0.1)

    for name, later in [*((name, names[i + 1 :]) for i, name in enumerate(names)), ("x", names)]:
        previous[name], parents[name] = some(names), some(later)
        tables[name] = table(name, previous[name] + parents[name])
        if previous[name]:
            start[name] = table(name, parents[name])
    steps = rng.integers(1, 4)
    log = pd.DataFrame({name: rng.choice(states, steps) for name, states in variables.items()})
    log["x"] = rng.normal(size=steps)
    model = bridge.DynamicNetwork({**variables, "x": float}, previous, parents, start, tables)
    return model, log.mask(rng.random(log.shape) < 0.6)


def weights_of(model, log):
    """Each joint state that agrees with the log, and its weight."""
    names, cells = [name for name in model.variables if name != "x"], log.to_dict("list")
    places = list(itertools.product(names, range(len(log))))
    allowed = [model.variables[name] if math.isnan(cells[name][t]) else [int(cells[name][t])] for name, t in places]
    for joint_state in itertools.product(*allowed):
        state, weight = dict(zip(places, joint_state, strict=True)), 1.0
        for name, t in itertools.product(model.variables, range(len(log))):
            sources = [(u, t - 1) for u in model.previous[name] if t] + [(u, t) for u in model.parents[name]]
            table = model.tables[name] if t else model.start.get(name, model.tables[name])
            row = tuple(state[source] for source in sources)
            if name != "x":
                weight *= table[(*row, state[name, t])]
            elif not math.isnan(cells["x"][t]):
                k = np.ravel_multi_index(row, [len(model.variables[u]) for u, _ in sources]) if row else 0
                weight *= NormalDist(table.means[k], math.sqrt(table.covariances[k])).pdf(cells["x"][t])
        yield state, weight


@pytest.mark.parametrize("seed", range(25))
def test_random_dynamic_networks_equal_brute_force(seed):
    model, log = random_dynamic_case(np.random.default_rng(seed))
    weights = list(weights_of(model, log))
    z = sum(weight for _, weight in weights)
    for method in ("elimination", "propagation", "enumeration"):
        if z == 0:
            with pytest.raises(bridge.ImpossibleEvidence):
                bridge.infer(model, log, method)
            continue
        answer = bridge.infer(model, log, method)
        assert answer.log_z == approx(math.log(z), abs=1e-10)
        for place in weights[0][0]:
            assert answer[place][0] == approx(sum(w for state, w in weights if state[place] == 0) / z, abs=1e-11)


def test_a_dynamic_bayesian_network_converts():
    states = {(name, t): ["no", "yes"] for name in ("power", "wear", "alarm") for t in (0, 1)}

    def cpd(node, columns, *parents):
        names = {each: states[each] for each in (node, *parents)}
        return TabularCPD(node, 2, [columns, [1 - p for p in columns]], parents or None, [2] * len(parents), names)

    with quiet():
        theirs = DynamicBayesianNetwork()
        theirs.add_edges_from([(("power", 0), ("wear", 0)), (("wear", 0), ("alarm", 0)), (("wear", 0), ("wear", 1))])
        theirs.add_cpds(cpd(("power", 0), [0.6]), cpd(("wear", 0), [0.9, 0.8], ("power", 0)))
        theirs.add_cpds(cpd(("alarm", 0), [0.9, 0.3], ("wear", 0)))
    with pytest.raises(bridge.ModelError, match=r"no CPD for \('wear', 1\)"):
        bridge.from_pgmpy(theirs)
    theirs.add_cpds(cpd(("wear", 1), [0.99, 0.0, 0.75, 0.25], ("power", 1), ("wear", 0)))
    model = bridge.from_pgmpy(theirs)
    assert (model.previous["wear"], model.parents["wear"]) == (("wear",), ("power",))
    assert model.tables["wear"][..., 0] == approx(np.array([[0.99, 0.75], [0.0, 0.25]]))
    assert list(model.start) == ["wear"] and model.start["wear"][:, 0] == approx([0.9, 0.8])
    with quiet():
        theirs.initialize_initial_state()
    assert bridge.from_pgmpy(theirs) == model
    unrolled = bridge.to_pgmpy(model, [{"alarm": "yes"}, {}])
    assert unrolled.get_partition_function() == approx(0.86 * 0.1 + 0.14 * 0.7)
    assert ("wear", 1) in unrolled
