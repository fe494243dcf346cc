"""`impact` on sequences and logs, against pgmpy and enumeration with each finding really taken out."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bridge
from bridge.chapter import weather
from tests.chain_cases import random_hmm
from tests.dynamic_cases import pump, random_dynamic_network, random_log

SEEDS = st.integers(0, 2**32 - 1)


def enumerated(model, evidence, target):
    return list(bridge.infer(model, evidence, "enumeration", targets=[target])[target].values())


@given(SEEDS, st.sampled_from(["categorical", "poisson", "gaussian"]))
def test_on_an_hmm(seed, kind):
    rng = np.random.default_rng(seed)
    model, target = random_hmm(rng, 3, kind, zeros=0.3), int(rng.integers(4))
    seen = np.ravel(bridge.sample(model, 1, steps=4, seed=seed).observations[0]).tolist()
    seen[rng.integers(4)] = None
    for step, row in bridge.impact(model, target, seen).iterrows():
        rest = [None if t == step else each for t, each in enumerate(seen)]
        assert row.tolist() == pytest.approx(enumerated(model, rest, target), abs=1e-10)


@given(SEEDS)
def test_on_a_dynamic_network(seed):
    rng = np.random.default_rng(seed)
    model = random_dynamic_network(rng, zeros=0.2)
    log, target = pd.DataFrame(random_log(rng, model, 3)).astype(object), ("x0", int(rng.integers(3)))
    if bridge.log_likelihood(model, log) == -np.inf:
        with pytest.raises(bridge.ImpossibleEvidence):
            bridge.impact(model, target, log)
        return
    found = bridge.impact(model, target, log)
    assert len(found) == log.notna().to_numpy().sum()
    for (name, step), row in found.iterrows():
        rest = log.copy()
        rest.iloc[step, log.columns.get_loc(name)] = None
        assert row.tolist() == pytest.approx(enumerated(model, rest, target), abs=1e-10)


def test_a_long_sequence_is_answered():
    model, days = weather()[0], ["out", "home", "home"] * 3000
    found = bridge.impact(model, 4000, days)
    days[4000] = None
    assert (len(found), found.index[0]) == (9000, 4000)
    assert found.iloc[0].to_dict() == pytest.approx(bridge.infer(model, days)[4000])


def test_a_wild_reading_swamps_no_other_finding():
    log = pd.DataFrame({"heat": [60, 67, 66, 1e4]})
    found = bridge.impact(pump(), ("wear", 1), log)
    for step in range(4):
        expected = enumerated(pump(), log.mask(log.index.to_series() == step, axis=0), ("wear", 1))
        assert found.iloc[list(found.index).index(("heat", step))].tolist() == pytest.approx(expected, abs=1e-8)
